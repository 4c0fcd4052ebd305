"""A survey in words: what the job would do, and what would stop or mislead it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from streamdet.config.job import Settings
from streamdet.core.records import Fields
from streamdet.core.wording import counted, listed, spanned
from streamdet.detection.arena import Sizes
from streamdet.detection.plan import has_young, make_shape
from streamdet.detection.runtime.layout import Shape
from streamdet.engine.engine import Engine
from streamdet.errors import UsageError
from streamdet.ingest.agents.reader import PHRASES
from streamdet.ingest.bookkeeping import LeftOut
from streamdet.ingest.choice import Choice
from streamdet.offline.check.entities import KAFKA_KEY, Entities
from streamdet.offline.check.survey import Survey
from streamdet.offline.models import HEADROOM, MANY_ENTITIES, memory_size, vectors
from streamdet.state import frame
from streamdet.state.parts import read_head

Finding = tuple[str, str]
"""A heading and a sentence."""

_SHOWN = 3
_FEW_RECORDS_EACH = 10
_TOO_MANY_REJECTS = 0.5


def headed(heading: str, sentences: Iterable[str]) -> Iterator[Finding]:
    return (("" if place else heading, sentence) for place, sentence in enumerate(sentences))


def describe(
    found: Survey, settings: Settings, partitions: int, trained: bytes | None
) -> Iterator[Finding]:
    if not found.messages:
        yield "Sample", "the topic is empty, so its format and fields were not checked"
        return
    records = counted(found.scored, "usable record")
    skipped = f" and {found.skipped:,} to skip" if found.skipped else ""
    yield "Sample", f"{counted(found.messages, 'message')}, with {records}{skipped}"
    yield "Format", PHRASES[found.agent] if found.agent else settings.input.format
    yield from _rejects(found)
    skips = (f"{what} ({count:,})" for what, count in found.skipped_as.most_common())
    yield from headed("Skipped", skips)
    if found.series:
        yield from found.series.findings()
    if not found.choices:
        return
    first, choice = next(iter(found.choices.items()))
    trained_vectors = read_head(frame.unpack(trained)).shape.vectors if trained else None
    shape = make_shape(settings.detector, choice.fields, trained_vectors)
    yield from _fields(choice, settings, shape)
    names = set(choice.fields.numeric)
    if differing := [str(p) for p, c in found.choices.items() if set(c.fields.numeric) != names]:
        others = f"other fields than partition {first} are chosen on {listed(differing)}"
        yield "Note", f"{others}; set input.fields if all should score the same"
    for notice in list(found.notices)[:_SHOWN]:
        yield "Note", notice
    yield from _keys(found)
    yield from headed("Memory", _memory(found, settings, shape, partitions))


def require_usable(found: Survey) -> None:
    """Raise UsageError if the sample shows that the settings are wrong."""
    if found.rejected_share > _TOO_MANY_REJECTS:
        reason = Counter(reject.reason for reject in found.rejects).most_common(1)[0][0]
        raise UsageError(f"{found.rejected_share:.0%} of the sample would be rejected. {reason}")
    for choice in found.choices.values():
        if encoded := listed(choice.left_out_as(LeftOut.BASE64)):
            cause = f"{encoded} would not be scored: {LeftOut.BASE64.wording}"
            raise UsageError(f"{cause}. To go on without, use input.ignore.")
    if found.mixed:
        raise UsageError(
            f"different series would share a model, such as {listed(found.mixed[:2])}; remove "
            "input.key, input.categories, input.time and detector.model, so that each gets its own"
        )
    if found.agent and not found.scored:
        raise UsageError(
            "every sampled point would be skipped; check input.series and input.fields"
        )
    if found.key is not None and not found.key.count:
        raise UsageError("no sampled message has a Kafka key; set input.key to a field instead")
    if found.key is not None and found.key.name_records:
        raise UsageError(
            f"input.key: {listed([found.key.name])} names a record and not an entity, so no key "
            "would ever have a history; name the field of the user, device or the like"
        )


def require_read_alike(found: Survey, saved: Choice) -> None:
    """Raise UsageError if the job's stored choice misreads what a new job would read right."""
    cure = "stop the job, and run `streamdet reset`"
    if found.agent:
        raise UsageError(
            f"the saved models read these metrics as plain records, not as series; {cure}"
        )
    for choice in found.choices.values():
        whole, wrapper = {*choice.numeric}, {*choice.left_out_as(LeftOut.WRAPPER)}
        if wrong := [n for n in saved.numeric if n in wrapper or n.rpartition(".")[0] in whole]:
            raise UsageError(f"the saved models score {listed(wrong)}, which is no reading; {cure}")


