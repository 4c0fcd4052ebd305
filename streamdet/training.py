"""Builds a model file around a trained codebook."""

import numpy as np

from streamdet.config.job import Settings
from streamdet.detection.entities import SHARED
from streamdet.detection.layout import CALIBRATING, FITTING, READY, STATUS
from streamdet.detection.scaling import FARTHEST
from streamdet.engine import Engine
from streamdet.errors import UsageError
from streamdet.records import Batch, Fields, Floats

LEAST_CALIBRATION_ROWS = 32
_LEAST_FITTING_ROWS = 4_096
_LEARNED = ("windows", "age", "evidence", "centres", "persistence", "typical", "spread")


def build_model(
    settings: Settings,
    fields: Fields,
    codewords: Floats,
    members: Floats,
    deviation: Floats,
    trained_on: Batch,
    held_out: Batch,
) -> bytes:
    """The file for `detector.model`.

    `codewords` (size, d) are in the user's units, with `members` training rows each, and
    `deviation` (d,) standardises their distortion. Both batches must be in random order.
    """
    detector = settings.detector
    if detector.lags or any(rule.counter for rule in detector.rules.values()):
        raise UsageError("A codebook is trained on single records; unset lags and counters.")
    if len(held_out) < LEAST_CALIBRATION_ROWS:
        raise UsageError(f"Calibration needs {LEAST_CALIBRATION_ROWS} rows; give a longer file.")
    own: dict[str, object] = {
        "max_centres": max(len(codewords), 4),
        "model": None,
        "frozen": False,
        "rules": {},
    }
    detector = detector.model_copy(update={**own, "window": 96})
    engine = Engine(Settings(detector=detector, state=settings.state), fields)
    pool = engine.pool
    plan, model, status = pool.arrays.plan[0], pool.models[SHARED], pool.statuses[SHARED]

    _feed(engine, trained_on, _LEAST_FITTING_ROWS)  # for the scales
    evidence = status["evidence"]
    scaled = np.nan_to_num((codewords - model["middle"]) * model["inverse_scale"])
    status["centres"] = len(codewords)
    model["centres"][: len(codewords)] = np.clip(scaled, -FARTHEST, FARTHEST)
    model["weights"] = model["members"] = 0
    model["weights"][: len(codewords)] = evidence * members / members.sum()
    model["variances"], model["radius"] = model["pooled_variance"], 1
    model["inverse_deviation"] = 1 / deviation
    plan["stage"] = FITTING
    _feed(engine, trained_on, _LEAST_FITTING_ROWS)
    model["members"] *= evidence / model["members"].sum()

    plan["stage"] = CALIBRATING
    learned = status.copy()
    status["windows"], status["age"], status["in_window"], status["evidence"] = READY - 1, 0, 0, 0
    model["score_counts"] = 0
    _feed(engine, held_out, 0)
    learned["typical"], learned["spread"] = status["typical"], status["spread"]
    pool.statuses[SHARED] = np.zeros(1, STATUS)[0]
    for name in _LEARNED:
        status[name] = learned[name]
    pool.refit_thresholds()
    return engine.to_bytes()


def _feed(engine: Engine, batch: Batch, at_least: int) -> None:
    untimed = Batch(batch.values, batch.positions, categories=batch.categories)
    for _ in range(max(-(-at_least // len(batch)), 1)):
        engine.process(untimed, explain=False)
