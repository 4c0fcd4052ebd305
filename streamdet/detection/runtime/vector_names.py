"""Finds the fields that are components of one vector, by their names."""

import re
from collections.abc import Iterable

from streamdet.detection import tuning

_NUMBERED = re.compile(r"(.*?)\d+\]?", re.DOTALL)
_SAYS_SO = re.compile(r"emb|vec", re.IGNORECASE)
_SAYS_NOTHING = re.compile(r".*[.\[]|(.?|dim|feat|feature|col|pc)[_ -]?", re.IGNORECASE)
"""An array's places, or a header that only counts. `sensor_12` names a thing of its own."""


def numbered(names: Iterable[str]) -> dict[str, list[str]]:
    """The names that end in a number, by what precedes it."""
    found: dict[str, list[str]] = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            found.setdefault(match[1], []).append(name)
    return found


def find_vectors(names: Iterable[str], apart: Iterable[str]) -> tuple[str, ...]:
    """Their prefixes. A vector stays in pieces if one of them is to be judged `apart`."""
    kept_apart = numbered(apart)
    return tuple(
        prefix
        for prefix, members in numbered(names).items()
        if prefix not in kept_apart
        and (
            (len(members) >= tuning.NAMED_VECTOR and _SAYS_SO.search(prefix))
            or (len(members) >= tuning.WIDE_VECTOR and _SAYS_NOTHING.fullmatch(prefix))
        )
    )


def vector_name(prefix: str) -> str:
    name = prefix.rstrip("._ -[")
    return name if len(name) > 1 else "vector"
