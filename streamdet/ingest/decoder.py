"""One partition's messages to records. The result never depends on where batches are cut."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

import msgspec

from streamdet.config.input import InputSettings
from streamdet.core.records import Fields, Messages
from streamdet.errors import IncompatibleStateError, SnapshotError, UsageError
from streamdet.ingest import opening
from streamdet.ingest.batch import Decoded
from streamdet.ingest.choice import OPENING_RECORDS, Choice
from streamdet.ingest.extraction import Extraction
from streamdet.ingest.formats.csv_reader import CsvReader
from streamdet.ingest.formats.float_reader import FloatReader
from streamdet.ingest.formats.json_reader import JsonReader
from streamdet.ingest.formats.readers import Reader, Registry, RegistryReader
from streamdet.ingest.included import Included
from streamdet.ingest.layout import Layout
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.shapes import spellings
from streamdet.ingest.times import TimeReader, TimeSpelling, Whole
from streamdet.state import frame
from streamdet.state.decoder_v1 import upgrade_decoder

_BINDING_SETTINGS = ("fields", "ignore", "categories", "key", "time", "columns", "dimensions")
_FORMAT_SETTINGS = ("format", "delimiter", "columns", "dimensions")


class _State(msgspec.Struct):
    settings: dict[str, Any]
    given: Fields | None
    held: list[opening.Held]
    layout: Layout | None
    times: TimeSpelling = msgspec.field(default_factory=TimeSpelling)


def reader_for(settings: InputSettings, registry: Registry | None) -> Reader:
    """The reader of the settings' format."""
    if settings.needs_registry:
        if registry is None:
            raise UsageError(f"input.format {settings.format} needs a topic and a Schema Registry.")
        return RegistryReader(settings, registry)
    return {"json": JsonReader, "csv": CsvReader}.get(settings.format, FloatReader)(settings)


