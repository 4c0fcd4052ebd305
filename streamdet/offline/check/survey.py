"""Puts a sample of a topic through the worker's own decoder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from streamdet.config.input import InputSettings
from streamdet.core.records import Fields, Messages, Reject
from streamdet.ingest.batch import Decoded
from streamdet.ingest.bookkeeping import LeftOut
from streamdet.ingest.choice import Choice
from streamdet.ingest.decoder import Decoder, reader_for
from streamdet.ingest.formats.readers import Registry
from streamdet.offline.check.entities import KAFKA_KEY, Entities, count_entities, likely_keys


@dataclass(slots=True)
class Survey:
    messages: int = 0
    scored: int = 0
    skipped: int = 0
    rejects: list[Reject] = field(default_factory=list)
    choices: dict[int, Choice] = field(default_factory=dict)
    """The fields of each partition that had usable records."""
    notices: Counter[str] = field(default_factory=Counter)
    """What the worker would log, apart from its choice."""
    key: Entities | None = None
    """The entities of input.key."""
    likely_keys: list[Entities] = field(default_factory=list)

    @property
    def rejected_share(self) -> float:
        return len(self.rejects) / max(len(self.rejects) + self.scored, 1)

    def add(self, decoded: Decoded) -> None:
        self.scored += len(decoded.batch) if decoded.batch else 0
        self.skipped += decoded.skipped
        self.rejects += decoded.rejects
        self.notices.update(decoded.notices)


def survey(
    sample: list[tuple[int, Messages]],
    settings: InputSettings,
    registry: Registry | None = None,
    fields: Fields | None = None,
    include: Sequence[str] = (),
) -> Survey:
    """Raises what the worker would: UsageError for wrong settings, or RegistryUnavailable."""
    found = Survey(messages=sum(len(messages.values) for _, messages in sample))
    decoders = {p: Decoder(settings, fields, registry, include=include) for p, _ in sample}
    for partition, messages in sample:
        found.add(decoders[partition].decode(messages))
    for partition, decoder in sorted(decoders.items()):
        found.add(decoder.finish())
        if decoder.choice is not None:
            found.choices[partition] = decoder.choice
            for notice in decoder.choice.description():
                del found.notices[notice]
    keys = [choice.key for choice in found.choices.values() if choice.key]
    reasons = LeftOut.TEXT, LeftOut.IDENTIFIER, LeftOut.WRAPPER
    others = [name for choice in found.choices.values() for name in choice.left_out_as(*reasons)]
    reader = reader_for(settings, registry)
    entities, records = count_entities(sample, reader, dict.fromkeys(keys + others))
    found.likely_keys = likely_keys(entities.values(), records)
    if settings.key is not None and found.choices:
        found.key = entities[keys[0] if keys else KAFKA_KEY]
    return found
