"""What any command may need to show on a terminal."""

import logging
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

lazy from streamdet.engine.warming import kernels_cached, warm_kernels


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


@contextmanager
def compiling() -> Iterator[None]:
    """Show that a first compile is under way."""
    message = "Compiling the kernels, which takes about a minute and happens once"
    if not sys.stderr.isatty():
        logging.getLogger("streamdet").warning("%s.", message)
        yield
        return
    columns = SpinnerColumn(), "{task.description}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        progress.add_task(message, total=None)
        yield


@contextmanager
def _without_blas() -> Iterator[None]:
    """Numba looks for SciPy's BLAS, which no kernel uses, and finding it is a tenth of a start."""
    name = "scipy.linalg.cython_blas"
    is_hidden = sys.modules.setdefault(name, None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_hidden:
            sys.modules.pop(name, None)


def ready_kernels(for_worker: bool = False, is_stopping: Callable[[], bool] | None = None) -> bool:
    """Load the kernels, or compile them with progress shown.

    False if `is_stopping` ended the wait. A compile cannot be interrupted, so its thread goes on.
    """
    if kernels_cached(for_worker):
        with _without_blas():
            warm_kernels(for_worker)
        return True
    with compiling():
        if is_stopping is None:
            warm_kernels(for_worker)
            return True
        # Not in this thread, where a signal's handler would have to wait for LLVM.
        pool = ThreadPoolExecutor(1, "compile")
        compiled = pool.submit(warm_kernels, for_worker)
        pool.shutdown(wait=False)
        while not wait([compiled], 0.1).done:
            if is_stopping():
                return False
        compiled.result()
        return True
