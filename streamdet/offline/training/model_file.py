"""Builds the engine's model around a trained codebook, and calibrates it on other rows."""

from dataclasses import dataclass

import numpy as np

from streamdet.config.job import Settings
from streamdet.core.records import Bools, Floats, Ints
from streamdet.detection.centres.scaling import FARTHEST
from streamdet.detection.centres.window import READY
from streamdet.detection.model import MODEL
from streamdet.detection.plan import CALIBRATING, FITTING
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.tuning import SAMPLE_ROWS
from streamdet.engine.engine import Engine
from streamdet.errors import UsageError
from streamdet.methods.codebook import LEAST_CALIBRATION_ROWS, Codebook
from streamdet.offline.training.examples import Examples
from streamdet.offline.training.holdout import PARTS, hold_out, without_strays

DEFAULT_SIZE, MOST_CODEWORDS = 32, 512
LEAST_ROWS = PARTS * LEAST_CALIBRATION_ROWS
_ROWS_A_CODEWORD = 8
_FITTING_ROWS = 4_096
_LEAST_CLASS_SHARE = 0.02
_LEARNED = ("windows", "age", "evidence", "centre_count", "persistence", "weight_lift")


@dataclass(frozen=True, slots=True)
class TrainedModel:
    content: bytes
    """The file for `detector.model`."""
    codebook: Codebook
    held_out: Bools
    """The rows that set the thresholds, and taught nothing else."""


def check_settings(settings: Settings) -> None:
    detector = settings.detector
    if detector.lags or any(rule.counter for rule in detector.rules.values()):
        raise UsageError("A codebook is trained on single records; unset lags and counters.")


def train_model(
    settings: Settings, normal: Examples, classes: Ints | None = None, size: int | None = None
) -> TrainedModel:
    """`classes` label the `normal` examples for LVQ3. `size` is the most codewords to find."""
    check_settings(settings)
    if not normal.fields.numeric:
        raise UsageError("A codebook needs a numeric field; name one in input.fields.")
    if len(normal) < LEAST_ROWS:
        raise UsageError(
            f"Training needs {LEAST_ROWS} normal records, not {len(normal)}; give a longer file."
        )
    class_count = 1 if classes is None else len(np.unique(classes))
    if class_count > min(MOST_CODEWORDS, len(normal) // _ROWS_A_CODEWORD):
        raise UsageError(
            f"{len(normal):,} records have {class_count:,} different labels, too many for classes; "
            "name another label field."
        )
    held_out = hold_out(normal.values, classes)
    random = np.random.default_rng(settings.detector.seed)
    learned, unseen = (random.permutation(np.flatnonzero(rows)) for rows in (~held_out, held_out))
    training, labels = normal.take(learned), None if classes is None else classes[learned]
    size = size or max(min(DEFAULT_SIZE, len(training) // _ROWS_A_CODEWORD), class_count)
    tidy = without_strays(training.values, labels)
    codebook = Codebook.train(tidy, size, labels, settings.detector.seed)

    engine = _new_engine(settings, training, len(codebook.codewords))
    _feed(engine, training)  # for the scales
    _install(engine, codebook, _masses(codebook, tidy))
    _fit_scatter(engine, training)
    _calibrate(engine, normal.take(unseen))
    return TrainedModel(engine.to_bytes(), codebook, held_out)


def _masses(codebook: Codebook, values: Floats) -> Floats:
    """Each codeword's share of the rows. The engine takes a light centre for outliers, so a class
    that the user calls normal counts for more than it may hold."""
    masses = np.bincount(codebook.nearest(values), minlength=len(codebook.codewords)) / len(values)
    if codebook.classes is not None:
        for label in np.unique(codebook.classes):
            heaviest = np.where(codebook.classes == label, masses, -1).argmax()
            masses[heaviest] = max(masses[heaviest], _LEAST_CLASS_SHARE)
    return masses / masses.sum()


def _new_engine(settings: Settings, examples: Examples, codewords: int) -> Engine:
    own: dict[str, object] = {
        "max_centres": max(codewords, settings.detector.max_centres),
        "window": SAMPLE_ROWS,  # so that every row is learned
        "model": None,
        "frozen": False,
        "hold": False,
        "distortion_threshold": None,
        "rules": {},
    }
    detector = settings.detector.model_copy(update=own)
    engine = Engine(Settings(detector=detector, state=settings.state), examples.fields, vectors=())
    engine.pool.arrays.plan["has_sequence"] = False  # the rows are shuffled
    return engine


def _feed(engine: Engine, examples: Examples) -> None:
    """The model remembers a few thousand rows, so a short file is repeated and a long one cut."""
    rows = np.arange(_FITTING_ROWS) % len(examples)
    engine.process(examples.take(rows).batch(categories=False), explain=False)


def _install(engine: Engine, codebook: Codebook, masses: Floats) -> None:
    """Put the codewords in place of the centres that the engine found."""
    model, size = engine.pool.models[SHARED], len(masses)
    offsets = np.nan_to_num(codebook.codewords - model["middle"])
    # The engine gives a field that seldom moves no scale, yet its rare values move the codewords.
    seldom = (model["varied"] < 0.5) & offsets.any(axis=0)
    least = np.where(seldom, codebook.deviation, 0)
    model["scale"] = np.maximum(model["scale"], least)
    model["inverse_scale"] = 1 / np.maximum(1 / model["inverse_scale"], least)
    model["reach"][seldom] = FARTHEST
    model["inverse_deviation"] = 1 / codebook.deviation
    model["centre_count"] = size
    model["centres"][:size] = np.nan_to_num(offsets * model["inverse_scale"]).clip(
        -FARTHEST, FARTHEST
    )
    model["weights"] = model["members"] = 0
    model["weights"][:size] = model["evidence"] * masses
    model["variances"], model["radius"] = model["pooled_variance"], 1


def _fit_scatter(engine: Engine, training: Examples) -> None:
    model = engine.pool.models[SHARED]
    engine.pool.arrays.plan["stage"] = FITTING
    _feed(engine, training)
    engine.process(training.batch(), explain=False)  # once, or no category would ever seem rare
    model["members"] *= model["evidence"] / model["members"].sum()


def _calibrate(engine: Engine, held_out: Examples) -> None:
    """Set the thresholds afresh, then forget all that belonged to the stream of training rows."""
    pool, model = engine.pool, engine.pool.models[SHARED]
    learned = model.copy()
    scalars = [name for name, member in MODEL.items() if not member.axes]
    pool.arrays.plan["stage"] = CALIBRATING
    for name in (*scalars, "typical", "spread", "score_counts"):
        model[name] = learned[name] if name in ("centre_count", "weight_lift") else 0
    model["windows"] = READY - 1
    engine.process(held_out.batch(), explain=False)

    # The last window holds raw records, which the file has no use for.
    for name in (*scalars, "sample", "previous", "last_values"):
        model[name] = learned[name] if name in _LEARNED else 0
    pool.refresh(thresholds=True)
    pool.partition[:] = 0
