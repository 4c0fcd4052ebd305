"""Outliers by their distortion from a trained codebook (Hu, Li and Sun, 2008)."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamdet.core.records import Bools, Floats, Ints
from streamdet.detection.centres.quantisation import lbg, lvq3, nearest_codewords
from streamdet.engine.detector import as_rows
from streamdet.errors import UsageError
from streamdet.methods.tables import prepare, whole_number

LEAST_CALIBRATION_ROWS = 32
_TAIL_ROWS = 32
_DRAWS_A_CODEWORD = 20
_WATCHED_ROWS = 4_096
_MOST_DISTORTION = 1.25
_BLOCK_VALUES = 2**18


@dataclass(frozen=True, slots=True, eq=False)
class Codebook:
    """Codewords that stand for normal rows. A row far from all of them is an outlier.

    >>> normal = np.random.default_rng(0).normal(size=(2000, 3))
    >>> codebook = Codebook.train(normal[:1000]).calibrated(normal[1000:])
    >>> codebook.outliers([[0, 1, 0], [0, 9, 0]])
    array([False,  True])
    """

    codewords: Floats
    """(size, d), in the rows' own units. NaN in a field of which training saw no value."""
    mean: Floats
    deviation: Floats
    """With `mean`, standardises each field. A constant field has 1."""
    classes: NDArray[Any] | None = None
    """Each codeword's label, if training had labels."""
    threshold: float | None = None
    """The distortion above which a row is an outlier, once `calibrated`."""

    @classmethod
    def train(
        cls,
        rows: ArrayLike,
        size: int = 16,
        labels: ArrayLike | None = None,
        seed: int = 0,
        *,
        rounds: int = 20,
        alpha: float = 0.02,
        epsilon: float = 0.1,
    ) -> Self:
        """Standardise normal `rows` and find at most `size` codewords by LBG.

        `labels` are classes of normal rows. Each gets its share of the codewords, which LVQ3 then
        adjusts for up to `rounds`, with the window `epsilon` and a rate that falls from `alpha`
        to 0. Missing values are skipped, and so are rows with an infinity.
        """
        size, rounds = whole_number("size", size), whole_number("rounds", rounds, 0)
        random = np.random.default_rng(whole_number("seed", seed, 0))
        if not (0 < alpha < 1 and 0 < epsilon < 1):
            raise UsageError(f"alpha and epsilon must lie between 0 and 1, not {alpha}, {epsilon}.")
        points, used, mean, deviation = _standardise(as_rows(rows))
        if labels is None:
            return cls(mean + lbg(points, size, random) * deviation, mean, deviation)

        names, codes = _classes(labels, used, size)
        shares = enumerate(_share_out(size, np.bincount(codes)))
        books = [lbg(points[codes == code], share, random) for code, share in shares]
        codewords = np.vstack(books)
        classes = np.repeat(np.arange(len(names)), list(map(len, books)))
        rates = np.linspace(alpha, 0, rounds, endpoint=False)
        codewords = _adjust(codewords, classes, points, codes, rates, epsilon, random)
        return cls(mean + codewords * deviation, mean, deviation, names[classes])

    def distortion(self, rows: ArrayLike) -> Floats:
        """(n,): the squared standardised distance to the nearest codeword, without gaps."""
        return self._search(rows)[1]

    def nearest(self, rows: ArrayLike) -> Ints:
        """(n,): each row's nearest codeword."""
        return self._search(rows)[0]

    def classify(self, rows: ArrayLike) -> NDArray[Any]:
        """(n,): the label of each row's nearest codeword."""
        if self.classes is None:
            raise UsageError("This codebook knows no classes; train it with labels.")
        return self.classes[self.nearest(rows)]

    def calibrated(self, rows: ArrayLike, alert_rate: float = 0.001) -> Self:
        """A copy whose threshold a share `alert_rate` of normal rows passes.

        `rows` must be normal, and not those that it was trained on, which lie too close.
        """
        if not 0 < alert_rate < 1:
            raise UsageError(f"alert_rate must lie between 0 and 1, not {alert_rate!r}.")
        distortions = self.distortion(rows)
        distortions = np.sort(distortions[np.isfinite(distortions)])
        if len(distortions) < LEAST_CALIBRATION_ROWS:
            raise UsageError(f"Calibration needs {LEAST_CALIBRATION_ROWS} rows; give more.")
        return replace(self, threshold=_rarely_passed(distortions, alert_rate))

    def outliers(self, rows: ArrayLike, threshold: float | None = None) -> Bools:
        """(n,): whether the distortion passes the paper's fixed `threshold`, or the calibrated."""
        threshold = self.threshold if threshold is None else threshold
        if threshold is None or not threshold >= 0:
            raise UsageError("Give a threshold of 0 or more, or use a `calibrated` codebook.")
        return self.distortion(rows) > threshold

    def _search(self, rows: ArrayLike) -> tuple[Ints, Floats]:
        values = as_rows(rows)
        if values.shape[1] != len(self.mean):
            raise UsageError(f"The rows have {values.shape[1]} fields, not {len(self.mean)}.")
        codewords = np.nan_to_num((self.codewords - self.mean) / self.deviation)
        blocks = np.array_split(values, 1 + values.size // _BLOCK_VALUES)
        with np.errstate(over="ignore"):
            found = [nearest_codewords((b - self.mean) / self.deviation, codewords) for b in blocks]
        cells, distortions = zip(*found, strict=True)
        return np.concatenate(cells), np.concatenate(distortions)


def _standardise(values: Floats) -> tuple[Floats, Bools, Floats, Floats]:
    """The standardised rows to learn from, which rows those are, and the mean and deviation."""
    table = prepare(values)
    used = table.usable & ~table.missing.all(axis=1)
    if not used.any():
        raise UsageError("There is no row of finite numbers to train on.")
    points, present = values[used] - table.middle, ~table.missing[used]
    points[~present] = 0
    counts = np.maximum(present.sum(axis=0), 1)
    unit = np.abs(points).max(axis=0)  # keeps the squares in range
    unit[unit == 0] = 1
    points /= unit
    mean = points.sum(axis=0) / counts
    points = np.where(present, points - mean, 0)
    deviation = np.sqrt(np.einsum("ij,ij->j", points, points) / counts)
    deviation[deviation == 0] = 1
    points /= deviation
    points[~present] = np.nan
    mean = np.where(present.any(axis=0), table.middle + mean * unit, np.nan)
    return points, used, mean, np.maximum(deviation * unit, np.finfo(np.float64).tiny)


def _classes(labels: ArrayLike, used: Bools, size: int) -> tuple[NDArray[Any], Ints]:
    given = np.asarray(labels)
    if given.shape != used.shape:
        raise UsageError(f"Give one label for each of the {len(used)} rows, not {given.shape}.")
    try:
        names, codes = np.unique(given[used], return_inverse=True)
    except TypeError:
        raise UsageError("The labels must be all numbers or all text, with none missing.") from None
    if len(names) > size:
        raise UsageError(f"{len(names)} classes need a codeword each; raise the size from {size}.")
    return names, codes


def _share_out(size: int, members: Ints) -> list[int]:
    """One codeword a class, and each further one to the class with the most rows for each."""
    shares = np.ones(len(members), np.int64)
    for _ in range(min(size, int(members.sum())) - len(members)):
        shares[(members / shares).argmax()] += 1
    return list(shares.tolist())


def _adjust(
    codewords: Floats,
    classes: Ints,
    points: Floats,
    labels: Ints,
    rates: Floats,
    epsilon: float,
    random: np.random.Generator,
) -> Floats:
    """A round of LVQ3 at each rate. Where classes overlap, it pushes codewords apart without end,
    until they stand for no row; so it stops before the distortion has grown much."""
    watched = points[random.permutation(len(points))[:_WATCHED_ROWS]]
    limit = _MOST_DISTORTION * nearest_codewords(watched, codewords)[1].mean()
    for alpha in rates:
        drawn = random.integers(0, len(points), _DRAWS_A_CODEWORD * len(codewords))
        moved = lvq3(codewords, classes, points[drawn], labels[drawn], alpha, epsilon)
        if nearest_codewords(watched, moved)[1].mean() > limit:
            break
        codewords = moved
    return codewords


def _rarely_passed(ascending: Floats, rate: float) -> float:
    """A quantile; or where too few rows lie beyond it, that of a power law through the highest."""
    count = len(ascending)
    tail = min(_TAIL_ROWS, count // 4)
    if count * rate >= tail:
        return float(ascending[-1 - int(count * rate)])
    highest = np.log1p(ascending[-tail - 1 :])
    width = (highest[1:] - highest[0]).mean()
    anchor = ascending[-tail - 1]
    return float(anchor + (1 + anchor) * np.expm1(width * math.log(tail / count / rate)))
