"""Reads format version 1, which stored rows as they lay in memory and keys only as hashes.

Its rows are described here as a schema, and then read like any other.
"""

import msgspec
import numpy as np

from streamdet.core.records import Fields
from streamdet.detection.centres.scaling import LARGEST_VARIANCE
from streamdet.detection.model import MODEL
from streamdet.detection.runtime.arrays import Table
from streamdet.detection.runtime.declarations import Kind
from streamdet.detection.runtime.layout import Shape
from streamdet.state import frame
from streamdet.state.head import Count, Fixed, Head, OpenIncident
from streamdet.state.schema import Array, damaged

# Today's name, the type, and the axes. What today's members lack, or derive, is dropped.
_STATUS = """
    key:u8 records:i8 last_seen:i8 first_seen:i8 last_seen_s:f8 first_seen_s:f8 borrowed_flags:i8
    windows:i8 age:i8 in_window:i8 window_start_s:f8 evidence:f8 centre_count:i8 settling:i8
    level:f8 odd_records:i8 novel_records:i8 novelty:f8 persistence:f8 weight_lift:f8
    typical:f4:4 spread:f4:4 threshold:f4:3 tail_width:f4:3
    stamps:f8:5 stamped:i8 tick_time_s:f8 usual_step_s:f8 elapsed_s:f8
    burst_cusum:f8 background:f8 far_share:f8 approach:f8 gradual:i8 burst_records:i8
    burst_flags:i8 burst_start_s:f8 held:f8 spells:i8 adoption_windows_left:i8 window_from:i8
    held_from:i8 held_from_s:f8 in_episode:i8 adopted:i8 calm:f8 outliers:i8 first_flag:i8
    last_flag:i8 start_time_s:f8 end_time_s:f8 peak:f8
"""
_ROW = """
    counter_values:f8:counters counter_times_s:f8:counters past:f8:lags:fields
    sketch:f4:categories:544 summed_shares:f4:reasons sample:f8:96:columns sample_measures:f4:96:4
    middle:f8:columns scale:f8:columns inverse_scale:f8:columns inverse_deviation:f8:columns
    step:f8:columns varied:f4:columns previous:f4:columns motion:f4:columns energy:f4:columns
    least_variance:f4:columns pooled_variance:f4:columns reach:f4:columns
    column_weights:f4:columns sparse_from:f4:columns weights:f4:cells members:f4:cells
    radius:f4:cells barred:f4:cells region_variance:f4:cells centres:f4:cells:columns
    variances:f4:cells:columns regions:f4:cells:columns squashed:f4:columns:cells
    covariance:f4:columns:run precision:f4:columns:run tail_counts:f4:columns:31
    tail_surprise:f4:columns:31 score_counts:f4:3:128
"""
_PROGRESS = ("windows", "age", "in_window", "evidence", "settling")


class _Head(msgspec.Struct):
    fields: Fields
    fixed: Fixed
    detector: dict[str, object]
    max_centres: int
    memory_bytes: Count
    incidents: dict[int, OpenIncident]
    partition: bytes
    used: Count
    evictions: Count
    hand: Count
    checksums: int


def read_head(part: bytes) -> Head:
    old = msgspec.structs.asdict(frame.unseal_struct(part, _Head))
    lags, counters = (
        old["fixed"].get(n) for n in ("detector.lags", "the counters in detector.rules")
    )
    if not isinstance(lags, int):
        raise damaged("its settings are incomplete")
    old["incidents"] = {"outliers": old["incidents"]}
    shape = Shape(old.pop("fields"), lags, bool(counters), old.pop("max_centres"))
    return Head(
        shape, model_schema=_schema(_STATUS + _ROW), partition_schema=_schema(_STATUS), **old
    )


def restart_overflowed(models: Table) -> None:
    """A field that decayed to zero could overflow a model's variances, which spoiled its scores.
    Such a model warms up again."""
    sound = np.isfinite(models["centres"]).all(axis=(1, 2)) & (models["windows"] > 0)
    widest = np.maximum(*(models[name].max(axis=(1, 2)) for name in ("variances", "covariance")))
    for name, member in MODEL.items():
        is_learned = member.kind == Kind.LEARNED or name in _PROGRESS
        if is_learned and name in (models.dtype.names or ()):
            models[name][sound & ~(widest < LARGEST_VARIANCE)] = 0


def _schema(text: str) -> list[Array]:
    return [
        Array(name, f"<{kind}", tuple(int(axis) if axis.isdigit() else axis for axis in axes))  # type: ignore[arg-type]
        for name, kind, *axes in (entry.split(":") for entry in text.split())
    ]
