"""Any file, as chunks of records to score. Its format is told from its contents, not its name."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from streamdet.config.input import MAX_FIELDS, InputSettings
from streamdet.core.records import Fields
from streamdet.errors import UsageError
from streamdet.ingest.files.agents import agent_messages
from streamdet.ingest.files.arrays import npy_table, npz_table
from streamdet.ingest.files.chunks import Chunk, message_chunks
from streamdet.ingest.files.columns import Columns
from streamdet.ingest.files.delimited import delimited_table
from streamdet.ingest.files.json_text import json_decoder, json_messages, looks_like_json
from streamdet.ingest.files.source import Source
from streamdet.ingest.files.tables import Table
lazy from streamdet.ingest.files.parquet import parquet_table

PARQUET, NPY, ZIP, OLD_EXCEL = b"PAR1", b"\x93NUMPY", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_file(
    path: str | Path,
    settings: InputSettings,
    *,
    label: str | None = None,
    fields: Fields | None = None,
    decimal: str | None = None,
    include: Sequence[str] = (),
) -> Iterator[Chunk]:
    """`-` is standard input. Raises UsageError if the file cannot be read.

    `label` names a field that is handed back and never scored; in an `.npz` file it is `y` unless
    named. `fields` replaces the automatic choice. `decimal` is "point" or "comma".
    `include` names the fields that each batch can copy.
    """
    settings = for_a_file(settings)
    with ExitStack() as stack:
        source = Source(path, stack)
        of_agent = agent_messages(source)
        if of_agent is None and (table := open_table(source, settings.columns)):
            yield from Columns(source, table, settings, decimal, label, fields).chunks(include)
            return
        batches = ((None, batch, source.progress()) for batch in of_agent or json_messages(source))
        new_decoder = partial(json_decoder, source, settings, fields, label, include)
        for chunk in message_chunks(batches, new_decoder):
            yield chunk
            if chunk.records:
                source.stop_rewinding()


def for_a_file(settings: InputSettings) -> InputSettings:
    """A topic's settings serve for its export, except those about how messages are encoded."""
    if settings.key == "kafka":
        raise UsageError("A file has no Kafka message keys; name the entity's column with --key.")
    time = "none" if settings.time == "kafka" else settings.time
    return settings.model_copy(update={"format": "json", "dimensions": None, "time": time})


def open_table(source: Source, column_names: Sequence[str]) -> Table | None:
    """None for JSON, which is read as messages. `column_names` are for columns that have none."""
    opening = next(source.blocks(), b"")
    if not opening.strip():
        raise UsageError(f"{source.name} is empty; check the export.")
    if opening.startswith(OLD_EXCEL):
        raise UsageError(f"{source.name} is a spreadsheet; save the table as CSV.")
    if looks_like_json(opening):
        return None
    if opening.startswith(PARQUET):
        table = parquet_table(source)
    elif opening.startswith(NPY):
        table = npy_table(source, column_names)
    else:
        table = (npz_table if opening.startswith(ZIP) else delimited_table)(source, column_names)
    if len(table.names) > 2 * MAX_FIELDS:
        raise source.too_wide(len(table.names), 2 * MAX_FIELDS)
    return table
