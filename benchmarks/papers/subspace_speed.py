"""`subspace_scores` against the same method built from scikit-learn, on one thread."""

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.papers.findings import Finding, precision_at
from benchmarks.papers.subspace import shifted
from streamdet.methods.subspace import subspace_scores

LEAST_RATIO, MOST_BYTES = 2, 10**9


@dataclass(frozen=True)
class Comparison:
    ours_s: float
    theirs_s: float
    """Median CPU seconds."""
    our_precision: float
    their_precision: float
    peak_bytes: int
    """Of a whole process that ran `subspace_scores`."""

    @property
    def ratio(self) -> float:
        return self.theirs_s / self.ours_s


def with_scikit_learn(rows: np.ndarray, neighbours: int = 40) -> np.ndarray:
    sets = (
        NearestNeighbors(n_neighbors=neighbours + 1)
        .fit(rows)
        .kneighbors(rows, return_distance=False)
    )
    blocks = np.array_split(sets, 1 + len(rows) // 256)
    sparseness = np.vstack([rows[block].var(axis=1) for block in blocks])
    scores = np.zeros(len(rows))
    for field in sparseness.T:
        mixture = GaussianMixture(2, covariance_type="diag", random_state=0)
        relevant = mixture.fit_predict(field[:, None]) == mixture.means_.argmax()
        scores += relevant * field / field.mean()
    return scores


def _ours(rows: np.ndarray) -> np.ndarray:
    return subspace_scores(rows).score


def _peak_bytes(count: int, width: int) -> int:
    _ours(shifted(count, width, 0)[0])
    if sys.platform == "linux":  # where ru_maxrss would include the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def compare(count: int = 30_000, width: int = 50, runs: int = 3) -> Comparison:
    rows, anomalous = shifted(count, width, 0)
    seconds, precisions = {_ours: [], with_scikit_learn: []}, {}
    with threadpool_limits(1):
        for method in seconds:
            method(rows[:500])  # compiles and imports
        for _ in range(runs):
            for method, taken in seconds.items():
                start = time.process_time()
                scores = method(rows)
                taken.append(time.process_time() - start)
                precisions[method] = precision_at(scores, anomalous)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        peak_bytes = fresh.submit(_peak_bytes, count, width).result()
    medians = (float(np.median(taken)) for taken in seconds.values())
    return Comparison(*medians, *precisions.values(), peak_bytes)


def experiments() -> Iterator[Finding]:
    result, name = compare(), "30,000 rows of 50"
    precisions = f"{result.our_precision:.3f} (scikit-learn {result.their_precision:.3f})"
    yield Finding(f"{name}: precision", "not given", precisions)
    rows, anomalous = shifted(30_000, 50, 0)
    wider = precision_at(subspace_scores(rows, 120).score, anomalous)
    yield Finding(f"{name}: precision with 120 neighbours", "not tried", f"{wider:.3f}")
    memory, fits = f"{result.peak_bytes / 1e6:.0f} MB", result.peak_bytes < MOST_BYTES
    yield Finding(f"{name}: the process's peak memory", "under 2 GB", memory, "under 1 GB", fits)
    speed = f"{result.ratio:.1f} times ({result.ours_s:.1f} s and {result.theirs_s:.1f} s)"
    fast = result.ratio >= LEAST_RATIO
    yield Finding(f"{name}: speed over scikit-learn", "not tried", speed, "2 times", fast)
