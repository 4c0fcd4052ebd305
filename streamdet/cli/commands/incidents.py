"""`streamdet incidents`: list the open ones."""

import shutil
import sys
import textwrap

lazy import msgspec
lazy from rich.cells import cell_len

from streamdet.cli.commands.options import Brokers, Config, Name, Topic, settings_from
from streamdet.core.wording import counted
from streamdet.errors import UsageError
lazy from streamdet.kafka.client.clients import Cluster, job_name
lazy from streamdet.kafka.client.incidents import IncidentView, incidents_topic, read_open_incidents
lazy from streamdet.service.logs import start_logging
lazy from streamdet.service.terminal import printable


def incidents(
    config: Config = None, brokers: Brokers = None, topic: Topic = None, name: Name = None
) -> None:
    """List a job's open incidents, oldest first; as JSON lines when piped."""
    settings = settings_from(config, brokers, topic, name)

    start_logging(settings)
    job, cluster = job_name(settings), Cluster(settings)
    if not cluster.partition_count(incidents_topic(job)):
        raise UsageError(f"there is no topic {incidents_topic(job)}; check -t and --name")
    openings = read_open_incidents(cluster, job)
    if not sys.stdout.isatty():
        for opening in openings:
            sys.stdout.buffer.write(msgspec.json.format(opening.value, indent=-1) + b"\n")
        sys.stdout.buffer.flush()
    elif openings:
        print(_table([opening.incident for opening in openings]))
        print(f"\nThe job {job} has {counted(len(openings), 'open incident')}.")
    else:
        print(f"The job {job} has no open incidents.")


def _table(views: list[IncidentView]) -> str:
    """Ids and keys are arguments of other commands, so no cell is cut or folded."""
    rows = [["ID", "TYPE", "SINCE (UTC)", "ENTITY"]]
    for view in views:
        since = (view.start or "-")[:19].replace("T", " ")
        rows.append([printable(cell) for cell in (view.id, view.type, since, view.key or "-")])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    columns = max(shutil.get_terminal_size().columns, 40)
    lines = []
    for row, summary in zip(rows, ["", *(view.summary for view in views)], strict=True):
        cells = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        lines.append("  ".join(cells).rstrip())
        lines += [f"    {line}" for line in textwrap.wrap(printable(summary), columns - 4)]
    return "\n".join(lines)
