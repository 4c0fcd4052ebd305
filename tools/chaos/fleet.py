"""The worker processes of one job."""

import re
import signal
import time
from itertools import count

from confluent_kafka import Consumer, KafkaException, TopicPartition

from streamdet.config.load import load_settings
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.hangs import close_within
from tools.chaos.feed import PARTITIONS
from tools.chaos.forks import ForkServer, write_whole

PATIENCE_S = 90


class ChaosError(Exception):
    """The run could not be carried through, which also counts as failing."""


class Process:
    def __init__(self, log, number, forks, config, restore, trap):
        self.number = number
        self.log = log
        self.trap = log.with_suffix(".trap")
        if trap:
            self.arm(*trap)
        switch = "restore" if restore else "no-restore"
        # Every other worker has a lasting id, which its successor takes over.
        identity = {"STREAMDET_WORKER__ID": f"slot-{number}"} if number % 2 else {}
        self.fork = forks.fork([self.trap, switch, "run", "-c", config], identity, log)

    def arm(self, point, signal_name):
        write_whole(self.trap, f"{point} {signal_name}")

    def has_joined(self):
        return "this worker's partitions" in self.log.read_text()


class Fleet:
    def __init__(self, brokers, job, config, restore):
        self.brokers = brokers
        self.job = job
        self.topics = [job, f"{job}.regrouped"] if job == "regrouped" else [job]
        """Those that the workers read."""
        self.workers = []
        self.is_abandoned = False
        """Set by another thread, to end the waits."""
        self.settings = load_settings(config)
        self.cluster = Cluster(self.settings)
        self._forks = ForkServer()
        self._arguments = (self._forks, config, restore)
        self._logs = (config.with_name(f"{job}-worker-{n}.log") for n in count(1))
        self._doomed = set()
        # Not the admin client, which crashes if it lists offsets while the coordinator is loading.
        client = {"bootstrap.servers": brokers.address, "group.id": job, "log_level": 0}
        self._onlooker = Consumer(
            client | {"isolation.level": "read_uncommitted", "reconnect.backoff.max.ms": 200}
        )

    def start(self, trap=None):
        number = min({0, 1, 2, 3} - {worker.number for worker in self.workers})
        self.workers.append(worker := Process(next(self._logs), number, *self._arguments, trap))
        if trap:
            self._doomed.add(worker)
        return worker

    def send(self, worker, name):
        worker.fork.send_signal(signal.Signals[name])
        if name in ("SIGKILL", "SIGTERM"):
            self.bury(worker, 0 if name == "SIGTERM" else -signal.SIGKILL)

    def spring(self, worker, point, signal_name):
        self._doomed.add(worker)
        worker.arm(point, signal_name)
        self.wait_for(lambda: not worker.trap.exists(), f"the trap {point}")
        if signal_name == "SIGKILL":
            self.bury(worker)
        else:  # or a quick SIGCONT could come first
            self.wait_for(lambda: worker.fork.is_stopped, "a worker to stop")
        self._doomed.discard(worker)

    def bury(self, worker, expected=-signal.SIGKILL):
        self._doomed.add(worker)
        self.wait_for(lambda: worker.fork.exit_code is not None, "a worker's end")
        self.workers.remove(worker)
        if worker.fork.exit_code != expected:
            raise ChaosError(f"a worker ended with {worker.fork.exit_code}:\n{_tail(worker)}")

    def committed(self, topic):
        places = [TopicPartition(topic, partition) for partition in range(PARTITIONS)]
        try:
            places = self._onlooker.committed(places, 2)
            return {place.partition: place.offset for place in places if place.offset >= 0}
        except KafkaException:
            return {}

    def wait_for_flow(self):
        before = {}

        def has_moved():
            now = {(t, p): at for t in self.topics for p, at in self.committed(t).items()}
            for place, offset in now.items():
                before.setdefault(place, offset)
            is_whole = len(now) == PARTITIONS * len(self.topics)
            return is_whole and all(now[place] > before[place] for place in now)

        self.wait_for(has_moved, "every partition to commit")

    def wait_for(self, condition, what):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            if self.is_abandoned:
                raise ChaosError("the run was given up")
            for worker in set(self.workers) - self._doomed:
                if (code := worker.fork.exit_code) is not None:
                    raise ChaosError(f"a worker ended by itself, with {code}:\n{_tail(worker)}")
            if condition():
                return
            if time.monotonic() > deadline:
                for worker in self.workers:
                    worker.fork.send_signal(signal.SIGUSR1)  # adds its stack to its log
                time.sleep(1)
                logs = "\n".join(map(_tail, self.workers))
                raise ChaosError(f"waited {PATIENCE_S} s for {what}:\n{logs}")
            time.sleep(0.25 if self.brokers.is_replicated else 0.1)

    def close(self):
        close_within(1, self._onlooker.close)
        for worker in self.workers:
            worker.fork.send_signal(signal.SIGKILL)
        while any(worker.fork.exit_code is None for worker in self.workers):
            time.sleep(0.01)
        self._forks.close()


def _tail(worker):
    """The end of its log, and its main thread's stack if it was asked for that."""
    log, *stacks = re.split(r"(?m)^(?=(?:Current t|T)hread 0x)", worker.log.read_text())
    return f"--- {worker.log.name}\n{log[-3000:]}{''.join(stack[:1000] for stack in stacks[-1:])}"
