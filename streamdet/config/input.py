"""Settings that say how to read records."""

from typing import Literal

from streamdet.config.section import Section


class InputSettings(Section):
    topic: str | None = None
    """The topic to read."""
    format: Literal["json"] = "json"
    """How messages are encoded."""
    fields: tuple[str, ...] | None = None
    """The numeric fields to score. By default they are chosen from the opening records."""
    ignore: tuple[str, ...] = ()
    """Fields that the automatic choice leaves out."""
    categories: tuple[str, ...] = ()
    """Fields that are scored by how rare their value is."""
    key: str | None = None
    """The field that names the entity, or `kafka` for the message key. Each entity gets a model."""
    time: str | None = None
    """The field with the event time, `kafka` (a topic's default), or `none` to count records."""
