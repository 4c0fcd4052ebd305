"""The messages that the worker itself publishes, beside the engine's alerts and incidents."""

import base64
from typing import Literal

import msgspec

from streamdet.core.records import Origin, Reject

Break = Literal["gap", "offset_jump"]


class Rejection(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    kind: str
    reason: str
    source: dict[str, str | int]
    payload: str | None = None


class Discontinuity(msgspec.Struct):
    """A place where the job did not go on with the next message."""

    id: str
    type: Break
    summary: str
    from_offset: int
    to_offset: int
    source: dict[str, str | int]


def rejection(origin: Origin, reject: Reject, payload: bytes | None) -> Rejection:
    topic, partition = origin.topic, origin.partition
    return Rejection(
        id=f"{topic}/{partition}/{reject.position}/{reject.index}",
        kind=reject.kind,
        reason=reject.reason,
        source={
            "topic": topic,
            "partition": partition,
            "offset": reject.position,
            "index": reject.index,
        },
        payload=None if payload is None else base64.b64encode(payload).decode(),
    )


def discontinuity(origin: Origin, kind: Break, start: int, end: int, summary: str) -> Discontinuity:
    return Discontinuity(
        id=f"{origin.topic}/{origin.partition}/{kind}/{start}/{end}",
        type=kind,
        summary=summary,
        from_offset=start,
        to_offset=end,
        source={"topic": origin.topic, "partition": origin.partition, "offset": end},
    )
