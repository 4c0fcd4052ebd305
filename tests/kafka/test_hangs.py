import threading

from confluent_kafka import Producer

from streamdet.kafka.client import clients
from tests.kafka.conftest import readings


def test_a_producer_that_never_answers_is_replaced_and_fenced(job, monkeypatch):
    stuck, release = [], threading.Event()

    class Hanging(Producer):
        def send_offsets_to_transaction(self, *arguments):
            if not stuck:
                stuck.append(self)
                self.flush(60)
                release.wait()
            super().send_offsets_to_transaction(*arguments)

    job.send(readings(2000))
    monkeypatch.setattr(clients, "Producer", Hanging)
    try:
        assert job.run({"kafka": {"transaction.timeout.ms": 6000}})("aborts_total") >= 1
    finally:
        release.set()
    assert job.output("alerts") == job.undisturbed("alerts")
