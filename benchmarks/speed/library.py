"""The work that needs no broker: `Detector`, the backtest of a file, and `subspace_scores`."""

import sys
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.papers import subspace_speed
from benchmarks.peers import python_with
from benchmarks.speed import readings
from benchmarks.speed.bench import Bench
from benchmarks.speed.processes import STREAMDET, program, run
from benchmarks.speed.results import BenchmarkError, Result, rates
from benchmarks.speed.throughput import OPENING_RECORDS, WIDTHS
from streamdet import Detector

_LOAD_CSV = (
    "import sys, pyarrow.csv as csv; csv.read_csv(sys.argv[1], csv.ReadOptions(use_threads=False))"
)


def _rate(rows: np.ndarray, rows_a_call: int, times_s: np.ndarray | None = None) -> float:
    spans = [slice(start, start + rows_a_call) for start in range(0, len(rows), rows_a_call)]
    batches = [(rows[span], None if times_s is None else times_s[span]) for span in spans]
    process = Detector().process
    start_s = time.process_time()
    for batch, times in batches:
        process(batch, times)
    return len(rows) / (time.process_time() - start_s)


def detector(bench: Bench) -> Iterator[Result]:
    rows = readings.table(bench.scaled(2_000_000))
    seasonal, times_s = readings.seasonal(bench.scaled(2_000_000))

    def peer(name: str, package: str, count: int, rows: np.ndarray = rows) -> float:
        np.save(path := bench.folder / "rows.npy", rows[: 1000 + bench.scaled(count)])
        return 1 / float(run(program("detectors", name, path, python=python_with(package))).output)

    found = bench.medians(
        {
            "batches": partial(_rate, rows, 10_000),
            "singly": partial(_rate, rows[: bench.scaled(100_000)], 1),
            "river": partial(peer, "river", "river", 40_000),
            "trees": partial(peer, "trees", "river", 40_000),
            "krcf": partial(peer, "krcf", "krcf", 15_000),
            "seasonal": partial(_rate, seasonal, 10_000, times_s),
            "shingled": partial(peer, "shingled", "krcf", 15_000, seasonal),
        }
    )
    for work, ours, theirs, least in (
        ("Detector.process / River", "batches", "river", 40),
        ("Detector.process / River's trees without their scaler", "batches", "trees", None),
        ("Detector.process / krcf", "batches", "krcf", 100),
        (
            "Detector.process, a seasonal field / krcf with a shingle of 8",
            "seasonal",
            "shingled",
            100,
        ),
        ("Detector.process, one row a call / River", "singly", "river", 2),
    ):
        yield Result(work, found[ours] / found[theirs], rates(found[ours], found[theirs]), least)


def _peak_bytes(rows: np.ndarray) -> int:
    """All that a detector allocates. Kernels allocate nothing, so tracemalloc sees it all."""
    tracemalloc.start()
    Detector().process(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fields(bench: Bench) -> Iterator[Result]:
    """Every width gets the same number of rows, as young models learn more often."""
    count = OPENING_RECORDS + bench.scaled(50_000)
    tables = {width: readings.table(count, width) for width in (16, *WIDTHS)}
    found = bench.medians({width: partial(_rate, rows, 1000) for width, rows in tables.items()})
    memory = {width: _peak_bytes(rows[:OPENING_RECORDS]) for width, rows in tables.items()}
    for width in WIDTHS:
        work, linear = f"Detector, {width:,} fields / 16", width / 16
        figures = rates(found[width], found[16])
        yield Result(f"{work}: time", found[16] / found[width], figures, most=linear)
        figures = f"{memory[width] / 1000:,.0f} and {memory[16] / 1000:,.0f} KB"
        yield Result(f"{work}: memory", memory[width] / memory[16], figures, most=linear)


def backtest(bench: Bench) -> Iterator[Result]:
    count = bench.scaled(1_000_000)
    table = pa.table(list(readings.table(count).T), names=readings.NAMES)
    whole, opening = bench.folder / "whole.csv", bench.folder / "opening.csv"
    pyarrow.csv.write_csv(table, whole)
    pyarrow.csv.write_csv(table[:OPENING_RECORDS], opening)

    def ours(path: Path) -> float:
        done = run([STREAMDET, "backtest", path])
        if f"{count if path == whole else OPENING_RECORDS:,}" not in done.log:
            raise BenchmarkError(f"the backtest did not score every row:\n{done.log}")
        return done.cpu_s

    def theirs(path: Path) -> float:
        return run([sys.executable, "-c", _LOAD_CSV, path]).cpu_s

    sides = [(side, path) for side in (ours, theirs) for path in (whole, opening)]
    found = bench.medians({pair: partial(*pair) for pair in sides})
    net = [found[side, whole] - found[side, opening] for side in (ours, theirs)]
    gross = [found[side, whole] for side in (ours, theirs)]
    for work, (ours_s, theirs_s), most in (
        (f"backtest of {count:,} CSV rows / PyArrow loading them", net, 3),
        ("The same, with the start-up of both", gross, None),
    ):
        yield Result(work, ours_s / theirs_s, f"{ours_s:.2f} and {theirs_s:.2f} s", most=most)


def subspace(bench: Bench) -> Iterator[Result]:
    count = bench.scaled(30_000)
    found = subspace_speed.compare(count, 50, bench.runs)
    figures = f"{found.ours_s:.1f} and {found.theirs_s:.1f} s"
    work = f"subspace_scores, {count:,} by 50 / scikit-learn"
    yield Result(work, found.ratio, figures, subspace_speed.LEAST_RATIO)
