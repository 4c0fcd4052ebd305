"""Every record's score, as `JOB.scores` holds it."""

from itertools import repeat
from operator import itemgetter

import msgspec

from streamdet.core.outcomes import Outcome
from streamdet.core.records import Batch, Origin
from streamdet.engine.alerts import Source, iso_times, round_up, sources

_ENCODER = msgspec.json.Encoder()


class _Score(msgspec.Struct, gc=False):
    """The members that an alert has too are the same as in the record's alert."""

    id: str
    time: str | None
    key: str | None
    score: float
    """NaN while warming up, which is written as null."""
    outlier: bool
    source: Source


def score_lines(batch: Batch, outcome: Outcome, origin: Origin | None) -> bytes:
    """A line of JSON for each record. `origin` None means a file."""
    named = sources(batch, slice(None), origin)
    ids, places = map(itemgetter(0), named), map(itemgetter(1), named)
    times = repeat(None) if batch.times_s is None else iso_times(batch.times_s)
    scores, outliers = round_up(outcome.score).tolist(), outcome.outlier.tolist()
    keys = batch.keys or repeat(None)
    lines = map(_Score, ids, times, keys, scores, outliers, places, strict=False)
    return _ENCODER.encode_lines(lines)
