"""`streamdet inspect`: what a live model holds as normal."""

from pathlib import Path
from typing import Annotated

import typer

from streamdet.cli.commands.options import Brokers, Config, Name, Topic, settings_from
from streamdet.errors import UsageError
lazy from streamdet.config.duration import parse_duration_s
lazy from streamdet.core.storage import refuse_overlap
lazy from streamdet.offline.inspect.run import run_inspect


def inspect(
    key: Annotated[
        str | None,
        typer.Argument(
            metavar="[KEY]",
            help="An entity, a glob or a selector like '{host=a}'. By default, all are listed.",
        ),
    ] = None,
    config: Config = None,
    brokers: Brokers = None,
    topic: Topic = None,
    name: Name = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Draw the entity's signals, bands and incidents."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="7d",
            help="How much history the report reads; by default 7d, or 28d with a weekly season.",
        ),
    ] = None,
) -> None:
    """Show what a job holds as normal for an entity, and change nothing."""
    if since and not report:
        raise UsageError("--since says how much history a report draws, so add --report OUT.html")
    since_s = parse_duration_s(since) if since else None
    refuse_overlap([config], [report])
    settings = settings_from(config, brokers, topic, name)

    run_inspect(settings, key, report, since_s)
