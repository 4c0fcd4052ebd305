"""The labelled recordings in time order, and what streamdet and each peer make of them."""

import hashlib
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.accuracy import peer, recording_peer
from benchmarks.accuracy.incidents import Run, spans
from benchmarks.papers.findings import data_file
from benchmarks.peers import ROOT, VERSIONS, python_with, scores_from
from streamdet import Detector

SETS = ("nab", "cloud", "wsd", "aiops", "asd", "smd", "tep", "skab")
HALVES = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
"""By a file's place in sorted order, from 0. Defaults are chosen on the even half only."""
THRESHOLDS = {"krcf": 2.3, "z-score": 7, "river": 0.9}
"""Each peer's best on all of these files, which favours it."""
ROWS_BETWEEN_INCIDENTS = 30
"""Peers have no incidents, so their flags are joined into one when nearer than this."""


@dataclass(frozen=True)
class Recording:
    rows: np.ndarray
    times_s: np.ndarray
    faulty: np.ndarray
    start: int


def load(name: str) -> list[Recording]:
    recordings = []
    for path in sorted(data_file(f"recordings/{name}").glob("*.npz")):
        with np.load(path) as file:
            rows, start = file["X"].astype(float), int(file["start"])
            recordings.append(Recording(rows, file["t"], file["y"] == 1, start))
    return recordings


@cache
def our_runs(name: str) -> list[Run]:
    runs = []
    for recording in load(name):
        result = Detector().process(recording.rows, recording.times_s)
        # The labels mark rows, so they cannot say whether a silence was a fault.
        opened = [i for i in result.incidents if i.status == "open" and i.type != "silent"]
        openings = np.array([incident.source["row"] for incident in opened], int)
        runs.append(Run(recording.faulty, result.outlier, openings, recording.start))
    return runs


def peer_runs(peer_name: str, name: str) -> list[Run]:
    runs = []
    for recording in load(name):
        flagged = _peer_scores(peer_name, recording.rows) > THRESHOLDS[peer_name]
        runs.append(Run(recording.faulty, flagged, peer_openings(flagged), recording.start))
    return runs


def peer_openings(flagged: np.ndarray) -> np.ndarray:
    return spans(flagged, pause=ROWS_BETWEEN_INCIDENTS - 2)[:, 0]


def _peer_scores(name: str, rows: np.ndarray) -> np.ndarray:
    """Kept until the rows, the peer's version or the code that runs it change."""
    code = b"".join(Path(module.__file__).read_bytes() for module in (peer, recording_peer))
    digest = hashlib.sha256(code + repr((VERSIONS.get(name), rows.shape)).encode() + rows.tobytes())
    path = ROOT / ".cache" / "peer-scores" / f"{name}-{digest.hexdigest()[:16]}.npy"
    if not path.exists():
        python = python_with(name) if name in VERSIONS else Path(sys.executable)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft.npy")  # An interrupted run must leave no half of a file.
        np.save(draft, scores_from(python, recording_peer.__name__, name, rows))
        draft.rename(path)
    return np.load(path)
