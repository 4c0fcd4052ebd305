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


def read_history(
    settings: Settings, since: str | None, label: str | None, fields: Fields | None
) -> tuple[int, Iterator[Chunk]]:
    """The topic's number of partitions, and its records."""
    try:
        since_s = None if since is None else parse_duration_s(since)
    except ValueError as error:
        raise UsageError(f"--since: {error}") from None
    cluster, topic = Cluster(settings), input_topic(settings)
    registry = open_registry(settings.input)
    spans = history_spans(cluster, topic, since_s)
    if not (total := sum(map(len, spans.values()))):
        cure = "ask for a longer history with --since" if since else "send it some first"
        raise UsageError(f"The topic {topic} has no records to read; {cure}.")

    def batches() -> Iterator[tuple[Origin, Messages, float]]:
        done = 0
        for partition, messages in read_spans(cluster, settings, spans):
            done += len(messages.values)
            yield Origin(topic, partition), messages, min(done / total, 1)

    chunks = message_chunks(
        batches(), lambda: Decoder(settings.input, fields, registry, extra=label)
    )
    return len(spans), chunks
