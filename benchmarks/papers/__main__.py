"""Prints each experiment beside the paper's figure, and exits 1 if one misses its target."""

import argparse
import sys
from pathlib import Path

from benchmarks.papers import codebook, subspace, subspace_speed, voronoi
from streamdet.service.terminal import ready_kernels

PARTS = {
    "voronoi": ("Voronoi neighbour density (Sun and He)", voronoi),
    "codebook": ("Codebook distortion (Hu, Li and Sun)", codebook),
    "subspace": ("Relevant subspaces (Fan and Zhang)", subspace),
    "speed": ("Relevant subspaces at scale", subspace_speed),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="Run just this part.")
    parser.add_argument("--picture", type=Path, default=Path("build/voronoi.png"))
    arguments = parser.parse_args()
    chosen, misses = arguments.only or list(PARTS), 0
    ready_kernels()
    for title, part in map(PARTS.get, chosen):
        print(f"\n{title}\n{_line('Experiment', 'Paper', 'Here', 'Target')}")
        for found in part.experiments():
            verdict = (
                "" if found.met is None else f"{found.target}: {'ok' if found.met else 'MISS'}"
            )
            print(_line(found.experiment, found.paper, found.ours, verdict), flush=True)
            misses += found.met is not None and not found.met
    if "voronoi" in chosen:
        voronoi.draw(arguments.picture)
        print(f"\nWrote {arguments.picture}.")
    print(f"Missed {misses} of the targets." if misses else "Met every target.")
    return 1 if misses else 0


def _line(experiment: str, paper: str, ours: str, verdict: str) -> str:
    return f"  {experiment:<48} {paper:<18} {ours:<37} {verdict}".rstrip()


if __name__ == "__main__":
    sys.exit(main())
