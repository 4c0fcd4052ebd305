"""Keeps the client's known hangs off the calling thread.

After a broker has gone away, librdkafka can wait for ever in `send_offsets_to_transaction`,
whatever its timeout (confluentinc/librdkafka 5456 and 5511), and while destroying a client (4519).
"""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

from confluent_kafka import KafkaException


def finishes_within(wait_s: float, call: Callable[[], object]) -> bool:
    """False if the call was left running in its thread. Otherwise raises what it raised."""
    failures: list[Exception] = []

    def run() -> None:
        try:
            call()
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=run, name="kafka-call", daemon=True)
    thread.start()
    thread.join(wait_s)
    if failures:
        raise failures.pop()
    return not thread.is_alive()


def close_within(wait_s: float, close: Callable[[], object]) -> None:
    with suppress(KafkaException):
        finishes_within(wait_s, close)


class DestroyedAside[Client]:
    """Holds a client that has no `close`, so that a thread of its own drops the last reference."""

    def __init__(self, client: Client) -> None:
        self._held = held = [client]
        released = threading.Event()

        def keep() -> None:
            released.wait()
            held.clear()

        threading.Thread(target=keep, name="kafka-keeper", daemon=True).start()
        weakref.finalize(self, released.set).atexit = False

    def get(self) -> Client:
        return self._held[0]
