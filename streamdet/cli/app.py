"""The command line: finds the commands, and turns expected failures into exit codes."""

import gc
import importlib
import os
import pkgutil
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from streamdet.cli import commands, flags
from streamdet.cli.streams import guard_streams
from streamdet.core.cache import NO_CACHE, spare_folder
from streamdet.errors import StreamdetError

app = typer.Typer(
    cls=flags.Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"streamdet {version('streamdet')}")
        raise typer.Exit


@app.callback()
def streamdet(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Explained outliers from an Apache Kafka topic or a file."""


for found in pkgutil.iter_modules(commands.__path__):
    module = importlib.import_module(f"{commands.__name__}.{found.name}")
    if command := getattr(module, found.name, None):
        app.command(cls=flags.Command)(command)


def _run() -> None:
    try:
        app()
    except RuntimeError as error:
        # Numba's and pathlib's words; neither has an exception of its own for it.
        if "no locator available" in str(error) or "determine home directory" in str(error):
            raise StreamdetError(NO_CACHE) from None
        raise
    finally:
        sys.stdout.flush()


def main() -> None:
    # Each BLAS thread spins for a while as its library loads, and the kernels use none of them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and batches make many objects, which would set off a collection every 2,000.
    gc.set_threshold(100_000)
    guard_streams()
    if spare := spare_folder():
        os.environ.setdefault("MPLCONFIGDIR", str(spare / "matplotlib"))
    try:
        _run()
    except BrokenPipeError:
        sys.exit(1)  # whoever was reading has left
    except StreamdetError as error:
        print(f"streamdet: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    finally:
        gc.freeze()  # or the interpreter would search all of numba for garbage as it exits
