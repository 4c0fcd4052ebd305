"""Turns the kernels' events into incidents, and remembers those that are open."""

from typing import get_args

import numpy as np
from msgspec import UNSET

from streamdet.core.outcomes import Alert, Incident, IncidentType, Outcome, Reason, Resolution
from streamdet.detection.incidents.events import (
    ADOPTED,
    EXCUSED,
    EXPIRED,
    MUTED,
    OPENED,
    RECOVERED,
    WORSENED,
)
from streamdet.detection.pool import ModelPool
from streamdet.detection.runtime.arrays import Integers, Record
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.signals.counters import RATE
from streamdet.engine import summaries
from streamdet.engine.alerts import Narrator, Source, iso_times, round_up
from streamdet.state.head import OpenIncident, OpenIncidents

_TYPES: tuple[IncidentType, ...] = get_args(IncidentType)
_RESOLUTIONS: dict[int, Resolution] = {
    RECOVERED: "recovered",
    ADOPTED: "adopted",
    EXPIRED: "expired",
    MUTED: "muted",
    EXCUSED: "adopted",
}


class IncidentLog:
    def __init__(self, narrator: Narrator, pool: ModelPool, opened: OpenIncidents) -> None:
        """`opened` is the head's, which this keeps up to date."""
        self._narrator = narrator
        self._pool = pool
        self._opened = opened

    def note(
        self,
        event: Record,
        at: tuple[str, Source],
        outcome: Outcome,
        worst: Alert | None = None,
        example: bytes = b"",
    ) -> bool:
        """Add to `outcome` the message to publish, and say if there is one.

        `at` names the event's place. `worst` explains its record, for an incident of outliers.
        """
        name, source = at
        slot, kind, change = int(event["slot"]), _TYPES[event["type"]], int(event["change"])
        opened = self._opened.setdefault(kind, {})
        start, end = iso_times(np.array([event["start_time_s"], event["end_time_s"]]))
        if change == OPENED:
            suffix = "" if kind == "outliers" else f"/{kind}"
            opened[slot] = OpenIncident(f"incident/{name}{suffix}", self._pool.names.get(slot))
        known = opened[slot] if change in (OPENED, WORSENED) else opened.pop(slot)
        series = self._narrator.series_of(known.key)
        rates = np.flatnonzero(self._pool.models["scored_as"][slot] == RATE)
        named = [self._narrator.naming(f, series, f in rates) for f in event["fields"] if f >= 0]
        fields = [field for field, _ in named]
        if kind == "outliers" and worst and change in (OPENED, WORSENED):
            known.summary, known.why, known.example = worst.summary, worst.why, example
        elif kind == "stuck" and change == OPENED:
            values, share = event["values"][: len(fields)].tolist(), round(1 / len(fields), 3)
            known.why = [
                Reason(f, v, None, None, share) for f, v in zip(fields, values, strict=True)
            ]
            known.summary = summaries.stuck([subject for _, subject in named], values)
        elif kind == "silent" and change == OPENED and slot == SHARED:
            overdue, steady = event["entities"].tolist()
            known.summary = summaries.crowd(overdue, steady, start)
        elif kind == "silent" and change == OPENED:
            known.summary = summaries.silent(known.key, start, float(event["interval_s"]))
        if change == WORSENED:
            return False
        fields = fields or [reason.field for reason in known.why]
        incident = Incident(
            id=known.id,
            status="open" if change == OPENED else "resolved",
            resolution=_RESOLUTIONS.get(change),
            key=known.key,
            start=start,
            end=None if change == OPENED else end,
            records=int(event["records"]),
            peak_score=float(round_up(event["peak"])),
            fields=fields,
            summary=known.summary or f"outliers in {', '.join(fields)}",  # version 1 stored none
            why=known.why,
            source=source,
            type=kind,
            series=series or UNSET,
        )
        outcome.incidents.append(incident)
        if known.example:
            outcome.examples[known.id] = known.example
        return True

    def renumber(self, slots: Integers) -> None:
        """After the pool has kept only these slots, which are sorted."""
        for kind, opened in self._opened.items():
            self._opened[kind] = {int(slots.searchsorted(s)): one for s, one in opened.items()}

    def opened(self) -> list[tuple[int, int, OpenIncident]]:
        """Each open incident, after its slot and type."""
        return [
            (slot, kind, known)
            for kind, name in enumerate(_TYPES)
            for slot, known in sorted(self._opened.get(name, {}).items(), key=lambda pair: pair[0])
        ]

    def find(self, incident_id: str) -> tuple[int, int, OpenIncident] | None:
        return next((found for found in self.opened() if found[2].id == incident_id), None)
