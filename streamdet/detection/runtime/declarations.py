"""How a stage declares its state: as annotated attributes of a class.

    class Store(Scales):
        centre_count: int = learned(high="cells")
        weights: Singles = learned("cells", low=0)

The annotation gives the type, and the arguments give the axes: a length, or a name from
`Shape.labels`. A stage inherits from those whose members it reads. A new model is all zeros.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from typing import Any, ClassVar, get_args

import numpy as np

_LARGEST = {"i": 2**60, "u": math.inf, "f": 1e200}


class Kind(IntEnum):
    """In the order of the row, so that what a snapshot needs of a model is its first bytes."""

    STORED = 0
    SAMPLED = 1
    """Stored. The window's sample, which a young model has only begun to fill."""
    LEARNED = 2
    """Stored, and all zeros until the first window closes."""
    DERIVED = 3
    """Not stored: it is scratch, or `fit.derive` computes it from the others."""


@dataclass(frozen=True)
class Member:
    PLACES: ClassVar[int] = 4
    """Its entries in `Rows.places`: an offset, and the lengths of up to three axes."""

    kind: Kind
    axes: tuple[int | str, ...]
    low: float | None = None
    high: float | str | None = None
    """A restore refuses values outside these. By default, they are finite, and counts from 0."""
    missing: bool = False
    """Whether NaN is valid."""
    fill: float = 0
    """What a restore puts where the saved state has nothing, as for a new field."""
    dtype: np.dtype[Any] = np.dtype("<f8")  # noqa: RUF009

    def bounds(self, lengths: dict[str, int]) -> tuple[float, float]:
        largest = _LARGEST[self.dtype.kind]
        high = lengths[self.high] if isinstance(self.high, str) else self.high
        low = -largest if self.dtype.kind == "f" else 0
        return low if self.low is None else self.low, largest if high is None else high


def _declare(kind: Kind, *axes: int | str, **limits: Any) -> Any:
    return Member(kind, axes, **limits)


stored, sampled, learned, derived = (partial(_declare, kind) for kind in Kind)
ANYTHING: dict[str, Any] = {"low": -math.inf, "high": math.inf, "missing": True}
"""The limits of a member that holds users' values as they came."""


def members_of(stages: type) -> dict[str, Member]:
    """Those of a class and of its bases, in the order of the row. Scalars are always stored."""
    members: dict[str, Member] = {}
    for stage in reversed(stages.__mro__[:-1]):
        for name, hint in stage.__annotations__.items():
            assert name not in members, f"two stages declare {name}"
            scalar = get_args(hint)[0] if get_args(hint) else hint
            members[name] = replace(vars(stage)[name], dtype=np.dtype(scalar).newbyteorder("<"))
    return dict(sorted(members.items(), key=lambda item: item[1].kind if item[1].axes else -1))
