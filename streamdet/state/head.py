"""The part of a snapshot that describes the others, and the settings that models depend on."""

from collections.abc import Iterable
from typing import Annotated

import msgspec

from streamdet.config.detector import DetectorSettings
from streamdet.config.job import Settings
from streamdet.core.outcomes import IncidentType, Reason
from streamdet.detection.runtime.layout import Shape
from streamdet.errors import IncompatibleStateError
from streamdet.state import frame
from streamdet.state.lessons import Taught
from streamdet.state.schema import Array, damaged

Fixed = dict[str, str | int | list[str] | None]
COUNTERS = "the counters in detector.rules"
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class OpenIncident(msgspec.Struct):
    id: str
    key: str | None
    summary: str = ""
    why: list[Reason] = []
    example: bytes = b""


OpenIncidents = dict[IncidentType, dict[int, OpenIncident]]
"""By type and slot."""


class Head(msgspec.Struct):
    shape: Shape
    fixed: Fixed
    """The settings under which the models were learned, and whose change they do not survive."""
    detector: dict[str, object]
    """All detector settings, for a `Detector` that is loaded from this state."""
    memory_bytes: Count
    incidents: OpenIncidents
    season_shift_s: Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)] = 0.0
    """Added to local times, so that a change of `detector.timezone` moves no learned season."""
    taught: Taught = msgspec.field(default_factory=Taught)
    model_schema: list[Array] = []
    partition_schema: list[Array] = []
    partition: bytes = b""
    used: Count = 0
    evictions: Count = 0
    hand: Count = 0
    held_bytes: Count = 0
    """The memory that the pool had when it was last full, which stays its own."""
    young_schema: list[Array] = []
    young: Count = 0
    checksums: int = 0
    """The sum of the models' checksums, which shows a stale or missing part."""

    def zone(self) -> str:
        try:
            return DetectorSettings(timezone=str(self.detector.get("timezone", "UTC"))).timezone
        except ValueError:
            raise damaged("its time zone is unknown") from None


def fixed_settings(settings: Settings, trained: bytes | None, fields: Iterable[str]) -> Fixed:
    """`fields` are those that only a rule can make counters, which an agent's are not."""
    detector, key = settings.detector, settings.input.key
    return {
        "input.key": list(key) if isinstance(key, tuple) else key,
        "detector.method": detector.method,
        "detector.lags": detector.lags,
        "detector.max_centres": None if trained else detector.max_centres,
        "detector.model (its checksum)": frame.checksum(trained) if trained else None,
        COUNTERS: sorted(filter(settings.input.with_rules(detector.rules).is_counter, fields)),
    }


def require_same(saved: Fixed, current: Fixed) -> None:
    for name, value in current.items():
        if saved.get(name) != value:
            raise IncompatibleStateError(
                f"The saved models were learned with {name} as {saved.get(name)!r}, not {value!r}; "
                "change it back, or run `streamdet reset` to start afresh."
            )
