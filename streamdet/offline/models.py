"""What `backtest` and `check` both say about a job's models."""

from pydantic import ByteSize

from streamdet.core.wording import listed
from streamdet.detection.runtime.layout import Shape
from streamdet.detection.runtime.vector_names import vector_name

MANY_ENTITIES = 100_000
HEADROOM = 1.25
"""Each partition keeps some memory in hand for its newcomers."""


def vectors(shape: Shape) -> list[str]:
    """A phrase for each group of fields that is judged as one."""
    return [
        f"{listed([vector_name(prefix)])} ({len(names):,} components)"
        for prefix, names in shape.components.items()
    ]


def memory_size(count: float) -> str:
    return ByteSize(count).human_readable(separator=" ")
