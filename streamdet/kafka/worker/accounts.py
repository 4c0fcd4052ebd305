"""Turns what the tasks did into metrics and log lines. A record counts once it is committed."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

import numpy as np

from streamdet.core.outcomes import Incident
from streamdet.core.wording import counted
from streamdet.ingest.refusals import KINDS
from streamdet.kafka.worker.pending import Pending
from streamdet.kafka.worker.task import PartitionTask
from streamdet.service import metrics as m

log = logging.getLogger(__name__)

_FIRST_LINE_S = 5.0
_LINE_S = 60.0
_WARNING_S = 600.0
_STARVED_SHARE = 0.01


class Accounts:
    def __init__(self, metrics: m.Metrics) -> None:
        self._metrics = metrics
        self._next_line_s = time.monotonic() + _FIRST_LINE_S
        self._logged_records = self._next_warning_s = 0.0
        self.starvation: str | None = None
        """The complaint, while evictions keep entities from warming up."""
        for kind in KINDS:
            metrics.add(m.REJECTS, 0, kind)

    def count_committed(self, pending: Pending) -> None:
        add = self._metrics.add
        if pending.scores:
            self._metrics.observe(m.SCORE, np.concatenate(pending.scores))
        for kind, count in Counter(reject.kind for reject in pending.rejects).items():
            add(m.REJECTS, count, kind)
        for kind, count in pending.oddities.items():
            add(m.ODDITIES, count, kind)
        for kind, count in pending.skipped_as.items():
            add(m.SKIPPED, count, kind)
        leading = Counter(alert.why[0].field for alert in pending.alerts if alert.why)
        for name, count in leading.items():
            add(m.ALERT_FIELDS, count, name)
        for event in pending.incidents:
            if isinstance(event, Incident) and event.resolution:
                add(m.INCIDENTS_RESOLVED, 1, event.resolution)
            elif isinstance(event, Incident):
                add(m.INCIDENTS_OPENED, 1, event.type)
            elif event.type == "gap":
                add(m.GAPS)
                add(m.GAP_RECORDS, event.to_offset - event.from_offset)
            else:
                add(m.JUMPS)
        add(m.REGROUPED, pending.regrouped)
        add(m.EVICTIONS, pending.evictions)
        add(m.INEXACT_REPLAYS, pending.inexact_replays)
        add(m.SNAPSHOTS, pending.snapshots)
        add(m.SNAPSHOT_BYTES, pending.state_bytes)
        add(m.OUTLIERS, len(pending.alerts))
        add(m.RECORDS, pending.skipped, "skipped")
        add(m.RECORDS, len(pending.rejects), "rejected")
        add(m.RECORDS, pending.scored, "scored")

    def report(self, tasks: Mapping[int, PartitionTask]) -> None:
        self._set_gauges(tasks)
        self._metrics.expect_fields({n for t in tasks.values() for n in t.models.reason_fields()})
        records = self._metrics.total(m.RECORDS.name)
        if time.monotonic() >= self._next_line_s and records != self._logged_records:
            self._next_line_s, self._logged_records = time.monotonic() + _LINE_S, records
            self.log_totals("So far")

    def log_totals(self, lead: str) -> None:
        total = self._metrics.total
        counts = (f"{total(m.RECORDS.name, result=r):,.0f} {r}" for r in m.RECORDS.values)
        outliers, lag = total(m.OUTLIERS.name), total(m.LAG.name)
        log.info("%s: %s", lead, f"{', '.join(counts)}; {outliers:,.0f} outliers; lag {lag:,.0f}")

    def _set_gauges(self, tasks: Mapping[int, PartitionTask]) -> None:
        put, now_s = self._metrics.set, time.monotonic()
        put(m.PARTITIONS, len(tasks))
        put(m.SNAPSHOT_AGE, {p: now_s - (t.unsaved_since_s or now_s) for p, t in tasks.items()})
        put(m.EVENT_AGE, {p: t.event_age_s for p, t in tasks.items() if t.event_age_s is not None})
        censuses = {p: task.census for p, task in tasks.items() if task.census}
        put(m.CENTRES, {p: census.centres for p, census in censuses.items()})
        put(m.STATE_SIZE, {p: census.state_bytes for p, census in censuses.items()})
        put(m.INCIDENTS_OPEN, {p: census.open_incidents for p, census in censuses.items()})
        warming = sum(census.warming for census in censuses.values())
        ready = sum(census.ready for census in censuses.values())
        put(m.ENTITIES, {"warming": warming, "ready": ready})
        put(m.MEMORY_SHARE, {p: task.models.usage.share for p, task in tasks.items()})
        starved = sum(task.starvation.count(now_s) for task in tasks.values())
        put(m.STARVED, starved)
        self.starvation = None
        if starved > _STARVED_SHARE * ready:
            self.starvation = (
                f"out of memory for models: it evicts about {counted(starved, 'key')} again and "
                "again, and misses their faults; raise state.max_memory"
            )
            if now_s >= self._next_warning_s:
                self._next_warning_s = now_s + _WARNING_S
                log.warning("The job is %s", self.starvation)
