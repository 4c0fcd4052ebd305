"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

lazy from streamdet.config.job import Settings
lazy from streamdet.config.load import load_settings


def field(meaning: str) -> Any:
    """An option that names a field. What it does with it differs by command."""
    return typer.Option(metavar="FIELD", help=meaning)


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
    list[str] | None, field("Give each value of this field its own model. Repeat it for several.")
]
Time = Annotated[
    str | None, field("The field with the event time, or none; by default, an evident one.")
]
Ignore = Annotated[list[str] | None, field("Leave this field out. Repeat it, or use commas.")]
Include = Annotated[
    list[str] | None, field("Copy this field into each alert. Repeat it, or use commas.")
]
_DOUBT_PANEL = "Where a file is ambiguous"
Decimal = Annotated[
    Literal["point", "comma"] | None,
    typer.Option(help="The decimal mark, as in 1,234.", rich_help_panel=_DOUBT_PANEL),
]
Dates = Annotated[
    Literal["day-first", "month-first"] | None,
    typer.Option(help="The order in dates like 01/02/2026.", rich_help_panel=_DOUBT_PANEL),
]
FILE_HELP = (
    "CSV, TSV, JSON, JSON Lines, Parquet, .npy, .npz, line protocol or OTLP, gzipped or not; "
    "- reads standard input."
)


def settings_from(
    config: Path | None,
    brokers: str | None = None,
    topic: str | None = None,
    name: str | None = None,
    ignore: list[str] | None = None,
    include: list[str] | None = None,
    **of_input: str | list[str] | None,
) -> Settings:
    """The settings that the shared options give."""
    section = {"topic": topic, "ignore": _names(ignore), **of_input}
    flags = {"kafka": {"bootstrap.servers": brokers}, "name": name, "input": section}
    return load_settings(config, flags | {"output.include": _names(include)})


def _names(options: list[str] | None) -> list[str] | None:
    return [name.strip() for names in options or () for name in names.split(",")] or None
