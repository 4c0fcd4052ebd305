"""Settings that say how records are judged."""

from typing import Literal

from pydantic import Field

from streamdet.config.section import Section

Method = Literal["fused", "voronoi", "codebook", "subspace"]


class Rule(Section):
    direction: Literal["both", "up", "down"] = "both"
    """The way in which the field must move to count."""
    min_change: float = Field(0.0, ge=0, allow_inf_nan=False)
    """Smaller departures from the expected value, in the field's units, are ignored."""
    counter: bool = False
    """Score the field's rate of increase, and survive resets."""


class DetectorSettings(Section):
    alert_rate: float = Field(0.001, ge=1e-9, le=0.2)
    """The share of normal records that may be flagged. Real outliers are flagged however many."""
    method: Method = "fused"
    """One view alone, or all three."""
    window: int = Field(256, ge=64, le=65_536)
    """The records that k-means sees at a time."""
    k: int = Field(16, ge=1, le=256)
    """The centres that k-means finds in a window."""
    max_centres: int = Field(48, ge=4, le=1024)
    """The centres that a model keeps."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of every random choice."""
    lags: int = Field(0, ge=0, le=64)
    """Judge each record together with this many before it."""
    hold: bool = False
    """Never adopt a lasting shift as the new normal."""
    model: str | None = None
    """A file from `streamdet train`, with which a new job alerts from its first record."""
    frozen: bool = False
    """Score against `model` and learn nothing."""
    rules: dict[str, Rule] = Field(default_factory=dict)
    """Rules for single fields, by field name."""
