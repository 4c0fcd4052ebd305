"""Scores a recording with one peer, in its environment: recording_peer NAME ROWS.npy SCORES.npy."""

import sys

import numpy as np

from benchmarks.accuracy.peer import standardised

Z_SCORE_ROWS = 1440


def without_gaps(rows):
    """No peer takes a missing value, so the last known one stands in."""
    known = np.where(np.isnan(rows), 0, np.arange(len(rows))[:, None])
    return np.nan_to_num(np.take_along_axis(rows, np.maximum.accumulate(known), axis=0))


def krcf(rows):
    from krcf import RandomCutForest

    width = rows.shape[1]
    shape = {"dimensions": width, "shingle_size": 8 if width == 1 else 2, "num_trees": 30}
    model = RandomCutForest(shape | {"random_seed": 0})
    for row in standardised(rows).tolist():
        yield model.score(row)
        model.update(row)


def z_score(rows):
    """The largest among a row's fields, against the rows before it."""
    rows = standardised(rows)
    yield from np.zeros(min(len(rows), 2))
    for place in range(2, len(rows)):
        past = rows[max(place - Z_SCORE_ROWS, 0) : place]
        yield np.max(np.abs(rows[place] - past.mean(axis=0)) / (past.std(axis=0) + 1e-9))


def river(rows):
    from river.anomaly import HalfSpaceTrees
    from river.preprocessing import MinMaxScaler

    model = MinMaxScaler() | HalfSpaceTrees(seed=0)
    for row in rows.tolist():
        record = dict(enumerate(row))
        yield model.score_one(record)
        model.learn_one(record)


SCORERS = {"krcf": krcf, "z-score": z_score, "river": river}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    np.save(target, np.fromiter(SCORERS[name](without_gaps(np.load(source))), float))
