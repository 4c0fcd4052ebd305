"""Prints a row a stream beside the peers, then each target; exits 1 if one is missed."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.accuracy import streams, targets
from benchmarks.peers import ROOT, python_with
from streamdet.service.terminal import ready_kernels

PEERS = {"IsolationForest, refitted": "scikit-learn", "krcf": "krcf", "River": "river"}
METHODS = ("voronoi", "codebook", "subspace")


def peer_ranking(peer: str, stream: streams.Stream) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        rows, scores = Path(folder, "rows.npy"), Path(folder, "scores.npy")
        np.save(rows, stream.rows)
        command = [python_with(peer), "-m", "benchmarks.accuracy.peer", peer, rows, scores]
        subprocess.run(command, cwd=ROOT, check=True)
        return targets.ranking(stream, np.load(scores))


def print_row(name: str, rankings: list[np.ndarray]) -> None:
    cells = (f"{roc_auc:.3f} / {precision:.3f}" for roc_auc, precision in rankings)
    print(f"| {name:<16} | {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", action="store_true", help="Show each view alone, not the peers.")
    views = parser.parse_args().views
    ready_kernels()
    print("ROC-AUC / average precision\n")
    print(f"| {'Stream':<16} | streamdet | {' | '.join(METHODS if views else PEERS)} |")
    table = []
    for stream in streams.shuffled():
        if views:
            others = [targets.our_ranking(stream, method=method) for method in METHODS]
        else:
            others = [peer_ranking(peer, stream) for peer in PEERS.values()]
        table.append([targets.our_ranking(stream), *others])
        print_row(stream.name, table[-1])
    print_row("Mean", list(np.mean(table, axis=0)))

    print()
    figures = [figure for check in targets.CHECKS for figure in check()]
    for figure in figures:
        bounds = (("at least", figure.least), ("at most", figure.most))
        target = " and ".join(f"{word} {bound:.3g}" for word, bound in bounds if np.isfinite(bound))
        print(f"{'ok  ' if figure.met else 'MISS'} {figure.name}: {figure.value:.4g} ({target})")
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
