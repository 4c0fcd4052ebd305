"""A signal with its band and its alerts, around an incident."""

from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streamdet.core.records import Floats
from streamdet.offline.backtest import wording
from streamdet.offline.backtest.report.drawing import (
    ALERT,
    BAND,
    CENTRE,
    DAY_S,
    INCIDENTS,
    MUTED,
    as_address,
    mark_places,
    styled,
)
from streamdet.offline.backtest.report.scene import Axis, CrowdScene, Scene
from streamdet.offline.backtest.report.trace import HIGH, IS_ALERT, LOW, PLACE, VALUE
from streamdet.service.terminal import printable

Range = tuple[float, float]
_WIDTH_IN, _TITLE_IN, _FOOT_IN = 11.4, 0.3, 0.42
_FARTHEST = 1e100
"""Larger values are drawn at the edge, like infinities."""
_REACH = 4.0
"""How far past the band a wide view follows the values, in heights of the band."""
_MOST_LABEL_CHARS = 64
_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"))


def draw_scene(scene: Scene) -> str | None:
    """As an address. None if no record from around the incident was read."""
    with styled():
        figure = _draw_crowd(scene) if isinstance(scene, CrowdScene) else _draw_signals(scene)
        return as_address(figure) if figure else None


def _draw_signals(scene: Scene) -> Figure | None:
    traces = [(signal.wide.points(), signal.close.points()) for signal in scene.signals]
    rows = [
        (label, *pair) for label, pair in zip(scene.labels, traces, strict=True) if len(pair[0])
    ]
    if not rows:
        return None
    span = _first_place(scene, rows[0][1]), scene.end
    wide, close = extent([row[1] for row in rows], span), extent([row[2] for row in rows], span)
    has_close_up = 2.5 * (close[1] - close[0]) < wide[1] - wide[0]
    figure, grid = panels(len(rows), (2.3, 1) if has_close_up else (1,))
    for (label, *pair), row in zip(rows, grid, strict=True):
        for axes, points, view in zip(row, pair, (wide, close), strict=False):
            is_whole = axes is row[-1]
            draw_signal(axes, points, scene.axis, span if is_whole else None, scene.is_of_many)
            shade(axes, span, view, scene.axis, scene.incident.type)
            frame(axes, view, scene.axis, 6 if view is close else 11, is_last=row is grid[-1])
        name(row[0], label)
    if has_close_up:
        grid[0][1].set_title("close-up", loc="left", fontsize=9, color=MUTED, pad=4, y=1)
    return figure


def _draw_crowd(scene: CrowdScene) -> Figure:
    figure, ((axes,),) = panels(1, (1,))
    axes.stairs(
        scene.counts,
        _drawn(scene.edges, scene.axis),
        fill=True,
        facecolor=BAND,
        edgecolor=CENTRE,
        linewidth=1,
    )
    view = max(scene.edges[0], scene.seen[0]), min(scene.edges[-1], max(scene.seen[1], scene.end))
    view = view if view[0] < view[1] else (scene.edges[0], scene.edges[-1])
    shade(axes, (scene.start, scene.end), view, scene.axis, "silent")
    frame(axes, view, scene.axis)
    name(axes, f"{scene.labels[0]}, per {wording.span(scene.bar)}")
    return figure


def panels(
    rows: int, widths: Sequence[float], row_in: float = 1.3
) -> tuple[Figure, list[list[Axes]]]:
    """With fixed margins, so that the charts of a page line up."""
    height = rows * (row_in + _TITLE_IN) + _FOOT_IN
    margins = {
        "left": 0.06,
        "right": 0.98,
        "top": 1 - _TITLE_IN / height,
        "bottom": _FOOT_IN / height,
    }
    figure = Figure((_WIDTH_IN, height))
    grid = figure.subplots(
        rows,
        len(widths),
        squeeze=False,
        width_ratios=widths,
        gridspec_kw=margins | {"hspace": _TITLE_IN / row_in, "wspace": 0.15},
    )
    return figure, [list(row) for row in grid]


def draw_signal(
    axes: Axes, points: Floats, axis: Axis, in_full: Range | None = None, as_dots: bool = False
) -> None:
    """The values within `in_full` fit the chart, however far they go. Others may leave it."""
    if not len(points):
        return
    bottom, top = _heights(points, in_full)
    room = top - bottom
    shown = np.c_[_drawn(points[:, PLACE], axis), points[:, 1:]]
    shown[:, VALUE:IS_ALERT] = np.clip(shown[:, VALUE:IS_ALERT], bottom - room, top + room)
    places, values, low, high, _ = _broken_at_gaps(shown).T
    axes.fill_between(places, low, high, facecolor=BAND, edgecolor=BAND, linewidth=0.8, zorder=1.8)
    is_sparse = len(points) < 130
    axes.plot(
        places,
        values,
        color=CENTRE,
        linewidth=0 if as_dots else 1.0 if len(points) < 400 else 0.7 if len(points) < 900 else 0.4,
        marker="o" if is_sparse or as_dots else "",
        markersize=2.2,
        markeredgewidth=0,
    )
    alerts = shown[shown[:, IS_ALERT] > 0]
    sides = (alerts[:, VALUE] > top).astype(int) - (alerts[:, VALUE] < bottom)
    for side, marker in ((0, "o"), (1, "^"), (-1, "v")):
        if len(marked := alerts[sides == side]):
            axes.plot(
                marked[:, PLACE],
                np.clip(marked[:, VALUE], bottom, top),
                marker,
                color=ALERT,
                markersize=5 if side else 4.2 if is_sparse else 3.2,
                markeredgewidth=0,
                clip_on=False,
            )
    axes.set_ylim(bottom, top)
    _note_overflow(axes, points[:, VALUE], bottom, top)


