"""All of a job's settings."""

from pydantic import ByteSize

from streamdet.config.detector import DetectorSettings
from streamdet.config.input import InputSettings
from streamdet.config.section import Section


class StateSettings(Section):
    max_memory: ByteSize = ByteSize(2**30)
    """The cap on all of the job's models, split evenly over partitions."""


class Settings(Section):
    name: str | None = None
    """The job's name, which its group and its topics take. By default, the input topic's."""
    input: InputSettings = InputSettings()
    detector: DetectorSettings = DetectorSettings()
    state: StateSettings = StateSettings()
