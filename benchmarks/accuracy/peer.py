"""Scores a stream with one peer. Runs in the peer's environment: peer NAME ROWS.npy SCORES.npy.

Peers get rows scaled with the whole stream's statistics, which favours them.
"""

import sys

import numpy as np


def standardised(rows):
    deviation = rows.std(axis=0)
    return (rows - rows.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


def river(rows):
    from river.anomaly import HalfSpaceTrees

    span = np.ptp(rows, axis=0)
    model = HalfSpaceTrees(seed=0)
    for row in ((rows - rows.min(axis=0)) / np.where(span > 0, span, 1)).tolist():
        record = dict(enumerate(row))
        yield model.score_one(record)
        model.learn_one(record)


def krcf(rows):
    from krcf import RandomCutForest

    model = RandomCutForest({"dimensions": rows.shape[1], "shingle_size": 1, "random_seed": 0})
    for row in standardised(rows).tolist():
        yield model.score(row)
        model.update(row)


def isolation_forest(rows):
    """Fitted on the first 256 rows, then every 1,024 rows on the last 2,048."""
    from sklearn.ensemble import IsolationForest

    rows = standardised(rows)
    yield from np.zeros(256)
    for start in range(256, len(rows), 1024):
        forest = IsolationForest(random_state=0).fit(rows[max(start - 2048, 0) : start])
        yield from -forest.score_samples(rows[start : start + 1024])


SCORERS = {"river": river, "krcf": krcf, "scikit-learn": isolation_forest}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    np.save(target, np.fromiter(SCORERS[name](np.load(source)), float))
