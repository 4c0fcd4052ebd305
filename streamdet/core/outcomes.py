"""What flows out of the engine. Alerts and incidents encode to the published JSON as they are."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdet.core.records import Bools, Copy, Floats, Ints
from streamdet.core.series import Series

Resolution = Literal["recovered", "adopted", "expired", "muted"]
IncidentType = Literal["outliers", "stuck", "silent"]


class Reason(msgspec.Struct, omit_defaults=True, gc=False):
    """One field's part in an alert, in the user's own units."""

    field: str
    value: float | str
    expected: float | None
    usual: list[float] | None
    """The low and the high end of the band that was expected at that time."""
    share: float
    nearest: dict[str, str | int] | None = None
    """For a vector, the source of a typical record of the nearest cell."""


class Alert(msgspec.Struct, omit_defaults=True, gc=False):
    """One outlier."""

    id: str
    time: str | None
    key: str | None
    score: float
    scores: dict[str, float]
    summary: str
    why: list[Reason]
    source: dict[str, str | int]
    model: Literal["own", "shared"] = "own"
    """Published as "shared" when the entity was still warming up, and left out otherwise."""
    record: Copy | None = None
    """Left out without `output.include`."""
    series: Series | None = None
    lesson: str | None = None
    """The id of the taught fault that the record is like."""


class Incident(msgspec.Struct):
    """The opening or the end of a run of outliers, of a stuck field or of an entity's silence."""

    id: str
    status: Literal["open", "resolved"]
    resolution: Resolution | None
    key: str | None
    start: str | None
    end: str | None
    records: int
    peak_score: float
    fields: list[str]
    summary: str
    why: list[Reason]
    """These two are those of its worst record so far."""
    source: dict[str, str | int]
    """The record at which the incident took this status."""
    type: IncidentType = "outliers"
    series: Series | msgspec.UnsetType = msgspec.UNSET


@dataclass(slots=True)
class Bands:
    """What was expected of some of a batch's records."""

    fields: tuple[str, ...]
    rows: Ints
    values: Floats
    """(rows, fields, 4): the value or its rate, the median, and the band's low and high end. All
    but the value are NaN while a model warms up."""


@dataclass(slots=True)
class Outcome:
    """The verdicts on one batch."""

    score: Floats
    """NaN while warming up or muted; above 1 means outlier."""
    outlier: Bools
    alerts: list[Alert] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    incident_rows: list[int] = field(default_factory=list, repr=False)
    """The row at which each incident came."""
    examples: dict[str, bytes] = field(default_factory=dict, repr=False)
    """For a topic, each alert's and incident's `Example` in MessagePack, by its id."""
    bands: list[Bands] = field(default_factory=list, repr=False)
    admitted: list[NDArray[np.uint64]] = field(default_factory=list, repr=False)
    """If entities were evicted, the hashes of the keys that came in."""


@dataclass(frozen=True, slots=True)
class Census:
    """The size of one engine's state."""

    centres: int
    state_bytes: int
    warming: int
    """Models that cannot judge yet."""
    ready: int
    evictions: int
    """Since the engine's first record, restores included."""
    open_incidents: int


@dataclass(frozen=True, slots=True)
class CentreMap:
    """One model's centres, for drawing."""

    centres: Floats
    """(centres, numeric fields), in the user's units."""
    weights: Floats
    middle: Floats
    scale: Floats
    """Distances are taken after subtracting `middle` and dividing by `scale`, field by field."""
