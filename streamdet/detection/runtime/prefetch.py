"""Makes it cheap to turn from one entity's model to the next.

Thousands of models fit in no cache, and a record reads about a hundred lines of its own. Asked for
ahead and together, they come in a fraction of the time that they take one after another. Nothing
here changes a result.
"""

import numpy as np

from streamdet.detection.runtime.arrays import Hashes, Integers
from streamdet.detection.runtime.entities import Directory, bucket_of
from streamdet.detection.runtime.jit import inlined, prefetch
from streamdet.detection.runtime.layout import Rows, offset_of

_LINE_BYTES, _SCALAR_BYTES = 64, 512
_READ_FOR_EVERY_RECORD = (
    "middle inverse_scale reach barred squashed radius members pooled_variance least_variance "
    "region_variance column_weights sparse_from precision tail_surprise previous motion energy "
    "typical spread threshold tail_width stamps"
)
_MOST_BYTES_A_PART = 2048
"""Further on in a long part, the processor's own prefetcher has caught up."""


def busy_lines(model: np.dtype[np.void]) -> Integers:
    """The start of each cache line that scoring reads whatever the cell, in bytes."""
    lines: set[int] = set()
    for name in _READ_FOR_EVERY_RECORD.split():
        start = offset_of(model, name)
        end = start + min(model[name].itemsize, _MOST_BYTES_A_PART)
        lines.update(range(start // _LINE_BYTES, end // _LINE_BYTES + 2))
    return np.array(sorted(lines), np.int64) * _LINE_BYTES


@inlined
def fetch_entry(rows: Rows, directory: Directory, keys: Hashes) -> None:
    """Start loading what will lead to the models of the second and third of these keys."""
    if len(keys) > 2:
        prefetch(directory.buckets, 4 * bucket_of(directory, keys[2]))
        likely = directory.buckets[bucket_of(directory, keys[1])]
        prefetch(directory.links[likely], 0)
        prefetch(directory.keys, 8 * likely)
        for place in range(0, _SCALAR_BYTES, _LINE_BYTES):
            prefetch(rows.data[likely], place)


@inlined
def fetch_model(rows: Rows, slot: int, lines: Integers) -> None:
    for place in lines:
        prefetch(rows.data[slot], place)
