"""Measures streamdet beside its peers, prints each ratio, and exits 1 if one falls short."""

import argparse
import signal
import sys
from collections.abc import Iterator

from benchmarks.speed import (
    backlogs,
    compiling,
    delay,
    growth,
    library,
    restore,
    scaling,
    shapes,
    sizes,
    soak,
    start,
    throughput,
)
from benchmarks.speed.bench import Bench
from benchmarks.speed.results import HEADING, BenchmarkError, Result
from streamdet.service.terminal import ready_kernels

OTHER_ROWS = {
    "detector": library.detector,
    "fields": library.fields,
    "backtest": library.backtest,
    "shapes": shapes.shapes,
    "sizes": sizes.sizes,
    "subspace": library.subspace,
    "delay": delay.delay,
    "scaling": scaling.scaling,
    "growth": growth.growth,
    "compile": compiling.compile_,
    "start": start.start,
    "restore": restore.restore,
    "backlogs": backlogs.backlogs,
    "churn": soak.churn,
    "soak": soak.soak,
    "flood": soak.flood,
}
ROWS = (*throughput.ROWS, *OTHER_ROWS)
ONLY_ON_REQUEST = ("soak", "flood")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make benchmark ARGS=...", description=__doc__)
    choices = f"{', '.join(ROWS)}; by default all but {' and '.join(ONLY_ON_REQUEST)}"
    parser.add_argument("rows", nargs="*", metavar="ROW", help=choices)
    parser.add_argument("--runs", type=int, default=3, help="take the median of this many")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the inputs' sizes")
    parser.add_argument(
        "--peer-keys", type=int, default=200, help="River's keys in the row keyed; 10000 take 13 GB"
    )
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(ROWS)}")
    if min(arguments.runs, arguments.peer_keys) < 1 or arguments.scale <= 0:
        parser.error("--runs, --scale and --peer-keys must be above 0")
    return arguments


def measure(bench: Bench, rows: list[str]) -> Iterator[Result]:
    # These share their peers' runs, and so are measured together.
    if on_topics := [row for row in throughput.ROWS if row in rows]:
        yield from throughput.measure(bench, on_topics)
    for row in rows:
        if row in OTHER_ROWS:
            yield from OTHER_ROWS[row](bench)


def main() -> int:
    arguments = parse_arguments()
    rows = arguments.rows or [row for row in ROWS if row not in ONLY_ON_REQUEST]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker is stopped
    ready_kernels(for_worker=True)
    results = []
    try:
        with Bench(arguments.runs, arguments.scale, arguments.peer_keys) as bench:
            results.extend(measure(bench, rows))
    except BenchmarkError as error:
        sys.exit(f"benchmark: {error}")
    finally:
        print(HEADING, *(result.line() for result in results), sep="\n")
    misses = sum(result.is_short for result in results)
    print(f"Missed {misses} of the targets." if misses else "Met every target.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
