"""How kernels are compiled and where they are cached."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def _cache_folder() -> str:
    """Numba misses edits to a callee in another file, so the folder is named for all kernels."""
    sources = [Path(__file__), *sorted(Path(__file__).with_name("detection").glob("*.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(numba.config.CACHE_DIR or Path(user_cache, "streamdet"), digest[:16]))


CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile on first use. Without fastmath, results are the same bits on every processor."""
    others_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, CACHE_FOLDER
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = others_folder
