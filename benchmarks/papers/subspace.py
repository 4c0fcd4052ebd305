"""Fan and Zhang's experiments, and the fields that the streaming form names."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.papers.findings import SEEDS, Finding, adbench, mfeat, precision_at, spread
from streamdet import Detector
from streamdet.methods.subspace import subspace_scores


def shifted(count: int, width: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The paper's data: N(0, 1), with 3% of the rows from N(1, 1)."""
    random = np.random.default_rng(seed)
    anomalous = random.permutation(count) < 0.03 * count
    return random.normal(size=(count, width)) + anomalous[:, None], anomalous


def experiments() -> Iterator[Finding]:
    for width in range(50, 301, 50):
        sets = (shifted(5_000, width, seed) for seed in SEEDS)
        precisions = [precision_at(subspace_scores(rows).score, truth) for rows, truth in sets]
        name, met = f"5,000 rows of {width}: precision", min(precisions) >= 0.95
        yield Finding(name, "steady over sizes", spread(precisions), "0.95 in every seed", met)

    rows, anomalous = adbench("18_Ionosphere")
    scores = subspace_scores(rows).score
    top = precision_at(scores, anomalous, 10)
    ours = f"{top:.0%} (ROC-AUC {roc_auc_score(anomalous, scores):.2f})"
    yield Finding("Ionosphere: precision of the top 10", "100%", ours, "100%", top == 1)
    yield from digits()
    yield named_fields()


def digits() -> Iterator[Finding]:
    """The paper's split is lost. Ours: all the 6s and 9s, and ten random 0s as the outliers."""
    rows, labels = mfeat()
    normal, precisions, areas = rows[np.isin(labels, (6, 9))], [], []
    anomalous = np.arange(len(normal) + 10) >= len(normal)
    for seed in SEEDS:
        zeros = np.random.default_rng(seed).choice(rows[labels == 0], 10, replace=False)
        scores = subspace_scores(np.vstack([normal, zeros])).score
        precisions.append(precision_at(scores, anomalous))
        areas.append(roc_auc_score(anomalous, scores))
    name = "mfeat, ten 0s among the 6s and 9s"
    yield Finding(f"{name}: precision", "figure lost", spread(precisions, 2))
    yield Finding(f"{name}: ROC-AUC", "not given", spread(areas))


def named_fields() -> Finding:
    """In one row of a hundred, 1 to 3 of 50 fields move by 10 standard deviations."""
    exact = alerted = disturbed = 0
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        deviations = 10 ** random.uniform(-2, 3, 50)
        rows = (random.normal(size=(12_000, 50)) + random.uniform(-20, 20, 50)) * deviations
        truth = {}
        for row in random.choice(np.arange(2_000, len(rows)), 100, replace=False).tolist():
            fields = random.choice(50, random.integers(1, 4), replace=False)
            rows[row, fields] += random.choice([-10, 10], len(fields)) * deviations[fields]
            truth[row] = {f"x{field}" for field in fields}
        disturbed += len(truth)
        for alert in Detector().process(rows, explain=True).alerts:
            if fields := truth.get(alert.source["row"]):
                alerted += 1
                exact += {reason.field for reason in alert.why[: len(fields)]} == fields
    ours = f"{exact / max(alerted, 1):.1%} of {alerted:,} alerts on {disturbed:,} rows"
    name = "Detector: `why` leads with the disturbed fields"
    return Finding(name, "not tried", ours, "95%", alerted > 0 and exact >= 0.95 * alerted)
