"""Runs one real Apache Kafka broker on loopback, from its Maven artifacts, with fresh data.

The variable KAFKA_VERSION chooses the release.
"""

import argparse
import base64
import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from streamdet.kafka.client.hangs import DestroyedAside

POM = Path(__file__).with_name("kafka-pom.xml")
VERSION = os.environ.get("KAFKA_VERSION") or "4.4.0"
START_TIMEOUT_S = 120
SESSION_TIMEOUT_S = 4


class BrokerError(Exception):
    pass


def missing_tools():
    """Why no broker can run here, or None."""
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    if missing:
        return f"real Kafka needs Java 17 and Maven, and {' and '.join(missing)} cannot be found"
    return None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetched(name, maven_arguments):
    """The folder of what Maven copies; fetched once into the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamdet"
    folder = cache / name
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name.partition('-')[0]}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Fetching {name} with Maven, once", file=sys.stderr)
            partial = cache / f"{name}.partial"
            output = f"-DoutputDirectory={partial}"
            _run(["mvn", "--batch-mode", "--quiet", *maven_arguments, output], "Maven")
            partial.rename(folder)
    return folder


def class_path():
    """Kafka's jars, the Java client's included."""
    name = f"kafka-{VERSION}-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    arguments = ["--file", str(POM), f"-Dkafka.version={VERSION}", "dependency:copy-dependencies"]
    return f"{fetched(name, arguments)}/*"


def _run(command, name):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BrokerError(f"{name} failed:\n{(done.stdout + done.stderr)[-3000:]}")


class Broker:
    """A context manager. `properties` override the broker's; `format_args` go to its formatter.

    `crashable` gives the controller a process of its own, which `crash_and_restart` needs.
    """

    def __init__(self, port=None, properties=None, format_args=(), crashable=False):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.controller = f"127.0.0.1:{free_port()}"
        self.properties = dict(properties or {})
        self._format_args = list(format_args)
        self._crashable = crashable
        self._processes = {}
        self._admin = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="streamdet-kafka-"))
        # A leading dash would read as an option.
        cluster_id = base64.urlsafe_b64encode(b"\1" + uuid.uuid4().bytes[1:]).decode()[:22]
        try:
            for node, properties in self._nodes().items():
                file = self.folder / f"{node}.properties"
                file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
                options = ["format", "-t", cluster_id, "-c", str(file), *self._format_args]
                _run([*self._java(), "kafka.tools.StorageTool", *options], "Formatting")
                self._launch(node)
            self._await_answer()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self._processes:
            self._kill(node)
        shutil.rmtree(self.folder, ignore_errors=True)

    def crash_and_restart(self):
        """Kills the broker, and brings it back with its data once the controller has noticed.

        A Kafka 4.4 broker that returns sooner takes itself for the leader and starts to end open
        transactions. When it is then fenced, it takes the leaderless partitions for deleted and
        drops their markers, so that the transactions hang, whichever client opened them.
        """
        assert self._crashable
        self._admin = None  # it would go on asking the coordinator that it has cached
        self._kill("server")
        time.sleep(SESSION_TIMEOUT_S + 0.5)
        self._launch("server")
        self._await_answer()

    def wait(self):
        return self._processes["server"].wait()

    def admin(self):
        # Kept, because a request is never answered once its client has been collected.
        if self._admin is None:
            config = {"bootstrap.servers": self.address, "reconnect.backoff.max.ms": 200}
            self._admin = DestroyedAside(AdminClient({**config, "log_level": 0}))
        return self._admin.get()

    def create_topic(self, name=None, partitions=1, config=None):
        """Returns the topic's name, a fresh one by default, once the broker lists it."""
        name = name or f"topic-{uuid.uuid4().hex[:10]}"
        admin = self.admin()
        admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result(60)
        while name not in admin.list_topics(timeout=60).topics:
            time.sleep(0.02)
        return name

    def _launch(self, node):
        command = [*self._java(), "kafka.Kafka", str(self.folder / f"{node}.properties")]
        with (self.folder / "server.log").open("a") as log:
            self._processes[node] = subprocess.Popen(command, stdout=log, stderr=log)

    def _kill(self, node):
        self._processes[node].kill()
        self._processes[node].wait()

    def _await_answer(self):
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self._answers():
            has_ended = any(process.poll() is not None for process in self._processes.values())
            if has_ended or time.monotonic() > deadline:
                log = (self.folder / "server.log").read_text()
                raise BrokerError(f"Kafka did not start:\n{log[-3000:]}")
            time.sleep(0.1)

    def _answers(self):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        try:
            return bool(self.admin().list_topics(timeout=1).brokers)
        except KafkaException:
            return False

    def _java(self):
        quick_start = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return ["java", *quick_start, quiet, "-cp", class_path()]

    def _nodes(self):
        combined = self._all_properties()
        if not self._crashable:
            return {"server": combined}
        apart = combined | {"controller.quorum.voters": f"2@{self.controller}"}
        controller = {
            "process.roles": "controller",
            "node.id": 2,
            "listeners": f"CONTROLLER://{self.controller}",
            "log.dirs": self.folder / "metadata",
        }
        broker = {"process.roles": "broker", "listeners": f"PLAINTEXT://{self.address}"}
        return {"controller": apart | controller, "server": apart | broker}

    def _all_properties(self):
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{self.controller}",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            # The rest shortens waits that only a large cluster needs.
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": SESSION_TIMEOUT_S * 1000,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 16 * 2**20,
            **self.properties,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if reason := missing_tools():
        sys.exit(reason)
    with socket.socket() as probe:
        if not probe.connect_ex(("127.0.0.1", port)):
            sys.exit(f"port {port} is taken; choose another with PORT=")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with Broker(port) as broker:
            print(f"Apache Kafka is ready at {broker.address}; Ctrl-C stops it", flush=True)
            sys.exit(broker.wait())
    except KeyboardInterrupt:
        pass
    except BrokerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
