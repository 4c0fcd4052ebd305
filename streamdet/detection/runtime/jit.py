"""How kernels are compiled and cached.

All use of numba and LLVM is here, in `pipelines.py` and in `intrinsics.py`. The `_nrt` option, the
cache's path and the code generation are private interfaces, so run the tests before raising
numba's upper bound.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, cast

import numba

from streamdet.core.cache import kernel_folder
from streamdet.detection.runtime.pipelines import IndependentLoops, Linked, without_literals


class _Decorator(Protocol):
    def __call__[Function: Callable[..., object]](self, function: Function) -> Function: ...


def _cache_folder() -> str:
    """Numba misses edits to a callee in another file, so the folder is named for all kernels."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return str(kernel_folder() / digest[:16])


CACHE_FOLDER = _cache_folder()


def _compiler(**options: Any) -> _Decorator:
    """Compile on first use. There is no fastmath, so sums add up in the order written."""

    def compile_lazily[Function: Callable[..., object]](function: Function) -> Function:
        others_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, CACHE_FOLDER
        try:
            jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
            return cast(Function, jit(function))
        finally:
            numba.config.CACHE_DIR = others_folder

    return compile_lazily


def _callee(pipeline: type[Linked], **options: Any) -> _Decorator:
    compiler = _compiler(no_cpython_wrapper=True, pipeline_class=pipeline, **options)
    return lambda function: without_literals(compiler(function))


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel that Python may call."""
    return _compiler(cache=True, _nrt=True)(function)


def driver[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel that Python may call and that allocates nothing.

    Arrays enter it without reference counts, whose atomic updates would outweigh the arithmetic.
    """
    return _compiler(cache=True, _nrt=False)(function)


def routine[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel that only kernels call. It has no machine code of its own for Python to call."""
    # Left out, `forceinline` would be inherited from the caller.
    return _callee(Linked, forceinline=False, _nrt=True)(function)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """A routine on the path of every record. It allocates nothing."""
    return _callee(Linked, forceinline=True, _nrt=False)(function)


def across_fields[Function: Callable[..., object]](function: Function) -> Function:
    """A routine in whose loops no pass reads what another writes, as when each has its own field.

    Told so, LLVM vectorises them. It could not rule out overlaps among so many arrays by itself.
    """
    return _callee(IndependentLoops, _nrt=False)(function)


def unchecked[Function: Callable[..., object]](entry: Function) -> Function:
    """The kernel without numba's check of its arguments' types, which takes longer than a few
    records do. The caller answers for their being those of every other call."""
    compiled = list(getattr(entry, "overloads", {}).values())
    return cast(Function, compiled[0].entry_point) if len(compiled) == 1 else entry


def is_cached(entry: Callable[..., object]) -> bool:
    """Whether this installation has compiled the kernel before."""
    folder = Path(entry.stats.cache_path)  # type: ignore[attr-defined]
    return any(folder.glob(f"*.{entry.__name__}-*.nbc"))
