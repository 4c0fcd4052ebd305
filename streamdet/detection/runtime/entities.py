"""Finds each entity's slot, and chooses whose slot a newcomer takes when the pool is full.

Entities wait in two queues by last use. Newcomers are on probation and are evicted first, so a
flood of one-off keys only displaces its own kind. Slot 0 is the shared model, and ends a chain.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Hashes, Integers, Table
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import driver, inlined

SHARED = 0
_CHAIN, _NEWER, _OLDER = range(3)

_COUNTS = "used", "established", "evictions", "hand", "most", "bytes"
LEDGER = np.dtype([(name, "<i8") for name in _COUNTS])
"""The pool grows to `most` slots, and with its young entities to `bytes`."""


class Entity:
    key: np.uint64 = stored()
    """The hash of the entity's name."""
    records: int = stored()
    first_seen: int = stored()
    last_seen: int = stored()
    """By the partition's count of records; the next two are by its clock."""
    first_seen_s: float = stored()
    last_seen_s: float = stored()
    borrowed_flags: int = stored()
    misfits: float = stored(low=0)
    """A decayed count of its numbers that did not fit their categories."""


class Directory(NamedTuple):
    """Derived from the models, apart from the ledger."""

    ledger: Table
    buckets: NDArray[np.int32]
    links: NDArray[np.int32]
    """(capacity + 2, 3). The last two rows head the probation and the established queue."""
    keys: Hashes
    established: NDArray[np.bool_]
    changed: NDArray[np.bool_]
    named: NDArray[np.bool_]
    """Whether the pool has the entity's name as text."""


BYTES_PER_SLOT = 2 * 4 + 3 * 4 + 8 + 3


def allocate_directory(capacity: int) -> Directory:
    ledger = np.zeros(1, LEDGER)
    ledger["used"], ledger["most"] = 1, capacity
    links = np.zeros((capacity + 2, 3), np.int32)
    links[capacity], links[capacity + 1] = capacity, capacity + 1
    buckets, keys = np.zeros(2 * capacity, np.int32), np.zeros(capacity, np.uint64)
    return Directory(ledger, buckets, links, keys, *np.zeros((3, capacity), np.bool_))


@driver
def enter_all(directory: Directory, slots: Integers) -> None:
    """Rebuild the directory from restored models, given the least recently used slot first."""
    for slot in slots:
        enter(directory, slot)


@driver
def find_all(directory: Directory, keys: Hashes, slots: Integers) -> None:
    for i in range(len(keys)):
        slots[i] = find(directory, keys[i])


@inlined
def find(directory: Directory, key: np.uint64) -> int:
    """The entity's slot, or SHARED if it has none."""
    slot = int(directory.buckets[bucket_of(directory, key)])
    while slot != SHARED and directory.keys[slot] != key:
        slot = directory.links[slot, _CHAIN]
    return slot


@inlined
def vacancy(directory: Directory) -> int:
    """An unused slot, or else the one to evict."""
    ledger = directory.ledger[0]
    if ledger.used < ledger.most:
        ledger.used += 1
        return int(ledger.used - 1)
    return next_to_evict(directory)


@inlined
def next_to_evict(directory: Directory) -> int:
    ledger, capacity = directory.ledger[0], len(directory.changed)
    crowded = ledger.established > tuning.ESTABLISHED_SHARE * (ledger.used - 1)
    return int(directory.links[capacity + crowded, _NEWER])


@inlined
def enter(directory: Directory, slot: int) -> None:
    bucket = bucket_of(directory, directory.keys[slot])
    directory.links[slot, _CHAIN] = directory.buckets[bucket]
    directory.buckets[bucket] = slot
    enqueue(directory, slot)


@inlined
def remove(directory: Directory, slot: int) -> None:
    _redirect(directory, slot, directory.links[slot, _CHAIN])
    dequeue(directory, slot)


@inlined
def move(directory: Directory, slot: int, to: int) -> None:
    """To a slot that is not in use. The entity keeps its place in its queue."""
    links = directory.links
    _redirect(directory, slot, np.int32(to))
    directory.keys[to], directory.established[to] = (
        directory.keys[slot],
        directory.established[slot],
    )
    for link in range(3):
        links[to, link] = links[slot, link]
    links[links[to, _NEWER], _OLDER] = links[links[to, _OLDER], _NEWER] = to


@inlined
def _redirect(directory: Directory, slot: int, to: np.int32) -> None:
    """Make what leads to the slot in its bucket's chain lead elsewhere."""
    links, bucket = directory.links, bucket_of(directory, directory.keys[slot])
    before = directory.buckets[bucket]
    if before == slot:
        directory.buckets[bucket] = to
    else:
        while links[before, _CHAIN] != slot:
            before = links[before, _CHAIN]
        links[before, _CHAIN] = to


@inlined
def enqueue(directory: Directory, slot: int) -> None:
    established = directory.established[slot]
    directory.ledger[0].established += established
    links, head = directory.links, len(directory.changed) + established
    newest = links[head, _OLDER]
    links[slot, _OLDER], links[slot, _NEWER] = newest, head
    links[newest, _NEWER] = links[head, _OLDER] = slot


@inlined
def dequeue(directory: Directory, slot: int) -> None:
    directory.ledger[0].established -= directory.established[slot]
    links = directory.links
    newer, older = links[slot, _NEWER], links[slot, _OLDER]
    links[newer, _OLDER], links[older, _NEWER] = older, newer


@inlined
def bucket_of(directory: Directory, key: np.uint64) -> int:
    return int(np.int64(key % np.uint64(len(directory.buckets))))
