"""What a backtest has found so far, in bounded memory."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import chain, zip_longest
from operator import attrgetter
from typing import get_args

import numpy as np

from streamdet.core.outcomes import Alert, Census, Incident, IncidentType, Outcome
from streamdet.core.records import Bools, Floats, Origin, Reject
from streamdet.detection.arena import Sizes
from streamdet.engine.oddities import count_oddities
from streamdet.ingest.files.chunks import Chunk, Labels, Scorable
from streamdet.offline.backtest.keys import DistinctKeys
from streamdet.offline.backtest.quality import Quality, QualityTally
from streamdet.offline.backtest.truth import Truth

TOP_ALERTS = 20
TOP_OF_A_KIND = 3
TOP_OF_A_CAUSE = 5
TOP_INCIDENTS = 500
FIRST_REJECTS = 5


class Summary:
    def __init__(self, normal_labels: Sequence[str] = ()) -> None:
        self.scored = self.warming = self.outliers = self.skipped = 0
        self.opened: dict[IncidentType, int] = dict.fromkeys(get_args(IncidentType), 0)
        """The count of incidents, by type."""
        self.skipped_as: Counter[str] = Counter()
        self.oddities: Counter[str] = Counter()
        self.has_series = False
        self.keys = DistinctKeys()
        self.ready_entities = self.evictions = 0
        self.sizes = Sizes(0, 0)
        self.shared_alerts = 0
        """Those about entities that had no model of their own yet."""
        self.rejected: Counter[str] = Counter()
        """By kind."""
        self.first_rejects: list[tuple[Origin | None, Reject]] = []
        self.top_alerts: list[Alert] = []
        """Highest score first."""
        self.incidents: dict[str, Incident] = {}
        """The latest news of each, in order of opening; the gravest if there are very many."""
        self.openings: dict[str, dict[str, str | int]] = {}
        """The record at which each of those opened."""
        self.origins: dict[str, Origin | None] = {}
        """The partition whose models raised each."""
        self.truth = Truth(normal_labels)
        self._quality: QualityTally | None = None

    @property
    def incidents_opened(self) -> int:
        return sum(self.opened.values())

    def add_unscored(self, chunk: Chunk) -> None:
        self.skipped += chunk.skipped
        self.skipped_as += chunk.skipped_as
        self.rejected.update(reject.kind for reject in chunk.rejects)
        room = FIRST_REJECTS - len(self.first_rejects)
        self.first_rejects += [
            (reject.origin or chunk.origin, reject) for reject in chunk.rejects[:room]
        ]
        if labels := chunk.rejected_labels:
            count = len(labels.codes)
            self._add_labels(labels, np.full(count, np.nan), np.zeros(count, np.bool_))

    def add(self, records: Scorable, outcome: Outcome) -> None:
        self.scored += len(records.batch)
        self.oddities += count_oddities(records.batch, time.time())
        self.has_series |= records.batch.series is not None
        self.warming += int(np.isnan(outcome.score).sum())
        self.outliers += int(outcome.outlier.sum())
        self.shared_alerts += sum(alert.model == "shared" for alert in outcome.alerts)
        self.top_alerts = _top(self.top_alerts + outcome.alerts)
        self._add_incidents(outcome.incidents, records.origin)
        self.keys.add(records.batch.keys or ())
        if records.labels is not None:
            self._add_labels(records.labels, outcome.score, outcome.outlier)

    def add_entities(self, census: Census, sizes: Sizes) -> None:
        self.ready_entities += census.ready
        self.evictions += census.evictions
        self.sizes = max(self.sizes, sizes)

    def quality(self) -> Quality | None:
        return self._quality.result() if self._quality else None

    def gravest_incidents(self, count: int) -> list[Incident]:
        """In order of opening. The types take turns, since their sizes do not compare. So do the
        highest peaks, or a mild change that all entities share would hide each brief fault."""
        incidents = self.incidents.values()
        ranked = sorted(incidents, key=_gravity, reverse=True)
        lists = [[i.id for i in ranked if i.type == kind] for kind in self.opened]
        lists.append(sorted(lists[0], key=lambda name: -self.incidents[name].peak_score))
        turns = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*lists))))
        kept = set([*turns][:count])
        return [incident for incident in incidents if incident.id in kept]

    def _add_labels(self, labels: Labels, score: Floats, outlier: Bools) -> None:
        known, anomalous = self.truth.judge(labels)
        self._quality = self._quality or QualityTally()
        self._quality.add(score[known], outlier[known], anomalous[known])

    def _add_incidents(self, incidents: list[Incident], origin: Origin | None) -> None:
        for incident in incidents:
            self.opened[incident.type] += incident.status == "open"
            self.incidents[incident.id] = incident
            self.openings.setdefault(incident.id, incident.source)
            self.origins[incident.id] = origin
        if len(self.incidents) > 2 * TOP_INCIDENTS:
            self.incidents = {i.id: i for i in self.gravest_incidents(TOP_INCIDENTS)}
            self.openings = {name: self.openings[name] for name in self.incidents}
            self.origins = {name: self.origins[name] for name in self.incidents}


def duration_s(incident: Incident) -> float | None:
    """None while it is open, and without times."""
    if not (incident.start and incident.end):
        return None
    start, end = map(datetime.fromisoformat, (incident.start, incident.end))
    return max((end - start).total_seconds(), 0.0)


def _gravity(incident: Incident) -> tuple[bool, float, int, float]:
    """Length leads, since a long incident may have few alerts."""
    is_open = incident.status == "open"
    return is_open, duration_s(incident) or 0.0, incident.records, incident.peak_score


def _top(alerts: list[Alert]) -> list[Alert]:
    """One key and field gets more than a few places only if others leave them free. So does one
    field and score, or among many keys a single sort of fault would fill the list."""
    kinds: Counter[tuple[str | None, str]] = Counter()
    causes: Counter[tuple[str, str]] = Counter()
    leading: list[Alert] = []
    alike: list[Alert] = []
    spare: list[Alert] = []
    for alert in sorted(alerts, key=attrgetter("score"), reverse=True):
        field = alert.why[0].field if alert.why else ""
        kinds[alert.key, field] += 1
        if kinds[alert.key, field] > TOP_OF_A_KIND:
            spare.append(alert)
            continue
        cause = field, max(alert.scores, key=alert.scores.__getitem__, default="")
        causes[cause] += 1
        (leading if causes[cause] <= TOP_OF_A_CAUSE else alike).append(alert)
        if len(leading) == TOP_ALERTS:
            break
    return sorted((leading + alike + spare)[:TOP_ALERTS], key=attrgetter("score"), reverse=True)
