"""How kernels are compiled and cached, and the operations that numba has no words for.

All use of numba and LLVM is in this file. The `_nrt` option, the cache's path and the code
generation are private interfaces, so run the tests before raising numba's upper bound.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, compiler, compiler_machinery, lowering, typed_passes
from numba.core.typing.templates import AttributeTemplate

from streamdet.detection.runtime.declarations import Member

Function = TypeVar("Function", bound=Callable[..., object])


def _cache_folder() -> str:
    """Numba misses edits to a callee in another file, so the folder is named for all kernels."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(numba.config.CACHE_DIR or Path(user_cache, "streamdet"), digest[:16]))


CACHE_FOLDER = _cache_folder()


def _compiler(**options: Any) -> Callable[[Function], Function]:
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


class _IndependentLoops(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_LowerIndependent if kind is typed_passes.NativeLowering else kind, text)
            for kind, text in passes.passes
        ]
        passes.finalize()
        return [passes]


class _MarkIndependent(lowering.Lower):  # type: ignore[misc]
    def post_lower(self) -> None:
        super().post_lower()
        module, blocks = self.module, self.function.blocks[1:]
        group = _distinct(module, [])
        independent = module.add_metadata(["llvm.loop.parallel_accesses", group])
        for place, block in enumerate(blocks):
            for instruction in block.instructions:
                if instruction.opname in ("load", "store", "call"):
                    instruction.set_metadata("llvm.access.group", group)
            if any(target in blocks[: place + 1] for target in block.terminator.operands):
                loop = _distinct(module, [])
                loop.operands = (loop, independent)
                block.terminator.set_metadata("llvm.loop", loop)


class _Distinct(ir.MDValue):  # type: ignore[misc]
    __hash__, __eq__ = object.__hash__, object.__eq__

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def _distinct(module: Any, operands: list[Any]) -> Any:
    return _Distinct(module, operands, name=str(len(module.metadata)))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerIndependent(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "lower_independent_loops"
    lowering_class = _MarkIndependent


def across_fields(function: Function) -> Function:
    """A routine in whose loops no pass reads what another writes, as when each has its own field.

    Told so, LLVM vectorises them. It could not rule out overlaps among so many arrays by itself.
    """
    options = {"no_cpython_wrapper": True, "_nrt": False, "pipeline_class": _IndependentLoops}
    return _compiler(**options)(function)


def is_cached(entry: Callable[..., object]) -> bool:
    """Whether this installation has compiled the kernel before."""
    folder = Path(entry.stats.cache_path)  # type: ignore[attr-defined]
    return any(folder.glob(f"*.{entry.__name__}-*.nbc"))


class _Row(types.Type):  # type: ignore[misc]
    """A row of bytes whose members are attributes. It is two pointers, however many they are:
    to the bytes, and to `Rows.places`. The pool, not the row, keeps the memory alive."""

    def __init__(self, name: str, members: Mapping[str, Member]) -> None:
        self.members = members
        super().__init__(f"Row({name})")

    def type_of(self, name: str) -> Any:
        scalar, axes = numba.from_dtype(self.members[name].dtype), len(self.members[name].axes)
        return types.Array(scalar, axes, "C") if axes else scalar


@extending.register_model(_Row)
class _RowPointers(extending.models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: _Row) -> None:
        pointers = [("start", types.voidptr), ("places", types.CPointer(types.int64))]
        super().__init__(manager, row, pointers)


@extending.infer_getattr
class _RowAttributes(AttributeTemplate):  # type: ignore[misc]
    key = _Row

    def generic_resolve(self, row: _Row, name: str) -> Any:
        return row.type_of(name) if name in row.members else None


@extending.lower_getattr_generic(_Row)  # type: ignore[untyped-decorator]
def _get_member(context: Any, builder: Any, row: _Row, value: Any, name: str) -> Any:
    address, shape = _locate(context, builder, row, value, name)
    if not shape:
        return builder.load(address)
    strides = [cgutils.intp_t(row.members[name].dtype.itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(row.type_of(name))(context, builder)
    context.populate_array(
        array, data=address, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


@extending.lower_setattr_generic(_Row)  # type: ignore[untyped-decorator]
def _set_member(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    row, given = signature.args
    address, _ = _locate(context, builder, row, arguments[0], name)
    builder.store(context.cast(builder, arguments[1], given, row.type_of(name)), address)


def _locate(context: Any, builder: Any, row: _Row, value: Any, name: str) -> tuple[Any, list[Any]]:
    """A member's address and shape. Scalars come first, at offsets that no setting moves."""
    member, number = row.members[name], list(row.members).index(name)

    def place(column: int) -> Any:
        index = cgutils.intp_t(number * Member.PLACES + column)
        found = builder.load(builder.gep(builder.extract_value(value, 1), [index]))
        # The table never changes. Told so, LLVM lifts the load out of loops and vectorises them.
        found.set_metadata("invariant.load", builder.module.add_metadata([]))
        return found

    offset = place(0) if member.axes else cgutils.intp_t(8 * number)
    pointer = context.get_data_type(numba.from_dtype(member.dtype)).as_pointer()
    address = builder.bitcast(builder.gep(builder.extract_value(value, 0), [offset]), pointer)
    axes = enumerate(member.axes, 1)
    return address, [
        cgutils.intp_t(axis) if isinstance(axis, int) else place(n) for n, axis in axes
    ]


def row_opener(name: str, members: Mapping[str, Member]) -> Any:
    """For kernels: a function of a row's bytes and its layout's places, which gives the row."""
    row = _Row(name, members)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = cgutils.create_struct_proxy(row)(context, builder)
        pointers.start, pointers.places = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        return pointers._getvalue()

    return extending.intrinsic(lambda _typing, data, places: (row(data, places), build))


@extending.intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, values: Any, _byte: Any) -> Any:
    """A hint to load the cache line so far past the start of `values`. It cannot fault."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        number, pointer = cgutils.int32_t, cgutils.voidptr_t
        start = context.make_array(values)(context, builder, arguments[0]).data
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        to_read, into_second_level, as_data = number(0), number(2), number(1)
        address = builder.gep(builder.bitcast(start, pointer), [arguments[1]])
        builder.call(hint, [address, to_read, into_second_level, as_data])
        return context.get_dummy_value()

    return types.void(values, types.intp), build
