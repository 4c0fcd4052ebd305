"""`streamdet notify`: forward a job's incidents."""

import re
from typing import Annotated

import typer

from streamdet.cli.commands.options import Brokers, Config, Name, Topic
from streamdet.cli.commands.signals import stop_on_signals
from streamdet.errors import UsageError
lazy from streamdet.config.load import load_settings
lazy from streamdet.notify.notifier import Notifier
lazy from streamdet.service.logs import start_logging


def notify(
    config: Config = None,
    brokers: Brokers = None,
    topic: Topic = None,
    name: Name = None,
    alertmanager: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Alertmanager's address. Repeat it for each instance."),
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="An address to post each incident to.")
    ] = None,
) -> None:
    """Forward a job's incidents to Alertmanager or a webhook.

    Other users of this machine can see flags, so give a secret address as '${file:PATH}'.
    """
    if any(re.search("://[^/]*@", address) for address in [*(alertmanager or ()), webhook or ""]):
        raise UsageError(
            "other users of this machine can see a login in a flag; pass '${file:PATH}', or set "
            "STREAMDET_NOTIFY__ALERTMANAGER or STREAMDET_NOTIFY__WEBHOOK"
        )

    job = {"kafka": {"bootstrap.servers": brokers}, "name": name, "input.topic": topic}
    addresses = {"alertmanager": alertmanager or None, "webhook": webhook}
    settings = load_settings(config, {**job, "notify": addresses})
    start_logging(settings)
    notifier = Notifier(settings)
    stop_on_signals(notifier.stop)
    notifier.run()
