"""A partition's models in shared arrays, a slot each. An unkeyed partition is a pool of one."""

from collections.abc import Iterator

import numpy as np

from streamdet.config.detector import DetectorSettings, Rule
from streamdet.core.outcomes import Census, CentreMap
from streamdet.core.records import Fields
from streamdet.detection.explain import FINDING
from streamdet.detection.learning.calibration import refit_thresholds
from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Doubles, Hashes, Record, Table
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.runtime.layout import (
    PLAN,
    READY,
    STATUS,
    STREAMING,
    Rows,
    model_dtype,
    part_table,
    used_singles,
)
from streamdet.detection.runtime.prefetch import busy_lines
from streamdet.detection.stream import EVENT, Pool, walk
from streamdet.detection.work import allocate_work
from streamdet.errors import UsageError

MOST_COLUMNS = 65_536
_MOST_SLOTS = 2**24
_VIEW_SHARES = {
    # The views' alerts overlap, so their shares of the rate may add up to more than 1.
    "fused": (0.6, 0.3, 0.3),
    "voronoi": (1, 0, 0),
    "codebook": (0, 1, 0),
    "subspace": (0, 0, 1),
}
_TAIL_WEIGHT = 0.25
_DIRECTIONS = {"both": 0, "up": 1, "down": -1}


def make_plan(settings: DetectorSettings, fields: Fields, keyed: bool) -> Table:
    width = max(len(fields.numeric), 1)  # categories alone ride on one empty column
    if width * (1 + settings.lags) > MOST_COLUMNS:
        raise UsageError(
            f"{width} fields with {settings.lags} lags pass the limit of {MOST_COLUMNS} columns; "
            "use fewer fields or lags."
        )
    rules = settings.rules.values()
    values = {
        "fields": width,
        "lags": settings.lags,
        "columns": width * (1 + settings.lags),
        "categories": len(fields.categories),
        "counters": sum(rule.counter for rule in rules),
        "max_centres": settings.max_centres,
        "k": settings.k,
        "window": settings.window,
        "seed": settings.seed,
        "stage": STREAMING,
        "alert_rate": settings.alert_rate,
        "view_shares": _VIEW_SHARES[settings.method],
        "tail_weight": _TAIL_WEIGHT if settings.method == "fused" else 0,
        "distortion_threshold": settings.distortion_threshold or 0,
        "keyed": keyed,
        "has_rules": any(rule.direction != "both" or rule.min_change for rule in rules),
        "hold": settings.hold,
        "frozen": settings.frozen,
    }
    return np.array([tuple(values[name] for name in PLAN.names or ())], PLAN)


def slot_bytes(plan: Record) -> int:
    return model_dtype(plan).itemsize + STATUS.itemsize + entities.BYTES_PER_SLOT


def _rule_table(rules: dict[str, Rule], fields: Fields) -> Doubles:
    table = np.zeros((3, max(len(fields.numeric), 1)))
    for name, rule in rules.items():
        if name not in fields.numeric:
            raise UsageError(
                f"detector.rules names {name!r}, which is not a scored field; correct the name "
                "or add it to input.fields."
            )
        column = fields.numeric.index(name)
        table[:, column] = _DIRECTIONS[rule.direction], rule.min_change, rule.counter
    return table


