"""The look that the charts share, and their way into the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

INK, MUTED, GRID = "#1c2733", "#66727f", "#e3e8ee"
NORMAL, ALERT, CENTRE = "#5b8db8", "#d7352b", "#1d4e79"
INCIDENTS = {"outliers": "#f5b942", "stuck": "#9b6bd3", "silent": "#7d8b99"}
DOTS_PER_INCH = 170

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # Field names may hold dollar signs.
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "svg.hashsalt": "streamdet",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.edgecolor": "#b9c2cc",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "grid.color": GRID,
    "legend.frameon": False,
    "timezone": "UTC",
}


@contextmanager
def styled() -> Iterator[None]:
    with (
        matplotlib.rc_context(matplotlib.rcParamsDefault),
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def as_address(figure: Figure) -> str:
    """An SVG shown as an image runs no script, whatever text it holds."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=DOTS_PER_INCH, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
