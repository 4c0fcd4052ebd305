"""A backtest's results as tables on a terminal."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamdet.offline.backtest import wording
from streamdet.offline.backtest.comparison import Cells
from streamdet.offline.backtest.summary import Summary
from streamdet.service.terminal import printable

INCIDENT_ROWS = 20
WIDE_COLUMNS = 110


def alert_table(summary: Summary) -> Table | None:
    alerts = summary.top_alerts
    if not alerts:
        return None
    title = "Alerts, highest score first"
    if summary.outliers > len(alerts):
        title = f"{len(alerts)} top alerts of {summary.outliers:,} (pipe to get all)"
    columns = {
        "Row" if "row" in alerts[0].source else "Offset": [wording.place(a.source) for a in alerts],
        "Time (UTC)": [wording.moment(alert.time) for alert in alerts],
        "Key": [alert.key or "" for alert in alerts],
        "Score": [wording.score_text(alert.score) for alert in alerts],
        "Why": [alert.summary for alert in alerts],
        "Record": ["; ".join(wording.included(alert)) for alert in alerts],
    }
    if Console().width < WIDE_COLUMNS:  # Two columns of sentences would each get a word a line.
        pairs = zip(columns["Why"], columns.pop("Record"), strict=True)
        columns["Why"] = [f"{why} ({record})" if record else why for why, record in pairs]
    return _table(title, columns)


def incident_table(summary: Summary) -> Table | None:
    incidents = summary.gravest_incidents(INCIDENT_ROWS)
    if not incidents:
        return None
    title = "Incidents"
    if summary.incidents_opened > len(incidents):
        title = (
            f"The largest {len(incidents)} of {summary.incidents_opened:,} incidents "
            "(pipe to get all)"
        )
    columns: dict[str, list[str]] = {
        "Start (UTC)": [wording.moment(incident.start) for incident in incidents],
        "Lasted": [wording.lasted(incident) for incident in incidents],
        "Row": ["" if i.start else wording.place(summary.openings[i.id]) for i in incidents],
        "Key": [incident.key or "" for incident in incidents],
        "Type": [incident.type for incident in incidents],
        "Records": [wording.size(incident) for incident in incidents],
        "Peak": [wording.peak(incident) for incident in incidents],
        "Outcome": [wording.ending(incident) for incident in incidents],
        "Why": [incident.summary for incident in incidents],
    }
    if Console().width < WIDE_COLUMNS:  # The sentence says the most, and needs the room.
        del columns["Type"], columns["Peak"]
        if any(columns["Lasted"]):
            del columns["Records"]
    return _table(title, columns)


def comparison_table(names: Sequence[str], groups: Mapping[str, Cells]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column(overflow="fold")
    for name in names:
        table.add_column(Text(printable(name), "cyan"), justify="right", overflow="fold")
    for heading, rows in groups.items():
        table.add_row(Text(heading, "bold"))
        for row, cells in rows.items():
            table.add_row(*(Text(printable(cell)) for cell in (f"  {row}", *cells)))
    return table


def show(table: Table | None, *, stderr: bool = False) -> None:
    if table:
        Console(stderr=stderr).print("", table, "")


def _table(title: str, columns: dict[str, list[str]]) -> Table:
    """Empty columns are left out, and only keys and sentences wrap."""
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
    )
    for name in shown:
        is_number = name in ("Row", "Offset", "Score", "Lasted", "Records", "Peak")
        wraps = name in ("Why", "Key", "Record")
        table.add_column(
            name,
            justify="right" if is_number else "left",
            style={"Score": "bold red", "Peak": "bold red", "Key": "cyan"}.get(name, ""),
            no_wrap=not wraps,
            overflow="fold",
        )
    for cells in zip(*shown.values(), strict=True):
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
