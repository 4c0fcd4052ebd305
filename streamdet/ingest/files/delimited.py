"""CSV and its relatives, cut into blocks of whole rows that PyArrow splits into text columns."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamdet.core.records import Reject
from streamdet.errors import UsageError
from streamdet.ingest.files.layout import Layout, find_layout, split_cells
from streamdet.ingest.files.source import Source
from streamdet.ingest.files.tables import Rows, Table

MAX_ROW_BYTES = 2**24
FOOTER_BYTES = 2**16
TOTAL = re.compile(
    rb"""[\s"',;|]*((grand |sub)?totals?|sum|summe|gesamt|average|mean):?["']?\s*[,;|\t]""", re.I
)
NO_CELLS = re.compile(rb"""[\s",;|\x1a]*|```\s*""")

csv.field_size_limit(MAX_ROW_BYTES)


def delimited_table(source: Source, column_names: Sequence[str]) -> Table:
    opening = next(source.blocks(), b"")
    with source.explained():
        text = (opening[: _last_line_end(opening)] if len(opening) > 2**20 else opening).decode()
    layout = find_layout(text, source.name, column_names)
    notices = list(layout.notices)
    # Spreadsheets separate with semicolons because the comma is taken for decimals.
    mark = "," if layout.separator == ";" else None
    read = partial(_read, source, layout, notices)
    return Table(layout.names, read, notices=notices, likely_decimal_mark=mark)


def _read(source: Source, layout: Layout, notices: list[str]) -> Iterator[Rows]:
    first_row = 0
    for block in _without_footer(_whole_rows(source, layout), notices):
        broken: dict[int, str] = {}
        if (columns := _split_quickly(block, layout)) is None:
            with source.explained():
                columns, broken = _split_ragged(block.decode(), layout)
        is_row = _has_text(columns)
        is_row[list(broken)] = True
        positions = first_row + np.cumsum(is_row) - 1
        first_row += int(is_row.sum())
        rejects = [Reject(int(positions[i]), 0, "shape", reason) for i, reason in broken.items()]
        is_row[list(broken)] = False
        if not is_row.all():
            columns = [column.filter(pa.array(is_row)) for column in columns]
        yield Rows(dict(zip(layout.names, columns, strict=True)), positions[is_row], rejects)


def _split_quickly(block: bytes, layout: Layout) -> list[pa.Array] | None:
    """None for rows of other lengths, and for padding that PyArrow would take as part of a cell."""
    if b'"' in block and f'{layout.separator} "'.encode() in block:
        return None
    if layout.separator == " " and b"  " in block:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=layout.names
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(layout.names, pa.string()),
                check_utf8=not block.isascii(),
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


def _split_ragged(text: str, layout: Layout) -> tuple[list[pa.Array], dict[int, str]]:
    """PyArrow can only drop a row of another length. Most can be read, and all must be counted."""
    width = len(layout.names)
    rows: list[list[str]] = []
    broken = {}
    for cells in split_cells(text, layout.separator):
        is_short = len(cells) < layout.needed_cells and "".join(cells).strip()
        if cells and cells[0].startswith("#") and is_short:
            continue
        if is_short or "".join(cells[width:]).strip():
            broken[len(rows)] = f"The row has {len(cells)} cells where the table has {width}."
        rows.append((cells + [""] * width)[:width] if len(cells) != width else cells)
    columns = zip(*rows, strict=True) if rows else [()] * width
    return [pa.array(column, pa.string()) for column in columns], broken


def _has_text(columns: list[pa.Array]) -> np.ndarray:
    found = np.zeros(len(columns[0]), dtype=bool)
    for column in columns:
        found |= pc.binary_length(pc.ascii_trim_whitespace(column)).to_numpy() > 0
        if found.all():
            break
    return found


def _whole_rows(source: Source, layout: Layout) -> Iterator[bytes]:
    blocks = source.blocks()
    opening = next(blocks, b"")
    above = sum(map(len, opening.splitlines(keepends=True)[: layout.lines_above]))
    pending = b""
    for block in chain([opening[above:]], blocks):
        pending += block
        end = _last_line_end(pending)
        end = _last_line_end(pending, _open_quote(pending, end, layout.separator))
        if end:
            yield pending[:end]
            pending = pending[end:]
        elif len(pending) > MAX_ROW_BYTES:
            break
    if len(pending) > MAX_ROW_BYTES or (
        _open_quote(pending, len(pending), layout.separator) < len(pending)
    ):
        raise UsageError(
            f"The row of {source.name} that begins {pending[:60].decode(errors='replace')!r} has "
            f"a quote that never closes, or passes {MAX_ROW_BYTES >> 20} MiB; mend that row."
        )
    if pending:
        yield pending


def _last_line_end(data: bytes, before: int | None = None) -> int:
    line_feed = data.rfind(b"\n", 0, before)
    return max(line_feed, data.rfind(b"\r", max(line_feed, 0), before)) + 1


def _open_quote(data: bytes, end: int, separator: str) -> int:
    """Where a quoted cell starts that is still open at `end`; else `end`."""
    if data.find(b'"', 0, end) < 0 or data.count(b'"', 0, end) % 2 == 0:
        return end
    # A quote inside a cell, as in 5" pipe, is plain text.
    inside = rb"[^\r\n" + re.escape(separator.encode()) + rb"]"
    closed = re.compile(rb'(?:[^"]++|(?<=%b)"|"(?:[^"]++|"")*+")*+' % inside).match(data, 0, end)
    return closed.end() if closed else end


def _without_footer(blocks: Iterator[bytes], notices: list[str]) -> Iterator[bytes]:
    """Leave out totals below the data, unless the opening rows begin with the same word."""
    first, carried = None, b""
    for block, following in pairwise(chain(blocks, [None])):
        block = carried + (block or b"")
        first = first or block
        carried = b""
        if following is None:
            yield _trim_footer(block, first, notices)
        elif len(following) < FOOTER_BYTES:
            carried = block
        else:
            yield block


def _trim_footer(block: bytes, opening: bytes, notices: list[str]) -> bytes:
    lines = block.splitlines(keepends=True)
    totals = []
    end = len(lines)
    while end > 1 and (NO_CELLS.fullmatch(lines[end - 1]) or TOTAL.match(lines[end - 1])):
        end -= 1
        totals += [found[0]] if (found := TOTAL.match(lines[end])) else []
    data = opening.splitlines()[: min(end, 1000)] if totals else []
    if any(line.startswith(total) for line in data for total in totals):
        return block
    notice = "Skipped the totals below the data."
    if totals and notice not in notices:
        notices.append(notice)
    return b"".join(lines[:end])
