"""Prints streamdet's figures beside the peers', then each target; exits 1 if one is missed."""

import argparse
import sys
from collections.abc import Iterable

import numpy as np

from benchmarks.accuracy import recordings, streams, targets
from benchmarks.accuracy.incidents import Run, nab_score, normal_flagged, tally
from benchmarks.accuracy.recordings import HALVES, SETS
from benchmarks.peers import python_with, scores_from
from streamdet.service.terminal import ready_kernels

PEERS = {"IsolationForest, refitted": "scikit-learn", "krcf": "krcf", "River": "river"}
METHODS = ("voronoi", "codebook", "subspace")
NAB_SCOREBOARD = {
    "ARTime": 74.9,
    "Numenta HTM": 70.5,
    "CAD OSE": 69.9,
    "Random Cut Forest": 51.7,
    "windowed Gaussian": 39.6,
}


def print_row(name: str, cells: Iterable[str]) -> None:
    print(f"| {name:<16} | {' | '.join(cells)} |", flush=True)


def print_incidents(detector: str, runs: dict[str, list[Run]]) -> None:
    print(f"\n{detector}: incident F1 (caught faults, faults, incidents)\n")
    print_row("Set", [*(f"{half + ' files':<22}" for half in HALVES), "normal rows flagged"])
    tallies = {name: [tally(runs[name][half]) for half in HALVES.values()] for name in SETS}
    shares = {name: normal_flagged(runs[name]) for name in SETS}
    for name in SETS:
        cells = [f"{t.f1:.2f} ({t.caught}, {t.faults}, {t.incidents})" for t in tallies[name]]
        print_row(name, [*(cell.ljust(22) for cell in cells), f"{shares[name]:.2%}"])
    means = np.mean([[one.f1 for one in row] for row in tallies.values()], axis=0)
    print_row("Mean", [*(f"{f1:<22.3f}" for f1 in means), f"{np.mean([*shares.values()]):.2%}"])
    scores = (nab_score(runs["nab"][half]) for half in HALVES.values())
    print_row("NAB score", [*(f"{score:<22.1f}" for score in scores), ""])


def print_recordings(with_peers: bool) -> None:
    print("Recordings. The defaults are chosen on the even files; the odd ones had a small part.")
    runs = {"streamdet": {name: recordings.our_runs(name) for name in SETS}}
    print_incidents("streamdet", runs["streamdet"])
    if with_peers:
        for peer in recordings.THRESHOLDS:
            runs[peer] = {name: recordings.peer_runs(peer, name) for name in SETS}
            print_incidents(peer, runs[peer])
        print("\nSide by side, on all files\n")
        print_row("Incident F1", [*(f"{name:<5}" for name in SETS), "Mean ", "NAB score"])
        for detector, sets in runs.items():
            f1 = [tally(sets[name]).f1 for name in SETS]
            cells = (f"{value:<5.2f}" for value in (*f1, np.mean(f1)))
            print_row(detector, [*cells, f"{nab_score(sets['nab']):.1f}"])
    published = ", ".join(f"{name} {score}" for name, score in NAB_SCOREBOARD.items())
    print(f"\nNAB's published scoreboard, with thresholds fitted to it: {published}.\n")


def peer_ranking(peer: str, stream: streams.Stream) -> np.ndarray:
    scores = scores_from(python_with(peer), "benchmarks.accuracy.peer", peer, stream.rows)
    return targets.ranking(stream, scores)


def print_rankings(name: str, rankings: Iterable[np.ndarray]) -> None:
    print_row(name, (f"{roc_auc:.3f} / {precision:.3f}" for roc_auc, precision in rankings))


def print_shuffled(with_peers: bool, with_views: bool) -> None:
    peers, methods = PEERS if with_peers else {}, METHODS if with_views else ()
    print("Shuffled streams: ROC-AUC / average precision\n")
    print_row("Stream", ["streamdet", *methods, *peers])
    table = []
    for stream in streams.shuffled():
        views = [targets.our_ranking(stream, method=method) for method in methods]
        others = [peer_ranking(peer, stream) for peer in peers.values()]
        table.append([targets.our_ranking(stream), *views, *others])
        print_rankings(stream.name, table[-1])
    print_rankings("Mean", np.mean(table, axis=0))
    print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=targets.SECTIONS, help="Run this section alone.")
    parser.add_argument("--no-peers", action="store_true", help="Neither install nor run peers.")
    parser.add_argument("--views", action="store_true", help="Show each view alone, not the peers.")
    arguments = parser.parse_args()
    sections = [arguments.only] if arguments.only else list(targets.SECTIONS)
    with_peers = not (arguments.no_peers or arguments.views)
    ready_kernels()
    if "recordings" in sections:
        print_recordings(with_peers)
    if "shuffled" in sections:
        print_shuffled(with_peers, arguments.views)

    checks = [check for section in sections for check in targets.SECTIONS[section]]
    figures = [figure for check in checks for figure in check()]
    for figure in figures:
        bounds = (("at least", figure.least), ("at most", figure.most))
        target = " and ".join(f"{word} {bound:.3g}" for word, bound in bounds if np.isfinite(bound))
        print(f"{'ok  ' if figure.met else 'MISS'} {figure.name}: {figure.value:.4g} ({target})")
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
