"""Runs a job again, undisturbed, and counts what the faults changed in its output."""

import json
import logging
import sys
from collections import Counter
from contextlib import contextmanager
from itertools import chain, zip_longest

from streamdet.config.load import load_settings
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.topics import OUTPUTS
from streamdet.kafka.worker.worker import Worker
from tools.chaos import commands
from tools.chaos.compare import differences, miscounts, read_topic
from tools.chaos.feed import fate_of

NEEDED_INCIDENTS = {
    "plain": ("outliers", "stuck"),
    "keyed": ("outliers", "stuck", "silent"),
    "regrouped": ("outliers", "stuck", "silent"),
}


def account_for_records(cluster, topic, volumes):
    """Each message of the input must have been scored or rejected, once."""
    ids = {"scores": set(), "rejects": set(), None: set()}
    for partition, values in enumerate(read_topic(cluster, topic)):
        for offset, value in enumerate(values):
            ids[fate_of(value)].add(f"{topic}/{partition}/{offset}/0")
    found = Counter()
    for role in ("scores", "rejects"):
        volumes[role] = len(ids[role])
        published = chain.from_iterable(read_topic(cluster, f"{topic}.{role}"))
        found.update(miscounts(ids[role], published))
    return found


def _show_first_difference(place, expected, found):
    for number, (calm, disturbed) in enumerate(zip_longest(expected, found)):
        if calm != disturbed:
            print(f"{place} differs from message {number} on:", file=sys.stderr)
            print(f"  undisturbed: {calm}\n  disturbed:   {disturbed}", file=sys.stderr)
            return


@contextmanager
def _logging_to(file):
    logger, handler = logging.getLogger("streamdet"), logging.FileHandler(file)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


def judge(kind, config, is_short):
    """Counts of the differences, and of each kind of output that was compared."""
    # No two runs merge the input's partitions alike, so only the second step can be run again.
    is_regrouped = kind == "regrouped"
    calm_topic = f"{kind}.regrouped" if is_regrouped else kind
    calm_settings = load_settings(config, {"name": f"{kind}-calm", "input.topic": calm_topic})
    cluster = Cluster(calm_settings)
    calm = Worker(calm_settings, exit_at_end=True)
    sent, pins = commands.valid_commands(cluster, kind), commands.pins_of(cluster, kind)
    with commands.pinned(sent, pins), _logging_to(config.with_name(f"{kind}-calm.log")):
        calm.run()

    found, volumes = commands.misapplied(sent, pins), {"commands": len(sent)}
    if is_regrouped:
        found.update(account_for_records(cluster, kind, volumes))
    for role in ("alerts", "incidents", "scores") if is_regrouped else OUTPUTS:
        expected = read_topic(cluster, f"{kind}-calm.{role}")
        volumes[role] = sum(map(len, expected))
        if role == "alerts" and not is_short:
            alerts = chain.from_iterable(expected)
            volumes["taught faults"] = sum(b'"lesson":' in alert for alert in alerts)
        if role == "incidents":
            incidents = map(json.loads, chain.from_iterable(expected))
            opened = Counter(one["type"] for one in incidents if one["status"] == "open")
            volumes |= {f"{name} incidents": opened[name] for name in NEEDED_INCIDENTS[kind]}
        pairs = zip(expected, read_topic(cluster, f"{kind}.{role}"), strict=True)
        for partition, pair in enumerate(pairs):
            found.update(differences(*pair))
            _show_first_difference(f"{kind}.{role}, partition {partition}", *pair)
    if kind != "plain":
        volumes["evictions"] = int(calm.metrics.total("streamdet_evictions_total"))
    return found, volumes
