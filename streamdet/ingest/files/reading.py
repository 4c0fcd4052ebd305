"""The way in: any file, as chunks of records to score."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from streamdet.config.input import InputSettings
from streamdet.core.records import Fields
from streamdet.errors import UsageError
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.files.chunks import Chunk, Spelling
from streamdet.ingest.files.columns import Columns
from streamdet.ingest.files.formats import open_table
from streamdet.ingest.files.json_dates import dated_messages
from streamdet.ingest.files.message_records import message_chunks
from streamdet.ingest.files.source import Source
from streamdet.ingest.files.table_records import table_chunks


def read_file(
    path: str | Path,
    settings: InputSettings,
    *,
    label: str | None = None,
    fields: Fields | None = None,
    spelling: Spelling | None = None,
) -> Iterator[Chunk]:
    """`-` is standard input. Raises UsageError if the file cannot be read.

    `label` names a field that is handed back and never scored; in an `.npz` file it is `y` unless
    named. `fields` replaces the automatic choice.
    """
    settings, spelling = for_a_file(settings), spelling or Spelling()
    with ExitStack() as stack:
        source = Source(path, stack)
        if table := open_table(source, settings.columns):
            told = 0
            for chunk in table_chunks(Columns(source, table, settings, spelling, label, fields)):
                chunk.notices[:0], told = table.notices[told:], len(table.notices)
                yield chunk
        else:
            messages = dated_messages(source, settings.time, spelling)
            batches = ((None, batch, source.progress()) for batch in messages)
            yield from message_chunks(batches, lambda: Decoder(settings, fields, extra=label))


def for_a_file(settings: InputSettings) -> InputSettings:
    """A topic's settings serve for its export, except those about how messages are encoded."""
    if settings.key == "kafka":
        raise UsageError("A file has no Kafka message keys; name the entity's column with --key.")
    time = None if settings.time in ("kafka", "none") else settings.time
    return settings.model_copy(update={"format": "json", "dimensions": None, "time": time})
