"""Drives the engines of a file, or of each partition of a topic, as the worker would."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streamdet.config.job import Settings
from streamdet.core.outcomes import Incident, Outcome
from streamdet.core.records import Fields, Origin
from streamdet.core.storage import read_model_file
from streamdet.engine.engine import Engine, trained_fields
from streamdet.engine.interventions import place_in
from streamdet.engine.kinds import Engines
from streamdet.engine.shares import Load, Usage, lend
from streamdet.ingest.files.chunks import Scorable


@dataclass(frozen=True, slots=True)
class Job:
    """What every engine of a backtest is built from."""

    settings: Settings
    trained: bytes | None = None
    sizes: tuple[int, ...] = (0,)
    """The messages in each partition of a topic."""

    def at_rate(self, alert_rate: float) -> Job:
        detector = self.settings.detector.model_copy(update={"alert_rate": alert_rate})
        settings = self.settings.model_copy(update={"detector": detector})
        return Job(settings, self.trained, self.sizes)


def read_model(settings: Settings) -> tuple[bytes | None, Fields | None]:
    """The contents of `detector.model`, and its fields."""
    if settings.detector.model is None:
        return None, None
    trained = read_model_file(settings.detector.model)
    return trained, trained_fields(trained)


class Replay:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.partitions: dict[Origin | None, Engines] = {}
        self._shares = [job.settings.state.max_memory // len(job.sizes) for _ in job.sizes]
        self._next_offsets: dict[int, int] = {}
        self._read = [0 for _ in job.sizes]
        self._expired: list[Incident] = []

    def process(self, records: Scorable, *, explain: bool = True, bands: bool = False) -> Outcome:
        number = origin.partition if (origin := records.origin) and len(self._shares) > 1 else 0
        if origin not in self.partitions:
            engines = Engines(self.job.settings, origin, self._shares[number], self.job.trained)
            if origin and len(self._shares) > 1:
                engines.on_shortage = partial(self._lend, origin)
            self.partitions[origin] = engines
        if origin and len(positions := records.batch.positions):
            self._read[number] += 1 + int(np.count_nonzero(np.diff(positions)))
            self._next_offsets[number] = int(positions[-1]) + 1
        self.partitions[origin].keeps_bands = bands
        outcome = self.partitions[origin].process(records.batch, explain=explain)
        outcome.incidents[:0], self._expired = self._expired, []
        return outcome

    def _lend(self, short: Origin, shortage: Usage) -> None:
        started = {origin.partition: one for origin, one in self.partitions.items() if origin}
        loads = {}
        for number, share in enumerate(self._shares):
            usage, read = Usage(share), self._read[number]
            if engines := started.get(number):
                usage = engines.usage
            if number == short.partition:
                usage = shortage
            loads[number] = Load(usage, read, max(self.job.sizes[number] - read, 0))
        cap = self.job.settings.state.max_memory
        for number, share in lend(cap, loads, short.partition, loads).items():
            self._shares[number] = share
            if engines := started.get(number):
                at = self._next_offsets[number]
                place = partial(place_in, Origin(short.topic, number), at, 0.0)
                self._expired += engines.allot(share, place).incidents

    def engines(self) -> list[Engine]:
        return [engine for kinds in self.partitions.values() for engine in kinds.by_kind.values()]
