"""A table's rows as records to score."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamdet.core.records import Batch, Floats, Reject
from streamdet.ingest.bookkeeping import RARE
from streamdet.ingest.changes import FieldChanges
from streamdet.ingest.choice import Choice
from streamdet.ingest.files.chunks import Chunk, Labels, Scorable
from streamdet.ingest.files.columns import Columns, coded_names, names
from streamdet.ingest.files.hints import hints
from streamdet.ingest.files.numbers import looks_like_number
from streamdet.ingest.files.tables import Rows
from streamdet.ingest.refusals import listed


def table_chunks(columns: Columns) -> Iterator[Chunk]:
    choice = columns.choice
    notices = [*choice.notices, *hints(choice, is_file=True)]
    if columns.are_serial_dates:
        notices.append(f"Reading {listed([choice.time or ''])} as spreadsheet serial dates.")
    changes = FieldChanges(choice)
    unseen = [name for name, why in choice.left_out.items() if why == RARE]
    told: set[str] = set()
    for rows in columns.rows():
        values, usable = _usable_values(columns, rows)
        records = _scorable(columns, usable, values) if len(values) else None
        if records:
            notices += changes.vanished(values)
            gaps = dict(_gaps(choice, records.batch))
            notices += [text for what, text in gaps.items() if what not in told]
            told.update(gaps)
        if late := [name for name in unseen if _has_numbers(rows.columns[name])]:
            unseen = [name for name in unseen if name not in late]
            notices.append(
                f"Not scored, since the opening rows have too few of its numbers: {listed(late)}. "
                "To score it, name it in input.fields."
            )
        yield Chunk(records, usable.rejects, notices=notices, progress=columns.progress(rows))
        notices = []


def _usable_values(columns: Columns, rows: Rows) -> tuple[Floats, Rows]:
    """As on a topic, text in a scored field rejects its row, and so does having no value."""
    scored = columns.choice.numeric
    read = columns.numbers.read({name: rows.columns[name] for name in scored})
    values = np.array([read[name][0] for name in scored]).T.copy()
    faults: dict[int, tuple[str, str]] = {}
    if np.isnan(read[scored[0]][0]).any():
        reason = f"The record has no value for any scored field ({listed(scored, 4)})."
        faults = dict.fromkeys(np.flatnonzero(np.isnan(values).all(axis=1)), ("empty", reason))
    for name in reversed(scored):
        if (stray := read[name][1]) is not None:
            reason = f"The field {listed([name])} is not a number."
            faults |= dict.fromkeys(np.flatnonzero(stray), ("value", reason))
    if not faults:
        return values, rows
    kept = np.ones(len(values), dtype=bool)
    kept[list(faults)] = False
    rejects = [Reject(int(rows.positions[row]), 0, *fault) for row, fault in faults.items()]
    rejects = sorted(rejects + rows.rejects, key=lambda reject: reject.position)
    mask = pa.array(kept)
    remaining = {name: column.filter(mask) for name, column in rows.columns.items()}
    return values[kept], Rows(remaining, rows.positions[kept], rejects)


def _scorable(columns: Columns, rows: Rows, values: Floats) -> Scorable:
    choice = columns.choice
    batch = Batch(
        values,
        rows.positions,
        times_s=columns.times(rows),
        keys=names(rows.columns[choice.key]) if choice.key else None,
        categories=tuple(names(rows.columns[name]) for name in choice.categories),
    )
    labels = Labels.coded(*coded_names(rows.columns[choice.extra])) if choice.extra else None
    return Scorable(choice.fields, batch, labels)


def _gaps(choice: Choice, batch: Batch) -> Iterator[tuple[str, str]]:
    if batch.times_s is not None and (undated := np.isnan(batch.times_s)).any():
        row = batch.positions[undated.argmax()]
        yield (
            "time",
            f"Rows without a readable {choice.time}, such as row {row}, are scored without a time.",
        )
    if batch.keys is not None and None in batch.keys:
        row = batch.positions[batch.keys.index(None)]
        yield "key", f"Rows without a {choice.key}, such as row {row}, go to the shared model."


def _has_numbers(column: pa.Array) -> bool:
    return any(name and looks_like_number(name) for name in coded_names(column)[1])
