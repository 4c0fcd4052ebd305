"""Puts the kernels' findings into the user's names and units."""

from typing import Literal

import numpy as np

from streamdet.config.detector import DetectorSettings
from streamdet.core.outcomes import Alert, Reason
from streamdet.core.records import YEAR_1_S, YEAR_10000_S, Batch, Fields, Floats, Ints, Origin
from streamdet.detection.runtime.arrays import Table
from streamdet.detection.tuning import BORROWED_MARGIN
from streamdet.detection.work import SCORE_NAMES
from streamdet.engine.local_time import local_times
from streamdet.engine.summaries import clause, round_to_show

Source = dict[str, str | int]


class Narrator:
    """Builds one partition's alerts."""

    def __init__(self, settings: DetectorSettings, fields: Fields, origin: Origin | None) -> None:
        numeric = fields.numeric or ("",)
        counters = {name for name, rule in settings.rules.items() if rule.counter}
        self.names = numeric + fields.categories
        self.subjects = [f"the rate of {n}" if n in counters else n for n in self.names]
        self._first_category = len(numeric)
        self._origin = origin
        self._zone = settings.timezone
        views = (*SCORE_NAMES[:3], "sequence") if settings.method == "fused" else (settings.method,)
        self._score_names = (*views, "category") if fields.categories else views
        self._score_columns = [SCORE_NAMES.index(name) for name in self._score_names]

    def alerts(self, batch: Batch, rows: Ints, scores: Floats, findings: Table) -> list[Alert]:
        margins = np.where(findings["borrowed"], BORROWED_MARGIN, 1.0)[:, None]
        reasons = findings["reasons"][:, : int(findings["count"].max())]
        values = reasons["value"]
        with np.errstate(all="ignore"):
            numbers = np.stack([reasons[n] for n in ("recent", "expected", "low", "high")], -1)
            change, band = np.abs(values - reasons["expected"]), reasons["high"] - reasons["low"]
            shown = round_to_show(numbers, change[..., None], band[..., None])
        times_s = np.full(len(rows), np.nan) if batch.times_s is None else batch.times_s[rows]
        columns = zip(
            rows.tolist(),
            self.sources(batch, rows),
            iso_times(times_s),
            round_up(scores).tolist(),
            round_up(findings["scores"][:, self._score_columns] / margins).tolist(),
            findings["borrowed"].tolist(),
            local_times(times_s, self._zone).tolist(),
            findings["count"].tolist(),
            np.stack([reasons[n] for n in ("field", "signal", "season")], -1).tolist(),
            values.tolist(),
            shown.tolist(),
            np.round(reasons["share"], 3).tolist(),
            strict=True,
        )
        alerts = []
        for row, (name, source), time, score, views, borrowed, *details in columns:
            why, summary = self._explain(batch, row, *details)
            key = batch.keys[row] if batch.keys is not None else None
            named = dict(zip(self._score_names, views, strict=True))
            model: Literal["own", "shared"] = "shared" if borrowed else "own"
            alerts.append(Alert(name, time, key, score, named, summary, why, source, model))
        return alerts

    def _explain(
        self,
        batch: Batch,
        row: int,
        local_s: float,
        count: int,
        codes: list[list[int]],
        values: list[float],
        shown: list[list[float]],
        shares: list[float],
    ) -> tuple[list[Reason], str]:
        why, clauses = [], []
        for rank in range(count):
            field, signal, season = codes[rank]
            name, subject = self.names[field], self.subjects[field]
            is_told = rank == 0 or (rank == 1 and shares[1] > shares[0] / 2)
            if field >= self._first_category:
                text = batch.categories[field - self._first_category][row] or ""
                why.append(Reason(name, text, None, None, shares[rank]))
                if is_told:
                    clauses.append(f"{subject} is {text!r}, which is rare")
            else:
                numbers = shown[rank]
                why.append(Reason(name, values[rank], numbers[1], numbers[2:], shares[rank]))
                if is_told:
                    clauses.append(clause(subject, signal, numbers, season, local_s))
        return why, "; ".join(clauses)

    def sources(self, batch: Batch, rows: Ints) -> list[tuple[str, Source]]:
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


def round_up(scores: Floats) -> Floats:
    """Upwards, so that no outlier shows a score of 1."""
    return np.ceil(scores * 1e4) / 1e4
