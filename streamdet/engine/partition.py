"""One partition's decoder and engines, and their state together. Pure, like all of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from msgspec.structs import astuple

from streamdet.config.job import Settings
from streamdet.core.outcomes import Census, Outcome
from streamdet.core.records import Bools, Messages, Origin, Reject
from streamdet.core.series import Series
from streamdet.detection.runtime.arrays import Hashes
from streamdet.engine.engine import trained_fields
from streamdet.engine.kinds import Engines
from streamdet.engine.oversight import Overseen, Oversight
from streamdet.engine.shares import Usage
from streamdet.errors import SnapshotError
from streamdet.ingest.batch import Decoded
from streamdet.ingest.choice import Choice
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.formats.readers import Registry
from streamdet.ingest.series.catalogue import Selection
from streamdet.state import frame
from streamdet.state.decoder_v1 import upgrade_payloads

_DECODER = "decoder"
_PAYLOADS = "payloads"
_OVERSIGHT = "oversight"
COPIED_BYTES = 16 * 1024


def own_parts(parts: Mapping[str, bytes]) -> tuple[bytes, Overseen]:
    """The decoder's state and the oversight's, for a reader that restores no models."""
    if _DECODER not in parts:
        raise SnapshotError("the saved choice of fields is missing")
    saved = parts.get(_OVERSIGHT)
    return parts[_DECODER], frame.unseal_struct(saved, Overseen) if saved else Overseen()


@dataclass(frozen=True)
class Recipe:
    """What all of a job's partitions are made from."""

    settings: Settings
    trained: bytes | None = None
    """The contents of the detector.model file."""
    registry: Registry | None = None


class Partition:
    def __init__(self, recipe: Recipe, origin: Origin, memory_bytes: int) -> None:
        self._recipe = recipe
        self.origin = origin
        fields = trained_fields(recipe.trained) if recipe.trained else None
        include = recipe.settings.output.include
        self._decoder = Decoder(recipe.settings.input, fields, recipe.registry, include=include)
        self._engines = Engines(recipe.settings, origin, memory_bytes, recipe.trained)
        self.oversight = Oversight(self._engines, origin)
        self._held_payloads: dict[int, bytes] = {}
        self._saved: dict[str, bytes] = {}

    @classmethod
    def restore(
        cls, parts: Mapping[str, bytes], recipe: Recipe, origin: Origin, memory_bytes: int
    ) -> Self:
        """`parts` are the latest of all that `take_changes` has given."""
        if _DECODER not in parts or _PAYLOADS not in parts:
            raise SnapshotError("the saved choice of fields is missing")
        self = cls(recipe, origin, memory_bytes)
        settings = recipe.settings
        self._decoder = Decoder.restore(
            parts[_DECODER], settings.input, recipe.registry, include=settings.output.include
        )
        self._held_payloads = frame.unseal_struct(
            upgrade_payloads(parts[_PAYLOADS]), dict[int, bytes]
        )
        self._saved = {name: parts[name] for name in (_DECODER, _PAYLOADS)}
        self._engines.restore(parts, self._decoder.kinds)
        self.oversight = Oversight(self._engines, origin, parts.get(_OVERSIGHT))
        if self.has_series and (selection := Selection(settings.input)):
            self._engines.retire(lambda key: not selection.takes(*astuple(Series.of(key))))
        return self

    @property
    def has_models(self) -> bool:
        """False until the opening records have settled the fields."""
        return bool(self._engines.by_kind)

    @property
    def has_series(self) -> bool:
        return any(kind.measurement is not None for kind in self._decoder.kinds)

    @property
    def usage(self) -> Usage:
        return self._engines.usage

    def call_on_shortage(self, callback: Callable[[Usage], None]) -> None:
        self._engines.on_shortage = callback

    @property
    def choice(self) -> Choice | None:
        return self._decoder.choice

    def process(self, messages: Messages, *, explain: bool) -> tuple[Decoded, Outcome | None]:
        """Raises RegistryUnavailable with nothing changed, so that the call can be repeated."""
        return self._score(self._decoder.decode(messages), explain)

    def settled_decoder(self) -> bytes | None:
        """The decoder's state, once the opening has settled it."""
        return self._decoder.state() if self._decoder.is_settled else None

    def regroup(self, are_gone: Callable[[Hashes], Bools]) -> tuple[Decoded, Outcome | None]:
        """Scores what the opening holds, and goes over to regrouped records without these keys."""
        last = self._score(self._decoder.finish(), True)
        self._engines.retire_by_hash(are_gone)
        self._decoder.regroup()
        return last

    def _score(self, decoded: Decoded, explain: bool) -> tuple[Decoded, Outcome | None]:
        if not decoded.batch:
            return decoded, None
        outcome = self._engines.process(
            decoded.batch, explain=explain, muted=self.oversight.muted(decoded.batch)
        )
        decoded.notices += self._engines.take_notices()
        return decoded, outcome

    def rejected_payloads(self, messages: Messages, rejects: list[Reject]) -> dict[int, bytes]:
        """By offset, if the settings ask for them. Call it after each `process`."""
        if not self._recipe.settings.output.copy_payload or (self.has_models and not rejects):
            self._held_payloads = {}
            return {}
        pairs = zip(messages.offsets.tolist(), messages.values, strict=True)
        known = self._held_payloads | {at: value[:COPIED_BYTES] for at, value in pairs if value}
        found = {reject.position: known.get(reject.position, b"") for reject in rejects}
        # An opening message may be rejected only later, once the fields are chosen.
        held = () if self.has_models else known.keys() - found.keys()
        self._held_payloads = {offset: known[offset] for offset in sorted(held)}
        return found

    def reason_fields(self) -> list[str]:
        return [name for one in self._engines.by_kind.values() for name in one.reason_fields]

    def census(self) -> Census | None:
        return self._engines.census()

    def changed_bytes(self) -> int:
        return self._engines.changed_bytes()

    def mark_all_changed(self) -> None:
        self._engines.mark_all_changed()
        self._saved = {}

    def take_changes(self) -> dict[str, bytes]:
        """The parts that changed since the last call."""
        changes = self._engines.take_changes()
        own = {_DECODER: self._decoder.state(), _PAYLOADS: frame.seal_struct(self._held_payloads)}
        own[_OVERSIGHT] = frame.seal_struct(self.oversight.state)
        changes |= {name: part for name, part in own.items() if part != self._saved.get(name)}
        self._saved = own
        return changes
