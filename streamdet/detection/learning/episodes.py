"""An *episode* is a stretch in which the stream is not itself. It is reported as an incident, and
its outliers are not learned until it has lasted long enough to be the new normal."""

from streamdet.detection import tuning
from streamdet.detection.incidents.events import ADOPTED, NOTHING, OPENED, RECOVERED
from streamdet.detection.learning.calibration import Calibration, limit_counts
from streamdet.detection.runtime.arrays import Record, Singles, clamp
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.signals.clock import is_running
from streamdet.detection.views.subspace import Subspaces
from streamdet.detection.work import CATEGORY, CODEBOOK, SUBSPACE, VECTOR, Work, beside_store


class Episodes(Calibration, Subspaces):
    in_episode: int = stored(high=1)
    episode_records: int = stored()
    earlier_records: float = stored(low=0)
    """A decayed count of the records in episodes that recovered."""
    episode_start_s: float = stored()
    calm_records: int = stored()
    calm_since_s: float = stored()
    flag_share: float = stored(low=0, high=1)
    """The share of the last few records that were flagged."""
    far_share: float = stored(low=0, high=1)
    unseen_share: float = stored(low=0, high=1)
    """The same, of far ones, and of far ones whose fault the sequence's signals cannot see."""
    burst_records: int = stored()
    """How long the flags have come so thickly."""
    recent_bursts: float = stored(low=0)
    """A decayed count."""
    background: float = stored(low=0, high=1)
    """The share of records that are flagged outside episodes."""
    held_until: int = stored()
    """The record before which no episode is adopted, since a taught fault has come."""
    is_accepted: Singles = stored("fields", low=0, high=1)
    """1 for a field whose shift was taught as normal. It raises no alert until that is learned."""
    is_outdated: int = stored(high=1)
    """Whether the next window is to replace most of what was learned."""


@inlined
def is_far(plan: Record, work: Work, score: float) -> bool:
    """Far from the mass is not enough: near a centre, the stream is in a known state."""
    strange = max(work.scores[CODEBOOK], work.scores[SUBSPACE]) > 1 and score > tuning.FAR
    return bool(score > 1 and (plan.hold or strange or beside_store(work) > 1 or work.lesson))


@inlined
def burst_strength(model: Episodes, plan: Record, work: Work, score: float, alone: bool) -> float:
    """The strength of a run of flags that the sequence may miss: rare categories, a broken
    relation, or one field of many that is gross.

    When the store judges `alone`, every flag counts, and an extreme one at once.
    """
    far, scores = is_far(plan, work, score), work.scores
    is_joint = (
        score > tuning.GROSS_BURST or scores[CODEBOOK] > tuning.RELATION_LEAD * scores[SUBSPACE]
    )
    has_no_column = scores[CATEGORY] > 1 or work.has_strange_vector > 0 or work.lesson > 0
    unseen = far and (
        alone or has_no_column or (is_joint and len(work.row) > 1 and scores[VECTOR] <= 1)
    )
    model.flag_share = _follow_share(model.flag_share, score > 1)
    model.burst_records = model.burst_records + 1 if model.flag_share > tuning.IN_BURST else 0
    model.recent_bursts = max(model.recent_bursts * (1 - 1 / tuning.BURST_MEMORY), 1e-9) + (
        model.burst_records == 1
    )
    model.far_share = _follow_share(model.far_share, far)
    model.unseen_share = _follow_share(model.unseen_share, unseen)
    if not model.in_episode:
        memory = clamp(model.records, tuning.BACKGROUND_RECORDS[0], tuning.BACKGROUND_RECORDS[1])
        model.background = max(model.background + ((score > 1) - model.background) / memory, 1e-9)
    if not unseen or model.settling:
        return 0.0
    if not alone and model.recent_bursts > tuning.BURST_HABIT:
        return 1.0
    strength = max(
        model.unseen_share / tuning.BURST_SHARE, score / tuning.EXTREME if alone else 0.0
    )
    return max(strength, 1.0)  # one flag opens no episode, but keeps one going


