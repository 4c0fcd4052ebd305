"""Output files, which replace what was there only once they are whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from streamdet.errors import UsageError


def refuse_overlap(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UsageError(f"{path} is already an input or an output; write to another file.")
        taken.add(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    is_special = path.exists() and not path.is_file()  # A pipe or a device is written in place.
    target = path.resolve()
    draft = path if is_special else target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
        if not is_special:
            draft.replace(target)
    except BrokenPipeError:
        raise  # Whoever was reading the alerts has left; this file is not at fault.
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not is_special:
            draft.unlink(missing_ok=True)
