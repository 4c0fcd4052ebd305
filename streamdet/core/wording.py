"""Counts and names, as they stand in sentences for the user."""

import difflib
from collections.abc import Iterable, Sequence


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a sentence: quoted where they hold control characters, and not too many."""
    shown = ", ".join(name if name.isprintable() and name else repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def nearest(name: str, known: Iterable[str], likeness: float = 0.75) -> str | None:
    """The known name of which this one could be a misspelling."""
    return next(iter(difflib.get_close_matches(name, known, n=1, cutoff=likeness)), None)