class Decoder:
    """Holds the opening messages until they settle the fields, then releases them in order.

    `fields` replaces the automatic choice, and `extra` names a field to hand back unscored.
    `whole` is for a file, in which the order of a doubtful date can be looked up.
    `include` names the fields that each batch can copy.
    """

    def __init__(
        self,
        settings: InputSettings,
        fields: Fields | None = None,
        registry: Registry | None = None,
        *,
        extra: str | None = None,
        whole: Whole | None = None,
        include: Sequence[str] = (),
    ) -> None:
        self._settings = settings
        self._reader = reader_for(settings, registry)
        self._given = fields
        self._extra = extra
        self._included = Included(include, self._reader) if include else None
        self.times = TimeReader(settings.dates, whole=whole)
        self._held: list[opening.Held] = []
        self._layout: Layout | None = None
        self._extraction: Extraction | None = None
        self._counted_early = 0

    @property
    def held(self) -> int:
        """The messages that wait for the fields to be settled."""
        return len(self._held)

    @property
    def choice(self) -> Choice | None:
        return self._layout.choice if self._layout else None

    @property
    def fields(self) -> Fields | None:
        """None until the opening records have settled them."""
        return self._layout.choice.fields if self._layout else self._given

    def decode(self, messages: Messages) -> Decoded:
        """Raises UsageError, or RegistryUnavailable after which the call can be repeated."""
        decoded = Decoded()
        if not len(messages.values):
            return decoded
        if self._extraction is not None:
            self._extraction.read(messages, decoded)
            return self._completed(messages, decoded)
        held = list(self._held)
        for place in range(len(messages.values)):
            try:
                message = opening.hold(messages, place, self._reader)
            except Unusable as unusable:
                why = self._reader.diagnosis(messages, place, unusable)
                decoded.rejects.append(why.at(int(messages.offsets[place])))
                continue
            if message is None:
                decoded.skipped += 1
                continue
            held.append(message)
            known = self._given
            complete = known and opening.is_complete(message, self._reader, known, self._extra)
            if complete or opening.is_enough(held):
                released = opening.release(held, messages, place + 1)
                return self._settle([message] if complete else held, released, decoded)
        decoded.scored = sum(message.records for message in held[len(self._held) :])
        self._counted_early += decoded.scored
        self._held = held
        return decoded

    def finish(self) -> Decoded:
        """At the end of a file or a sample, settle the fields on the few records that came."""
        decoded = Decoded()
        if any(message.records for message in self._held):
            self._settle(self._held, opening.release(self._held), decoded)
        if self._included:
            decoded.notices += self._included.doubts()
        return decoded

    def _settle(self, sample: list[opening.Held], messages: Messages, decoded: Decoded) -> Decoded:
        layout = opening.settle(sample, self._reader, self.times, self._given, self._extra)
        if time := layout.choice.time:
            records = islice(self._reader.records(opening.release(sample)), OPENING_RECORDS)
            cure = "set input.dates to day-first or month-first"
            self.times.study(time, [record.cells.get(time) for *_, record in records], cure)
        extraction = Extraction(layout, self._reader, self.times)
        decoded.notices += layout.choice.description() + layout.choice.doubts()
        extraction.read(messages, decoded)
        self._held, self._layout, self._extraction = [], layout, extraction
        return self._completed(messages, decoded)

    def _completed(self, messages: Messages, decoded: Decoded) -> Decoded:
        if self._included:
            self._included.offer(messages, decoded)
        records = len(decoded.batch) if decoded.batch else 0
        decoded.scored = max(records - self._counted_early, 0)
        self._counted_early -= records - decoded.scored
        return decoded

    def state(self) -> bytes:
        saved = _State(
            _plain(self._settings), self._given, self._held, self._layout, self.times.shown
        )
        return frame.seal_struct(saved)

    @classmethod
    def restore(
        cls,
        state: bytes,
        settings: InputSettings,
        registry: Registry | None = None,
        *,
        include: Sequence[str] = (),
    ) -> Self:
        """Raises SnapshotError, or IncompatibleStateError if other fields would now be read."""
        saved, now = frame.unseal_struct(upgrade_decoder(state), _State), _plain(settings)
        is_sound = saved.layout is None or (saved.layout.is_sound() and not saved.held)
        if not is_sound or saved.settings.keys() != now.keys() or saved.given == Fields(()):
            raise SnapshotError("The saved choice of fields contradicts itself.")
        decoder = cls(settings, saved.given, registry, include=include)
        decoder.times.shown = saved.times
        decoder._held = saved.held
        decoder._counted_early = sum(message.records for message in saved.held)
        if any(now[name] != saved.settings[name] for name in _FORMAT_SETTINGS):
            decoder._held = [msgspec.structs.replace(message, records=0) for message in saved.held]
        if saved.layout is not None:
            _require_same_fields(settings, saved.settings, saved.layout)
            decoder._layout = saved.layout
            try:
                decoder._extraction = Extraction(saved.layout, decoder._reader, decoder.times)
            except UsageError as error:
                raise SnapshotError(f"The saved choice of fields is damaged. {error}") from None
        return decoder


def _plain(settings: InputSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include={*_BINDING_SETTINGS, *_FORMAT_SETTINGS})


def _require_same_fields(settings: InputSettings, before: dict[str, Any], layout: Layout) -> None:
    now = _plain(settings)
    harmless = set()
    if settings.fields == layout.choice.fields.numeric:  # the automatic choice, written down
        harmless |= {"fields", "ignore"}
    time = layout.choice.time
    if time is None and settings.time in (None, "kafka", "none"):
        harmless.add("time")
    elif time and before["time"] is None and settings.time:  # It was chosen automatically.
        before = before | {"time": time}
        if time.casefold() in spellings(settings.time.casefold()):
            harmless.add("time")
    for name in _BINDING_SETTINGS:
        if now[name] != before[name] and name not in harmless:
            raise IncompatibleStateError(
                f"input.{name} was {before[name] or 'unset'} when the models were learned and is "
                f"now {now[name] or 'unset'}; change it back, or run `streamdet reset`."
            )