def shade(axes: Axes, span: Range, view: Range, axis: Axis, kind: str) -> None:
    """An incident of one record still gets a stripe."""
    spare = max((view[1] - view[0]) / 160 - (span[1] - span[0]), 0) / 2
    left, right = _drawn(np.array([span[0] - spare, span[1] + spare]), axis)
    axes.axvspan(left, right, color=INCIDENTS[kind], alpha=0.3, linewidth=0, zorder=0)


def frame(
    axes: Axes, view: Range, axis: Axis, most_ticks: int = 11, *, is_last: bool = True
) -> None:
    spare = (view[1] - view[0]) / 100
    axes.set_xlim(*_drawn(np.array([view[0] - spare, view[1] + spare]), axis))
    mark_places(axes, axis.unit, most_ticks)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=(1, 2, 5, 10), min_n_ticks=3))
    largest = max(map(abs, axes.get_ylim()))
    axes.yaxis.set_major_formatter(lambda value, _: _tick_text(value, largest))
    axes.tick_params(labelsize=8.5, labelbottom=is_last)
    axes.xaxis.get_offset_text().set(fontsize=8.5, visible=is_last)
    if is_last and not axis.by_time:
        axes.set_xlabel(axis.unit, fontsize=8.5, labelpad=1, loc="right")
    axes.grid(axis="y")


def name(axes: Axes, label: str) -> None:
    text = printable(label)
    text = text if len(text) <= _MOST_LABEL_CHARS else f"{text[: _MOST_LABEL_CHARS - 1]}…"
    axes.set_title(text, loc="left", fontsize=9.5, fontweight="bold", pad=4, y=1)


def extent(traces: Sequence[Floats], span: Sequence[float] = ()) -> Range:
    places = np.concatenate([*(points[:, PLACE] for points in traces), span])
    first, last = float(places.min()), float(places.max())
    return (first, last) if first < last else (first - 1, last + 1)


def _note_overflow(axes: Axes, values: Floats, bottom: float, top: float) -> None:
    """Or the chart's edge would pass for the value."""
    ends = (("up", values.max(), values.max() > top), ("down", values.min(), values.min() < bottom))
    if notes := [f"{way} to {wording.reading(float(end))}" for way, end, is_out in ends if is_out]:
        text = f"off the chart {' and '.join(notes)}"
        axes.set_title(text, loc="right", fontsize=8.5, color=MUTED, pad=4, y=1)


def _first_place(scene: Scene, points: Floats) -> float:
    """Without times, a stuck field's incident knows only the row at which it was noticed."""
    earlier = points[points[:, PLACE] <= scene.start]
    if scene.axis.by_time or scene.incident.type != "stuck" or not len(earlier):
        return scene.start
    moves = np.flatnonzero(earlier[:, VALUE] != earlier[-1, VALUE])
    return float(earlier[moves[-1] + 1 if len(moves) else 0, PLACE])


def _drawn(places: Floats, axis: Axis) -> Floats:
    return places / DAY_S if axis.by_time else places


def _heights(points: Floats, in_full: Range | None) -> Range:
    """One spike must not flatten the band, and nor must a counter's totals from before it was
    known as one, after which its band began anew."""
    places, values = points[:, PLACE], points[:, VALUE]
    has_band, is_sane = ~np.isnan(points[:, LOW]), np.abs(values) < _FARTHEST
    if len(restarts := np.flatnonzero(has_band[1:] & ~has_band[:-1])):
        has_band[: restarts[-1]] = False
    bands = points[has_band][:, [LOW, HIGH]]
    if len(bands := bands[(np.abs(bands) < _FARTHEST).all(axis=1)]):
        # A young model's band may be vast for an hour.
        kept = np.array([np.quantile(bands[:, 0], 0.15), np.quantile(bands[:, 1], 0.85)])
        reach = _REACH * (np.ptp(kept) or np.inf)
        is_shown = has_band | (np.abs(values - np.median(kept)) < reach / 2)
        near = np.clip(values[is_sane & is_shown], kept.min() - reach, kept.max() + reach)
        first, last = in_full or (np.inf, -np.inf)
        kept = np.r_[kept, near, values[is_sane & (first <= places) & (places <= last)]]
        spare = 0.2 * float(np.ptp(kept))
        kept = np.r_[kept, np.clip(bands.ravel(), kept.min() - spare, kept.max() + spare)]
    else:
        kept = values[is_sane] if is_sane.any() else np.zeros(1)
    bottom, top = float(kept.min()), float(kept.max())
    spare = max(0.06 * (top - bottom), 1e-9 * abs(top)) if top > bottom else 0.05 * abs(top) or 1.0
    return bottom - spare, top + spare


def _broken_at_gaps(points: Floats) -> Floats:
    """A line across a silence would show records that never came."""
    steps = np.diff(points[:, PLACE])
    if len(steps) < 10:
        return points
    longest = max(4 * np.quantile(steps, 0.95), steps.sum() / 300)
    return np.insert(points, np.flatnonzero(steps > longest) + 1, np.nan, axis=0)


def _tick_text(value: float, largest: float) -> str:
    size, prefix = next((pair for pair in _PREFIXES if largest >= pair[0] and value), (1, ""))
    return f"{value:.6g}" if largest >= 1e15 else f"{value / size + 0.0:,.8g} {prefix}".strip()
