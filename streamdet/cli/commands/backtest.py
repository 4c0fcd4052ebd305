"""`streamdet backtest`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamdet.cli.commands.file_options import (
    FILE_HELP,
    Dates,
    Decimal,
    Ignore,
    input_flags,
    spelling_from,
)
from streamdet.cli.commands.options import Brokers, Config, Key, Time, Topic, settings_from
from streamdet.errors import UsageError

if TYPE_CHECKING:
    from streamdet.config.job import Settings
    from streamdet.core.records import Fields, Messages, Origin
    from streamdet.ingest.files.chunks import Chunk


def backtest(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help=FILE_HELP)] = None,
    config: Config = None,
    brokers: Brokers = None,
    topic: Topic = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="7d", help="How much of the topic's history to read; by default, all."
        ),
    ] = None,
    key: Key = None,
    time: Time = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="Leave this field out, and measure quality against it."),
    ] = None,
    normal: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label that means normal, if not 0, false or normal."),
    ] = None,
    ignore: Ignore = None,
    incidents: Annotated[
        bool, typer.Option("--incidents", help="Print incidents instead of alerts.")
    ] = False,
    scores: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write every record's score.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write a page of charts.")
    ] = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Run the worker's detection over a file, or over a topic's history, and change nothing."""
    if file is not None and (brokers or topic or since):
        raise UsageError("Name a file, or a topic with -b, -t and --since, but not both.")
    settings = settings_from(config, brokers, topic, flags=input_flags(key, time, ignore))
    if file is None and not settings.input.topic:
        raise UsageError("Name a file, - for standard input, or a topic with -b and -t.")

    from streamdet.core.storage import refuse_overlap
    from streamdet.ingest.files.reading import read_file
    from streamdet.offline.backtest.replay import Job, read_model
    from streamdet.offline.backtest.run import Request, run_backtest

    refuse_overlap([file, config, settings.detector.model], [scores, report])
    trained, fields = read_model(settings)
    if file is None:
        partitions, chunks = _history(settings, since, label, fields)
        name = f"the topic {settings.input.topic}"
    else:
        partitions, name = 1, "standard input" if file == "-" else Path(file).name
        spelling = spelling_from(decimal, dates)
        chunks = read_file(file, settings.input, label=label, fields=fields, spelling=spelling)
    request = Request(name, normal or (), incidents, scores, report)
    run_backtest(Job(settings, trained, partitions), chunks, request)


def _history(
    settings: "Settings", since: str | None, label: str | None, fields: "Fields | None"
) -> tuple[int, Iterator["Chunk"]]:
    """The topic's number of partitions, and its records."""
    from streamdet.config.duration import parse_duration_s
    from streamdet.core.records import Origin
    from streamdet.ingest.decoder import Decoder
    from streamdet.ingest.files.message_records import message_chunks
    from streamdet.ingest.formats.registry import open_registry
    from streamdet.kafka.client.clients import Cluster, input_topic
    from streamdet.kafka.client.history import history_spans, read_spans

    try:
        since_s = None if since is None else parse_duration_s(since)
    except ValueError as error:
        raise UsageError(f"--since: {error}") from None
    cluster, topic, registry = (
        Cluster(settings),
        input_topic(settings),
        open_registry(settings.input),
    )
    spans = history_spans(cluster, topic, since_s)
    total = sum(map(len, spans.values()))
    if not total:
        cure = "ask for a longer history with --since" if since else "send it some first"
        raise UsageError(f"The topic {topic} has no records to read; {cure}.")

    def batches() -> Iterator[tuple["Origin", "Messages", float]]:
        done = 0
        for partition, messages in read_spans(cluster, settings, spans):
            done += len(messages.values)
            yield Origin(topic, partition), messages, min(done / total, 1)

    def new_decoder() -> Decoder:
        return Decoder(settings.input, fields, registry, extra=label)

    return len(spans), message_chunks(batches(), new_decoder)
