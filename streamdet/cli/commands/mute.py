"""`streamdet mute`: sit out maintenance."""

from contextlib import suppress
from typing import Annotated

import typer

from streamdet.cli.commands.on_call import connect, moment, say, show
from streamdet.cli.commands.options import Brokers, Config, Name, Topic
from streamdet.errors import DeniedError, SnapshotError, UsageError
lazy from streamdet.config.duration import parse_duration_s
lazy from streamdet.kafka.client.on_call import OnCall
lazy from streamdet.offline.inspect.search import require_match
lazy from streamdet.offline.inspect.snapshots import saved_kinds


def mute(
    key: Annotated[
        str | None,
        typer.Argument(
            metavar="[KEY]",
            help="A key, a glob such as 'web-*', or series such as '{host=web-3}'. "
            "Without it, the mutes are listed.",
        ),
    ] = None,
    duration: Annotated[str, typer.Option("--for", metavar="2h", help="How long.")] = "1h",
    config: Config = None,
    brokers: Brokers = None,
    topic: Topic = None,
    name: Name = None,
) -> None:
    """Stop an entity's alerts and incidents for a while. Its model learns nothing meanwhile."""
    duration_s, job = parse_duration_s(duration), connect(config, brokers, topic, name)
    if key is None:
        rows: list[dict[str, str | None]] = [
            {"key": m.key, "until": moment(m.until_s)} for m in job.mutes
        ]
        show(rows, "{key} is muted until {until}.", f"The job {job.job} has no mutes.")
        return
    say(f"Muted {key} until {moment(job.mute(key, duration_s).until_s)}.")
    if not job.has_run:
        say(f"The job {job.job} has not run yet; check -t and --name if it should have.")
    elif cause := _why_unmatched(job, key):
        say(f"It matches nothing so far: {cause}. `streamdet unmute` takes it back.")


def _why_unmatched(job: OnCall, key: str) -> str | None:
    """The mute stands all the same, since its entity may be too new for the last snapshot."""
    try:
        with suppress(DeniedError, SnapshotError):
            require_match(saved_kinds(job.cluster, job.settings), key, job.job)
    except UsageError as error:
        return str(error)
    return None
