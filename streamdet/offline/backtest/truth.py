"""Which labels mean an anomaly."""

from collections.abc import Sequence

import numpy as np

from streamdet.core.records import Bools
from streamdet.ingest.files.chunks import Labels, label_name

NORMAL_WORDS = ("0", "false", "f", "no", "n", "normal", "benign", "ok", "good", "inlier", "nominal")


class Truth:
    """A label that is not normal is an anomaly. An empty one is unknown, unless named as normal."""

    def __init__(self, normal: Sequence[str] = ()) -> None:
        self._normal = {_plain(word) for word in normal or NORMAL_WORDS}

    def judge(self, labels: Labels) -> tuple[Bools, Bools]:
        """Which records have a known label, and which are anomalies."""
        words = [_plain(name) for name in labels.names]
        normal = np.array([word in self._normal for word in words])
        known = normal | np.array([bool(word) for word in words])
        return known[labels.codes], (known & ~normal)[labels.codes]


def _plain(label: str | None) -> str:
    # KDD Cup files end each label with a full stop.
    return (label_name(label) or "").casefold().removesuffix(".")
