"""The operations that numba has no words for: rows with named members, and prefetching."""

from collections.abc import Mapping
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

from streamdet.detection.runtime.declarations import Member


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
