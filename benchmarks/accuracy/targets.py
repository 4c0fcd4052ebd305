"""What default settings must achieve on the public streams."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.accuracy import recordings, streams
from benchmarks.accuracy.incidents import nab_score, normal_flagged, tally
from benchmarks.accuracy.streams import Stream
from streamdet import Detector

FIRST_JUDGED_ROW = 256
SEEDS = (0, 1, 2)
BEST_PEER_F1 = {
    "nab": 0.43,  # krcf
    "cloud": 0.44,  # krcf
    "wsd": 0.61,  # krcf
    "aiops": 0.56,  # krcf
    "asd": 0.33,  # krcf
    "smd": 0.67,  # krcf
    "tep": 0.64,  # River
    "skab": 0.56,  # z-score
}
"""Stated, so that the targets need no peer installed and do not move with a peer's seed."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    least: float = -np.inf
    most: float = np.inf

    @property
    def met(self) -> bool:
        return self.least <= self.value <= self.most


def ranking(stream: Stream, scores: np.ndarray, start: int = FIRST_JUDGED_ROW) -> np.ndarray:
    """ROC-AUC and average precision."""
    judged = stream.anomalous[start:], scores[start:]
    return np.array([roc_auc_score(*judged), average_precision_score(*judged)])


def our_ranking(stream: Stream, **settings) -> np.ndarray:
    runs = (Detector(seed=seed, **settings).process(stream.rows).score for seed in SEEDS)
    return np.mean([ranking(stream, scores) for scores in runs], axis=0)


def incidents() -> Iterator[Figure]:
    runs = {name: recordings.our_runs(name) for name in recordings.SETS}
    f1 = {name: tally(runs[name]).f1 for name in runs}
    yield Figure("Mean incident F1", np.mean([*f1.values()]), least=0.65)
    for name in runs:
        yield Figure(f"{name}, incident F1", f1[name], least=BEST_PEER_F1[name] - 0.05)
    flagged = np.mean([normal_flagged(of_set) for of_set in runs.values()])
    yield Figure("Recordings, normal rows flagged", flagged, most=0.01)
    yield Figure("NAB score", nab_score(runs["nab"]), least=70)


def mean_ranking() -> Iterator[Figure]:
    roc_auc, precision = np.mean([our_ranking(stream) for stream in streams.shuffled()], axis=0)
    yield Figure("Mean ROC-AUC", roc_auc, least=0.795)
    yield Figure("Mean average precision", precision, least=0.40)


def file_order() -> Iterator[Figure]:
    for name, least in (("http", 0.99), ("shuttle", 0.99), ("smtp", 0.94)):
        stream = streams.in_file_order(name)
        result = Detector().process(stream.rows)
        yield Figure(f"{name} in file order, ROC-AUC", ranking(stream, result.score)[0], least)
        if name == "http":
            yield Figure("http, attacks flagged", result.outlier[stream.anomalous].mean(), 0.95)


def normal_rows() -> Iterator[Figure]:
    rates = []
    for stream in streams.shuffled():
        if len(rows := stream.rows[~stream.anomalous]) >= 5000:
            flagged = np.array([Detector(seed=seed).process(rows).outlier for seed in SEEDS])
            rates.append(flagged[:, ~streams.small_group(stream.name, rows)].mean() / 1e-3)
    yield Figure("Normal rows flagged / alert_rate, median", np.median(rates), 1 / 1.5, 1.5)
    yield Figure("Normal rows flagged / alert_rate, highest", max(rates), most=5)


def skab() -> Iterator[Figure]:
    figures = []
    for stream in streams.pump_recordings():
        result = Detector().process(stream.rows, stream.times)
        flagged, faulty = result.outlier[400:], stream.anomalous[400:]
        roc_auc = ranking(stream, result.score, 400)[0]
        figures.append((roc_auc, flagged[faulty].any(), flagged[~faulty].mean()))
    roc_auc, caught, false = np.mean(figures, axis=0)
    yield Figure("SKAB, ROC-AUC", roc_auc, least=0.82)
    yield Figure("SKAB, faults with an alert", caught, least=0.9)
    yield Figure("SKAB, normal rows flagged", false, most=0.06)


def embeddings() -> Iterator[Figure]:
    stream = streams.embeddings()
    result, half = Detector().process(stream.rows), len(stream.rows) // 2
    flagged, off_topic = result.outlier[half:], stream.anomalous[half:]
    yield Figure("Embeddings, average precision", ranking(stream, result.score, half)[1], 0.95)
    yield Figure("Embeddings, off-topic texts flagged", flagged[off_topic].sum(), least=24)
    yield Figure("Embeddings, other texts flagged", flagged[~off_topic].mean(), most=0.003)


def small_groups() -> Iterator[Figure]:
    thinned = (streams.thinned("musk", 0.015, seed) for seed in range(100, 110))
    recalls = [Detector().process(s.rows).outlier[s.anomalous].mean() for s in thinned]
    yield Figure("musk at 1.5%, anomalies flagged", np.mean(recalls), least=0.8)


SECTIONS = {
    "recordings": (incidents, skab),
    "shuffled": (mean_ranking, file_order, normal_rows, small_groups),
    "embeddings": (embeddings,),
}
CHECKS = tuple(check for checks in SECTIONS.values() for check in checks)
