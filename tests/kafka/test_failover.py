from collections import Counter
from concurrent.futures import Future
from threading import Timer
from types import SimpleNamespace

import pytest
from confluent_kafka import OFFSET_INVALID, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from streamdet.errors import StreamdetError
from streamdet.kafka.client import clients, failover, offsets
from streamdet.kafka.client.history import whole_spans
from streamdet.kafka.client.on_call import OnCall
from tests.kafka.conftest import readings

REQUESTS = ("list_offsets", "describe_topics", "describe_configs", "create_topics")


@pytest.fixture
def refusals(monkeypatch):
    """How many more requests of each kind meet a broker that has just died."""
    left = Counter()

    def refusing(name):
        def request(self, *arguments, **options):
            answers = getattr(AdminClient, name)(self, *arguments, **options)
            if left[name] <= 0:
                return answers
            left[name] -= 1
            refused = Future()
            refused.set_exception(KafkaException(KafkaError(KafkaError._TRANSPORT)))
            return dict.fromkeys(answers, refused)

        return request

    failing = type("Failing", (AdminClient,), {name: refusing(name) for name in REQUESTS})
    monkeypatch.setattr(clients, "AdminClient", failing)
    monkeypatch.setattr(failover, "_RETRY_S", 0.01)
    return left


def test_a_worker_starts_and_a_mute_is_sent_while_a_broker_fails(job, refusals):
    job.send(readings(10))
    refusals.update(dict.fromkeys(REQUESTS, 3))
    job.run()
    assert not refusals.total()
    refusals["list_offsets"] = 5
    OnCall(job.settings()).mute("pump", 60)
    assert not refusals.total()


def test_a_lasting_failure_is_an_error_except_in_a_loop(job, refusals, monkeypatch):
    cluster = clients.Cluster(job.settings())
    refusals["list_offsets"] = 1000
    with cluster.failover.left_to_loop(), pytest.raises(KafkaException):
        whole_spans(cluster, job.topic)
    assert refusals["list_offsets"] >= 998
    monkeypatch.setattr(failover, "_PATIENCE_S", 0.05)
    with pytest.raises(StreamdetError, match="cannot find the offsets"):
        whole_spans(cluster, job.topic)


def test_a_request_to_a_dead_controller_finds_the_next(job, monkeypatch):
    waiting = []

    class Stale(AdminClient):
        """Like the real one: it waits for the controller that it knows, until it looks again."""

        def describe_topics(self, *arguments, **options):
            (real,) = super().describe_topics(*arguments, **options).values()
            waiting.append((held := Future(), real))
            return {job.topic: held}

        def list_topics(self, *arguments, **options):
            while waiting:
                held, real = waiting.pop()
                held.set_result(real.result())
            return super().list_topics(*arguments, **options)

    monkeypatch.setattr(clients, "AdminClient", Stale)
    monkeypatch.setattr(clients, "_SLOW_ANSWER_S", 0.05)
    assert clients.Cluster(job.settings()).describe_topic(job.topic).name == job.topic


def test_offsets_wait_for_a_topic_that_the_broker_has_yet_to_hear_of(broker, job):
    cluster, topic = clients.Cluster(job.settings()), f"{job.topic}-late"
    creation = Timer(1, broker.create_topic, [topic])
    creation.start()
    assert offsets.true_ends(cluster, topic, [0]) == {0: 0}
    creation.join()


def test_a_partition_without_an_answer_is_not_taken_for_empty(job, monkeypatch):
    blanks = [OFFSET_INVALID] * 3

    class Leaderless(AdminClient):
        def list_offsets(self, wanted, **options):
            if not blanks:
                return super().list_offsets(wanted, **options)
            blank = Future()
            blank.set_result(SimpleNamespace(offset=blanks.pop()))
            return dict.fromkeys(wanted, blank)

    job.send(readings(5))
    monkeypatch.setattr(clients, "AdminClient", Leaderless)
    assert whole_spans(clients.Cluster(job.settings()), job.topic) == {0: range(5)}
