"""The first compile, against that of version 0.1.0, which is taken from git's history."""

import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from benchmarks.peers import ROOT
from benchmarks.speed.bench import Bench
from benchmarks.speed.processes import run
from benchmarks.speed.results import BenchmarkError, Result

BASELINE = "bd24039"
_NOW = "from streamdet.service.terminal import ready_kernels; ready_kernels(for_worker=True)"
_THEN = "from streamdet.terminal import ready_kernels; ready_kernels()"


def _baseline() -> Path:
    folder = ROOT / ".cache" / f"streamdet-{BASELINE}"
    if not folder.exists():
        command = ["git", "archive", BASELINE, "streamdet"]
        done = subprocess.run(command, cwd=ROOT, capture_output=True)
        if done.returncode:
            raise BenchmarkError(f"the row compile needs a clone that has commit {BASELINE}")
        folder.parent.mkdir(exist_ok=True)
        unfinished = tempfile.mkdtemp(dir=folder.parent)
        with tarfile.open(fileobj=BytesIO(done.stdout)) as archive:
            archive.extractall(unfinished, filter="data")
        Path(unfinished).rename(folder)
    return folder


def compile_(bench: Bench) -> Iterator[Result]:
    """One run each, as it takes minutes."""

    def cpu_s(source: Path, code: str) -> float:
        empty = tempfile.mkdtemp(dir=bench.folder)
        variables = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": empty}
        return run([sys.executable, "-P", "-c", code], variables).cpu_s

    then_s, now_s = cpu_s(_baseline(), _THEN), cpu_s(ROOT, _NOW)
    figures = f"{now_s:.0f} and {then_s:.0f} s"
    yield Result(f"The first compile / that of {BASELINE}", now_s / then_s, figures, most=0.7)
