"""One job's run under faults, while its records flow."""

import json
import sys
import time
from functools import partial
from random import Random

from streamdet.kafka.client import offsets
from tools.chaos import faults
from tools.chaos.feed import FIELDS, PARTITIONS, Feed, messages, scattered
from tools.chaos.fleet import ChaosError, Fleet

# About how long a fault takes, so that the records last through all of them.
_LONE_FAULT_S, _REPLICATED_FAULT_S = 5, 10
# Nine workers that commit without a pause would leave two cores no time to restart a broker.
_REPLICATED_TICK_S = 2
_SPREAD_RECORDS = 200


def job_settings(address, kind, arguments):
    settings = {
        "kafka": {
            "bootstrap.servers": address,
            "session.timeout.ms": faults.SESSION_TIMEOUT_S * 1000,
            "transaction.timeout.ms": faults.TRANSACTION_TIMEOUT_S * 1000,
        },
        "input": {"topic": kind},
        "detector": {"timezone": "Europe/Paris"},
        "state": {"snapshot_records": arguments.records // 100, "snapshot_interval": 10},
        "output": {"copy_payload": True},
        "metrics": {"enabled": False},
        "log": {"format": "text"},
    }
    if kind != "plain":  # The plain job finds its fields and its time by itself.
        settings["input"] |= {"key": "device", "fields": FIELDS, "time": "ts"}
        # One-off devices fill all partitions at about the same time, so none lends its memory.
        settings["state"]["max_memory"] = f"{PARTITIONS * 320}KiB"
    settings["output"]["scores"] = kind == "regrouped"
    if arguments.without == "transactions":
        settings["worker"] = {"guarantee": "at_least_once"}
    return settings


class Job:
    """Its kind is also its name, and its input's."""

    def __init__(self, brokers, kind, arguments, folder):
        self.kind = brokers.create_topic(kind, PARTITIONS)
        self.config = folder / f"{kind}.yaml"
        self.config.write_text(json.dumps(job_settings(brokers.address, kind, arguments)))
        self._records = arguments.records
        self._random = Random(f"{kind}{arguments.seed}")
        self.faults = faults.schedule(arguments.faults, self._random, brokers.is_replicated)
        fault_s = _REPLICATED_FAULT_S if brokers.is_replicated else _LONE_FAULT_S
        per_second = arguments.records / (fault_s * max(len(self.faults), 1))
        pairs = (scattered if kind == "regrouped" else messages)(arguments.seed)
        tick_s = _REPLICATED_TICK_S if brokers.is_replicated else 0
        self.feed = Feed(brokers.address, kind, pairs, arguments.records, per_second, tick_s)
        self.fleet = Fleet(brokers, kind, self.config, arguments.without != "restore")

    def disturb(self):
        fleet, feed = self.fleet, self.feed
        self._pace(0)
        feed.start()
        if self.kind == "regrouped":
            # Records that it scored before it saw their spread would be missing from the topic
            # that the undisturbed run reads.
            fleet.wait_for(lambda: min(self._ends(self.kind).values()) >= _SPREAD_RECORDS, "input")
        fleet.start()
        fleet.wait_for_flow()
        for number, (name, fault) in enumerate(self.faults, 1):
            began_s, workers, sent = time.monotonic(), len(fleet.workers), feed.sent
            self._pace(number)
            fault(fleet, self._random)
            fleet.wait_for_flow()
            sys.stderr.write(
                f"{time.strftime('%X')} {self.kind:9} {number:2} at record {sent:9,} with {workers}"
                f" worker(s): {name}; flowing again after {time.monotonic() - began_s:.1f} s\n"
            )

    def drain(self):
        """Sends the rest of the records, and waits until the workers have committed them all."""
        self.feed.finish()
        if (held := sum(self._ends(self.kind).values())) != self.feed.sent:
            raise ChaosError(f"the input holds {held} of {self.feed.sent} records")
        for topic in self.fleet.topics:
            self.fleet.wait_for(partial(self._is_at_end, topic), f"the end of {topic}")

    def _pace(self, faults_begun):
        if self.fleet.brokers.is_replicated:
            self.feed.quota = self._records * faults_begun / len(self.faults)

    def _is_at_end(self, topic):
        return self.fleet.committed(topic) == self._ends(topic)

    def _ends(self, topic):
        return offsets.true_ends(self.fleet.cluster, topic, range(PARTITIONS))
