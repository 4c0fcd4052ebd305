"""What the commands for mutes and lessons share."""

import json
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from streamdet.cli.commands.options import settings_from
from streamdet.service.terminal import printable
lazy from streamdet.kafka.client.on_call import OnCall
lazy from streamdet.service.logs import start_logging


def connect(
    config: Path | None, brokers: str | None, topic: str | None, name: str | None
) -> OnCall:
    settings = settings_from(config, brokers, topic, name)

    start_logging(settings)
    return OnCall(settings)


def moment(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M:%S} UTC"


def say(sentence: str) -> None:
    print(printable(sentence))


def show(rows: Iterable[dict[str, str | None]], line: str, none: str) -> None:
    """A sentence for each row on a terminal, and JSON lines elsewhere."""
    lines = [
        line.format_map({n: cell or "" for n, cell in row.items()}).rstrip()
        if sys.stdout.isatty()
        else json.dumps(row)
        for row in rows
    ]
    for text in lines or [none] * sys.stdout.isatty():
        say(text)
