"""The messages that the worker itself publishes, beside the engine's alerts and incidents."""

import base64
from typing import Literal

import msgspec

from streamdet.core.records import Origin, Reject


class Rejection(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    kind: str
    reason: str
    source: dict[str, str | int]
    payload: str | None = None


class Discontinuity(msgspec.Struct):
    """A place where the job did not go on with the next message."""

    id: str
    type: Literal["gap", "offset_jump"]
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


def gap(origin: Origin, start: int, end: int, committed: int) -> Discontinuity:
    if end <= committed:
        fate = "they could be replayed, so the models go on without them"
    else:
        fate = f"they were read, so those from {max(start, committed)} on were never scored"
    return _discontinuity(
        origin, "gap", start, end, f"offsets {start} to {end - 1} expired before {fate}"
    )


def jump(origin: Origin, start: int, end: int, cause: str) -> Discontinuity:
    summary = f"{cause}, so the job moves from offset {start} to {end} and keeps its models"
    return _discontinuity(origin, "offset_jump", start, end, summary)


def _discontinuity(
    origin: Origin, kind: Literal["gap", "offset_jump"], start: int, end: int, summary: str
) -> Discontinuity:
    return Discontinuity(
        id=f"{origin.topic}/{origin.partition}/{kind}/{start}/{end}",
        type=kind,
        summary=summary,
        from_offset=start,
        to_offset=end,
        source={"topic": origin.topic, "partition": origin.partition, "offset": end},
    )
