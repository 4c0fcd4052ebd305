"""Stateless randomness and text hashes, so that a replay needs no generator state."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamdet.detection.runtime.arrays import Hashes, Integers
from streamdet.detection.runtime.jit import driver, inlined

NO_TEXT = 0


@inlined
def mix(first: int | np.uint64, second: int | np.uint64) -> np.uint64:
    """64 well-mixed bits from two integers, by the SplitMix64 finaliser."""
    bits = np.uint64(first) + (np.uint64(second) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(seed: int | np.uint64, draw: int) -> float:
    """The seed's `draw`-th number in [0, 1)."""
    return float(np.int64(mix(seed, draw) >> np.uint64(11))) / 2.0**53


def hash_texts(texts: Sequence[str | None]) -> Hashes:
    """A 64-bit hash of each text; NO_TEXT for None and for the empty text."""
    present = [text or "" for text in texts]
    characters = np.frombuffer("".join(present).encode("utf-32-le", "surrogatepass"), np.uint32)
    hashes = np.empty(len(present), np.uint64)
    _hash_runs(characters, np.fromiter(map(len, present), np.int64, len(present)), hashes)
    return hashes


@driver
def _hash_runs(characters: NDArray[np.uint32], lengths: Integers, hashes: Hashes) -> None:
    start = 0
    for i in range(len(lengths)):
        bits = np.uint64(NO_TEXT)
        for at in range(start, start + lengths[i]):
            bits = mix(bits, characters[at])
        hashes[i] = bits
        start += lengths[i]
