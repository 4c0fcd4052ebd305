"""One record's step through one model: prepare, score, explain, learn."""

import math

from streamdet.detection import tuning
from streamdet.detection.centres.traits import track_traits
from streamdet.detection.centres.window import add_to_window, is_full
from streamdet.detection.explain import examine
from streamdet.detection.fit import learn_window
from streamdet.detection.incidents.outliers import add_outlier
from streamdet.detection.learning import admission, calibration
from streamdet.detection.learning.change import follow, note_window
from streamdet.detection.model import Model
from streamdet.detection.runtime.arrays import Doubles, Hashes, Record
from streamdet.detection.runtime.jit import inlined
from streamdet.detection.scoring import assess
from streamdet.detection.signals.clock import advance_clock
from streamdet.detection.signals.features import make_row
from streamdet.detection.views.category import count_categories, score_categories
from streamdet.detection.work import CATEGORY, NO_CELL, Work

OWN, BORROWED, SAMPLED = range(3)
"""Why a model meets a record. The shared one also judges the records of an entity that is
warming up, and learns a sample of the others."""


@inlined
def step(
    models: tuple[Model, Model, Model],
    role: int,
    plan: Record,
    rules: Doubles,
    record: tuple[Doubles, Hashes, float],
    works: tuple[Work, Work],
    finding: Record,
) -> tuple[float, int]:
    """The record's score, and what it did to the model's episode.

    `models` are the one that learns, the one that judges (which differs only when frozen), and
    the entity's. An outlier is explained in `finding`.
    """
    (model, judge, entity), (values, categories, time_s), (work, spare) = models, record, works
    advance_clock(model, time_s)
    if role == OWN:
        make_row(model, plan, rules, values, time_s, work.row)

    score = assess(judge, plan, work)
    if plan.categories:
        categories = categories if role == OWN else categories[:0]
        work.scores[CATEGORY] = score_categories(judge, plan, categories, work)
    margin = 1.0 if role == OWN else tuning.BORROWED_MARGIN
    if role == SAMPLED:
        score = 0.0
    elif not math.isnan(score):
        if max(score, work.scores[CATEGORY]) <= margin:
            score = max(score, work.scores[CATEGORY]) / margin
        elif role == OWN or _may_borrow_alert(entity):
            score = examine(judge, plan, rules, work, spare, score, finding) / margin
        else:
            score = math.nan

    # One newcomer's extreme record is no incident of the whole partition.
    verdict = score if role == OWN else min(score, 2.0) if score > 1 else 0.0
    in_burst, change = follow(model, plan, work, verdict)
    if verdict > 1:
        add_outlier(model, verdict, work.shares, time_s)
    _learn(model, plan, categories, works, admission.admit(model, plan, work, in_burst))
    return score, change


@inlined
def _may_borrow_alert(entity: Model) -> bool:
    """An entity that is flagged from the start merely differs: one alert says so."""
    entity.borrowed_flags += 1
    return entity.borrowed_flags <= max(min(entity.records // 4, 3), 1)


@inlined
def _learn(
    model: Model, plan: Record, categories: Hashes, works: tuple[Work, Work], admitted: int
) -> None:
    if admitted == admission.IGNORED:
        return
    work, spare = works
    if plan.categories:
        with_rare, most = admission.admits_rare_values(model), calibration.remembered_records(plan)
        count_categories(model, categories, work, with_rare, most)
    if work.cell != NO_CELL:
        track_traits(model, work)
    if admission.is_calibrated(model, work):
        calibration.count_record(model, work)
    if admitted == admission.WAITING and model.odd_records % 128 == 0:  # no window will do this
        calibration.fit_thresholds(model, plan)
    if admitted == admission.LEARNED:
        add_to_window(model, plan, work, model.typical if work.cell == NO_CELL else work.measures)
        if is_full(model, plan):
            learn_window(model, plan, spare)
            note_window(model)
