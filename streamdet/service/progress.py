"""A progress bar, and sentences above it, on standard error."""

import sys
from collections.abc import Iterable
from typing import Self

lazy from rich import progress
lazy from rich.console import Console

from streamdet.service.terminal import printable


class Meter:
    """The bar shows only on a terminal."""

    def __init__(self, doing: str) -> None:
        self._told: set[str] = set()
        self._records = 0
        self._bar = _bar(doing) if sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, records: int, share: float | None) -> None:
        self._records += records
        if self._bar:
            total = None if share is None else 1
            self._bar.update(
                self._bar.task_ids[0], total=total, completed=share, records=self._records
            )

    def tell(self, sentences: Iterable[str]) -> None:
        """Each is said once, though every partition may say it."""
        for sentence in sentences:
            if sentence not in self._told:
                self._told.add(sentence)
                print(printable(sentence), file=sys.stderr)


def _bar(doing: str) -> progress.Progress:
    bar = progress.Progress(
        doing,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        "{task.fields[records]:,} records",
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(doing, total=None, records=0)
    return bar