def require_startable(
    found: Survey, settings: Settings, trained: bytes | None, fields: Fields | None
) -> None:
    """Build each partition's engine, which refuses the model or memory that `run` would."""
    fewest = fields or Fields(("x0",))
    for chosen in dict.fromkeys(choice.fields for choice in found.choices.values()) or [fewest]:
        Engine(settings, chosen, trained=trained)


def _rejects(found: Survey) -> Iterator[Finding]:
    if not found.rejects:
        yield "Rejected", "none"
        return
    yield "Rejected", f"{found.rejected_share:.1%} ({counted(len(found.rejects), 'record')})"
    # Reasons of one kind can differ in a byte's position, so one speaks for each kind.
    for kind, count in Counter(reject.kind for reject in found.rejects).most_common(_SHOWN):
        reasons = Counter(reject.reason for reject in found.rejects if reject.kind == kind)
        yield "", f"{count:,} {kind}: {reasons.most_common(1)[0][0]}"


def _fields(choice: Choice, settings: Settings, shape: Shape) -> Iterator[Finding]:
    yield "Fields", f"{len(choice.fields.numeric):,}: {listed(spanned(choice.fields.numeric), 32)}"
    yield from headed("Vectors", (f"{v}, which a new job judges as one" for v in vectors(shape)))
    yield from headed("Kinds", (listed(spanned(names)) for names in choice.kinds))
    if choice.categories:
        yield "Categories", listed(choice.fields.categories)
    yield from headed("Left out", choice.reasons())
    if advice := choice.counter_advice():
        yield "", advice
    unnamed = "none; records are counted" if settings.input.time == "none" else "Kafka's timestamp"
    yield "Time", choice.time or unnamed
    if choice.time_note:
        yield "", choice.time_note


def _keys(found: Survey) -> Iterator[Finding]:
    if found.key is None:
        yield "Key", "none, so each partition has one model"
    else:
        yield "Key", _entities(found.key)
        if not found.key.seldom_recur:
            return
        yield (
            "Warning",
            "nearly every sampled record has a key of its own; unless there are more entities "
            "than that, only the shared model will judge them",
        )
    likely = (f"input.key: {_entities(entities)}" for entities in found.likely_keys[:_SHOWN])
    yield from headed("Likely keys", likely)


def _entities(entities: Entities) -> str:
    name = f"{KAFKA_KEY} (the message key)" if entities.name == KAFKA_KEY else entities.name
    spread = "each on one partition"
    if entities.spanning:
        spread = f"{entities.spanning:,} of them on more than one partition"
    return f"{name}, with {counted(entities.count, 'entity', 'entities')}, {spread}"


def _memory(found: Survey, settings: Settings, shape: Shape, partitions: int) -> Iterator[str]:
    sizes = Sizes.of(shape, has_young(settings.detector, found.key is not None, is_series=False))
    each, cap = sizes.slot, settings.state.max_memory
    entities = found.key.count if found.key else 0
    models = partitions + entities
    needed = f"{memory_size(each * models)} for {counted(models, 'model')} of {memory_size(each)}"
    room = max(cap // each - partitions, 0)
    yield f"{needed}; state.max_memory ({memory_size(cap)}) holds about {room:,} entities"
    if entities > room:
        yield "that is too few, and an evicted entity loses its model and its habits"
    if found.key and found.key.records < _FEW_RECORDS_EACH * entities:
        yield (
            "the topic may have many more entities than the sample; allow "
            f"{memory_size(HEADROOM * MANY_ENTITIES * each)} for every {MANY_ENTITIES:,}"
        )
    if found.key and found.key.records < _FEW_RECORDS_EACH * entities and sizes.young:
        yield f"an entity takes only {sizes.young:,} bytes until its eighth record"
