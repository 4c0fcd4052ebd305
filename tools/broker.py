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
_given_ports = set()


class BrokerError(Exception):
    pass


def missing_tools():
    """Why no broker can run here, or None."""
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    if missing:
        return f"real Kafka needs Java 25 and Maven, and {' and '.join(missing)} cannot be found"
    return None


def free_port():
    """Never the same one twice, as the system would offer it again until its server has started."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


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
    """A context manager. `properties` override the broker's; `format_args` go to its formatter."""

    def __init__(self, port=None, properties=None, format_args=()):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.controller = f"127.0.0.1:{free_port()}"
        self.properties = dict(properties or {})
        self._format_args = list(format_args)
        self._ports = {1: self.port}
        """Where clients connect, by node id."""
        self._processes = {}
        self._admin = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="streamdet-kafka-"))
        # A leading dash would read as an option.
        cluster_id = base64.urlsafe_b64encode(b"\1" + uuid.uuid4().bytes[1:]).decode()[:22]
        try:
            for node, properties in self._nodes().items():
                file = self.folder / f"node-{node}.properties"
                file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
                options = ["format", "-t", cluster_id, "-c", str(file), *self._format_args]
                _run([*self._java(), "kafka.tools.StorageTool", *options], "Formatting")
                self._launch(node)
            for node in self._ports:
                self._await_answer(node)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in [*self._processes]:
            self.kill(node)
        shutil.rmtree(self.folder, ignore_errors=True)

    def kill(self, node):
        process = self._processes.pop(node)
        process.kill()
        process.wait()

    def wait(self):
        return self._processes[1].wait()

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
        command = [*self._java(), "kafka.Kafka", str(self.folder / f"node-{node}.properties")]
        with (self.folder / f"node-{node}.log").open("a") as log:
            self._processes[node] = subprocess.Popen(command, stdout=log, stderr=log)

    def _await_answer(self, node):
        self._await(lambda: self._answers(node), "did not start")

    def _await(self, condition, failure, every_s=0.1):
        deadline = time.monotonic() + START_TIMEOUT_S
        while not condition():
            ended = [n for n, process in self._processes.items() if process.poll() is not None]
            if ended or time.monotonic() > deadline:
                logs = (self.folder / f"node-{node}.log" for node in ended or self._processes)
                tails = "\n".join(f"--- {log.name}\n{log.read_text()[-3000:]}" for log in logs)
                raise BrokerError(f"Kafka {failure}:\n{tails}")
            time.sleep(every_s)

    def _answers(self, node):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self._ports[node])):
                return False
        try:
            return node in self.admin().list_topics(timeout=1).brokers
        except KafkaException:
            return False

    def _java(self):
        quick_start = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        # Verifying Kafka's own classes takes a good part of its start.
        quick_start += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]
        log = "-Dorg.slf4j.simpleLogger"
        quiet = [f"{log}.defaultLogLevel=warn", f"{log}.showDateTime=true"]
        return [
            "java",
            *quick_start,
            *quiet,
            f"{log}.dateTimeFormat=HH:mm:ss.S",
            "-cp",
            class_path(),
        ]

    def _nodes(self):
        """Each process's properties, by node id."""
        return {1: self._all_properties()}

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
