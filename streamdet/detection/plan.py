"""The settings, as the kernels read them."""

from statistics import NormalDist

import numpy as np
from msgspec.structs import replace

from streamdet.config.detector import DetectorSettings, Rule, rule_for
from streamdet.core.records import Fields
from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Doubles, Table
from streamdet.detection.runtime.layout import Shape
from streamdet.detection.runtime.vector_names import find_vectors
from streamdet.detection.work import VIEWS
from streamdet.errors import UsageError

MOST_COLUMNS = 65_536
STREAMING, FITTING, CALIBRATING = range(3)
"""What a window changes: everything; all but the scales and centres; only the thresholds."""
DIRECTION, MIN_CHANGE, TYPE = range(3)
"""The rows of the rules, (3, fields)."""
GAUGE, COUNTER, LIKELY_COUNTER, LIKELY_GAUGE, GIVEN_RATE = range(5)
"""A field's type. A likely one holds until the field's moves show otherwise."""
_DIRECTIONS = {"both": 0, "up": 1, "down": -1}
_ONE_VIEW = {"voronoi": (1, 0, 0), "codebook": (0, 1, 0), "subspace": (0, 0, 1)}

PLAN = np.dtype(
    [
        ("fields", "i8"),
        ("lags", "i8"),
        ("categories", "i8"),
        ("counters", "i8"),
        ("vectors", "i8"),
        ("reasons", "i8"),
        ("k", "i8"),
        ("window", "i8"),
        ("seed", "i8"),
        ("stage", "i8"),
        ("alert_rate", "f8"),
        ("alert_sigmas", "f8"),
        ("remembered_records", "f8"),
        ("view_shares", "f8", (VIEWS,)),
        ("tail_weight", "f8"),
        ("distortion_threshold", "f8"),
        ("has_sequence", "?"),
        ("keyed", "?"),
        ("is_series", "?"),  # Series have nothing in common, so there is no shared model.
        ("has_young", "?"),
        ("has_rules", "?"),
        ("hold", "?"),
        ("frozen", "?"),
    ],
    align=True,
)


def make_shape(
    settings: DetectorSettings,
    fields: Fields,
    vectors: tuple[str, ...] | None = None,
    *,
    is_series: bool = False,
) -> Shape:
    """`vectors` are those of a saved model, which goes on as it began."""
    if vectors is None:
        is_plain = settings.method == "fused" and not settings.lags and not is_series
        vectors = find_vectors(fields.numeric, settings.rules) if is_plain else ()
    columns = len(fields.numeric) * (1 + settings.lags)
    if columns > MOST_COLUMNS:
        raise UsageError(
            f"{len(fields.numeric)} fields with {settings.lags} lags pass the limit of "
            f"{MOST_COLUMNS} columns; use fewer fields or lags."
        )
    has_counters = is_series or any(rule.counter for rule in settings.rules.values())
    shape = Shape(fields, settings.lags, has_counters, settings.max_centres, vectors=vectors)
    is_narrow = shape.lengths["columns"] <= tuning.ALL_RELATED
    return replace(shape, run=tuning.ALL_RELATED) if is_narrow else shape


def has_young(settings: DetectorSettings, keyed: bool, is_series: bool) -> bool:
    """Series come to stay, and under a frozen model a first record may open an incident."""
    return keyed and not (is_series or settings.frozen)


def make_plan(settings: DetectorSettings, shape: Shape, keyed: bool, is_series: bool) -> Table:
    values = {
        **dict(settings),
        **shape.lengths,
        "stage": STREAMING,
        "alert_sigmas": NormalDist().inv_cdf(1 - settings.alert_rate),
        # Enough to count a few dozen alerts in, but few enough for single precision.
        "remembered_records": np.clip(tuning.REMEMBERED_ALERTS / settings.alert_rate, 2**13, 2**23),
        "view_shares": _ONE_VIEW.get(settings.method, tuning.VIEW_SHARES),
        "tail_weight": tuning.TAIL_WEIGHT if settings.method == "fused" else 0,
        "distortion_threshold": settings.distortion_threshold or 0,
        "has_sequence": settings.method == "fused" and not settings.frozen,
        "keyed": keyed,
        "is_series": is_series,
        "has_young": has_young(settings, keyed, is_series),
        "has_rules": any(r.direction != "both" or r.min_change for r in settings.rules.values()),
    }
    return np.array([tuple(values[name] for name in PLAN.names or ())], PLAN)


def rule_row(rule: Rule | None, kind: int = GAUGE) -> tuple[float, float, float]:
    """`kind` is the field's type, unless its rule says whether it is a counter."""
    if rule is None:
        return 0, 0, kind
    if rule.counter is not None and kind != GIVEN_RATE:
        kind = COUNTER if rule.counter else GAUGE
    return _DIRECTIONS[rule.direction], rule.min_change, kind


def make_rules(rules: dict[str, Rule], shape: Shape) -> Doubles:
    if name := next((name for name in shape.labels["components"] if name in rules), None):
        raise UsageError(
            f"detector.rules names {name!r}, which the saved models judge as part of a vector; "
            "remove the rule, or run `streamdet reset` to start afresh."
        )
    rows = [rule_row(rule_for(rules, name)) for name in shape.plain] or [rule_row(None)]
    return np.array(rows, np.float64).T.copy()
