"""Makes it cheap to turn from one entity's model to the next.

Thousands of models fit in no cache, and a record reads about a hundred lines of its own. Asked for
ahead and together, they come in a fraction of the time that they take one after another. Nothing
here changes a result. Numba has no words for the two operations at the end, so they are LLVM's.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Hashes, Integers
from streamdet.detection.runtime.entities import Directory
from streamdet.detection.runtime.jit import inlined
from streamdet.detection.runtime.layout import STATUS, Model, Rows

_LINE_BYTES = 64
_STATUS_BYTES = STATUS.itemsize
_READ_FOR_EVERY_RECORD = (
    "middle inverse_scale reach barred squashed radius members pooled_variance least_variance "
    "region_variance tameness sparse_from precision tail_surprise previous motion energy"
)
_MOST_BYTES_A_PART = 2048
"""Further on in a long part, the processor's own prefetcher has caught up."""


def busy_lines(model: np.dtype[np.void]) -> Integers:
    """The start of each cache line that scoring reads whatever the cell, in bytes."""
    assert model.fields is not None
    lines: set[int] = set()
    for name in _READ_FOR_EVERY_RECORD.split():
        part, start, *_ = model.fields[name]
        end = start + min(part.itemsize, _MOST_BYTES_A_PART)
        lines.update(range(start // _LINE_BYTES, end // _LINE_BYTES + 2))
    return np.array(sorted(lines), np.int64) * _LINE_BYTES


@inlined
def fetch_entry(rows: Rows, directory: Directory, keys: Hashes) -> None:
    """Start loading what will lead to the models of the second and third of these keys."""
    if len(keys) > 2:
        _prefetch(directory.buckets, 4 * entities.bucket_of(directory, keys[2]))
        likely = directory.buckets[entities.bucket_of(directory, keys[1])]
        _prefetch(directory.links[likely], 0)
        for place in range(0, _STATUS_BYTES + _LINE_BYTES, _LINE_BYTES):
            _prefetch(rows.statuses, likely * _STATUS_BYTES + place)


@inlined
def fetch_model(rows: Rows, slot: int, lines: Integers) -> None:
    for place in lines:
        _prefetch(rows.singles[slot], place)


@inlined
def model_in(rows: Rows, first: Model, slot: int) -> Model:
    """What `open_model` would give, by moving the pointers of the model in slot 0."""
    return _moved(first, slot * _STATUS_BYTES, slot * rows.singles.strides[0])  # type: ignore[no-any-return]


def _past(builder: Any, pointer: Any, distance: Any) -> Any:
    return builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [distance])


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_typing: Any, values: Any, _byte: Any) -> Any:
    """A hint to load the line so far past the start of `values`. It cannot fault."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(values)(context, builder, arguments[0]).data
        number, pointer = cgutils.int32_t, cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        to_read, into_second_level, as_data = number(0), number(2), number(1)
        address = _past(builder, start, arguments[1])
        builder.call(hint, [address, to_read, into_second_level, as_data])
        return context.get_dummy_value()

    return types.void(values, types.intp), build


@intrinsic  # type: ignore[untyped-decorator]
def _moved(_typing: Any, model: Any, _status_bytes: Any, _row_bytes: Any) -> Any:
    """The model with every view moved along. The pool, not the views, keeps the memory alive."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        whole, status_bytes, row_bytes = arguments
        parts = []
        for place, (name, kind) in enumerate(zip(model.fields, model.types, strict=True)):
            part = context.make_array(kind)(context, builder, builder.extract_value(whole, place))
            address = _past(builder, part.data, status_bytes if name == "status" else row_bytes)
            part.data = builder.bitcast(address, part.data.type)
            part.meminfo = cgutils.get_null_value(part.meminfo.type)
            parts.append(part._getvalue())
        return context.make_tuple(builder, model, parts)

    return model(model, types.intp, types.intp), build
