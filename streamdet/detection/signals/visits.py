"""Teaches the profiles. The records of one *visit* to a bucket teach it once, when the visit ends,
so a bucket learns as much from one record as from a million.

A profile is used for a field only while it forecasts the visits better than its rival: the plain
mean for the hour and the day, and the better of those for the week.
"""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import LEARNABLE, Doubles, Singles, clamp
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.signals import profiles
from streamdet.detection.signals.profiles import BUCKETS_AN_HOUR, SIGNED, SIZE, TINY, Profiles
from streamdet.detection.signals.repeats import Repeats
from streamdet.detection.work import DAILY, WEEKLY, Work


class Visits(Profiles, Repeats):
    plain_mean: Doubles = stored(2, "fields", **SIGNED)
    swing_records: Singles = stored(2, "fields", low=0, high=tuning.SWING_RECORDS)
    visit_sum: Doubles = stored(3, "fields", low=-1e45, high=1e45)
    visit_count: Singles = stored(3, "fields", **SIZE)
    """Of records; for the week, of the hour's visits to the daily buckets."""
    visit_miss: Singles = stored(2, "fields", **SIZE)
    trials: Singles = stored(3, "fields", **SIZE)
    own_error: Singles = stored(3, "fields", **SIZE)
    rival_error: Singles = stored(3, "fields", **SIZE)


@inlined
def add_to_visit(model: Visits, cycle: int, row: Doubles, along: float) -> None:
    """`along` is the record's place in its bucket, from -0.5 to 0.5."""
    for j in range(model.profile.shape[1]):
        if not abs(row[j]) < LEARNABLE:
            continue
        seen = model.swing_records[cycle, j] = min(
            model.swing_records[cycle, j] + 1, tuning.SWING_RECORDS
        )
        if seen <= 3:
            _start(model, cycle, j, row[j])
            continue
        mean, swing = model.plain_mean[cycle, j], model.swing[cycle, j]
        reach = tuning.SEASON_REACH * swing if swing > TINY else LEARNABLE
        departure = clamp(row[j] - mean, -reach, reach)
        model.swing[cycle, j] += (abs(departure) - swing) / seen
        model.visit_count[cycle, j] += 1
        model.visit_sum[cycle, j] += departure
        expected = model.season_forecast[cycle, j] + model.season_slope[cycle, j] * along
        model.visit_miss[cycle, j] = max(
            model.visit_miss[cycle, j], abs(mean + departure - expected)
        )


@routine
def _start(model: Visits, cycle: int, j: int, value: float) -> None:
    """Begin at the median of three values, in case one is an error code."""
    first, second = model.season_level[cycle, j], model.plain_mean[cycle, j]
    model.season_level[cycle, j], model.plain_mean[cycle, j] = second, value
    if model.swing_records[cycle, j] == 3:
        median = clamp(value, min(first, second), max(first, second))
        model.plain_mean[cycle, j] = model.season_level[cycle, j] = median
        model.swing[cycle, j] = min(abs(first - second), abs(value - first), abs(value - second))
        if cycle == DAILY:
            model.season_level[WEEKLY, j] = median


@routine
def end_visit(model: Visits, cycle: int, slot: float, next_slot: float, work: Work) -> None:
    b, hour = profiles.bucket_of(cycle, slot), profiles.hour_of(slot)
    is_new_hour = int(next_slot) // BUCKETS_AN_HOUR != int(slot) // BUCKETS_AN_HOUR
    for j in range(model.profile.shape[1]):
        usual, miss = model.usual_miss[cycle, j], model.visit_miss[cycle, j]
        limit = tuning.VISIT_CLIP * (max(model.band[b, j], usual) if usual > TINY else miss)
        if model.visit_count[cycle, j]:
            mean = (
                model.plain_mean[cycle, j] + model.visit_sum[cycle, j] / model.visit_count[cycle, j]
            )
            model.visit_sum[cycle, j] = model.visit_count[cycle, j] = model.visit_miss[cycle, j] = 0
            if model.band[b, j] == 0:
                _fill_bucket(model, cycle, b, j, mean)
            else:
                _teach_bucket(model, cycle, slot, j, (mean, miss, limit), work)
            if cycle == DAILY:
                model.visit_sum[WEEKLY, j] += mean - model.season_level[WEEKLY, j]
                model.visit_count[WEEKLY, j] += 1
        if cycle == DAILY and is_new_hour and model.visit_count[WEEKLY, j]:
            _teach_week(model, hour, j, limit)


@inlined
def _level_gain(model: Visits, cycle: int, j: int) -> float:
    return float(1 / (1 + tuning.LEVEL_CYCLES * max(model.known_buckets[cycle, j], 1.0)))


@inlined
def _fill_bucket(model: Visits, cycle: int, b: int, j: int, mean: float) -> None:
    model.profile[b, j], model.band[b, j] = mean - model.season_level[cycle, j], TINY
    model.profile_total[cycle, j] += model.profile[b, j]
    model.plain_mean[cycle, j] += _level_gain(model, cycle, j) * (mean - model.plain_mean[cycle, j])
    model.known_buckets[cycle, j] += 1


