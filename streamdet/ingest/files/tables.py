"""What every tabular format is read into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from streamdet.core.records import Ints, Reject


@dataclass(frozen=True, slots=True)
class Rows:
    """Consecutive data rows."""

    columns: dict[str, pa.Array]
    positions: Ints
    """Each row's number, counting data rows from 0, rejected ones included."""
    rejects: list[Reject] = field(default_factory=list)
    nested: dict[str, pa.Array] | None = None
    """The columns as the file has them, if `columns` are their leaves."""


@dataclass(frozen=True, slots=True)
class Table:
    names: list[str]
    read: Callable[[], Iterator[Rows]]
    """Starts at the first row on every call."""
    total_rows: int | None = None
    notices: list[str] = field(default_factory=list)
    label: str | None = None
    """The column that the format itself marks as labels."""
    likely_decimal_mark: str | None = None
    """What to assume where the numbers themselves leave it open."""
    is_array: bool = False
    """The columns have places but no names."""
