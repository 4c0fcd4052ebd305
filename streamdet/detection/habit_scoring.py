"""Adds what the habits say to a record's score and explanation. They raise alerts, but open no
incident and keep no record from being learned."""

from streamdet.detection import tuning
from streamdet.detection.findings import NOVEL, RARE, add_reason
from streamdet.detection.habits.newcomers import allowed_flags
from streamdet.detection.habits.novelty import score_novelty
from streamdet.detection.habits.pace import describe_pace, score_pace
from streamdet.detection.habits.within import score_within
from streamdet.detection.model import Model, Partition
from streamdet.detection.runtime.arrays import Doubles, Hashes, Record
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.views.category import count_categories, score_categories
from streamdet.detection.work import CATEGORY, PACE, Work


@inlined
def judge_pace(
    entity: Model, partition: Partition, plan: Record, time_s: float, finding: Record
) -> None:
    score = score_pace(entity, partition, plan, time_s)
    if score > 1:
        finding.candidate.field = plan.reasons
        describe_pace(entity, partition, finding.candidate)
    if score:
        add_reason(finding, PACE, score)


@routine
def judge_values(
    models: tuple[Model, Model, Partition],
    plan: Record,
    values: Hashes,
    works: tuple[Work, Work],
    finding: Record,
) -> None:
    """A value that the entity has seldom shown is judged by how rare it is among all entities."""
    (entity, shared, partition), (work, spare) = models, works
    score_categories(shared, plan, values, spare)
    count_categories(shared, plan, values, spare, True, partition.records)
    for field in range(len(values)):
        own = work.value_counts[field]
        if own < 0:
            continue
        rarity = spare.rarity[field] if own < tuning.FEWEST_FOR_A_HABIT else 0.0
        novelty = score_novelty(entity, partition, plan, field, own == 0)
        finding.candidate.field = plan.fields + field
        finding.candidate.signal = RARE if rarity > 1 else NOVEL
        add_reason(finding, CATEGORY, max(rarity, novelty))


@routine
def judge_within(
    models: tuple[Model, Partition],
    plan: Record,
    rules: Doubles,
    values: Hashes,
    work: Work,
    finding: Record,
) -> None:
    entity, partition = models
    score = score_within(partition, plan, rules, values, work, finding.candidate)
    entity.misfits = max(entity.misfits * (1 - 1 / tuning.WITHIN_MEMORY), 1e-9) + (score > 1)
    if score > 1 and (not plan.keyed or entity.misfits <= allowed_flags(entity, work.entities)):
        add_reason(finding, CATEGORY, score)
