"""Finds each entity's slot, and chooses whose slot a newcomer takes when the pool is full.

Entities wait in two queues by last use. Newcomers are on probation and are evicted first, so a
flood of one-off keys only displaces its own kind. Slot 0 is the shared model, and ends a chain.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamdet.detection.runtime.arrays import Integers, Record, Table
from streamdet.detection.runtime.jit import driver, inlined

SHARED = 0
ESTABLISHED_RECORDS = 8
_ESTABLISHED_SHARE = 0.9
_CHAIN, _NEWER, _OLDER = range(3)

LEDGER = np.dtype([("used", "<i8"), ("established", "<i8"), ("evictions", "<i8"), ("hand", "<i8")])


class Directory(NamedTuple):
    """Derived from the statuses, apart from the ledger."""

    ledger: Table
    buckets: NDArray[np.int32]
    links: NDArray[np.int32]
    """(capacity + 2, 3). The last two rows head the probation and the established queue."""
    changed: NDArray[np.bool_]


BYTES_PER_SLOT = 2 * 4 + 3 * 4 + 1


def allocate_directory(capacity: int) -> Directory:
    ledger = np.zeros(1, LEDGER)
    ledger["used"] = 1
    links = np.zeros((capacity + 2, 3), np.int32)
    links[capacity], links[capacity + 1] = capacity, capacity + 1
    return Directory(ledger, np.zeros(2 * capacity, np.int32), links, np.zeros(capacity, np.bool_))


@driver
def enter_all(directory: Directory, statuses: Table, slots: Integers) -> None:
    """Rebuild the directory from restored statuses, given the least recently used slot first."""
    for slot in slots:
        enter(directory, statuses[slot], slot)


@inlined
def find(directory: Directory, statuses: Table, key: np.uint64) -> int:
    """The entity's slot, or SHARED if it has none."""
    slot = int(directory.buckets[bucket_of(directory, key)])
    while slot != SHARED and statuses[slot].key != key:
        slot = directory.links[slot, _CHAIN]
    return slot


@inlined
def vacancy(directory: Directory) -> int:
    """An unused slot, or else the one to evict."""
    ledger, capacity = directory.ledger[0], len(directory.changed)
    if ledger.used < capacity:
        ledger.used += 1
        return int(ledger.used - 1)
    crowded = ledger.established > _ESTABLISHED_SHARE * (capacity - 1)
    return int(directory.links[capacity + crowded, _NEWER])


@inlined
def enter(directory: Directory, status: Record, slot: int) -> None:
    bucket = bucket_of(directory, status.key)
    directory.links[slot, _CHAIN] = directory.buckets[bucket]
    directory.buckets[bucket] = slot
    enqueue(directory, status, slot)


@inlined
def remove(directory: Directory, status: Record, slot: int) -> None:
    links, bucket = directory.links, bucket_of(directory, status.key)
    before = directory.buckets[bucket]
    if before == slot:
        directory.buckets[bucket] = links[slot, _CHAIN]
    else:
        while links[before, _CHAIN] != slot:
            before = links[before, _CHAIN]
        links[before, _CHAIN] = links[slot, _CHAIN]
    dequeue(directory, status, slot)


@inlined
def enqueue(directory: Directory, status: Record, slot: int) -> None:
    established = status.records >= ESTABLISHED_RECORDS
    directory.ledger[0].established += established
    links, head = directory.links, len(directory.changed) + established
    newest = links[head, _OLDER]
    links[slot, _OLDER], links[slot, _NEWER] = newest, head
    links[newest, _NEWER] = links[head, _OLDER] = slot


@inlined
def dequeue(directory: Directory, status: Record, slot: int) -> None:
    directory.ledger[0].established -= status.records >= ESTABLISHED_RECORDS
    links = directory.links
    newer, older = links[slot, _NEWER], links[slot, _OLDER]
    links[newer, _OLDER], links[older, _NEWER] = older, newer


@inlined
def bucket_of(directory: Directory, key: np.uint64) -> int:
    return int(np.int64(key % np.uint64(len(directory.buckets))))
