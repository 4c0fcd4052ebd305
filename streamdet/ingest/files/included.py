"""The fields of `output.include` in a table's rows."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from streamdet.core.records import Copy, Ints
from streamdet.core.wording import listed
from streamdet.errors import UsageError
from streamdet.ingest.files.tables import Rows, Table
from streamdet.ingest.included import copy_fields, suggestion
from streamdet.ingest.shapes import spellings


class IncludedColumns:
    """Raises UsageError for a name that the table lacks."""

    def __init__(self, names: Sequence[str], table: Table) -> None:
        self._spelled: dict[str, str] = {}
        """Each name as the table has it: an export may lack the wrapper of the topic's messages."""
        present = {path for column in table.names for path in _paths_to(column)}
        for name in names:
            if not (found := [one for one in spellings(name) if one.casefold() in present]):
                near = suggestion(name, table.names)
                cure = f"did you mean {listed([near])}?" if near else f"use {listed(table.names)}."
                raise UsageError(f"No record has the field {name!r} (output.include); {cure}")
            self._spelled[name] = found[0]
        self._paths = {path for name in self._spelled.values() for path in _paths_to(name)}

    def copier(self, rows: Rows, positions: Ints) -> Callable[[Ints], list[Copy]]:
        """For a batch that holds the rows at `positions`."""
        columns = {
            name: column
            for name, column in (rows.nested or rows.columns).items()
            if name.casefold() in self._paths
        }

        def copy(picked: Ints) -> list[Copy]:
            places = np.searchsorted(rows.positions, positions[picked]).tolist()
            records = ({n: _plain(column[at]) for n, column in columns.items()} for at in places)
            copies = (copy_fields(self._spelled.values(), record) for record in records)
            return [{n: one[s] for n, s in self._spelled.items() if s in one} for one in copies]

        return copy


def _paths_to(name: str) -> list[str]:
    return list(accumulate(name.casefold().split("."), "{}.{}".format))


def _plain(cell: Any) -> object:
    if not cell.is_valid:
        return None
    if isinstance(cell, pa.StructScalar):
        return {name: _plain(member) for name, member in cell.items()}
    if isinstance(cell, pa.ListScalar):
        return list(map(_plain, cell.values))
    try:
        return cell.as_py()
    except ValueError, OverflowError:  # Python's dates have no nanoseconds, and end in 9999.
        return cell.cast(pa.string()).as_py()
