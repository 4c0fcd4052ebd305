"""`streamdet train`."""

from pathlib import Path
from typing import Annotated

import typer

from streamdet.cli.commands import options
from streamdet.cli.commands.options import field
from streamdet.errors import UsageError
lazy from streamdet.core.storage import refuse_overlap
lazy from streamdet.ingest.files.reading import read_file
lazy from streamdet.offline.training.run import Request, run_training


def train(
    file: Annotated[str, typer.Argument(metavar="FILE", help=options.FILE_HELP)],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    config: options.Config = None,
    label: Annotated[
        str | None,
        field("Records that this field marks as faults are left out, and classes drive LVQ3."),
    ] = None,
    normal: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Learn only from this label. Repeat it for classes."),
    ] = None,
    classes: Annotated[
        bool, typer.Option("--classes", help="Every label is a class of normal records.")
    ] = False,
    size: Annotated[
        int | None, typer.Option(min=1, max=512, help="The most codewords; by default, 32.")
    ] = None,
    key: Annotated[
        list[str] | None, field("The entity's field, which is not scored. One model serves all.")
    ] = None,
    time: Annotated[str | None, field("The time's field, which is not scored.")] = None,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
) -> None:
    """Train a codebook on normal records, so that a job can alert from its first record."""
    if normal and classes:
        raise UsageError("Use --normal to name the normal labels, or --classes if all are normal.")
    settings = options.settings_from(config, ignore=ignore, key=key, time=time, dates=dates)

    refuse_overlap([file, config], [out])
    # Training uses no times, so it neither looks for a time field nor speaks of one.
    reading = settings.input.model_copy(update={"time": settings.input.time or "none"}).fixed()
    chunks = read_file(file, reading, label=label, decimal=decimal)
    run_training(settings, chunks, Request(out, label, size, normal or (), classes))
