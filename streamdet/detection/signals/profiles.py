"""The hourly, daily and weekly profiles of each field, and what they forecast.

A profile is a ring of buckets. The hourly cycle and the daily one share their members, as the rows
HOURLY and DAILY, and the weekly profile corrects the daily one.
"""

import math
from typing import Any

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Doubles, Singles, clamp
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import DAILY, HOURLY, WEEKLY

BUCKET_S = (300.0, 900.0)
BUCKETS = (12, 96)
WEEK_HOURS = 168
BUCKETS_AN_HOUR = 4
TINY = 1e-37
"""Near the least that single precision holds. It marks a bucket as visited."""
SIGNED: dict[str, Any] = {"low": -1e37, "high": 1e37}
SIZE: dict[str, Any] = {"low": 0, "high": 1e37}


class Profiles:
    profile: Singles = stored(sum(BUCKETS), "fields", **SIGNED)
    """Each bucket's mean, from `season_level`. The hourly ring comes first."""
    band: Singles = stored(sum(BUCKETS), "fields", **SIGNED)
    """Each bucket's largest miss: 0 until it is visited, and negative until one has come twice."""
    week: Singles = stored(WEEK_HOURS, "fields", **SIGNED)
    season_level: Doubles = stored(3, "fields", **SIGNED)
    profile_total: Doubles = stored(3, "fields", **SIGNED)
    known_buckets: Singles = stored(3, "fields", low=0, high=WEEK_HOURS)
    is_seasonal: Singles = stored(3, "fields", low=0, high=1)
    swing: Singles = stored(2, "fields", **SIZE)
    """The records' mean distance from their mean."""
    usual_miss: Singles = stored(2, "fields", **SIZE)
    """Of a visit's farthest record from its forecast."""
    mean_height: Singles = stored(2, "fields", **SIGNED)
    height_spread: Singles = stored(2, "fields", **SIZE)
    miss_by_height: Singles = stored(2, "fields", **SIGNED)
    """These three fit a line to the miss against the height in the cycle."""
    # The forecast for one bucket. It is stored, since the profiles change while it stands.
    anchor: Doubles = stored(2, "fields", **SIGNED)
    season_forecast: Doubles = stored(2, "fields", **SIGNED)
    season_slope: Singles = stored(2, "fields", **SIGNED)
    season_width: Singles = stored(2, "fields", **SIZE)


@inlined
def bucket_of(cycle: int, slot: float) -> int:
    """`slot` counts the cycle's buckets since 1970. A float's remainder is ten times slower."""
    if cycle == DAILY:
        return BUCKETS[HOURLY] + int(slot) % BUCKETS[DAILY]
    return int(slot) % BUCKETS[HOURLY]


@inlined
def hour_of(slot: float) -> int:
    return int(slot) // BUCKETS_AN_HOUR % WEEK_HOURS


@inlined
def is_weekly(model: Profiles, cycle: int, j: int) -> bool:
    return cycle == DAILY and model.is_seasonal[WEEKLY, j] > 0


@inlined
def anchor_of(model: Profiles, cycle: int, j: int) -> float:
    """The mean over the whole cycle, about which the adjusted values lie."""
    row = WEEKLY if is_weekly(model, cycle, j) else cycle
    known = max(model.known_buckets[row, j], 1.0)
    return float(model.season_level[row, j] + model.profile_total[row, j] / known)


@inlined
def noise_at(model: Profiles, cycle: int, j: int, height: float) -> float:
    """The noise at this height in the cycle over its mean, as traffic is noisier at its peak."""
    usual = max(model.usual_miss[cycle, j], TINY)
    slope = model.miss_by_height[cycle, j] / (model.height_spread[cycle, j] + usual / 2)
    noise = 1 + slope * (height - model.mean_height[cycle, j]) / usual
    least = clamp(usual / (tuning.CLEAN_CYCLE * model.swing[cycle, j] + TINY), tuning.QUIETEST, 1.0)
    return float(clamp(noise, least, tuning.NOISIEST))


@routine
def week_gap(model: Profiles, hour: int, j: int) -> float:
    """How far this hour of the week lies from the same hour of any day."""
    hour %= WEEK_HOURS
    first, total, known = bucket_of(DAILY, float(hour * BUCKETS_AN_HOUR)), 0.0, 0
    for b in range(first, first + BUCKETS_AN_HOUR):
        total += model.profile[b, j]
        known += model.band[b, j] != 0
    return float(model.week[hour, j] - total / known) if known and model.week[hour, j] else 0.0


@routine
def forecast(model: Profiles, cycle: int, slot: float) -> None:
    """Set each field's forecast, slope and width for a slot, which is NaN at an unknown time."""
    is_known = not math.isnan(slot)
    slot = slot if is_known else 0.0
    before, b, after = (
        bucket_of(cycle, slot - 1),
        bucket_of(cycle, slot),
        bucket_of(cycle, slot + 1),
    )
    profile, band, hour = model.profile, model.band, hour_of(slot)
    for j in range(profile.shape[1]):
        anchor, slope = anchor_of(model, cycle, j), 0.0
        usual = max(
            model.usual_miss[cycle, j], model.swing[cycle, j] / tuning.SEASON_REACH**2, TINY
        )
        if not is_known or band[b, j] == 0:  # then anything within the cycle's swing is usual
            expected, width = anchor, 1 + 2 * model.swing[cycle, j] / usual
        else:
            here, has_slope = profile[b, j], band[before, j] != 0 and band[after, j] != 0
            expected = model.season_level[cycle, j] + here
            if has_slope:
                slope = _gentler(here - profile[before, j], profile[after, j] - here)
            if is_weekly(model, cycle, j):
                gap = week_gap(model, hour, j)
                rise = _gentler(
                    gap - week_gap(model, hour - 1, j), week_gap(model, hour + 1, j) - gap
                )
                rise = rise / BUCKETS_AN_HOUR if has_slope else 0.0
                gap += rise * (int(slot) % BUCKETS_AN_HOUR - (BUCKETS_AN_HOUR - 1) / 2)
                expected, slope = model.season_level[WEEKLY, j] + here + gap, slope + rise
            width = clamp(1 + band[b, j] / usual - tuning.BAND_SLACK, 1.0, tuning.WIDEST_BAND)
            width *= noise_at(model, cycle, j, expected - anchor)
        model.anchor[cycle, j], model.season_forecast[cycle, j] = anchor, expected
        model.season_slope[cycle, j], model.season_width[cycle, j] = slope, width


@inlined
def _gentler(left: float, right: float) -> float:
    """The slope through a bucket: a ramp has one, and a step has none."""
    return float(clamp(0.0, min(left, right), max(left, right)))