class ModelPool:
    """Owns the arrays that the kernels work on."""

    def __init__(
        self, settings: DetectorSettings, fields: Fields, keyed: bool, memory_bytes: int
    ) -> None:
        plan = make_plan(settings, fields, keyed)
        self.slot_bytes = slot_bytes(plan[0])
        needed = 2 if keyed else 1
        if memory_bytes < needed * self.slot_bytes:
            raise UsageError(
                f"state.max_memory leaves {memory_bytes:,} bytes for this partition, which needs "
                f"at least {needed * self.slot_bytes:,}; raise it."
            )
        capacity = min(memory_bytes // self.slot_bytes, _MOST_SLOTS) if keyed else 1
        try:
            # The system backs zeroed pages only once they are written, so unused slots are free.
            self.models = np.zeros(capacity, model_dtype(plan[0]))
        except MemoryError:
            raise UsageError(
                f"This machine cannot reserve {memory_bytes:,} bytes; lower state.max_memory."
            ) from None
        self.statuses = np.zeros(capacity, STATUS)
        singles = self.models.view(np.float32).reshape(capacity, -1)
        self.arrays = Pool(
            Rows(self.statuses, singles, singles.view(np.float64), part_table(self.models.dtype)),
            entities.allocate_directory(capacity),
            np.zeros(1, STATUS),
            plan,
            _rule_table(settings.rules, fields),
            *allocate_work(plan[0]),
            np.zeros(512, FINDING),
            np.zeros(64, EVENT),
            busy_lines(self.models.dtype),
        )

    @property
    def used(self) -> int:
        return int(self.arrays.directory.ledger["used"][0])

    @property
    def records(self) -> int:
        return int(self.arrays.partition["records"][0])

    def walk(
        self, values: Doubles, times_s: Doubles, keys: Hashes, categories: Hashes, scores: Doubles
    ) -> Iterator[tuple[int, Table, Table]]:
        """Fill `scores`. Yields findings and events, with the row from which theirs count."""
        start, arrays = 0, self.arrays
        while True:
            done, found, events = walk(arrays, values, times_s, keys, categories, scores)
            if found or events:
                yield start, arrays.findings[:found], arrays.events[:events]
            if done == len(values):
                return
            start += done
            values, times_s, keys = values[done:], times_s[done:], keys[done:]
            categories, scores = categories[done:], scores[done:]

    def refit_thresholds(self) -> None:
        refit_thresholds(self.arrays.rows, self.arrays.plan, self.used)

    def slot_to_bytes(self, slot: int) -> bytes:
        rows = self.arrays.rows
        singles = rows.singles[slot, : used_singles(rows, slot)]
        return b"".join((self.statuses[slot].data, singles.data))

    def slot_from_bytes(self, slot: int, saved: bytes | memoryview) -> None:
        self.statuses[slot] = np.frombuffer(saved, STATUS, 1)[0]
        singles = np.frombuffer(saved, "<f4", offset=STATUS.itemsize)
        self.arrays.rows.singles[slot, : len(singles)] = singles

    def rebuild_directory(self, used: int, evictions: int, hand: int) -> None:
        """Call once, when every slot has been loaded."""
        directory = self.arrays.directory
        directory.ledger[0] = used, 0, evictions, hand
        oldest_first = 1 + np.argsort(self.statuses["last_seen"][1:used])
        entities.enter_all(directory, self.statuses, oldest_first)

    def census(self) -> Census:
        statuses = self.statuses[: self.used]
        own = statuses[1:] if self.arrays.plan["keyed"][0] else statuses
        frozen = self.arrays.plan["frozen"][0]
        ready = len(own) if frozen else int(np.count_nonzero(own["windows"] >= READY))
        return Census(
            centres=int(statuses["centres"].sum()),
            state_bytes=len(statuses) * self.slot_bytes,
            warming=len(own) - ready,
            ready=ready,
            evictions=int(self.arrays.directory.ledger["evictions"][0]),
            open_incidents=int(statuses["open"].sum()),
        )

    def centre_map(self, key: int) -> CentreMap | None:
        slots = np.flatnonzero(self.statuses["key"][: self.used] == key)
        if len(slots) == 0:
            return None
        slot = SHARED if self.arrays.plan["frozen"][0] else slots[0]
        count, model = self.statuses["centres"][slot], self.models[slot]
        if count == 0:
            return None
        fields = slice(self.arrays.plan["fields"][0])
        middle, scale = model["middle"][fields], np.nan_to_num(1 / model["inverse_scale"], nan=1.0)
        centres = middle + model["centres"][:count, fields] * scale[fields]
        weights = model["weights"][:count].astype(np.float64)
        return CentreMap(centres, weights, middle.copy(), scale[fields])
