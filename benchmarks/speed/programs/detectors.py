"""Peers' detectors, each scoring a row and then learning it.

Usage: python -m benchmarks.speed.programs.detectors river|trees|krcf|shingled ROWS.npy
Prints the CPU seconds that one row takes.
"""

import sys
import time
from functools import partial

import numpy as np

WARM_UP_ROWS = 500


def river_pipeline():
    """The trees need values from 0 to 1, for which River's docs put a MinMaxScaler first."""
    from river import anomaly, preprocessing

    return preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)


def _named(rows):
    names = [f"x{column}" for column in range(rows.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in rows.tolist()]


def river(rows):
    model = river_pipeline()
    return model.score_one, model.learn_one, _named(rows)


def trees(rows):
    """River's trees alone, on rows that were scaled for them beforehand."""
    model = river_pipeline()[-1]
    return model.score_one, model.learn_one, _named((rows - rows.min(0)) / np.ptp(rows, axis=0))


def krcf(rows, shingle=1):
    from krcf import RandomCutForest

    forest = RandomCutForest(
        {"dimensions": rows.shape[1], "shingle_size": shingle, "random_seed": 0}
    )
    return forest.score, forest.update, rows.tolist()


def main(name, path):
    peers = {"river": river, "trees": trees, "krcf": krcf, "shingled": partial(krcf, shingle=8)}
    score, learn, rows = peers[name](np.load(path))
    for row in rows[:WARM_UP_ROWS]:
        learn(row)
    start_s = time.process_time()
    for row in rows[WARM_UP_ROWS:]:
        score(row)
        learn(row)
    print((time.process_time() - start_s) / (len(rows) - WARM_UP_ROWS))


if __name__ == "__main__":
    main(*sys.argv[1:])
