"""Scores over time, with the threshold, the alerts and the incidents."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streamdet.core.records import Floats
from streamdet.offline.backtest.report.drawing import (
    ALERT,
    DAY_S,
    INCIDENTS,
    INK,
    NORMAL,
    mark_places,
)
from streamdet.offline.backtest.report.evidence import Evidence, Point, Sample
from streamdet.offline.backtest.report.scene import Axis, Unit, position_of
from streamdet.offline.backtest.summary import Summary

HIGHEST_SCORE_SHOWN = 1e6
COUNT_BARS = 160


def draw_timeline(summary: Summary, evidence: Evidence) -> Figure:
    figure = Figure((11.4, 3.7), layout="constrained")
    scores, counts = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    normal, outliers = evidence.normal.points, evidence.outliers.points
    alerts = outliers + evidence.peaks.points() if evidence.outliers.stride > 1 else outliers
    by_time = _has_times(normal + alerts)
    left, right = _span(_places(normal + alerts, by_time))
    heights = np.minimum([point.score for point in normal + alerts], HIGHEST_SCORE_SHOWN)
    top = max(2.0, 1.3 * heights.max())
    for points, colour, size, alpha, name in (
        (normal, NORMAL, 4, 0.45, "record"),
        (alerts, ALERT, 14 if len(alerts) < 500 else 7, 0.85, "alert"),
    ):
        places = np.clip(_places(points, by_time), left, right)
        shown = np.minimum([point.score for point in points], HIGHEST_SCORE_SHOWN)
        scores.scatter(
            places, shown, size, colour, alpha=alpha, linewidths=0, label=name, rasterized=True
        )
    scores.axhline(1, color=INK, linewidth=0.9, linestyle=(0, (4, 3)), label="threshold")
    for kind, colour in INCIDENTS.items():
        if spans := _incident_spans(summary, kind, by_time, right):
            bars = [(start, max(end - start, (right - left) / 400)) for start, end in spans]
            name = "incident" if kind == "outliers" else kind
            scores.broken_barh(
                bars, (0, top), color=colour, alpha=0.28, linewidth=0, zorder=0, label=name
            )
    _score_axis(scores, top)
    edges = np.linspace(left, right, COUNT_BARS + 1)
    flagged, labelled = (_tally(s, by_time, edges) for s in (evidence.outliers, evidence.anomalies))
    counts.stairs(flagged, edges, fill=True, color=ALERT, alpha=0.8)
    if labelled.any():
        counts.stairs(labelled, edges, color=INK, linewidth=0.8, label="labelled anomalies")
    counts.set(ylabel="count", xlim=(left - (right - left) / 100, right + (right - left) / 100))
    counts.set_ylim(0, 1.1 * max(1, flagged.max(), labelled.max()))
    counts.yaxis.set_major_locator(ticker.MaxNLocator(2, integer=True))
    figure.legend(loc="outside upper right", ncols=7, markerscale=2, handletextpad=0.4)
    unit = "time" if by_time else _unit(normal + alerts)
    mark_places(counts, unit)
    counts.set_xlabel("time (UTC)" if by_time else unit)
    figure.align_ylabels()
    return figure


def stream_axis(evidence: Evidence) -> Axis:
    if not (points := evidence.normal.points + evidence.outliers.points + evidence.peaks.points()):
        return Axis("row", 0.0)
    by_time = _has_times(points)
    last = _span(_places(points, by_time))[1]
    return Axis("time", last * DAY_S) if by_time else Axis(_unit(points), last)


def _has_times(points: Sequence[Point]) -> bool:
    times_s = np.array([point.time_s for point in points])
    is_known = np.isfinite(times_s).mean() > 0.5
    return bool(is_known and np.nanmax(times_s) - np.nanmin(times_s) > 0.01)


def _unit(points: Sequence[Point]) -> Unit:
    return "row" if points[0].model[0] is None else "offset"


def _places(points: Sequence[Point], by_time: bool) -> Floats:
    """Matplotlib counts time in days since 1970."""
    return np.array([p.time_s / DAY_S if by_time else p.position for p in points], dtype=float)


def _tally(sample: Sample, by_time: bool, edges: Floats) -> Floats:
    places = np.clip(_places(sample.points, by_time), edges[0], edges[-1])
    counts = np.histogram(places[np.isfinite(places)], edges)[0]
    return counts.astype(np.float64) * sample.stride


def _span(places: Floats) -> tuple[float, float]:
    """A stray time from 1970 is drawn at the edge, and does not squeeze all the others."""
    places = places[np.isfinite(places)]
    low, high = np.quantile(places, (0.01, 0.99), method="nearest")
    near = places[(places >= 2 * low - high) & (places <= 2 * high - low)]
    return float(near.min()), float(near.max() if high > low else near.max() + 1)


def _incident_spans(
    summary: Summary, kind: str, by_time: bool, last: float
) -> list[tuple[float, float]]:
    spans = []
    for incident in (i for i in summary.incidents.values() if i.type == kind):
        if by_time and incident.start:
            start, end = _days(incident.start), _days(incident.end or incident.start)
        elif not by_time:
            start, end = position_of(summary.openings[incident.id]), position_of(incident.source)
        else:
            continue
        # A silence that expired has no end either.
        is_endless = incident.status == "open" or (kind == "silent" and not incident.end)
        spans.append((start, last if is_endless else end))
    return spans


def _days(time: str) -> float:
    return datetime.fromisoformat(time).timestamp() / DAY_S


def _score_axis(axes: Axes, top: float) -> None:
    """Linear up to the threshold, and logarithmic above it."""
    axes.set_yscale("symlog", linthresh=1, linscale=max(0.5 * np.log10(top), 0.3))
    steps = (1, 2, 5) if top < 200 else (1,)
    ticks = [0, 0.5, *(step * 10**power for power in range(7) for step in steps)]
    shown = [tick for tick in ticks if tick <= top]
    axes.set_yticks(shown, [f"{tick:,}" for tick in shown])
    axes.set(ylabel="score", ylim=(0, top))
    axes.grid(axis="y")
