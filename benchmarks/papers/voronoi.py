"""Sun and He's experiment: ten outliers beside a Gaussian and a disc."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.spatial import Voronoi

from benchmarks.papers.findings import SEEDS, Finding
from streamdet.methods.voronoi import voronoi_outliers

PLANTED, STATED_K, WINDOW = 10, 100, 1_005
FRAME, CLEARANCE = (-6, 12), 3


def planted(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in random order, and which are outliers.

    The paper says only "in empty space": here, at random in the frame, clear of all other points.
    """
    random = np.random.default_rng(seed)
    radius, angle = np.sqrt(random.random(1_000)), random.uniform(0, 2 * np.pi, 1_000)
    disc = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    rows = np.vstack([random.normal(4, 1, (1_000, 2)), disc])
    while len(rows) < 2_000 + PLANTED:
        point = random.uniform(*FRAME, 2)
        if np.linalg.norm(rows - point, axis=1).min() > CLEARANCE:
            rows = np.vstack([rows, point])
    order = random.permutation(len(rows))
    return rows[order], order >= 2_000


def planted_in_top(seed: int, k: int) -> int:
    """How many of the first ten rows reported are the planted ones."""
    rows, anomalous = planted(seed)
    found = voronoi_outliers(rows, k, window=WINDOW, top=PLANTED, seed=seed)
    return int(anomalous[found.rows[:PLANTED]].sum())


def experiments() -> Iterator[Finding]:
    for k in (10, 20, 50, STATED_K, 200, 400):
        found = np.array([planted_in_top(seed, k) for seed in SEEDS])
        perfect = int((found == PLANTED).sum())
        ours = f"all 10 in {perfect} of {len(SEEDS)} seeds; mean {found.mean():.1f}"
        verdict = ("9 of 10 seeds", perfect >= 0.9 * len(SEEDS)) if k == STATED_K else ()
        yield Finding(
            f"Planted outliers in the top 10, k = {k}", "10 at a fitting k", ours, *verdict
        )


def draw(path: Path) -> None:
    rows, anomalous = planted(0)
    found = voronoi_outliers(rows, STATED_K, window=WINDOW, top=PLANTED)
    # Four far corners close the outer cells without touching what is drawn.
    diagram = Voronoi(
        np.vstack([found.centres, 1e3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])])
    )
    faces = [diagram.vertices[ends] for ends in diagram.ridge_vertices if min(ends) >= 0]

    figure = Figure(figsize=(7.2, 7.3), layout="constrained")
    axes = figure.subplots()
    axes.add_collection(LineCollection(faces, colors="#8a94a3", linewidths=0.5))
    axes.scatter(*rows[~anomalous].T, s=2, c="#9ecae1", linewidths=0, label="records")
    axes.scatter(*found.centres.T, s=5, c="#1f3b63", linewidths=0, label="kept centres")
    axes.scatter(*rows[anomalous].T, s=30, c="#c2410c", marker="x", label="planted outliers")
    outlying = found.centres[found.outlying]
    axes.scatter(*outlying.T, s=170, c="none", edgecolors="#c2410c", label="highest Vd")
    for place, density in zip(outlying, found.density[found.outlying], strict=True):
        axes.annotate(f"{density:.1f}", place, (9, 6), textcoords="offset points", color="#c2410c")
    limits = (FRAME[0] - 1, FRAME[1] + 1)
    title = f"Voronoi diagram of {len(found.centres)} centres from {len(rows):,} records"
    axes.set(xlim=limits, ylim=limits, aspect="equal", title=title)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120, metadata={"Software": None})
