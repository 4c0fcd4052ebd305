"""`streamdet backtest`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streamdet.cli.commands import options
from streamdet.cli.commands.options import field
from streamdet.errors import UsageError, blaming
from streamdet.service.terminal import printable
lazy from streamdet.core.storage import refuse_overlap
lazy from streamdet.offline.backtest.run import Request, run_backtest
lazy from streamdet.offline.backtest.trials import file_trials, topic_trials


def backtest(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help=options.FILE_HELP)] = None,
    config: Annotated[
        list[Path] | None,
        typer.Option(
            "--config",
            "-c",
            metavar="FILE",
            help="A YAML file of settings. Repeat it to compare several.",
        ),
    ] = None,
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
    include: options.Include = None,
    incidents: Annotated[
        bool, typer.Option("--incidents", help="Print incidents instead of alerts.")
    ] = False,
    scores: Annotated[
        Path | None,
        typer.Option(metavar="OUT.csv", help="Write every record's score; OUT.jsonl gives JSON."),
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
    variants = {}
    for name, path in _named(config or []).items():
        with blaming(name):
            variants[name] = options.settings_from(
                path,
                brokers,
                topic,
                ignore=ignore,
                include=include,
                key=key,
                time=time,
                dates=dates,
            )
    topic = next(filter(None, (settings.input.topic for settings in variants.values())), None)
    if file is None and not topic:
        raise UsageError("Name a file, - for standard input, or a topic with -b and -t.")

    models = [settings.detector.model for settings in variants.values()]
    refuse_overlap([file, *(config or ()), *models], [scores, report])
    with ExitStack() as stack:
        if file is None:
            name, trials = f"the topic {topic}", topic_trials(variants, label, since)
        else:
            name = "standard input" if file == "-" else Path(file).name
            trials = file_trials(file, variants, label, decimal, stack, rereads=report is not None)
        run_backtest(trials, Request(name, normal or (), incidents, scores, report))


def _named(paths: list[Path]) -> dict[str | None, Path | None]:
    """The settings files by the shortest names that tell them apart. A lone one needs none."""
    if len(paths) < 2:
        return {None: paths[0] if paths else None}
    for names in ([path.name for path in paths], [str(path) for path in paths]):
        if len(set(names)) == len(paths):
            return dict(zip(map(printable, names), paths, strict=True))
    raise UsageError("A settings file is named twice; give each -c another file to compare.")
