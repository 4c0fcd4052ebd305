"""Reads model files, and writes any output file atomically."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from streamdet.errors import UsageError


def read_model_file(path: str | os.PathLike[str]) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read the model file {path}: {error.strerror}.") from None
    if not content:
        raise UsageError(f"The model file {path} is empty; write it again.")
    return content


def refuse_overlap(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UsageError(f"{path} is already an input or an output; write to another file.")
        taken.add(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    is_special = path.exists() and not path.is_file()  # A pipe or a device is written in place.
    target = path.resolve()
    draft = path if is_special else target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
            if not is_special:
                file.flush()
                os.fsync(file.fileno())
        if not is_special:
            draft.replace(target)
    except BrokenPipeError:
        raise  # Whoever was reading the alerts has left; this file is not at fault.
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not is_special:
            draft.unlink(missing_ok=True)
