"""A pool's young entities as snapshot parts, each of which holds a few of their rows."""

from collections.abc import Mapping

import numpy as np

from streamdet.detection.pool import ModelPool
from streamdet.detection.runtime.arrays import Table
from streamdet.detection.runtime.layout import Shape, row_dtype
from streamdet.detection.young import HELD, YOUNG
from streamdet.state import frame
from streamdet.state.head import Head
from streamdet.state.schema import Reader, damaged, required_part, schema_of

YOUNG_SCHEMA = schema_of(YOUNG)
PAGE = 16
"""Rows in a part. Together they are smaller than a model, and a million make few messages."""


def _pages(rows: int) -> int:
    return -(-rows // PAGE)


def _page_part(page: int) -> str:
    return f"young/{page}"


def read_young(head: Head, parts: Mapping[str, bytes], wanted: Shape) -> Table:
    if not head.young:
        return np.zeros(0, row_dtype(YOUNG, wanted))
    reader = Reader(head.young_schema, head.shape, YOUNG, wanted)
    pages = (required_part(parts, _page_part(page)) for page in range(_pages(head.young)))
    body = b"".join(frame.unseal_struct(page, memoryview) for page in pages)
    if len(body) != head.young * reader.saved_dtype.itemsize:
        raise damaged("its count of young entities is wrong")
    rows = reader.convert(np.frombuffer(body, reader.saved_dtype))
    if not (rows["records"].min() > 0 and rows["records"].max() <= HELD):
        raise damaged("a young entity's count of records is wrong")
    return rows


class YoungState:
    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._checksums: list[int] = []
        self._saved_pages = 0

    @property
    def checksum(self) -> int:
        return sum(self._checksums)

    def changed_bytes(self) -> int:
        return len(self._changed_pages()) * PAGE * self._pool.young.itemsize

    def mark_all_changed(self) -> None:
        self._pool.arrays.young.directory.changed[: len(self._pool.young) + 1] = True

    def take(self, everything: bool) -> dict[str, bytes]:
        # As bytes, since a copy of the rows would leave stray memory in their padding.
        rows, parts = self._pool.arrays.young.rows.data[::-1][: len(self._pool.young)], {}
        pages = _pages(len(rows))
        self._checksums = (self._checksums + [0] * pages)[:pages]
        for page in range(pages) if everything else self._changed_pages():
            part = frame.seal_struct(rows[page * PAGE : (page + 1) * PAGE].tobytes())
            parts[_page_part(page)], self._checksums[page] = part, frame.checksum(part)
        if not everything:
            self._pool.arrays.young.directory.changed[: pages * PAGE + 1] = False
            parts |= dict.fromkeys(map(_page_part, range(pages, self._saved_pages)), b"")
            self._saved_pages = pages
        return parts

    def load(self, head: Head, parts: Mapping[str, bytes]) -> None:
        """A pool whose models have since been frozen has no use for them."""
        pool, rows = self._pool, read_young(head, parts, self._pool.shape)
        self._saved_pages = _pages(head.young)
        self._checksums = [frame.checksum(parts[_page_part(p)]) for p in range(self._saved_pages)]
        if pool.sizes.young:
            pool.load_young(rows)
        if (head.young_schema, head.shape) != (YOUNG_SCHEMA, pool.shape):
            self.mark_all_changed()

    def _changed_pages(self) -> list[int]:
        rows = _pages(len(self._pool.young)) * PAGE
        changed = np.flatnonzero(self._pool.arrays.young.directory.changed[1 : rows + 1])
        return np.unique(changed // PAGE).tolist()  # type: ignore[no-any-return]
