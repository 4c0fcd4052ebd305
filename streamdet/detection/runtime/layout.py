"""Where a model's numbers lie. A model is one row of bytes and one status record.

Coordinates are *scaled* (value minus middle, over scale) or *squashed* (scaled, then compressed
like asinh). A *column* is a field, or a field's change over one of the lags. Snapshots store
these layouts as they are, so a change here needs a new format version.
"""

from typing import NamedTuple

import numpy as np

from streamdet.detection.runtime.arrays import Doubles, Integers, Reals, Record, Singles, Table
from streamdet.detection.runtime.jit import kernel, routine

SAMPLE_ROWS = 96
"""A window is learned from a random sample of this many records."""
READY = 2
"""Windows before the first verdict: one to learn from, and one to calibrate on."""
WHITENED_TOGETHER = 32
"""Relations are learned within runs of this many columns, so that the cost stays linear."""
FARTHEST = 1e6
"""Scaled values stop here, so that their fourth powers fit in single precision."""
TAIL_BINS = 31
SCORE_BINS = 128
SKETCH_ROWS, SKETCH_WIDTH, COUNT_CLASSES = 4, 128, 32
VORONOI, CODEBOOK, SUBSPACE, TAILS = range(4)
"""Raw measures. The first three are the views; TAILS is folded into VORONOI."""
VIEWS, MEASURES = 3, 4
CATEGORY = 3
"""The rarity of categories follows the views among an alert's scores."""

STREAMING, FITTING, CALIBRATING = range(3)
"""What a window changes: everything; all but the scales and centres; only the thresholds."""

STATUS = np.dtype(
    [
        # the entity
        ("key", "<u8"),
        ("records", "<i8"),
        ("last_seen", "<i8"),
        ("first_seen", "<i8"),
        ("last_seen_s", "<f8"),
        ("first_seen_s", "<f8"),
        ("borrowed_flags", "<i8"),
        # learning
        ("windows", "<i8"),
        ("age", "<i8"),
        ("in_window", "<i8"),
        ("window_start_s", "<f8"),
        ("evidence", "<f8"),
        ("centres", "<i8"),
        ("settling", "<i8"),
        ("level", "<f8"),
        ("odd_records", "<i8"),
        ("novel_records", "<i8"),
        ("novelty", "<f8"),
        ("persistence", "<f8"),
        ("lift", "<f8"),  # gives the tamest column full weight
        # calibration
        ("typical", "<f4", (MEASURES,)),
        ("spread", "<f4", (MEASURES,)),
        ("threshold", "<f4", (VIEWS,)),
        ("tail_width", "<f4", (VIEWS,)),
        # the clock
        ("stamps", "<f8", (5,)),
        ("stamped", "<i8"),
        ("tick_time_s", "<f8"),
        ("usual_step_s", "<f8"),
        ("elapsed_s", "<f8"),
        # lasting change
        ("suspicion", "<f8"),
        ("background", "<f8"),
        ("heat", "<f8"),
        ("approach", "<f8"),
        ("gradual", "<i8"),
        ("burst_records", "<i8"),
        ("burst_flags", "<i8"),
        ("burst_start_s", "<f8"),
        ("held", "<f8"),
        ("spells", "<i8"),
        ("welcome", "<i8"),
        ("window_from", "<i8"),
        ("held_from", "<i8"),
        ("held_from_s", "<f8"),
        # the incident
        ("open", "<i8"),
        ("adopted", "<i8"),
        ("calm", "<f8"),
        ("flags", "<i8"),
        ("first_flag", "<i8"),
        ("last_flag", "<i8"),
        ("start_time_s", "<f8"),
        ("end_time_s", "<f8"),
        ("peak", "<f8"),
    ]
)

PLAN = np.dtype(
    [
        ("fields", "i8"),
        ("lags", "i8"),
        ("columns", "i8"),
        ("categories", "i8"),
        ("counters", "i8"),
        ("max_centres", "i8"),
        ("k", "i8"),
        ("window", "i8"),
        ("seed", "i8"),
        ("stage", "i8"),
        ("alert_rate", "f8"),
        ("view_shares", "f8", (VIEWS,)),
        ("tail_weight", "f8"),
        ("distortion_threshold", "f8"),
        ("keyed", "?"),
        ("has_rules", "?"),
        ("hold", "?"),
        ("frozen", "?"),
    ],
    align=True,
)
"""The settings, as the kernels read them."""