@inlined
def _follow_share(share: float, happened: bool) -> float:
    return share + (happened - share) * tuning.BURST_GAIN if happened or share > 1e-3 else 0.0


@inlined
def follow(model: Episodes, plan: Record, sequence: float, burst: float) -> int:
    """What a record of these strengths does to the episode."""
    strength = max(sequence, burst)
    if not model.in_episode:
        if strength <= 1:
            model.earlier_records = max(model.earlier_records * (1 - 1 / tuning.RETURN_MEMORY), 1.0)
            return NOTHING
        model.in_episode, model.episode_records, model.calm_records = 1, 1, 0
        model.episode_start_s = model.calm_since_s = model.elapsed_s
        return OPENED
    model.episode_records += 1
    if strength > tuning.HOLD:
        model.calm_records, model.calm_since_s = 0, model.elapsed_s
        # An episode that only flags keep going cannot outlast them.
        has_only_flags = sequence <= tuning.HOLD and model.unseen_share > tuning.IN_BURST
        has_lasted = _has_lasted(model) or (is_told(model) and has_only_flags)
        is_held = plan.hold or plan.frozen or model.records < model.held_until
        model.in_episode = is_held or not has_lasted
        return NOTHING if model.in_episode else ADOPTED
    model.calm_records += 1
    model.in_episode = not _has_calmed(model)
    model.earlier_records += 0 if model.in_episode else model.episode_records
    return NOTHING if model.in_episode else RECOVERED


@inlined
def is_lasting(model: Episodes) -> bool:
    """Whether an episode is open, and is more than a spike."""
    records = model.episode_records - model.calm_records
    return model.in_episode > 0 and records >= tuning.CALM_RECORDS[0]


@inlined
def is_told(model: Episodes) -> bool:
    """Whether the episode has had alerts enough, so that the store may learn it."""
    records, seconds = tuning.ALERTED
    return (
        model.episode_records >= records and abs(model.elapsed_s - model.episode_start_s) >= seconds
    )


@inlined
def _is_timed(model: Episodes) -> bool:
    """What a model learned in its first seconds deserves no defence for minutes."""
    return is_running(model) and abs(model.episode_start_s) >= tuning.WINDOW_S


@inlined
def _has_calmed(model: Episodes) -> bool:
    calm, calm_s = model.calm_records, abs(model.elapsed_s - model.calm_since_s)
    needed = tuning.CALM_SHARE * (model.episode_records - calm)
    if calm >= clamp(needed, tuning.CALM_RECORDS[0], tuning.CALM_RECORDS[1]):
        return calm_s >= tuning.CALM_S[0] or not _is_timed(model)
    return calm >= tuning.FEWEST_CALM_RECORDS and calm_s > tuning.CALM_S[1]


@inlined
def _has_lasted(model: Episodes) -> bool:
    records, before = model.episode_records, model.records - model.episode_records
    if before < tuning.YOUNG_RECORDS and records > max(2 * before, tuning.YOUNG_PATIENCE):
        return True  # what so young a model took for normal may have been the exception
    lasted_s = abs(model.elapsed_s - model.episode_start_s) if _is_timed(model) else 0.0
    with_earlier = records + min(model.earlier_records, tuning.RETURN_CREDIT * records)
    lasted = with_earlier >= tuning.PATIENCE[0][0]
    lasted &= lasted_s >= tuning.PATIENCE[0][1] or not _is_timed(model)
    for least_records, least_s in tuning.PATIENCE[1:]:
        lasted |= records >= least_records and lasted_s >= least_s
    return lasted


@routine
def start_afresh(model: Episodes) -> None:
    """Have the store learn a new normal in its next two windows."""
    model.flag_share = model.far_share = model.unseen_share = 0.0
    model.is_outdated, model.settling = model.windows > 0, tuning.SETTLING_WINDOWS
    model.age, model.in_window = min(model.age, tuning.SAMPLE_ROWS), 0
    model.members[:] = model.is_accepted[:] = 0
    limit_counts(model, 32.0)
