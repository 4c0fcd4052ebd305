"""The demo's live picture."""

from collections import deque
from datetime import datetime

import numpy as np
from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from streamdet.core.outcomes import Alert, Incident
from streamdet.offline.demo.plant import PUMPS, SILENCE
from streamdet.offline.demo.tour import ALERTS, TOPIC, Tour

RATE_COMMITS = 8
LINES_AROUND_ALERTS = 17
MOST_ALERT_LINES = 14
WIDE_COLUMNS = 112
MOST_COLUMNS = 130
BARS = "▁▂▃▄▅▆▇█"


class View:
    def __init__(self, tour: Tour, seconds: float) -> None:
        self._tour = tour
        self._seconds = seconds
        self._counts: deque[tuple[float, int]] = deque(maxlen=RATE_COMMITS)

    def draw(self, elapsed_s: float, width: int, height: int) -> RenderableType:
        lines = max(min(height - LINES_AROUND_ALERTS, MOST_ALERT_LINES), 3)
        clock = Table.grid(padding=(0, 2), expand=True)
        clock.add_column(ratio=1)
        clock.add_row(
            ProgressBar(self._seconds, elapsed_s, complete_style="cyan", finished_style="cyan"),
            Text(f"{elapsed_s:.0f} of {self._seconds:g} s, Ctrl-C ends it", "dim"),
        )
        panel = Panel(
            Group(
                self._figures(elapsed_s),
                self._cycle(min(width, MOST_COLUMNS) - 4),
                "",
                self._alerts(lines, width >= WIDE_COLUMNS),
                clock,
            ),
            title=f"[bold]{PUMPS} pumps → topic {TOPIC} → streamdet → topic {ALERTS}",
            title_align="left",
            border_style="cyan",
            width=min(width, MOST_COLUMNS),
        )
        return Group(panel, "")  # The spare line takes the terminal's echo of Ctrl-C.

    def _figures(self, elapsed_s: float) -> Table:
        tour, scored = self._tour, self._tour.scored()
        rate = self._rate(elapsed_s, scored)
        figures = {
            "readings scored": Text(f"{scored:,}", "bold"),
            "a second": Text(f"{round(rate, -1):,.0f}", "bold"),
            "faults caught": Text(f"{tour.caught} of {len(tour.plant.faults)}", "bold green"),
            "others flagged": Text(f"{tour.others:,}", "bold yellow"),
        }
        table = Table.grid(expand=True)
        for _ in figures:
            table.add_column(justify="center", ratio=1)
        table.add_row(*figures.values())
        table.add_row(*figures, style="dim")
        return table

    def _cycle(self, width: int) -> Text:
        label = "pump-1's flow, last 2 days "
        flows = np.array(self._tour.flows)
        means = np.array(
            [part.mean() for part in np.array_split(flows, max(width - len(label), 2))]
        )
        heights = np.interp(means, (means.min(), means.max()), (0, len(BARS) - 1)).round()
        return Text.assemble((label, "dim"), ("".join(BARS[int(h)] for h in heights), "cyan"))

    def _rate(self, elapsed_s: float, scored: int) -> float:
        """The worker's count moves only when it commits, so time it from move to move."""
        if not self._counts or scored != self._counts[-1][1]:
            self._counts.append((elapsed_s, scored))
        (first_s, first), (last_s, last) = self._counts[0], self._counts[-1]
        return (last - first) / (last_s - first_s) if last_s > first_s else 0

    def _alerts(self, lines: int, has_time: bool) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
        if has_time:
            table.add_column("Plant time", style="dim", width=10)
        table.add_column("Pump", style="cyan", width=6)
        table.add_column("Score", style="bold red", justify="right", width=5)
        table.add_column("Why", ratio=1, no_wrap=True)
        table.add_column("Planted", width=18)
        alerts = list(self._tour.recent)[-lines:]
        for alert in alerts:
            table.add_row(*self._cells(alert)[0 if has_time else 1 :])
        for _ in range(lines - len(alerts) + 1):
            table.add_row("")
        return table

    def _cells(self, alert: Alert | Incident) -> list[Text]:
        why = Text(alert.summary)
        why.highlight_words([reason.field for reason in alert.why], "bold")
        if isinstance(alert, Alert):
            time, score, fault = alert.time, f"{alert.score:.1f}", self._tour.fault_of(alert)
        else:
            time, score, fault = alert.start, "", SILENCE
        return [
            Text(f"{datetime.fromisoformat(time):%a %H:%M}" if time else ""),
            Text(alert.key or ""),
            Text(score),
            why,
            Text(fault, "green") if fault else Text("nothing", "yellow"),
        ]
