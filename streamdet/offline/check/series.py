"""The series in a sample, and what `check` says of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from streamdet.config.job import Settings
from streamdet.core.patterns import matches
from streamdet.core.records import SAMPLES, Batch, Kind
from streamdet.core.series import Series
from streamdet.core.wording import counted, listed
from streamdet.detection import tuning
from streamdet.detection.arena import Sizes
from streamdet.detection.plan import make_shape
from streamdet.engine.series_rules import SampleRules, field_rules, starts_as_rate
from streamdet.offline.check.entities import Entities
from streamdet.offline.models import HEADROOM, MANY_ENTITIES, memory_size

_SHOWN = 12


class SeriesSurvey:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sample_rules = SampleRules(settings.detector.rules)
        self.entities = Entities("series")
        self._counters: dict[str, None] = {}
        self._names: set[str] = set()
        """Those by which a rule could name a field."""
        self._sizes: dict[tuple[int, int], int] = {}
        self._keys: dict[tuple[int, int], set[str]] = defaultdict(set)
        """These two are by partition and kind."""

    def add(self, partition: int, batch: Batch) -> None:
        self.entities.records += len(batch)
        for part in batch.parts:
            kind, own = part.kind, batch.only(part)
            shape = make_shape(self._settings.detector, kind.fields, is_series=True)
            self._sizes[partition, kind.number] = Sizes.of(shape, has_young=False).slot
            for key in filter(None, own.keys or ()):
                self._keys[partition, kind.number].add(key)
                self.entities.partitions[key].add(partition)
            for names, rules in self._fields(kind, own):
                self._names.update(names)
                if starts_as_rate(rules):
                    self._counters[names[0]] = None

    def _fields(self, kind: Kind, batch: Batch) -> Iterator[tuple[Sequence[str], np.ndarray]]:
        if kind.measurement == SAMPLES and (series := batch.series):
            rules = self._sample_rules.of(series)
            for metric, row in zip(*np.unique(series.metrics, return_index=True), strict=True):
                yield [series.known[metric][0]], rules[row]
        elif measurement := kind.measurement:
            rules = field_rules(self._settings.detector.rules, measurement, kind.fields.numeric)
            for name, column in zip(kind.fields.numeric, rules.T, strict=True):
                yield [f"{measurement}.{name}", name], column

    def findings(self) -> Iterator[tuple[str, str]]:
        keys = self.entities.partitions
        names = Counter(Series.of(key).name for key in keys)
        counts = [f"{name} ({count:,})" for name, count in names.most_common()]
        yield (
            "Series",
            f"{len(keys):,} under {counted(len(names), 'name')}: {listed(counts, _SHOWN)}",
        )
        yield "", f"such as {next(iter(keys))}"
        counters = f"{len(self._counters):,}, scored as rates: {listed([*self._counters], _SHOWN)}"
        yield "Counters", counters if self._counters else "none by type or name"
        yield (
            "",
            f"any other that only rises follows after {tuning.COUNTER_RISES} rises",
        )
        for rule in self._settings.detector.rules:
            if not any(matches(rule, name) for name in self._names):
                yield "Note", f"no sampled metric or field matches {rule!r} in detector.rules"
        yield from self._memory()

    def _memory(self) -> Iterator[tuple[str, str]]:
        # A series that is on several partitions is regrouped onto one.
        sizes = {(k, size) for at, size in self._sizes.items() for k in self._keys[at]}
        needed, count = sum(size for _, size in sizes), self.entities.count
        cap = self._settings.state.max_memory
        room = f"state.max_memory ({memory_size(cap)}) holds about {cap * count // needed:,}"
        yield "Memory", f"{memory_size(needed)} for {count:,} series; {room}"
        if HEADROOM * needed > cap:
            yield "", "that is too few; raise it, or leave series out with input.series.exclude"
        if self.entities.records < 2 * count:
            size = memory_size(HEADROOM * MANY_ENTITIES * needed / count)
            more = f"{size} for every {MANY_ENTITIES:,}"
            yield "", f"the topic may have many more series than the sample; allow {more}"
