"""Says which fields made a record an outlier, and applies the rules for single fields."""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import unsquash
from streamdet.detection.model import Model
from streamdet.detection.plan import DIRECTION, MIN_CHANGE
from streamdet.detection.runtime.arrays import Doubles, Record, copy_into, largest, multiply, total
from streamdet.detection.runtime.jit import routine
from streamdet.detection.scoring import assess
from streamdet.detection.work import CATEGORY, CODEBOOK, NO_CELL, SUBSPACE, VIEWS, VORONOI, Work

REASONS = 5

FINDING = np.dtype(
    [
        ("row", "i8"),
        ("borrowed", "i8"),
        ("scores", "f8", (VIEWS + 1,)),
        ("reasons", "i8"),
        ("fields", "i8", (REASONS,)),
        ("values", "f8", (REASONS,)),
        ("expected", "f8", (REASONS,)),
        ("shares", "f8", (REASONS,)),
    ]
)
"""One outlier. Its fields count the numeric ones first, then the categories."""


@routine
def examine(
    model: Model,
    plan: Record,
    rules: Doubles,
    work: Work,
    spare: Work,
    score: float,
    finding: Record,
) -> float:
    """Explain a suspect into `finding` and `work.shares`; return its score under the rules."""
    judged = work
    if score > 1:
        _attribute(model, work)
        if plan.has_rules and _excuse(plan, rules, work, spare.row):
            # The fields that a rule excuses count as missing, and the rest are judged again.
            judged = spare
            score = min(score, assess(model, plan, spare))
            if spare.cell != NO_CELL:
                _attribute(model, spare)

    shares = work.shares
    shares[:] = 0
    if score > 1:
        for j in range(len(judged.sparseness)):
            shares[j % plan.fields] += judged.sparseness[j]
        multiply(shares, score / total(shares))
    for category in range(plan.categories):
        if work.rarity[category] > 1:
            shares[plan.fields + category] = work.rarity[category]
    score = max(score, work.scores[CATEGORY])
    if score > 1:
        multiply(shares, 1 / total(shares))
        copy_into(finding.scores, judged.scores)
        finding.scores[CATEGORY] = work.scores[CATEGORY]
        _list_reasons(plan, shares, judged, finding)
    return score


@routine
def _attribute(model: Model, work: Work) -> None:
    """Set each column's expected value, and its sparseness where it is in the relevant subspace.

    The departure is from the record's cell if that shows the outlier; else from what the other
    columns imply, if a relation broke; else from the mass around the cell.
    """
    cell, scores, run = work.cell, work.scores, model.precision.shape[1]
    by_cell = scores[SUBSPACE] > min(1.0, max(scores[CODEBOOK], scores[VORONOI]))
    by_relation = scores[CODEBOOK] > min(1.0, scores[VORONOI])
    for j in range(len(work.row)):
        if by_cell:
            expected, sparseness = model.centres[cell, j], work.sparseness[j]
            # Past the edge of the bulk, the nearest centre is itself unusual; the middle is not.
            if abs(expected) < tuning.BULK < abs(work.scaled[j]):
                expected = 0.0
        elif by_relation:
            departure = work.whitened[j] / model.precision[j, j % run]
            expected, sparseness = work.scaled[j] - departure, departure * work.whitened[j]
        else:
            region = model.regions[cell, j]
            expected, sparseness = unsquash(region), (work.squashed[j] - region) ** 2
        work.expected[j] = model.middle[j] + expected / model.inverse_scale[j]
        work.sparseness[j] = (sparseness + 1e-12) * work.present[j]
    leader = largest(work.sparseness)
    for j in range(len(work.row)):
        if j != leader and work.sparseness[j] <= model.sparse_from[j]:
            work.sparseness[j] = 0


@routine
def _excuse(plan: Record, rules: Doubles, work: Work, row: Doubles) -> bool:
    """Copy the record to `row` without the departures that rules ignore. Says if there were any."""
    excused = False
    for j in range(len(row)):
        field, departure = j % plan.fields, work.row[j] - work.expected[j]
        ignored = (
            rules[DIRECTION, field] * departure < 0 or abs(departure) < rules[MIN_CHANGE, field]
        )
        row[j] = math.nan if ignored else work.row[j]
        excused |= ignored
    return excused


@routine
def _list_reasons(plan: Record, shares: Doubles, judged: Work, finding: Record) -> None:
    left = shares.copy()
    least = left[largest(left)] / 8
    finding.reasons = 0
    for rank in range(REASONS):
        field = largest(left)
        if left[field] < least:
            return
        finding.reasons += 1
        finding.fields[rank], finding.shares[rank] = field, left[field]
        left[field] = 0
        if field < plan.fields:
            column = field + plan.fields * largest(judged.sparseness[field :: plan.fields].copy())
            # A lag's column is a change, which is expected on top of the earlier value.
            value = judged.row[field]
            earlier = 0.0 if column == field else value - judged.row[column]
            finding["values"][rank] = value
            finding.expected[rank] = earlier + judged.expected[column]
