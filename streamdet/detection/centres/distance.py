"""Squared distances to centres. Centres lie in columns, so that the loops run across them."""

from streamdet.detection.runtime.arrays import Reals, smallest
from streamdet.detection.runtime.jit import inlined


@inlined
def add_distances(point: Reals, columns: Reals, out: Reals) -> None:
    """Add to `out` the squared distances from `point` (d,) to `columns` (d, centres)."""
    whole = len(point) - len(point) % 4
    for j in range(0, whole, 4):  # four fields a pass quarter the loads and stores of `out`
        p, q, r, s = point[j], point[j + 1], point[j + 2], point[j + 3]
        ps, qs, rs, ss = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
        for c in range(len(out)):
            dp, dq, dr, ds = p - ps[c], q - qs[c], r - rs[c], s - ss[c]
            out[c] += (dp * dp + dq * dq) + (dr * dr + ds * ds)
    for j in range(whole, len(point)):
        add_field_distances(point[j], columns[j], out)


@inlined
def add_field_distances(value: float, coordinates: Reals, out: Reals) -> None:
    for c in range(len(out)):
        difference = value - coordinates[c]
        out[c] += difference * difference


@inlined
def distances(point: Reals, columns: Reals, out: Reals) -> None:
    for c in range(len(out)):
        out[c] = 0
    add_distances(point, columns, out)


@inlined
def nearest(point: Reals, columns: Reals, out: Reals) -> int:
    """The nearest centre. Leaves every squared distance in `out`."""
    distances(point, columns, out)
    return smallest(out)
