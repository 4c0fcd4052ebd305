"""Counts and names, as they stand in sentences for the user."""

import difflib
import re
from collections.abc import Iterable, Sequence

_NUMBERED = re.compile(r"(.*?)(\d{1,9})(\]?)", re.DOTALL)
_SHORTEST_SPAN = 13


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a sentence: quoted where they hold control characters, and not too many."""
    shown = ", ".join(name if name.isprintable() and name else repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def spanned(names: Iterable[str]) -> list[str]:
    """The names, with a long run of consecutively numbered ones as `x0 to x383`."""
    runs: list[list[str]] = []
    following = None
    for name in names:
        match = _NUMBERED.fullmatch(name)
        if not match or (match[1], int(match[2])) != following:
            runs.append([])
        runs[-1].append(name)
        following = (match[1], int(match[2]) + 1) if match else None
    spans = (run if len(run) < _SHORTEST_SPAN else [f"{run[0]} to {run[-1]}"] for run in runs)
    return [name for span in spans for name in span]


def nearest(name: str, known: Iterable[str], likeness: float = 0.75) -> str | None:
    """The known name of which this one could be a misspelling."""
    return next(iter(difflib.get_close_matches(name, known, n=1, cutoff=likeness)), None)
