"""Judges a number among the records that share its category's value: 900 is ordinary for a flight,
and not for a coffee. Numbers are compared as logarithms, since amounts are skewed."""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.findings import WITHIN
from streamdet.detection.plan import DIRECTION, MIN_CHANGE
from streamdet.detection.runtime.arrays import LEARNABLE, Doubles, Hashes, Record, Singles, clamp
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.hashing import NO_TEXT
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.signals.sequence import MEAN_DEVIATION
from streamdet.detection.work import Work

_SLOTS, _PROBES = tuning.VALUE_SLOTS, 8
_ALL = _SLOTS
"""The slot that learns every record."""


class Within:
    slot_values: Hashes = stored("categories", _SLOTS)
    slot_claims: Singles = stored("categories", _SLOTS, low=0, high=1e9)
    """Rises with each of the value's records, and falls when another value wants the slot."""
    slot_counts: Singles = stored("categories", _SLOTS + 1, "within", low=0, high=1e9)
    slot_levels: Singles = stored("categories", _SLOTS + 1, "within", low=-100, high=100)
    slot_spreads: Singles = stored("categories", _SLOTS + 1, "within", low=0, high=200)
    usual_sigmas: Singles = stored("categories", 2, "within", low=0, high=1e6)
    """On each side, how far out a small share of all records lie, so that heavy tails are safe."""


@routine
def score_within(
    table: Within, plan: Record, rules: Doubles, values: Hashes, work: Work, reason: Record
) -> float:
    """Score the record, then learn it. Returns 0, or a score above 1, which `reason` explains."""
    highest, least_bar = 0.0, plan.alert_sigmas + tuning.WITHIN_MARGIN
    for j in range(table.slot_counts.shape[2]):
        work.logs[j] = math.copysign(math.log1p(min(abs(work.raw[j]), LEARNABLE)), work.raw[j])
    for field in range(len(values)):
        slot = _find_slot(table, field, values[field])
        for j in range(table.slot_counts.shape[2] if slot >= 0 else 0):
            if math.isnan(work.raw[j]):
                continue
            level, sigma = table.slot_levels[field, slot, j], _sigma(table, field, slot, j)
            sigmas, side = abs(work.logs[j] - level) / sigma, int(work.logs[j] > level)
            if table.slot_counts[field, slot, j] >= tuning.WARM_VALUES:
                usual = table.usual_sigmas[field, side, j]
                bar = least_bar * max(usual / tuning.GAUSSIAN_WITHIN, 1.0)
                step = (
                    tuning.WITHIN_GAIN * max(usual, 2.0) * ((sigmas > usual) - tuning.WITHIN_TAIL)
                )
                table.usual_sigmas[field, side, j] = clamp(usual + step, 0.0, 1e6)
                if sigmas > bar and sigma < tuning.TELLING * _sigma(table, field, _ALL, j):
                    score, change = 1 + math.log(sigmas / bar), work.raw[j] - _unlog(level)
                    counts = (
                        rules[DIRECTION, j] * change >= 0 and abs(change) >= rules[MIN_CHANGE, j]
                    )
                    if counts and score > highest:
                        highest, reach = score, tuning.BAND_SIGMAS * sigma
                        reason.field, reason.signal, reason.detail = j, WITHIN, field
                        reason.value = reason.recent = work.raw[j]
                        reason.expected = _unlog(level)
                        reason.low, reason.high = _unlog(level - reach), _unlog(level + reach)
            _learn(table, field, slot, j, work.logs[j])
            _learn(table, field, _ALL, j, work.logs[j])
    return highest


@inlined
def _unlog(value: float) -> float:
    return math.copysign(math.expm1(abs(value)), value)


@inlined
def _sigma(table: Within, field: int, slot: int, j: int) -> float:
    return float(max(table.slot_spreads[field, slot, j] / MEAN_DEVIATION, tuning.LEAST_LOG_SIGMA))


@inlined
def _learn(table: Within, field: int, slot: int, j: int, value: float) -> None:
    count = min(table.slot_counts[field, slot, j] + 1, tuning.WITHIN_MEMORY)
    limit = tuning.SIGMA_CLIP * _sigma(table, field, slot, j) if count > tuning.SEED_VALUES else 200
    departure = clamp(value - table.slot_levels[field, slot, j], -limit, limit)
    table.slot_counts[field, slot, j] = count
    table.slot_levels[field, slot, j] += departure / count
    spread = table.slot_spreads[field, slot, j]
    table.slot_spreads[field, slot, j] = spread + (abs(departure) - spread) / count * (count > 1)


@inlined
def _find_slot(table: Within, field: int, value: np.uint64) -> int:
    """Or -1. A rare value wears the weakest claim down, and so displaces only other rare ones."""
    if value == NO_TEXT:
        return -1
    claims, start = table.slot_claims[field], int(np.int64(value % np.uint64(_SLOTS)))
    weakest = start
    for probe in range(_PROBES):
        slot = (start + probe) % _SLOTS
        if table.slot_values[field, slot] == value:
            claims[slot] = min(claims[slot] + 1, tuning.WITHIN_MEMORY)
            return slot
        weakest = slot if claims[slot] < claims[weakest] else weakest
    claims[weakest] = max(claims[weakest] - 1, 0.0)
    if claims[weakest]:
        return -1
    table.slot_values[field, weakest], claims[weakest] = value, 1
    for j in range(table.slot_counts.shape[2]):
        table.slot_counts[field, weakest, j] = table.slot_spreads[field, weakest, j] = 0
    return weakest
