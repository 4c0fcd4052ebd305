"""Kafka clusters whose brokers can be killed, and brought back with their data."""

import threading
import time
from contextlib import contextmanager, nullcontext

from confluent_kafka import KafkaException

from tools.broker import SESSION_TIMEOUT_S, Broker, free_port

# Each has one partition here, whose leader is the coordinator of every group or transaction.
GROUPS, TRANSACTIONS = "__consumer_offsets", "__transaction_state"


class LoneBroker(Broker):
    """Node 1, with its controller in a process of its own."""

    is_replicated = False

    def turn(self):
        return nullcontext()

    def leader(self, _topic, _partition):
        return 1

    def restart(self, node):
        """Brings a killed broker back once the controller has noticed.

        A Kafka 4.4 broker that returns sooner takes itself for the leader and starts to end open
        transactions. When it is then fenced, it takes the leaderless partitions for deleted and
        drops their markers, so that the transactions hang, whichever client opened them.
        """
        self._admin = None  # it would go on asking the coordinator that it has cached
        time.sleep(SESSION_TIMEOUT_S + 0.5)
        self._launch(node)
        self._await_answer(node)

    def _nodes(self):
        both = self._all_properties() | {"controller.quorum.voters": f"2@{self.controller}"}
        controller = {
            "process.roles": "controller",
            "node.id": 2,
            "listeners": f"CONTROLLER://{self.controller}",
            "log.dirs": self.folder / "metadata",
        }
        broker = {"process.roles": "broker", "listeners": f"PLAINTEXT://{self.address}"}
        return {2: both | controller, 1: both | broker}


class ReplicatedBrokers(Broker):
    """Three nodes, each a broker and a controller. Every topic is on all, and a write needs two."""

    is_replicated = True
    nodes = (1, 2, 3)

    def __init__(self):
        super().__init__()
        self._ports = {node: free_port() for node in self.nodes}
        self._controllers = {node: f"127.0.0.1:{free_port()}" for node in self.nodes}
        self.address = ",".join(f"127.0.0.1:{port}" for port in self._ports.values())
        self._turn = threading.Lock()

    @contextmanager
    def turn(self):
        """Waits until no other thread is killing brokers, and every replica is in sync."""
        with self._turn:
            self._await_sync()
            try:
                yield
            finally:  # A turn that fails must not leave the next one waiting.
                for node in self.nodes - self._processes.keys():
                    self._launch(node)

    def leader(self, topic, partition):
        self._await_sync()
        return self._topics[topic].partitions[partition].leader

    def restart(self, node):
        self._launch(node)
        self._await_answer(node)

    def _java(self):
        java, *options = super()._java()
        # Huge pages save much time in a virtual machine. Only Linux knows the option.
        huge_pages = ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseTransparentHugePages"]
        return [java, *huge_pages, *options]

    def _await_sync(self):
        self._await(self._is_in_sync, "did not bring its replicas in sync", every_s=0.5)

    def _is_in_sync(self):
        try:
            self._topics = self.admin().list_topics(timeout=2).topics
        except KafkaException:
            return False
        partitions = (one for topic in self._topics.values() for one in topic.partitions.values())
        return all(len(one.isrs) == len(self.nodes) and one.leader > 0 for one in partitions)

    def _nodes(self):
        voters = (f"{node}@{address}" for node, address in self._controllers.items())
        shared = self._all_properties() | {
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": 3,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "min.insync.replicas": 2,
            "transaction.state.log.min.isr": 2,
            # A broker that is back soon leads again, so leaders also move without a kill.
            "leader.imbalance.check.interval.seconds": 5,
            # The default threads of three brokers only get in one another's way on a few cores.
            "num.network.threads": 1,
            "num.io.threads": 2,
            "group.coordinator.threads": 1,
        }
        return {node: shared | self._own_properties(node) for node in self.nodes}

    def _own_properties(self, node):
        clients = f"PLAINTEXT://127.0.0.1:{self._ports[node]}"
        return {
            "node.id": node,
            "listeners": f"{clients},CONTROLLER://{self._controllers[node]}",
            "log.dirs": self.folder / f"data-{node}",
        }