class Model(NamedTuple):
    """Views of one model's row."""

    status: Table
    """One record, as numba cannot return a bare one in a tuple."""
    history: Doubles
    """(counter rows + lags, fields): counters' last values and times, then the last records."""
    sketch: Singles
    """(categories, cells): counts of category values, then of records by their value's count."""
    blame: Singles
    """Each field's summed share in the alerts of the current incident."""
    sample: Doubles
    """(SAMPLE_ROWS, columns), in the user's units."""
    sample_measures: Singles
    middle: Doubles
    scale: Doubles
    inverse_scale: Doubles
    """With the allowance for wandering; NaN for a column that has had no value yet."""
    inverse_deviation: Doubles
    """1 over the standard deviation of a trained codebook's rows; 0 without one."""
    step: Doubles
    """The smallest departure from the median, which is the resolution of a discrete column."""
    varied: Singles
    """The share of recent windows in which the column was not constant."""
    previous: Singles
    motion: Singles
    """The decayed sum of squared steps from `previous`."""
    energy: Singles
    """The decayed sum of squared values."""
    least_variance: Singles
    pooled_variance: Singles
    reach: Singles
    """Where the column's scaled values are cut off."""
    tameness: Singles
    """1 or more for a column with Gaussian residuals, and less the heavier their tail."""
    sparse_from: Singles
    """The sparseness from which a column belongs to a record's relevant subspace."""
    weights: Singles
    members: Singles
    """The decayed count of records behind `variances`."""
    radius: Singles
    """A cell's variance relative to the pooled one."""
    barred: Singles
    """0 for a centre that vouches for records, and infinity for one that is too light."""
    region_variance: Singles
    centres: Singles
    """(max_centres, columns), scaled."""
    variances: Singles
    regions: Singles
    """(max_centres, columns), squashed: the mean of the mass around each cell."""
    squashed: Singles
    """(columns, max_centres): the centres again, laid out for searching."""
    covariance: Singles
    precision: Singles
    """(columns, run): the inverse of each diagonal block of the residuals' covariance."""
    tail_counts: Singles
    tail_surprise: Singles
    score_counts: Singles


def model_dtype(plan: Record) -> np.dtype[np.void]:
    """The parts of a row, in the order of `Model`."""
    fields, columns, cells = int(plan["fields"]), int(plan["columns"]), int(plan["max_centres"])
    categories, run = int(plan["categories"]), min(columns, WHITENED_TOGETHER)
    history = (2 * bool(plan["counters"]) + int(plan["lags"]), fields)
    in_users_units = "middle scale inverse_scale inverse_deviation step"
    per_column = (
        "varied previous motion energy least_variance pooled_variance reach tameness sparse_from"
    )
    parts = [
        ("history", "<f8", history),
        ("sketch", "<f4", (categories, SKETCH_ROWS * SKETCH_WIDTH + COUNT_CLASSES)),
        ("blame", "<f4", (fields + categories,)),
        ("sample", "<f8", (SAMPLE_ROWS, columns)),
        ("sample_measures", "<f4", (SAMPLE_ROWS, MEASURES)),
        *((name, "<f8", (columns,)) for name in in_users_units.split()),
        *((name, "<f4", (columns,)) for name in per_column.split()),
        *((name, "<f4", (cells,)) for name in ("weights", "members", "radius", "barred")),
        ("region_variance", "<f4", (cells,)),
        *((name, "<f4", (cells, columns)) for name in ("centres", "variances", "regions")),
        ("squashed", "<f4", (columns, cells)),
        *((name, "<f4", (columns, run)) for name in ("covariance", "precision")),
        *((name, "<f4", (columns, TAIL_BINS)) for name in ("tail_counts", "tail_surprise")),
        ("score_counts", "<f4", (VIEWS, SCORE_BINS)),
    ]
    return np.dtype(parts, align=True)


def part_table(dtype: np.dtype[np.void]) -> Integers:
    """For each part: its start in its own elements, its rows and its row length."""
    assert dtype.fields is not None
    return np.array(
        [
            (offset // part.base.itemsize, *(1, *part.shape)[-2:])
            for part, offset, *_ in dtype.fields.values()
        ],
        np.int64,
    )


class Rows(NamedTuple):
    """All models of a pool. `singles` and `doubles` are the same bytes."""

    statuses: Table
    singles: Singles
    doubles: Doubles
    parts: Integers


_SAMPLE_PART = Model._fields.index("sample") - 1


@kernel
def used_singles(rows: Rows, slot: int) -> int:
    """How far the slot's row may hold anything but zeros. A one-off key touches little of it."""
    status = rows.statuses[slot]
    if status.windows:
        return int(rows.singles.shape[1])
    start, _, columns = rows.parts[_SAMPLE_PART]
    return int(2 * (start + status.in_window * columns))


@routine
def open_model(rows: Rows, slot: int) -> Model:
    singles, doubles, at = rows.singles[slot], rows.doubles[slot], rows.parts
    return Model(
        rows.statuses[slot : slot + 1],
        _grid(doubles, at, 0),
        _grid(singles, at, 1),
        _line(singles, at, 2),
        _grid(doubles, at, 3),
        _grid(singles, at, 4),
        _line(doubles, at, 5),
        _line(doubles, at, 6),
        _line(doubles, at, 7),
        _line(doubles, at, 8),
        _line(doubles, at, 9),
        _line(singles, at, 10),
        _line(singles, at, 11),
        _line(singles, at, 12),
        _line(singles, at, 13),
        _line(singles, at, 14),
        _line(singles, at, 15),
        _line(singles, at, 16),
        _line(singles, at, 17),
        _line(singles, at, 18),
        _line(singles, at, 19),
        _line(singles, at, 20),
        _line(singles, at, 21),
        _line(singles, at, 22),
        _line(singles, at, 23),
        _grid(singles, at, 24),
        _grid(singles, at, 25),
        _grid(singles, at, 26),
        _grid(singles, at, 27),
        _grid(singles, at, 28),
        _grid(singles, at, 29),
        _grid(singles, at, 30),
        _grid(singles, at, 31),
        _grid(singles, at, 32),
    )


@routine
def _line(row: Reals, parts: Integers, part: int) -> Reals:
    return row[parts[part, 0] : parts[part, 0] + parts[part, 1] * parts[part, 2]]


@routine
def _grid(row: Reals, parts: Integers, part: int) -> Reals:
    return _line(row, parts, part).reshape((parts[part, 1], parts[part, 2]))
