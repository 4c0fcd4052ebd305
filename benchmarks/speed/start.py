"""What it costs to start, with and without compiled kernels."""

import compileall
import sys
import time
from collections.abc import Iterator

from benchmarks.peers import ROOT
from benchmarks.speed import messages
from benchmarks.speed.bench import Bench
from benchmarks.speed.processes import STREAMDET, run, running
from benchmarks.speed.results import Result, check
from benchmarks.speed.throughput import OPENING_RECORDS

HEAVY = ("numba", "scipy", "confluent_kafka")
_PROGRESS_WITHIN_S = 10


def start(bench: Bench) -> Iterator[Result]:
    # pip does this for every installed package, but not for an editable one.
    compileall.compile_dir(ROOT / "streamdet", quiet=1)
    topic = bench.topic_of(messages.clean(OPENING_RECORDS))
    found = bench.medians(
        {
            "worker": lambda: run([*bench.worker(topic), "--exit-at-end"]).cpu_s,
            "imports": lambda: run([sys.executable, "-c", f"import {', '.join(HEAVY)}"]).cpu_s,
        }
    )
    yield Result(
        "Start, score and stop / importing numba, scipy and the client",
        found["worker"] / found["imports"],
        f"{found['worker']:.2f} and {found['imports']:.2f} s",
        most=3,
    )

    helped = run([STREAMDET, "--help"], {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in helped.log.splitlines()}
    is_light = "streamdet.cli.app" in imported and imported.isdisjoint(HEAVY)
    yield check("--help imports none of them", is_light, f"{helped.cpu_s:.2f} s")

    began_s = time.monotonic()
    with running(bench.worker(topic), {"NUMBA_CACHE_DIR": str(bench.folder / "empty")}) as worker:
        worker.wait_until(
            lambda: "Compiling" in worker.log() or time.monotonic() > began_s + _PROGRESS_WITHIN_S
        )
        figures = f"after {time.monotonic() - began_s:.1f} s"
        yield check("A first compile shows progress", "Compiling" in worker.log(), figures)
