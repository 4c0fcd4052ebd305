"""How much to ask a broker for at once.

The client unpacks a whole answer before it looks at its queue's limit, and zstd can pack 50 MB of
JSON, or 50 KB of padding, so that it takes hundreds of megabytes. The client does not tell how
large a message was on the wire, so we compress a sample to see how large it could have been.
"""

import zlib

from confluent_kafka import Message

# A broker sends one whole batch even if it is larger.
SMALLEST_BYTES, LARGEST_BYTES = 16 * 2**10, 4 * 2**20
_UNPACKED_BYTES = 32 * 2**20
# What a message takes beside its value: in the client's queue, and at least on the wire.
_QUEUED_BYTES, _WIRE_BYTES = 300, 2
_SAMPLE_BYTES, _SAMPLE_MESSAGES = 64 * 2**10, 200
# zlib reaches little more than 200, where zstd may reach 10,000.
_UNBOUNDED_RATIO = 100
_FIRST_LOOK_BYTES, _LOOK_BYTES = 2 * 2**20, 32 * 2**20
# A change costs a new connection, and all that was fetched ahead.
_LEAST_CHANGE = 4


class FetchSize:
    """Starts small, as nothing is known of the topic."""

    def __init__(self) -> None:
        self.bytes = SMALLEST_BYTES
        self._until_look_bytes = _FIRST_LOOK_BYTES

    def note(self, batch: list[Message], message_bytes: int, *, may_grow: bool) -> None:
        self._until_look_bytes -= len(batch) * (message_bytes + _QUEUED_BYTES)
        if self._until_look_bytes > 0:
            return
        self._until_look_bytes = _LOOK_BYTES
        count = min(_SAMPLE_MESSAGES, 1 + _SAMPLE_BYTES // message_bytes)
        values = [message.value() or b"" for message in batch[-count:] if not message.error()]
        if not values:
            return
        fitting = fitting_bytes(values)
        is_far = not self.bytes / _LEAST_CHANGE < fitting < self.bytes * _LEAST_CHANGE
        if (is_far or fitting == SMALLEST_BYTES) and (may_grow or fitting < self.bytes):
            self.bytes = fitting

    def heed(self, message: Message) -> bool:
        """Makes room for a message that is yet to come. False if it fitted anyway."""
        fitting = fitting_bytes([message.value() or b""])
        if fitting * _LEAST_CHANGE > self.bytes:
            return False
        self.bytes = fitting
        return True


def fitting_bytes(values: list[bytes]) -> int:
    """The size of a fetch of such messages that unpacks within bounds."""
    whole = b"".join(values)
    # From all over a large message, whose start says little about the rest.
    step = max(len(whole) // 8, _SAMPLE_BYTES // 8)
    sample = b"".join(whole[at : at + _SAMPLE_BYTES // 8] for at in range(0, len(whole), step))
    ratio = max(len(sample) / len(zlib.compress(sample, 1)), 1)
    packed = (len(whole) / ratio if ratio < _UNBOUNDED_RATIO else 0) + _WIRE_BYTES * len(values)
    growth = (len(whole) + _QUEUED_BYTES * len(values)) / packed
    return int(min(max(_UNPACKED_BYTES / growth, SMALLEST_BYTES), LARGEST_BYTES))
