"""One partition's decoder and engine, and their state together. Pure, like both of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from streamdet.config.job import Settings
from streamdet.core.outcomes import Census, Outcome
from streamdet.core.records import Messages, Origin, Reject
from streamdet.engine.engine import Engine, trained_fields
from streamdet.errors import SnapshotError
from streamdet.ingest.batch import Decoded
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.formats.readers import Registry
from streamdet.state import frame
from streamdet.state.decoder_v1 import upgrade_payloads

_DECODER = "decoder"
_PAYLOADS = "payloads"
_ENGINE = "engine/"
_COPIED_BYTES = 16 * 1024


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
        self.memory_bytes = memory_bytes
        fields = trained_fields(recipe.trained) if recipe.trained else None
        include = recipe.settings.output.include
        self._decoder = Decoder(recipe.settings.input, fields, recipe.registry, include=include)
        self._engine: Engine | None = None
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
        of_engine = {
            name.removeprefix(_ENGINE): part
            for name, part in parts.items()
            if name.startswith(_ENGINE)
        }
        settings = recipe.settings
        self._decoder = Decoder.restore(
            parts[_DECODER], settings.input, recipe.registry, include=settings.output.include
        )
        self._held_payloads = frame.unseal_struct(
            upgrade_payloads(parts[_PAYLOADS]), dict[int, bytes]
        )
        self._saved = {name: parts[name] for name in (_DECODER, _PAYLOADS)}
        if of_engine:
            self._engine = Engine.restore(of_engine, settings, origin, trained=recipe.trained)
            if self._engine.fields != self._decoder.fields:
                raise SnapshotError("the saved models and the saved choice have different fields")
        return self

    @property
    def has_models(self) -> bool:
        """False until the opening records have settled the fields."""
        return self._engine is not None

    def process(self, messages: Messages, *, explain: bool) -> tuple[Decoded, Outcome | None]:
        """Raises RegistryUnavailable with nothing changed, so that the call can be repeated."""
        decoded = self._decoder.decode(messages)
        if not decoded.batch:
            return decoded, None
        if self._engine is None:
            assert self._decoder.fields is not None
            self._engine = Engine(
                self._recipe.settings,
                self._decoder.fields,
                self.origin,
                memory_bytes=self.memory_bytes,
                trained=self._recipe.trained,
            )
        return decoded, self._engine.process(decoded.batch, explain=explain)

    def rejected_payloads(self, messages: Messages, rejects: list[Reject]) -> dict[int, bytes]:
        """By offset, if the settings ask for them. Call it after each `process`."""
        if not self._recipe.settings.output.copy_payload or (self.has_models and not rejects):
            self._held_payloads = {}
            return {}
        pairs = zip(messages.offsets.tolist(), messages.values, strict=True)
        known = self._held_payloads | {at: value[:_COPIED_BYTES] for at, value in pairs if value}
        found = {reject.position: known.get(reject.position, b"") for reject in rejects}
        # An opening message may be rejected only later, once the fields are chosen.
        held = () if self.has_models else known.keys() - found.keys()
        self._held_payloads = {offset: known[offset] for offset in sorted(held)}
        return found

    def census(self) -> Census | None:
        return self._engine.census() if self._engine else None

    def changed_bytes(self) -> int:
        return self._engine.changed_bytes() if self._engine else 0

    def take_changes(self) -> dict[str, bytes]:
        """The parts that changed since the last call."""
        of_engine = self._engine.take_changes() if self._engine else {}
        changes = {_ENGINE + name: part for name, part in of_engine.items()}
        own = {_DECODER: self._decoder.state(), _PAYLOADS: frame.seal_struct(self._held_payloads)}
        changes |= {name: part for name, part in own.items() if part != self._saved.get(name)}
        self._saved = own
        return changes
