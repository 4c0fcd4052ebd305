"""`streamdet produce`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from streamdet.cli.commands import options
from streamdet.cli.commands.options import field
from streamdet.core.wording import counted
lazy from streamdet.config.detector import Rule
lazy from streamdet.ingest.files.outgoing import outgoing_messages
lazy from streamdet.kafka.client.clients import Cluster, input_topic
lazy from streamdet.kafka.client.produce import Sender
lazy from streamdet.service.logs import start_logging
lazy from streamdet.service.progress import Meter

DEFAULT_RETENTION_S = 7 * 86_400
OLD_TIMES = "These times are over a week old: see that the topic's retention.ms keeps them."


def produce(
    file: Annotated[str, typer.Argument(metavar="FILE", help=options.FILE_HELP)],
    config: options.Config = None,
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    key: Annotated[
        list[str] | None, field("The message key, which keeps an entity on one partition.")
    ] = None,
    time: Annotated[str | None, field("The Kafka timestamp; by default, now.")] = None,
    label: Annotated[str | None, field("A column of labels, which is not sent.")] = None,
    ignore: options.Ignore = None,
    partitions: Annotated[
        int, typer.Option(min=1, metavar="N", help="The partitions of a topic that is missing.")
    ] = 1,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
) -> None:
    """Send a file's rows to a topic as JSON."""
    settings = options.settings_from(
        config, brokers, topic, ignore=ignore, key=key, time=time, dates=dates
    )
    topic = input_topic(settings)
    # Only the flag withholds fields: a job's input.ignore says what not to score.
    reading = settings.input.model_copy(update={} if ignore else {"ignore": ()})
    reading = reading.with_rules({"*": Rule(counter=True)})
    start_logging(settings)
    sender = Sender(Cluster(settings), topic)
    expiry_s = datetime.now(UTC).timestamp() - DEFAULT_RETENTION_S
    is_first, unsent = True, []
    with Meter("Sending") as meter:
        for outgoing in outgoing_messages(file, reading, label, decimal):
            meter.tell(outgoing.notices)
            stamps = outgoing.messages.timestamps_s
            is_old = stamps is not None and bool((stamps < expiry_s).any())
            if is_first and sender.create_topic(partitions, keep_forever=is_old):
                kept = ", with no time limit on retention" if is_old else ""
                meter.tell([f"Created the topic {topic}{kept}."])
            elif is_first and is_old:
                meter.tell([OLD_TIMES])
            is_first = False
            sender.send(outgoing.messages)
            unsent += outgoing.rejects
            meter.advance(len(outgoing.messages.values), outgoing.progress)
        sent = sender.finish()
    if unsent:
        left_out = f"Left out {counted(len(unsent), 'record')} whose fields cannot be told apart"
        meter.tell([f"{left_out}, from row {unsent[0].position} on. {unsent[0].reason}"])
    meter.tell([f"Sent {counted(sent, 'record')} to {topic}."])
