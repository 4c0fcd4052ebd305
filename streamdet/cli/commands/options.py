"""The options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from streamdet.config.job import Settings

Config = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="A YAML file of settings.")
]
Brokers = Annotated[
    str | None,
    typer.Option("--brokers", "-b", metavar="HOST:PORT", help="Kafka's bootstrap servers."),
]
Topic = Annotated[
    str | None, typer.Option("--topic", "-t", metavar="TOPIC", help="The topic of records.")
]
Name = Annotated[
    str | None,
    typer.Option("--name", metavar="JOB", help="The job's name; by default, the topic's."),
]
Key = Annotated[
    str | None, typer.Option(metavar="FIELD", help="Give each value of this field its own model.")
]
Time = Annotated[str | None, typer.Option(metavar="FIELD", help="The field with the event time.")]


def settings_from(
    config: Path | None,
    brokers: str | None = None,
    topic: str | None = None,
    name: str | None = None,
    flags: Mapping[str, object] | None = None,
) -> "Settings":
    """The settings that the shared options give, with a command's own `flags` by dotted name."""
    from streamdet.config.load import load_settings

    shared = {"kafka": {"bootstrap.servers": brokers}, "input.topic": topic, "name": name}
    return load_settings(config, {**shared, **(flags or {})})
