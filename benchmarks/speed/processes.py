"""Runs the measured programs, and reads their CPU time and memory from outside."""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers import ROOT
from benchmarks.speed.results import BenchmarkError

Command = Sequence[object]
STREAMDET = Path(sys.executable).with_name("streamdet")
TIMEOUT_S = 1800


@dataclass(frozen=True)
class Finished:
    cpu_s: float
    """User and system time of all of its threads."""
    output: str
    log: str


def program(name: str, *arguments: object, python: Path | str = sys.executable) -> Command:
    return [python, "-m", f"benchmarks.speed.programs.{name}", *arguments]


def _options(command: Command, variables: Mapping[str, str] | None) -> dict:
    """The caller's own STREAMDET_ variables would change the settings under test."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("STREAMDET_")}
    return {"args": list(map(str, command)), "cwd": ROOT, "env": {**inherited, **(variables or {})}}


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: Command, variables: Mapping[str, str] | None = None) -> Finished:
    before_s = _children_cpu_s()
    options = _options(command, variables)
    done = subprocess.run(**options, capture_output=True, text=True, timeout=TIMEOUT_S)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(options['args'])} failed:\n{done.stderr[-3000:]}")
    return Finished(_children_cpu_s() - before_s, done.stdout, done.stderr)


class Watched(NamedTuple):
    cpu_s: float
    peak_bytes: int
    """From Linux's /proc, as the peak that `getrusage` gives starts at the parent's."""
    log: str


def watched(command: Command) -> Watched:
    peak_kb, before_s, deadline_s = 0, _children_cpu_s(), time.monotonic() + TIMEOUT_S
    with tempfile.TemporaryFile("w+") as log:
        options = _options(command, None)
        with subprocess.Popen(**options, stdout=subprocess.DEVNULL, stderr=log) as process:
            while process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text()
                if found := re.search(r"VmHWM:\s+(\d+)", status):
                    peak_kb = int(found[1])
                if time.monotonic() > deadline_s:
                    process.kill()
                time.sleep(0.02)
        log.seek(0)
        if process.returncode:
            raise BenchmarkError(f"{' '.join(options['args'])} failed:\n{log.read()[-3000:]}")
        return Watched(_children_cpu_s() - before_s, 1024 * peak_kb, log.read())


class Running:
    """A program in the background. Its figures come from Linux's /proc."""

    def __init__(self, process: subprocess.Popen, log: Path) -> None:
        self._process, self._log = process, log

    def log(self) -> str:
        return self._log.read_text()

    def terminate(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        self._process.wait(TIMEOUT_S)

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]
        return int(pages) * resource.getpagesize()

    def wait_until(self, condition: Callable[[], object], timeout_s: float = TIMEOUT_S) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            if self._process.poll() is not None or time.monotonic() > deadline_s:
                command = " ".join(self._process.args)
                raise BenchmarkError(f"{command} ended or stalled:\n{self.log()[-3000:]}")
            time.sleep(0.1)


@contextmanager
def running(command: Command, variables: Mapping[str, str] | None = None) -> Iterator[Running]:
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(**_options(command, variables), stdout=log, stderr=log)
        try:
            yield Running(process, Path(log.name))
        finally:
            process.kill()
            process.wait()
