"""How well scores and flags agree with labels, in memory that does not grow with the stream."""

from dataclasses import dataclass

import numpy as np

from streamdet.core.records import Bools, Floats

EXACT_SCORES = 2**17
"""Past this many distinct scores, those that agree in their first `KEPT_BITS` count as ties."""
KEPT_BITS = 13
_MANTISSA_BITS = 52


@dataclass(frozen=True, slots=True)
class Quality:
    """Over all labelled records. A figure is None where it is undefined."""

    records: int
    anomalies: int
    flagged: int
    caught: int
    roc_auc: float | None
    average_precision: float | None
    unscored: int
    """These count as not flagged, and rank below every score."""
    unscored_anomalies: int

    @property
    def precision(self) -> float | None:
        return self.caught / self.flagged if self.flagged else None

    @property
    def recall(self) -> float | None:
        return self.caught / self.anomalies if self.anomalies else None


class QualityTally:
    """Counts the normal and the anomalous records at each distinct score."""

    def __init__(self) -> None:
        self._scores: list[Floats] = [np.empty(0)]
        self._counts: list[Floats] = [np.empty((0, 2))]
        self._unmerged = self._flagged = self._caught = 0
        self._unscored = self._unscored_anomalies = 0
        self._is_coarse = False

    def add(self, score: Floats, outlier: Bools, anomalous: Bools) -> None:
        unscored = np.isnan(score)
        self._unscored += int(unscored.sum())
        self._unscored_anomalies += int((unscored & anomalous).sum())
        self._flagged += int(outlier.sum())
        self._caught += int((outlier & anomalous).sum())
        self._scores.append(np.where(unscored, -np.inf, score))
        self._counts.append(np.column_stack([~anomalous, anomalous]).astype(float))
        self._unmerged += len(score)
        if self._unmerged > EXACT_SCORES:
            self._merge()

    def result(self) -> Quality:
        self._merge()
        normal, anomalous = self._counts[0][::-1].T
        normals, anomalies = normal.sum(), anomalous.sum()
        roc_auc = average_precision = None
        if normals and anomalies:
            caught, false_alarms = anomalous.cumsum(), normal.cumsum()
            # The chance that an anomaly outscores a normal record, with ties counting half.
            roc_auc = float((normal * (caught - anomalous / 2)).sum() / (normals * anomalies))
            precision = caught / (caught + false_alarms)
            average_precision = float((precision * anomalous).sum() / anomalies)
        return Quality(
            int(normals + anomalies),
            int(anomalies),
            self._flagged,
            self._caught,
            roc_auc,
            average_precision,
            self._unscored,
            self._unscored_anomalies,
        )

    def _merge(self) -> None:
        scores, counts = np.concatenate(self._scores), np.concatenate(self._counts)
        if self._is_coarse:
            dropped = _MANTISSA_BITS - KEPT_BITS
            scores = (scores.view(np.int64) >> dropped << dropped).view(np.float64)
        distinct, places = np.unique(scores, return_inverse=True)
        sums = [np.bincount(places, column, len(distinct)) for column in counts.T]
        self._scores, self._counts, self._unmerged = [distinct], [np.column_stack(sums)], 0
        self._is_coarse |= len(distinct) > EXACT_SCORES
