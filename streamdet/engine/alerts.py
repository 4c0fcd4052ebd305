"""Puts the kernels' findings into the user's names and units."""

import math
from typing import Literal

import numpy as np

from streamdet.config.detector import DetectorSettings
from streamdet.core.outcomes import Alert, Incident, Reason, Resolution
from streamdet.core.records import YEAR_1_S, YEAR_10000_S, Batch, Fields, Floats, Ints, Origin
from streamdet.detection.learning.change import ADOPTED, EXPIRED, OPENED, RECOVERED
from streamdet.detection.runtime.arrays import Record, Table
from streamdet.detection.tuning import BORROWED_MARGIN
from streamdet.state.head import OpenIncident

_SCORE_NAMES = ("voronoi", "codebook", "subspace", "category")
_RESOLUTIONS: dict[int, Resolution] = {
    RECOVERED: "recovered",
    ADOPTED: "adopted",
    EXPIRED: "expired",
}
Source = dict[str, str | int]


class Narrator:
    """Builds one partition's alerts and incidents."""

    def __init__(self, settings: DetectorSettings, fields: Fields, origin: Origin | None) -> None:
        numeric = fields.numeric or ("",)
        counters = {name for name, rule in settings.rules.items() if rule.counter}
        self._names = numeric + fields.categories
        self._subjects = [f"the rate of {n}" if n in counters else n for n in self._names]
        self._first_category = len(numeric)
        self._origin = origin
        views = _SCORE_NAMES[:3] if settings.method == "fused" else (settings.method,)
        self._score_names = (*views, "category") if fields.categories else views
        self._score_columns = [_SCORE_NAMES.index(name) for name in self._score_names]

    def alerts(self, batch: Batch, rows: Ints, scores: Floats, findings: Table) -> list[Alert]:
        margins = np.where(findings["borrowed"], BORROWED_MARGIN, 1.0)[:, None]
        most = int(findings["reasons"].max())
        values, expected = findings["values"][:, :most], findings["expected"][:, :most]
        with np.errstate(all="ignore"):
            change = np.abs(values - expected)
            shown, usual = _round_to_show(values, change), _round_to_show(expected, change)
        times = iso_times(batch.times_s[rows]) if batch.times_s is not None else [None] * len(rows)
        columns = zip(
            rows.tolist(),
            self._sources(batch, rows),
            times,
            _round_up(scores).tolist(),
            _round_up(findings["scores"][:, self._score_columns] / margins).tolist(),
            findings["borrowed"].tolist(),
            findings["reasons"].tolist(),
            findings["fields"][:, :most].tolist(),
            values.tolist(),
            shown.tolist(),
            usual.tolist(),
            np.round(findings["shares"][:, :most], 3).tolist(),
            strict=True,
        )
        alerts = []
        for row, (name, source), time, score, views, borrowed, count, *reasons in columns:
            why, summary = self._explain(batch, row, count, *reasons)
            key = batch.keys[row] if batch.keys is not None else None
            named = dict(zip(self._score_names, views, strict=True))
            model: Literal["own", "shared"] = "shared" if borrowed else "own"
            alerts.append(Alert(name, time, key, score, named, summary, why, source, model))
        return alerts

    def _explain(
        self,
        batch: Batch,
        row: int,
        count: int,
        fields: list[int],
        values: list[float],
        shown: list[float],
        usual: list[float],
        shares: list[float],
    ) -> tuple[list[Reason], str]:
        why, clauses = [], []
        for rank in range(count):
            field = fields[rank]
            name, subject = self._names[field], self._subjects[field]
            if field >= self._first_category:
                text = batch.categories[field - self._first_category][row] or ""
                why.append(Reason(name, text, None, shares[rank]))
                clause = f"{subject} is {text!r}, which is rare"
            else:
                why.append(Reason(name, values[rank], usual[rank], shares[rank]))
                if rank > 1:
                    continue
                clause = f"{subject} is {shown[rank]:.15g}, usually about {usual[rank]:.15g}"
            if rank == 0 or (rank == 1 and shares[1] > shares[0] / 2):
                clauses.append(clause)
        return why, "; ".join(clauses)

    def incident(
        self, batch: Batch, row: int, event: Record, open_incidents: dict[int, OpenIncident]
    ) -> Incident:
        """Enters an incident that opens into `open_incidents`, and takes out one that ends."""
        ((name, source),) = self._sources(batch, np.array([row]))
        slot, change = int(event["slot"]), int(event["change"])
        if change == OPENED:
            key = batch.keys[row] if slot and batch.keys is not None else None
            known = open_incidents[slot] = OpenIncident(f"incident/{name}", key)
        else:
            known = open_incidents.pop(slot)
        start, end = iso_times(np.array([event["start_time_s"], event["end_time_s"]]))
        return Incident(
            id=known.id,
            status="open" if change == OPENED else "resolved",
            resolution=_RESOLUTIONS.get(change),
            key=known.key,
            start=start,
            end=None if change == OPENED else end,
            records=int(event["records"]),
            peak_score=float(_round_up(event["peak"])),
            fields=[self._names[field] for field in event["fields"] if field >= 0],
            source=source,
        )

    def _sources(self, batch: Batch, rows: Ints) -> list[tuple[str, Source]]:
        positions = batch.positions[rows].tolist()
        if self._origin is None:
            return [(f"row/{position}", {"row": position}) for position in positions]
        topic, partition = self._origin.topic, self._origin.partition
        indexes = [0] * len(rows) if batch.indexes is None else batch.indexes[rows].tolist()
        return [
            (
                f"{topic}/{partition}/{offset}/{index}",
                {"topic": topic, "partition": partition, "offset": offset, "index": index},
            )
            for offset, index in zip(positions, indexes, strict=True)
        ]


def iso_times(times_s: Floats) -> list[str | None]:
    """UTC to the millisecond; None for an unknown time."""
    known = (times_s >= YEAR_1_S) & (times_s <= YEAR_10000_S - 1)
    instants = np.rint(np.where(known, times_s, 0) * 1000).astype("datetime64[ms]")
    texts = np.datetime_as_string(instants, timezone="UTC").tolist()
    return [text if ok else None for text, ok in zip(texts, known.tolist(), strict=True)]


def _round_up(scores: Floats) -> Floats:
    """Upwards, so that no outlier shows a score of 1."""
    return np.ceil(scores * 1e4) / 1e4


def _round_to_show(numbers: Floats, change: Floats) -> Floats:
    """Three significant digits, and more where `change` would not show in those."""
    size = np.fmin(np.abs(numbers), change)
    decimals = np.fmin(np.fmax(2 - np.floor(np.log10(size)), 0), 300)
    rounded = np.rint(numbers * 10**decimals) / 10**decimals
    return np.where(np.abs(rounded) < math.inf, rounded, numbers) + 0.0
