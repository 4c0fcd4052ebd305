"""The sentences of alerts and incidents."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from streamdet.core.records import Floats
from streamdet.detection.work import CALMER, DAILY, HOURLY, JUMP, SHIFT, SPREAD, WEEKLY

_DAYS_FROM_1970 = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


@lru_cache(maxsize=4096)
def _text(number: float) -> str:
    """Rounded numbers recur, and formatting one takes far longer than finding it."""
    return f"{number + 0.0:,.15g}"


def clause(subject: str, signal: int, numbers: Sequence[float], season: int, local_s: float) -> str:
    """`numbers` are the value, what was expected, and the band's ends."""
    value, expected, low, high = numbers
    band = f"{_text(low)} to {_text(high)}" if low < high else _text(low)
    if signal == JUMP:
        return f"{subject} jumped to {_text(value)}, where {band} was expected"
    when = _when(season, local_s)
    if signal == SHIFT:
        return f"{subject} has averaged {_text(value)} lately, usually {_text(expected)}{when}"
    if signal in (SPREAD, CALMER):
        return (
            f"{subject} varies {'more' if signal == SPREAD else 'less'} than its usual {band}{when}"
        )
    usual = f"about {_text(expected)}" if low <= value <= high else band
    return f"{subject} is {_text(value)}, usually {usual}{when}"


def _when(season: int, local_s: float) -> str:
    if season not in (HOURLY, DAILY, WEEKLY) or not math.isfinite(local_s):
        return ""
    hours, minute = divmod(int(local_s // 60), 60)
    day, hour = divmod(hours, 24)
    if season == HOURLY:
        return f" at minute {minute} of the hour"
    return f"{f' on a {_DAYS_FROM_1970[day % 7]}' * (season == WEEKLY)} at {hour:02}:{minute:02}"


def category(subject: str, value: str, is_novel: bool) -> str:
    return f"{subject} is {value!r}, which is {'new for this key' if is_novel else 'rare'}"


def distortion(subject: str, numbers: Sequence[float], nearest: str | None) -> str:
    like = f"; the nearest usual ones are like {nearest}" if nearest else ""
    return (
        f"{subject} is unlike the usual ones, at a distance of {_text(numbers[0])} "
        f"where {_text(numbers[2])} to {_text(numbers[3])} is usual{like}"
    )


def run(records: int, gap_s: float, usual_gap_s: float) -> str:
    took, usual = _duration(gap_s * (records - 1)), _duration(usual_gap_s)
    return f"{records} records came within {took}, usually {usual} apart"


def _duration(seconds: float) -> str:
    unit, unit_s = next((pair for pair in _UNITS if seconds >= 0.95 * pair[1]), _UNITS[-1])
    count = float(f"{seconds / unit_s:.2g}")
    return f"{count:g} {unit}{'s' * (count != 1)}"


def stuck(subjects: Sequence[str], values: Sequence[float]) -> str:
    return "; ".join(f"{s} is stuck at {v:,.15g}" for s, v in zip(subjects, values, strict=True))


def silent(key: str | None, since: str | None, interval_s: float) -> str:
    every = _duration(interval_s).removeprefix("1 ")
    return f"{key} has sent nothing{_since(since)}, and usually reports every {every}"


def crowd(overdue: int, steady: int, since: str | None) -> str:
    return f"{overdue:,} of {steady:,} entities have sent nothing{_since(since)}"


def _since(time: str | None) -> str:
    return f" since {time[:19].replace('T', ' ')} UTC" if time else ""


def round_to_show(numbers: Floats, change: Floats, band: Floats) -> Floats:
    """Three significant digits, or as many as it takes to show `change`, but none that are far
    below the width of the `band`."""
    size = np.fmax(np.fmin(np.abs(numbers), np.where(change > 0, change, np.inf)), band / 2)
    decimals = np.fmin(np.fmax(2 - np.floor(np.log10(size)), 0), 300)
    rounded = np.rint(numbers * 10**decimals) / 10**decimals
    return np.where(np.abs(rounded) < math.inf, rounded, numbers) + 0.0
