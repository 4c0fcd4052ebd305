"""Brings a partition's own parts of version 1 up to date. They were MessagePack, with no frame."""

from typing import Any

import msgspec

from streamdet.errors import SnapshotError
from streamdet.state import frame

_CODES = {
    "text": "text",
    "a timestamp": "timestamp",
    "a sequence number": "sequence",
    "a running total": "total",
    "an identifier": "identifier",
    "part of the wrapper": "wrapper",
    "absent from nearly all opening records": "rare",
    "ignored by the settings": "ignored",
    "not in input.fields": "unlisted",
    "the key": "key",
    "the event time": "time",
    "the label": "label",
}
"""Version 1 stored each reason for leaving a field out in words."""


def upgrade_decoder(part: bytes) -> bytes:
    if frame.version_of(part) != 1:
        return part
    try:
        state: Any = msgspec.msgpack.decode(part)
        if state.pop("version") != 1:
            raise ValueError("no other version went without a frame")
        if state["layout"]:
            choice = state["layout"]["choice"]
            choice["left_out"] = {name: _CODES[why] for name, why in choice["left_out"].items()}
            state["times"] = {"has_counts": True}  # as it read 20260311
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise SnapshotError("The saved choice of fields is damaged.") from None
    return frame.seal_struct(state)


def upgrade_payloads(part: bytes) -> bytes:
    return frame.seal(part) if frame.version_of(part) == 1 else part
