"""A topic's history, as chunks of records to score."""

from collections.abc import Iterator

from streamdet.config.duration import parse_duration_s
from streamdet.config.job import Settings
from streamdet.core.records import Messages, Origin
from streamdet.engine.partition import Recipe
from streamdet.errors import UsageError
from streamdet.ingest.files.chunks import Chunk, message_chunks
from streamdet.ingest.formats.registry import open_registry
from streamdet.kafka.client.clients import Cluster, input_topic
from streamdet.kafka.client.history import history_spans, read_spans
from streamdet.offline.backtest.regrouped import regrouped_chunks, regrouping_cause
from streamdet.regroup.decoding import new_decoder


class History:
    """Its offsets are fixed as it is made, so that every reading meets the same messages."""

    def __init__(self, settings: Settings, since: str | None) -> None:
        try:
            since_s = None if since is None else parse_duration_s(since)
        except ValueError as error:
            raise UsageError(f"--since: {error}") from None
        self._cluster, self._topic = Cluster(settings), input_topic(settings)
        self._spans = history_spans(self._cluster, self._topic, since_s)
        self.sizes = tuple(len(self._spans[p]) for p in sorted(self._spans))
        self._total = sum(self.sizes)
        if not self._total:
            cure = "ask for a longer history with --since" if since else "send it some first"
            raise UsageError(f"The topic {self._topic} has no records to read; {cure}.")

    def read(self, settings: Settings, label: str | None, trained: bytes | None) -> Iterator[Chunk]:
        recipe = Recipe(settings, trained, open_registry(settings.input))
        # With a label, an agent's messages are read as plain records.
        may_regroup = label is None or settings.input.key is not None
        if may_regroup and (cause := regrouping_cause(self._cluster, recipe, self._spans)):
            notice = f"Regrouping the records by entity, as a job would, since {cause}."
            return regrouped_chunks(self._cluster, recipe, self._spans, label, notice)
        return message_chunks(self._batches(settings), lambda: new_decoder(recipe, extra=label))

    def _batches(self, settings: Settings) -> Iterator[tuple[Origin, Messages, float]]:
        done = 0
        for partition, messages in read_spans(self._cluster, settings, self._spans):
            done += len(messages.values)
            yield Origin(self._topic, partition), messages, min(done / self._total, 1)
