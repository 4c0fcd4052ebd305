"""When the catalogue of series starts afresh."""

import numpy as np

from streamdet.detection.runtime.arrays import Hashes

FIRST_LIMIT, LAST_LIMIT = 2**18, 2**21
_ONE_IN = 256
_RETURNED_SHARE = 0.75


class Turnover:
    """Series come and go for ever, so a full catalogue is dropped. But if it filled with series
    that were dropped before, the fleet is that large, and each scrape would register it anew."""

    def __init__(self) -> None:
        self._limit = FIRST_LIMIT
        self._dropped: Hashes = np.empty(0, np.uint64)
        """A sample of their hashes, the latest last."""

    def drops(self, hashes: Hashes) -> bool:
        """Whether the catalogue with these series must go."""
        if len(hashes) <= self._limit:
            return False
        sample = hashes[hashes % _ONE_IN == 0]
        returned = np.count_nonzero(np.isin(sample, self._dropped))
        if returned > _RETURNED_SHARE * len(sample) and self._limit < LAST_LIMIT:
            self._limit *= 2
            return False
        self._dropped = np.append(self._dropped, sample)[-LAST_LIMIT // _ONE_IN :]
        return True
