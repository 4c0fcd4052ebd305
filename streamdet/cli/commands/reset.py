"""`streamdet reset`: forget a job's models."""

from typing import Annotated

import typer

from streamdet.cli.commands.options import Brokers, Config, Name, Topic, settings_from
from streamdet.errors import UsageError
lazy from streamdet.kafka.worker.reset import Reset
lazy from streamdet.service.logs import start_logging


def reset(
    config: Config = None,
    brokers: Brokers = None,
    topic: Topic = None,
    name: Name = None,
    rewind: Annotated[
        bool,
        typer.Option("--rewind", help="Also go back to the earliest offset, and alert again."),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Forget a job's models. Its next run learns anew from where the job stopped."""
    settings = settings_from(config, brokers, topic, name)

    start_logging(settings)
    plan = Reset(settings)
    try:
        question = f"Forget all models of the job {plan.job}? This cannot be undone."
        agreed = yes or typer.confirm(question, err=True)
    except typer.Abort:
        raise UsageError("nothing was reset, as no answer came; pass --yes to go ahead") from None
    if not agreed:
        typer.echo("Nothing was reset.", err=True)
        raise typer.Exit(1)
    plan.forget(rewind=rewind)
    start = "the earliest offset" if rewind else "where it stopped"
    typer.echo(f"The job {plan.job} has no models now; its next run learns anew from {start}.")
