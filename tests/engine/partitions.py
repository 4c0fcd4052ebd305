"""Drives a partition as a worker does."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from streamdet.config.load import validate_settings
from streamdet.core.commands import Example, Teach
from streamdet.core.records import Messages, Origin
from streamdet.engine.partition import Partition, Recipe
from tests.decoding.samples import encoded

ORIGIN = Origin("t", 0)


@dataclass
class Run:
    memory_bytes: int = 2**28
    parts: dict = field(default_factory=dict)
    offset: int = 0
    alerts: list = field(default_factory=list)
    incidents: list = field(default_factory=list)
    rejects: list = field(default_factory=list)
    scores: list = field(default_factory=list)
    notices: list = field(default_factory=list)
    skipped: int = 0
    examples: dict = field(default_factory=dict)
    commands: int = 0

    def feed(self, messages, size=10_000, restoring=False, **settings):
        """Each call is a restart, with these settings."""
        values, recipe = encoded(messages), Recipe(validate_settings(settings))
        for start in range(0, len(values), size):
            if not self.parts:
                self.partition = Partition(recipe, ORIGIN, self.memory_bytes)
            elif restoring or not start:
                self.partition = Partition.restore(self.parts, recipe, ORIGIN, self.memory_bytes)
            self._process(values[start : start + size])
            if restoring or not start or start + size >= len(values):
                self.parts |= self.partition.take_changes()
        return self

    def go_on(self, messages, size):
        """Without a restart."""
        values = encoded(messages)
        for start in range(0, len(values), size):
            self._process(values[start : start + size])
        return self

    def _process(self, values):
        batch = Messages(values, self.offset + np.arange(len(values)))
        decoded, outcome = self.partition.process(batch, explain=True)
        self.offset += len(values)
        self.rejects += decoded.rejects
        self.notices += decoded.notices
        self.skipped += decoded.skipped
        if outcome:
            self.alerts += outcome.alerts
            self.incidents += outcome.incidents
            self.examples |= outcome.examples
            self.scores += np.nan_to_num(outcome.score, nan=-1).tolist()

    def take(self, outcome):
        """Of something between records, which a worker saves at once."""
        self.incidents += outcome.incidents
        self.parts |= self.partition.take_changes()
        return self

    def allot(self, memory_bytes):
        self.memory_bytes = memory_bytes
        return self.take(self.partition.oversight.allot(memory_bytes, self.offset, 0))

    def obey(self, command, now_s=0):
        self.commands += 1
        outcome, notices = self.partition.oversight.obey(self.commands, command, self.offset, now_s)
        self.notices += notices
        return self.take(outcome)

    def teach(self, found, label):
        packed = self.examples.get(found.id)
        example = packed and msgspec.msgpack.decode(packed, type=Example)
        return self.obey(Teach(0, found.id, label, example))

    @property
    def opened(self):
        return [incident for incident in self.incidents if incident.status == "open"]

    @property
    def flagged(self):
        return {alert.source["offset"] for alert in self.alerts}

    @property
    def output(self):
        return msgspec.json.encode([self.alerts, self.incidents, self.rejects]), self.scores