@inlined
def _teach_bucket(
    model: Visits, cycle: int, slot: float, j: int, visit: tuple[float, float, float], work: Work
) -> None:
    """`visit` is its mean, its largest miss, and the most that it may teach."""
    (mean, miss, limit), b = visit, profiles.bucket_of(cycle, slot)
    gain, known = _level_gain(model, cycle, j), max(model.known_buckets[cycle, j], 1.0)
    length = max(known, tuning.FEWEST_TRIALS)
    plain_error = mean - model.plain_mean[cycle, j]
    error = mean - model.season_level[cycle, j] - model.profile[b, j]
    were_on = model.is_seasonal[cycle, j] + profiles.is_weekly(model, cycle, j)
    hour = profiles.hour_of(slot)
    if cycle == DAILY and model.week[hour, j]:
        week_error = mean - model.season_level[WEEKLY, j] - model.profile[b, j]
        week_error -= profiles.week_gap(model, hour, j)
        rival = error if model.own_error[DAILY, j] < model.rival_error[DAILY, j] else plain_error
        _compete(model, WEEKLY, j, week_error, rival, 2 * tuning.TRIAL_CYCLES * length)
        model.season_level[WEEKLY, j] += gain * clamp(week_error, -limit, limit)
    _compete(model, cycle, j, error, plain_error, tuning.TRIAL_CYCLES * length)
    is_weekly = profiles.is_weekly(model, cycle, j)
    model.is_seasonal[cycle, j] = max(model.is_seasonal[cycle, j], is_weekly)

    height = model.profile[b, j] - model.profile_total[cycle, j] / known
    error, trials = clamp(error, -limit, limit), model.trials[cycle, j]
    step = error / min(2 + np.floor((trials - 1) / known), tuning.BUCKET_VISITS)
    model.profile[b, j] += step
    model.profile_total[cycle, j] += step
    model.season_level[cycle, j] += gain * error
    model.plain_mean[cycle, j] += gain * clamp(plain_error, -limit, limit)
    _teach_band(model, cycle, b, j, miss, height, 1 / min(trials, 2 * length))

    are_on = model.is_seasonal[cycle, j] + is_weekly
    if are_on != were_on:
        row = WEEKLY if is_weekly else cycle
        left = model.own_error[row, j] / max(model.rival_error[row, j], TINY)
        work.has_switched, work.swing_left[j] = (
            1,
            clamp(left, TINY, 1.0) if are_on > were_on else 1.0,
        )
        level = profiles.anchor_of(model, cycle, j) if are_on else model.plain_mean[cycle, j]
        work.switched_level[j] = level


@inlined
def _compete(model: Visits, row: int, j: int, error: float, rival: float, memory: float) -> None:
    trials = model.trials[row, j] = min(model.trials[row, j] + 1, memory)
    model.own_error[row, j] += (abs(error) - model.own_error[row, j]) / trials
    model.rival_error[row, j] += (abs(rival) - model.rival_error[row, j]) / trials
    share = 1.0 if model.is_seasonal[row, j] else tuning.WIN - tuning.WIN_DOUBT / math.sqrt(trials)
    handicap = 0.0 if model.has_fractions[j] else tuning.WHOLE_NUMBER_ERROR
    wins = model.own_error[row, j] + handicap < share * model.rival_error[row, j]
    model.is_seasonal[row, j] = wins and trials >= tuning.FEWEST_TRIALS


@inlined
def _teach_band(
    model: Visits, cycle: int, b: int, j: int, miss: float, height: float, gain: float
) -> None:
    usual, noise = model.usual_miss[cycle, j], profiles.noise_at(model, cycle, j, height)
    band = tuning.BAND_FALL * model.band[b, j] if abs(model.band[b, j]) > 2 * TINY else TINY
    slack = tuning.BAND_SLACK * usual
    if miss / noise > slack and abs(band) > slack:  # what comes twice at one hour may be a job
        band = max(band, min(miss / noise, tuning.BAND_RISE * abs(band)))
    elif miss / noise > slack:
        band = -max(miss / noise, TINY)
    model.band[b, j] = band

    surprise = (min(miss, tuning.MISS_CLIP * usual * noise) if usual > TINY else miss) - usual
    height -= model.mean_height[cycle, j]
    model.usual_miss[cycle, j] += gain * surprise
    model.mean_height[cycle, j] += gain * height
    model.height_spread[cycle, j] += gain * (
        (1 - gain) * abs(height) - model.height_spread[cycle, j]
    )
    tie = (1 - gain) * np.sign(height) * surprise
    model.miss_by_height[cycle, j] += gain * (tie - model.miss_by_height[cycle, j])


@inlined
def _teach_week(model: Visits, hour: int, j: int, limit: float) -> None:
    step = model.visit_sum[WEEKLY, j] / model.visit_count[WEEKLY, j] - model.week[hour, j]
    model.visit_sum[WEEKLY, j] = model.visit_count[WEEKLY, j] = 0
    if model.week[hour, j]:
        step = tuning.WEEK_GAIN * clamp(step, -limit, limit)
    else:
        model.known_buckets[WEEKLY, j] += 1
    model.week[hour, j] += step
    model.week[hour, j] = model.week[hour, j] or TINY
    model.profile_total[WEEKLY, j] += step
