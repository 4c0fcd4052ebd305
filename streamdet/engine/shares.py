"""Divides `state.max_memory` among a job's partitions, by where the entities are.

Partitions start with even shares. One that runs short takes what the others can spare. Once
nothing is spare, young entities give way to models, and the largest shares shrink first.
"""

from bisect import bisect_right
from collections.abc import Collection, Mapping

import msgspec
import numpy as np

# Twice, so that evenly loaded partitions keep even shares, whichever is read first.
_HEADROOM = 2.0
_SCARCE_HEADROOM = 1.2
_YOUNG_SHARE = 0.05
"""Of an even share. Without this room, no entity would last until it has a model."""
_LEAST_GAIN = 0.05
"""Of the share. Each change costs a snapshot."""


class Usage(msgspec.Struct, frozen=True, array_like=True):
    """A partition's memory, in bytes."""

    share: int
    needed: int = 0
    """What its entities take, and what its newcomers have lately lacked."""
    in_models: int = 0
    """The part of that which is not young entities'."""
    is_churning: bool = False
    """Whether it has evicted as many entities as it holds."""


class Load(msgspec.Struct, frozen=True):
    usage: Usage
    read: int = 0
    unread: int = 0
    """Both count messages."""


def first_share(cap: int, partition: int, first_partitions: int) -> int:
    """A partition that was added after the job began must get its memory from the others."""
    return cap // first_partitions if partition < first_partitions else 0


def fair_shares(cap: int, loads: Mapping[int, Load]) -> dict[int, int]:
    """The max-min fair division. What nobody asks for is spread evenly."""
    is_scarce = any(load.usage.is_churning for load in loads.values())
    headroom = _SCARCE_HEADROOM if is_scarce else _HEADROOM
    neediest = max(loads.values(), key=lambda load: load.usage.needed)
    demands = {p: int(headroom * _expected_bytes(load, neediest)) for p, load in loads.items()}
    spare = _YOUNG_SHARE * cap / len(loads)
    firm = {p: int(_SCARCE_HEADROOM * load.usage.in_models + spare) for p, load in loads.items()}
    floors = _fill(cap, dict.fromkeys(loads, 0), {p: min(firm[p], demands[p]) for p in loads})
    shares = _fill(cap, floors, demands)
    left = cap - sum(shares.values())
    return {partition: share + left // len(shares) for partition, share in shares.items()}


def _fill(cap: int, floors: Mapping[int, int], demands: Mapping[int, int]) -> dict[int, int]:
    """Raises all to the highest level that fits, but none past its demand."""
    low, high = (np.array([sizes[p] for p in demands]) for sizes in (floors, demands))
    level = bisect_right(range(cap + 1), cap, key=lambda at: np.clip(at, low, high).sum()) - 1
    return dict(zip(demands, np.clip(level, low, high).tolist(), strict=True))


def _expected_bytes(load: Load, neediest: Load) -> float:
    """A partition that has not been read as far as the neediest may turn out to be like it."""
    behind = 1 - load.read / max(neediest.read, 1)
    unknown = min(behind, load.unread / max(neediest.read + neediest.unread, 1))
    return load.usage.needed + max(unknown, 0) * neediest.usage.needed


def shortfall(usage: Usage, fair: int) -> int:
    """The bytes that the partition should be given; 0 unless it is short and they matter."""
    gain = fair - usage.share
    return gain if usage.needed > usage.share and gain > _LEAST_GAIN * usage.share else 0


def cuts(
    wanted: int, loads: Mapping[int, Load], fair: Mapping[int, int], donors: Collection[int]
) -> dict[int, int]:
    """The bytes that donors give up, `wanted` at most. Those that need not evict give first."""
    surplus = {p: loads[p].usage.share - fair[p] for p in donors}
    given = {}
    for p in sorted(donors, key=lambda p: (loads[p].usage.needed > fair[p], -surplus[p], p)):
        if (cut := min(surplus[p], wanted)) > 0:
            given[p], wanted = cut, wanted - cut
    return given


def lend(
    cap: int, loads: Mapping[int, Load], short: int, donors: Collection[int], free: int = 0
) -> dict[int, int]:
    """The shares that change, so that the partition `short` gets nearer to its fair one."""
    fair = fair_shares(cap, loads)
    wanted = shortfall(loads[short].usage, fair[short])
    given = cuts(wanted - free, loads, fair, donors)
    if (gain := min(free, wanted) + sum(given.values())) <= _LEAST_GAIN * loads[short].usage.share:
        return {}
    shares = {partition: loads[partition].usage.share - cut for partition, cut in given.items()}
    return shares | {short: loads[short].usage.share + gain}
