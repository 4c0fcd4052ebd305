"""Waits out a broker's failure or an election. The admin client does not ask again by itself."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

# Brokers take 9 s by default to miss one of their own, and longer if it was also the controller.
_PATIENCE_S = 30.0
_RETRY_S = 0.2
_PASSING = (
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._DESTROY_BROKER,
    KafkaError._NOENT,  # "No leaders found", from a broker that has yet to hear of a new topic
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.BROKER_NOT_AVAILABLE,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.NOT_CONTROLLER,
)


class Failover:
    def __init__(self) -> None:
        self._is_left_to_loop = False

    def outlast[Answer](self, ask: Callable[[], Answer]) -> Answer:
        """Asks again for a while, if the failure is one that passes."""
        deadline_s = time.monotonic() + _PATIENCE_S
        while True:
            try:
                return ask()
            except KafkaException as failure:
                if self._is_left_to_loop or not _passes(failure) or time.monotonic() > deadline_s:
                    raise
            time.sleep(_RETRY_S)

    @contextmanager
    def left_to_loop(self) -> Iterator[None]:
        """For a loop that tries for ever, and must attend to its group between the tries."""
        self._is_left_to_loop = True
        try:
            yield
        finally:
            self._is_left_to_loop = False

    def pass_on(self, failure: KafkaException) -> None:
        """Raises it if such a loop would try again. Call before making an error of it."""
        if self._is_left_to_loop and _passes(failure):
            raise failure


def _passes(failure: KafkaException) -> bool:
    return failure.args[0].code() in _PASSING and not failure.args[0].fatal()
