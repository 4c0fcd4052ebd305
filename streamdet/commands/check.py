"""`streamdet check`."""

from streamdet.commands.options import Brokers, Config, Name, Topic, settings_from


def check(
    config: Config = None, brokers: Brokers = None, topic: Topic = None, name: Name = None
) -> None:
    """Test the settings, access and a sample of the topic. Changes nothing."""
    settings = settings_from(config, brokers, topic, name)

    from streamdet.check.run import run_check

    run_check(settings)
