"""`streamdet check`."""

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
lazy from streamdet.offline.check.run import run_check


def check(
    config: Config = None,
    brokers: Brokers = None,
    topic: Topic = None,
    name: Name = None,
    key: Key = None,
    time: Time = None,
    include: Include = None,
) -> None:
    """Test the settings, access and a sample of the topic. Changes nothing."""
    settings = settings_from(config, brokers, topic, name, include=include, key=key, time=time)

    run_check(settings)
