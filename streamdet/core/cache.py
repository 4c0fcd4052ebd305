"""Finds the compiled kernels a place when the home folder is read-only or missing."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

NO_CACHE = "no folder can hold the compiled kernels; set NUMBA_CACHE_DIR to a writable one"


def kernel_folder() -> Path:
    return spare_folder() or _usual_folder()


def spare_folder() -> Path | None:
    """A private temporary one, if the usual one cannot be written."""
    with suppress(OSError, RuntimeError):  # the latter if the user has no home at all
        if _is_writable(_usual_folder()):
            return None
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"streamdet-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        # What the cache holds is run, so nobody else may have written to it.
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o22:
            return folder
    return None


def _usual_folder() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "streamdet")


def _is_writable(folder: Path) -> bool:
    nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
