"""Makes it cheap to turn from one entity's model to the next.

Thousands of models fit in no cache, and a record reads about two hundred lines of its own. Asked
for ahead and together, they come in a fraction of the time that they take one after another.
Nothing here changes a result.
"""

import numpy as np

from streamdet.detection.runtime.arrays import Hashes, Integers
from streamdet.detection.runtime.entities import Directory, bucket_of
from streamdet.detection.runtime.intrinsics import prefetch
from streamdet.detection.runtime.jit import inlined
from streamdet.detection.runtime.layout import Rows, offset_of

_LINE_BYTES, _SCALAR_BYTES = 64, 704
_READ_FOR_EVERY_RECORD = """
    stamps last_values last_move_times_s least_moves has_fractions has_negatives moves repeats
    usual_repeats longest_repeats habitual_repeats visited_slot forecast_slot visit_records
    last_visit_records strays usual_phase swing swing_records plain_mean visit_sum visit_count
    visit_miss season_forecast season_slope middle inverse_scale reach barred squashed radius
    members pooled_variance least_variance region_variance column_weights sparse_from precision
    tail_surprise typical spread threshold tail_width field_age centre usual_size usual_jump grain
    near short_mean slow_mean slow_jump out_of_reach block_values block_departures block_sizes
    block_jumps field_bars crowd_bars previous motion energy
"""
_MOST_BYTES_A_PART = 3072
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
