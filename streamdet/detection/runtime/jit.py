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
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(numba.config.CACHE_DIR or Path(user_cache, "streamdet"), digest[:16]))


CACHE_FOLDER = _cache_folder()


def _compiler(**options: bool) -> Callable[[Function], Function]:
    """Compile on first use. There is no fastmath, so sums add up in the order written."""

    def compile_lazily(function: Function) -> Function:
        others_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, CACHE_FOLDER
        try:
            jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
            return cast(Function, jit(function))
        finally:
            numba.config.CACHE_DIR = others_folder

    return compile_lazily


def kernel(function: Function) -> Function:
    """A kernel that Python may call."""
    return _compiler(cache=True, _nrt=True)(function)


def driver(function: Function) -> Function:
    """A kernel that Python may call and that allocates nothing.

    Arrays enter it without reference counts, whose atomic updates would outweigh the arithmetic.
    """
    return _compiler(cache=True, _nrt=False)(function)


def routine(function: Function) -> Function:
    """A kernel that only kernels call. It compiles faster for having no Python entry, and a
    call from Python crashes."""
    return _compiler(no_cpython_wrapper=True, forceinline=False, _nrt=True)(function)


def inlined(function: Function) -> Function:
    """A routine on the path of every record. It allocates nothing."""
    return _compiler(no_cpython_wrapper=True, forceinline=True, _nrt=False)(function)


def is_cached(entry: Callable[..., object]) -> bool:
    """Whether this installation has compiled the kernel before."""
    folder = Path(entry.stats.cache_path)  # type: ignore[attr-defined]
    return any(folder.glob(f"*.{entry.__name__}-*.nbc"))
