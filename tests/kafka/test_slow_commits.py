from confluent_kafka import KafkaError, KafkaException, Producer

from streamdet.kafka.client import clients
from streamdet.kafka.client.commit_timeout import CommitTimeout
from streamdet.kafka.worker.publisher import Publisher
from tests.kafka.conftest import readings


def test_the_timeout_stretches_only_while_slow_commits_fail_in_a_row():
    timeout, now_s = CommitTimeout(10), 0

    def after(took_s, *, has_failed):
        nonlocal now_s
        timeout.note(now_s, now_s := now_s + took_s, has_failed=has_failed)
        return timeout.seconds

    assert [after(0.1, has_failed=True) for _ in range(3)] == [10, 10, 10]
    assert [after(10, has_failed=failed) for failed in (True, False, True)] == [10, 10, 10]
    assert [after(10, has_failed=True) for _ in range(3)] == [20, 40, 40]
    assert {after(15, has_failed=False) for _ in range(10)} == {40}
    assert [after(1, has_failed=False) for _ in range(60)][-2:] == [40, 10]


def test_a_large_snapshot_gets_longer_up_to_the_brokers_limit():
    timeout = CommitTimeout(10)
    for mebibytes, seconds in [(40, 10), (80, 30), (1, 30), (10_000, 900)]:
        timeout.allow_for(mebibytes * 2**20)
        assert timeout.seconds == seconds


def test_output_that_outlasts_its_transaction_gets_longer_and_grows_no_more(job, monkeypatch):
    tries, publish = [], Publisher.publish

    class Slow(Producer):
        def __init__(self, config):
            super().__init__(config)
            self.is_hurried = config.get("transaction.timeout.ms") == 10_000

        def send_offsets_to_transaction(self, *arguments):
            if self.is_hurried:
                raise KafkaException(KafkaError(KafkaError._FENCED))
            super().send_offsets_to_transaction(*arguments)

    def counted(self, deliveries, group):
        tries.append(deliveries[0].after.offset)
        assert len(tries) < 50
        publish(self, deliveries, group)

    job.send(readings(3000))
    with monkeypatch.context() as patch:
        patch.setattr(clients, "Producer", Slow)
        patch.setattr(Publisher, "publish", counted)
        patch.setattr("streamdet.kafka.client.commit_timeout.OFFSETS_SHARE", 0)
        patch.setattr("streamdet.kafka.client.reader._BATCH_MESSAGES", 200)
        patch.setattr("streamdet.kafka.worker.commits._MOST_PENDING_OUTPUTS", 1)
        assert job.run()("aborts_total") >= 2
    assert tries[0] == tries[1] == tries[2] < 3000
    assert job.output("alerts") == job.undisturbed("alerts")
