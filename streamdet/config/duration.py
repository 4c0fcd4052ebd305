"""Lengths of time as people write them: `90s`, `15m`, `7d`."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from streamdet.errors import UsageError

_UNIT_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|w)?")


def parse_duration_s(text: str) -> float:
    """A bare number counts seconds."""
    if not (match := _DURATION.fullmatch(text.strip())):
        raise UsageError(f"{text!r} is no length of time; write it like 90s, 15m, 12h or 7d")
    return float(match[1]) * _UNIT_S[match[2] or "s"]


Seconds = Annotated[
    float,
    BeforeValidator(lambda value: parse_duration_s(value) if isinstance(value, str) else value),
    Field(ge=0, allow_inf_nan=False),
]
