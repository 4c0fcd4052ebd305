"""Settings that say how records are judged."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from streamdet.config.section import Section
from streamdet.core.patterns import is_glob, matches
from streamdet.errors import UsageError

Method = Literal["fused", "voronoi", "codebook", "subspace"]


class Rule(Section):
    direction: Literal["both", "up", "down"] = "both"
    """The way in which the field must move to count."""
    min_change: float = Field(0.0, ge=0, allow_inf_nan=False)
    """Smaller departures from the expected value, in the field's units, are ignored."""
    counter: bool | None = None
    """Score the field's rate of increase. By default, only an agent's counters are."""


def rule_for(rules: Mapping[str, Rule], *names: str) -> Rule | None:
    """The rule under one of a field's names, or else the first glob that matches one."""
    exact = (rules[name] for name in names if name in rules)
    globs = (rule for p, rule in rules.items() if is_glob(p) and any(matches(p, n) for n in names))
    return next(chain(exact, globs), None)


def require_scored(rules: Iterable[str], scored: Collection[str]) -> None:
    for name in rules:
        if not is_glob(name) and name not in scored:
            raise UsageError(
                f"detector.rules names {name!r}, which is not a scored field; correct the name "
                "or add it to input.fields."
            )


class DetectorSettings(Section):
    alert_rate: float = Field(0.001, ge=1e-9, le=0.2)
    """The share of normal records that may be flagged. Real outliers are flagged however many."""
    method: Method = "fused"
    """One view alone, or all three with the sequence's signals."""
    window: int = Field(512, ge=64, le=65_536)
    """The records in a window. Early ones are shorter, and they stretch on a fast stream."""
    k: int = Field(16, ge=1, le=96)
    """The centres that k-means finds in a window."""
    max_centres: int = Field(32, ge=4, le=512)
    """The centres that a model keeps."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of every random choice."""
    timezone: str = "UTC"
    """The zone whose clock the seasons follow, like `Europe/Paris`."""
    lags: int = Field(0, ge=0, le=64)
    """Judge each record together with this many before it."""
    hold: bool = False
    """Never adopt a lasting shift as the new normal."""
    model: str | None = None
    """A file from `streamdet train`, with which a new job alerts from its first record."""
    frozen: bool = False
    """Score against `model` and learn nothing."""
    distortion_threshold: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Flag by this fixed squared distance to the nearest codeword, in scaled units."""
    rules: dict[str, Rule] = Field(default_factory=dict)
    """Rules for single fields, by a field's or metric's name, or by a glob such as `*_bytes`."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except KeyError, ValueError, OSError:
            raise ValueError("it should be an IANA name, such as Europe/Paris or UTC") from None
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.frozen and self.model is None:
            raise ValueError("frozen needs a model file from `streamdet train`")
        if self.distortion_threshold and self.method != "codebook":
            raise ValueError("distortion_threshold needs method: codebook")
        return self
