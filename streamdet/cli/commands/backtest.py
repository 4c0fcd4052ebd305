"""`streamdet backtest`."""

from pathlib import Path
from typing import Annotated

import typer

from streamdet.cli.commands import options
from streamdet.cli.commands.options import field
from streamdet.errors import UsageError


def backtest(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help=options.FILE_HELP)] = None,
    config: options.Config = None,
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="7d", help="How much of the topic's history to read; by default, all."
        ),
    ] = None,
    key: options.Key = None,
    time: options.Time = None,
    label: Annotated[
        str | None, field("Leave this field out, and measure quality against it.")
    ] = None,
    normal: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label that means normal, if not 0, false or normal."),
    ] = None,
    ignore: options.Ignore = None,
    incidents: Annotated[
        bool, typer.Option("--incidents", help="Print incidents instead of alerts.")
    ] = False,
    scores: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write every record's score.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write a page of charts.")
    ] = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
) -> None:
    """Run the worker's detection over a file, or over a topic's history, and change nothing."""
    if file is not None and (brokers or topic or since):
        raise UsageError("Name a file, or a topic with -b, -t and --since, but not both.")
    settings = options.settings_from(
        config, brokers, topic, ignore=ignore, key=key, time=time, dates=dates
    )
    if file is None and not settings.input.topic:
        raise UsageError("Name a file, - for standard input, or a topic with -b and -t.")

    from streamdet.core.storage import refuse_overlap
    from streamdet.ingest.files.reading import read_file
    from streamdet.offline.backtest.replay import Job, read_model
    from streamdet.offline.backtest.run import Request, run_backtest

    refuse_overlap([file, config, settings.detector.model], [scores, report])
    trained, fields = read_model(settings)
    if file is None:
        from streamdet.offline.backtest.history import read_history

        partitions, chunks = read_history(settings, since, label, fields)
        name = f"the topic {settings.input.topic}"
    else:
        partitions, name = 1, "standard input" if file == "-" else Path(file).name
        chunks = read_file(file, settings.input, label=label, fields=fields, decimal=decimal)
    request = Request(name, normal or (), incidents, scores, report)
    run_backtest(Job(settings, trained, partitions), chunks, request)
