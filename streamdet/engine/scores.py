"""Every record's score, as `JOB.scores` holds it."""

from itertools import repeat

import msgspec

from streamdet.core.outcomes import Outcome
from streamdet.core.records import Batch, Origin
from streamdet.engine.alerts import iso_times, round_up

_ENCODER = msgspec.json.Encoder()


class _Place(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    index: int


class _Row(msgspec.Struct, gc=False):
    row: int


class _Score(msgspec.Struct, gc=False):
    """The members that an alert has too are the same as in the record's alert."""

    id: str
    time: str | None
    key: str | None
    score: float
    """NaN while warming up, which is written as null."""
    outlier: bool
    source: _Place | _Row


def score_lines(batch: Batch, outcome: Outcome, origin: Origin | None) -> bytes:
    """A line of JSON for each record. `origin` None means a file."""
    positions = batch.positions.tolist()
    sources: map[_Place] | map[_Row]
    if origin is None:
        ids, sources = [f"row/{row}" for row in positions], map(_Row, positions)
    else:
        indexes = [0] * len(batch) if batch.indexes is None else batch.indexes.tolist()
        start = f"{origin.topic}/{origin.partition}"
        ids = [f"{start}/{at}/{index}" for at, index in zip(positions, indexes, strict=True)]
        sources = map(_Place, repeat(origin.topic), repeat(origin.partition), positions, indexes)
    times = repeat(None) if batch.times_s is None else iso_times(batch.times_s)
    scores, outliers = round_up(outcome.score).tolist(), outcome.outlier.tolist()
    keys = batch.keys or repeat(None)
    return _ENCODER.encode_lines(map(_Score, ids, times, keys, scores, outliers, sources))
