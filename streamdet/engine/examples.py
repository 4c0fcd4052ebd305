"""An outlier as an example, which is published beside its alert so that it can be taught."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from streamdet.core.commands import Example
from streamdet.core.outcomes import Alert
from streamdet.core.records import Batch, Floats
from streamdet.detection.runtime.layout import Shape
from streamdet.engine.columns import Splitter
from streamdet.engine.teaching import Teacher

_MOST_BYTES = 2**17
"""In JSON, it still fits a command."""


def finite_rows(rows: Floats) -> list[list[float]]:
    """JSON has no infinity."""
    listed: list[list[float]] = rows.clip(-1e300, 1e300).tolist()
    return listed


def numbers_of(shape: Shape, row: Sequence[float]) -> dict[str, float]:
    """`row` is one of `finite_rows`. Missing values are left out."""
    pairs = zip(shape.plain, row)  # noqa: B905 (a keyword makes the call take twice as long)
    return {name: n for name, n in pairs if n == n} if math.isnan(sum(row)) else dict(pairs)


def vectors_of(shape: Shape, components: Floats) -> dict[str, bytes]:
    ends = np.cumsum([len(names) for names in shape.components.values()])
    with np.errstate(over="ignore"):
        pieces = np.split(components.astype("<f4"), ends[:-1])
    return {
        prefix: piece.tobytes() for prefix, piece in zip(shape.components, pieces, strict=False)
    }


def examples_of(
    shape: Shape, values: Floats, keys: Sequence[str | None], teacher: Teacher
) -> list[Example]:
    """Of rows that have no alert. Beside a vector, ordinary numbers are no part of a lesson."""
    plain, (components, _) = Splitter(shape).split(Batch(values, np.arange(len(values))))
    examples, rows = [], finite_rows(plain)
    for row, key in enumerate(keys):
        examples.append(example := Example(key=key, numbers=numbers_of(shape, rows[row])))
        if shape.vectors:
            example.vectors = vectors_of(shape, components[row])
            example.numbers = {} if teacher.is_ordinary(example) else example.numbers
    return examples


def packed_example(
    shape: Shape,
    measurement: str | None,
    alert: Alert,
    places: Sequence[int],
    row: Sequence[float],
    components: Floats,
) -> bytes:
    """Empty if it is too large, or if only the time between records was odd."""
    example, plain, lengths = Example(measurement, alert.key), shape.plain, shape.lengths
    for rank, reason in enumerate(alert.why):
        if (place := places[rank]) < len(plain):
            example.named.append(plain[place])
        elif place < (first_vector := lengths["fields"] + lengths["categories"]):
            example.categories[reason.field] = str(reason.value)
        elif place < lengths["reasons"]:
            prefix = [*shape.components][place - first_vector]
            example.vectors[prefix] = vectors_of(shape, components)[prefix]
    if example.named:
        example.numbers = numbers_of(shape, row)
    packed = msgspec.msgpack.encode(example)
    is_empty = not (example.numbers or example.categories or example.vectors)
    return b"" if is_empty or len(packed) > _MOST_BYTES else packed
