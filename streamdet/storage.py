"""Reads and writes model files."""

import os
import secrets
from pathlib import Path

from streamdet.errors import UsageError


def read_model_file(path: str | os.PathLike[str]) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read the model file {path}: {error.strerror}.") from None
    if not content:
        raise UsageError(f"The model file {path} is empty; write it again.")
    return content


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """A crash leaves either the old file or the new one."""
    target = Path(path)
    draft = target.parent / f".{target.name}.{secrets.token_hex(4)}"
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
