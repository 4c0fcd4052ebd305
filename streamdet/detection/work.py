"""What the stages hand one another about the record in hand. None of it outlasts the record."""

from streamdet.detection.runtime.arrays import Doubles, Singles
from streamdet.detection.runtime.declarations import derived

VORONOI, CODEBOOK, SUBSPACE, TAILS = range(4)
"""Raw measures. The first three are the views; TAILS is folded into VORONOI."""
VIEWS, MEASURES = 3, 4
CATEGORY = 3
"""The rarity of categories follows the views among an alert's scores."""
NO_CELL = -1


class Work:
    cell: int = derived()
    """The nearest centre, or NO_CELL if the model knows none of the record's values."""
    row: Doubles = derived("columns")
    """The record in the user's units."""
    expected: Doubles = derived("columns")
    """What each column should have been; set when a record is explained."""
    places: Doubles = derived(VIEWS)
    """Where each view's measure falls on its histogram."""
    scores: Doubles = derived(VIEWS + 1)
    """Each view's score, then the rarest category's."""
    shares: Doubles = derived("reasons")
    """Each field's and each category's part in the verdict."""
    scaled: Singles = derived("columns")
    squashed: Singles = derived("columns")
    present: Singles = derived("columns")
    """1, or 0 for a missing value."""
    residual: Singles = derived("columns")
    whitened: Singles = derived("columns")
    """The precision matrix times the residual."""
    variance: Singles = derived("columns")
    sparseness: Singles = derived("columns")
    distances: Singles = derived("cells")
    measures: Singles = derived(MEASURES)
    rarity: Singles = derived("categories")
