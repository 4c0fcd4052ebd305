"""A topic's history, as chunks of records to score."""

from collections.abc import Iterator

from streamdet.config.duration import parse_duration_s
from streamdet.config.job import Settings
from streamdet.core.records import Fields, Messages, Origin
from streamdet.errors import UsageError
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.files.chunks import Chunk, message_chunks
from streamdet.ingest.formats.registry import open_registry
from streamdet.kafka.client.clients import Cluster, input_topic
from streamdet.kafka.client.history import history_spans, read_spans


class History:
    """Its offsets are fixed as it is made, so that every reading meets the same messages."""

    def __init__(self, settings: Settings, since: str | None) -> None:
        try:
            since_s = None if since is None else parse_duration_s(since)
        except ValueError as error:
            raise UsageError(f"--since: {error}") from None
        self._cluster, self._topic = Cluster(settings), input_topic(settings)
        self._spans = history_spans(self._cluster, self._topic, since_s)
        self.partitions = len(self._spans)
        self._total = sum(map(len, self._spans.values()))
        if not self._total:
            cure = "ask for a longer history with --since" if since else "send it some first"
            raise UsageError(f"The topic {self._topic} has no records to read; {cure}.")

    def read(self, settings: Settings, label: str | None, fields: Fields | None) -> Iterator[Chunk]:
        registry, include = open_registry(settings.input), settings.output.include
        return message_chunks(
            self._batches(settings),
            lambda: Decoder(settings.input, fields, registry, extra=label, include=include),
        )

    def _batches(self, settings: Settings) -> Iterator[tuple[Origin, Messages, float]]:
        done = 0
        for partition, messages in read_spans(self._cluster, settings, self._spans):
            done += len(messages.values)
            yield Origin(self._topic, partition), messages, min(done / self._total, 1)
