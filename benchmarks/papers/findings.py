"""What an experiment reports, and the public data that it reads."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SEEDS = range(10)


@dataclass(frozen=True)
class Finding:
    experiment: str
    paper: str
    ours: str
    target: str = ""
    met: bool | None = None
    """None for a figure that is only reported."""


def data_file(name: str) -> Path:
    path = Path(os.environ.get("STREAMDET_DATA", ""), name)
    if not path.exists():
        raise SystemExit(f"Set STREAMDET_DATA to a folder that holds {name}; see docs/papers.md.")
    return path


def adbench(name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(data_file(f"adbench/{name}.npz")) as arrays:
        return arrays["X"].astype(float), arrays["y"] == 1


def mfeat() -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(data_file("mfeat/mfeat-fac.csv.gz"), delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1].astype(int)


def precision_at(scores: np.ndarray, anomalous: np.ndarray, top: int | None = None) -> float:
    """The share of anomalies among the `top` scores; by default, as many as there are anomalies."""
    return float(anomalous[np.argsort(-scores, kind="stable")[: top or anomalous.sum()]].mean())


def spread(values, digits: int = 3) -> str:
    return f"{np.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
