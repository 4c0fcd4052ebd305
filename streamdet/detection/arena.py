"""The memory of a pool: models from its start, and young entities from its end.

The system backs zeroed pages only once they are written, so the space between them is free.
"""

from typing import NamedTuple

import numpy as np

from streamdet.detection.model import MODEL
from streamdet.detection.runtime.arrays import Table
from streamdet.detection.runtime.entities import BYTES_PER_SLOT
from streamdet.detection.runtime.layout import Shape, row_dtype
from streamdet.detection.young import YOUNG
from streamdet.errors import UsageError

MOST_SLOTS = 2**24


class Sizes(NamedTuple):
    """Bytes, with those of the directory. `young` is 0 if each entity has a model at once."""

    model: int
    young: int

    @classmethod
    def of(cls, shape: Shape, has_young: bool) -> Sizes:
        model, young = (row_dtype(one, shape).itemsize + BYTES_PER_SLOT for one in (MODEL, YOUNG))
        return cls(model, young if has_young else 0)

    @property
    def slot(self) -> int:
        """Each model reserves room for one young entity, so that newcomers always find some."""
        return self.model + self.young

    def taken(self, models: int, young: int) -> int:
        """In whole slots."""
        surplus_bytes = max(young - models, 0) * self.young
        return (models - surplus_bytes // -self.slot) * self.slot


class Arena(NamedTuple):
    models: Table
    """The last is the scratch model of the young."""
    young: Table

    @classmethod
    def reserve(cls, shape: Shape, sizes: Sizes, memory_bytes: int) -> Arena:
        model, young = row_dtype(MODEL, shape), row_dtype(YOUNG, shape)
        slots = min(-(-memory_bytes // sizes.model), MOST_SLOTS)
        try:
            models = np.zeros(slots + bool(sizes.young), model)
        except MemoryError:
            raise UsageError(
                f"This machine cannot reserve {memory_bytes:,} bytes; lower state.max_memory."
            ) from None
        memory = models[:slots].view(np.uint8)
        rows = min(len(memory) // young.itemsize, MOST_SLOTS) if sizes.young else 0
        return cls(models, memory[len(memory) - rows * young.itemsize :].view(young))
