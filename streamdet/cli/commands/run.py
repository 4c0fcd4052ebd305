"""`streamdet run`: the worker."""

import os
from typing import Annotated

import typer

from streamdet.cli.commands.options import (
    Brokers,
    Config,
    Include,
    Key,
    Name,
    Time,
    Topic,
    settings_from,
)
from streamdet.cli.commands.signals import stop_on_signals
lazy from streamdet.kafka.worker.worker import Worker
lazy from streamdet.service.logs import start_logging


def run(
    config: Config = None,
    brokers: Brokers = None,
    topic: Topic = None,
    name: Name = None,
    key: Key = None,
    time: Time = None,
    include: Include = None,
    exit_at_end: Annotated[
        bool,
        typer.Option("--exit-at-end", help="Stop at the end of the topic as it was at the start."),
    ] = False,
) -> None:
    """Score a topic's records, and publish the outliers to the topic NAME.alerts."""
    settings = settings_from(config, brokers, topic, name, include=include, key=key, time=time)

    start_logging(settings)
    worker = Worker(settings, exit_at_end=exit_at_end)
    stop_on_signals(worker.stop)
    worker.run()
    if worker.left_compiling:
        os._exit(0)  # an ordinary exit would wait for the compiler's thread
