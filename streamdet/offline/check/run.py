"""The steps of `streamdet check`. Each finding is printed as soon as it is known."""

import shutil
import sys
import textwrap
from contextlib import suppress

from streamdet.config.job import Settings
from streamdet.core.wording import counted
from streamdet.engine.partition import Recipe
from streamdet.errors import StreamdetError
from streamdet.ingest.formats.registry import open_registry
from streamdet.ingest.refusals import Unusable
from streamdet.kafka.client.access import check_access, check_regrouped_access
from streamdet.kafka.client.clients import Cluster, input_topic, job_name
from streamdet.kafka.client.history import history_spans
from streamdet.kafka.client.sample import read_sample
from streamdet.kafka.client.topics import JobTopics
from streamdet.offline.backtest.regrouped import regrouping_cause
from streamdet.offline.backtest.replay import read_model
from streamdet.offline.check.findings import (
    describe,
    require_read_alike,
    require_startable,
    require_usable,
)
from streamdet.offline.check.saved import saved_models
from streamdet.offline.check.survey import survey
from streamdet.service.logs import start_logging
from streamdet.service.terminal import printable

_HEADING_COLUMNS = 13


def run_check(settings: Settings) -> None:
    """Raises a StreamdetError if the job could not run as it is set up."""
    start_logging(settings)
    topic = input_topic(settings)
    registry = open_registry(settings.input)
    trained, fields = read_model(settings)
    _show("Settings", f"valid, for the job {job_name(settings)}")

    cluster = Cluster(settings)
    partitions = cluster.require_topic(topic)
    _show("Topic", f"{topic} at {cluster.servers}, with {counted(partitions, 'partition')}")
    problems = check_access(cluster, settings)
    for place, problem in enumerate(problems or ["nothing that the job needs is refused"]):
        _show("" if place else "Access", problem)

    sample = list(read_sample(cluster, settings))
    if registry and not sample:
        with suppress(Unusable):  # any answer about schema 1 shows that the registry is there
            registry(b"\0\0\0\0\1\0", None)
    found = survey(sample, settings, registry, fields)
    for heading, sentence in describe(found, settings, partitions, trained):
        _show(heading, sentence)
    if problems:
        raise StreamdetError(problems[0])
    require_usable(found)
    recipe = Recipe(settings, trained, registry)
    saved = saved_models(cluster, recipe)
    _check_regrouping(cluster, recipe, is_job_new=saved is None)
    if saved:
        if saved.choice:
            require_read_alike(found, saved.choice)
        _show(
            "Saved models", "they fit these settings, and the job keeps the fields that they have"
        )
        if saved.choice and any(c.time != saved.choice.time for c in found.choices.values()):
            kept = saved.choice.time or "Kafka's timestamp"
            _show("", f"it also keeps {kept} as the event time, until `streamdet reset`")
    else:
        require_startable(found, settings, trained, fields)


def _check_regrouping(cluster: Cluster, recipe: Recipe, *, is_job_new: bool) -> None:
    settings = recipe.settings
    spans = history_spans(cluster, input_topic(settings), None)
    if not (cause := regrouping_cause(cluster, recipe, spans, is_job_new=is_job_new)):
        return
    name = JobTopics(cluster, settings).regrouped
    _show("Regrouping", f"the job brings each entity onto one partition of {name}, since {cause}")
    _show("", "it would be quicker if the producer used the entity as the message key")
    problems = check_regrouped_access(cluster, settings, cause)
    for problem in problems:
        _show("Access", problem)
    if problems:
        raise StreamdetError(problems[0])


def _show(heading: str, sentence: str) -> None:
    line = f"{heading:{_HEADING_COLUMNS}}{printable(sentence)}"
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        line = textwrap.fill(line, width, subsequent_indent=" " * _HEADING_COLUMNS)
    print(line, flush=True)
