"""Every Prometheus metric, in one catalogue, and one worker's values of them."""

import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import core
from prometheus_client.registry import Collector

from streamdet.core.records import Floats

MOST_FIELD_LABELS = 50
OTHER_FIELDS = "(other)"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 2, 3, 5, 10, 100)


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    label: str | None = None
    values: tuple[str, ...] = ()
    """The label's values, where they are fixed. Their series exist from the start."""
    buckets: tuple[float, ...] = ()


CATALOGUE: list[Metric] = []


def _listed(metric: Metric) -> Metric:
    CATALOGUE.append(metric)
    return metric


def _counter(name: str, text: str, label: str | None = None, *values: str) -> Metric:
    return _listed(Metric(f"streamdet_{name}_total", "counter", text, label, values))


def _gauge(name: str, text: str, label: str | None = None, *values: str) -> Metric:
    return _listed(Metric(f"streamdet_{name}", "gauge", text, label, values))


def _histogram(name: str, text: str, buckets: tuple[float, ...] = _SECONDS) -> Metric:
    return _listed(Metric(f"streamdet_{name}", "histogram", text, buckets=buckets))


INFO = _gauge("job_info", "Always 1; the label is the job's name.", "name")
READY = _gauge("ready", "1 once the worker has joined the job and restored its partitions.")
STALLED = _gauge("stalled", "1 while input has waited for metrics.stall_after without progress.")
REJECTING = _gauge("rejecting", "1 while at least 95% of recent records are rejected.")
PARTITIONS = _gauge("partitions", "Input partitions that this worker holds.")

RECORDS = _counter(
    "records",
    "Committed records. Warm-up counts as scored, and a tombstone as skipped.",
    "result",
    *("scored", "rejected", "skipped"),
)
REJECTS = _counter("rejects", "Rejected records, by kind of cause.", "kind")
ODDITIES = _counter(
    "oddities",
    "Missing and infinite values in scored records, and records whose time is unreadable, before "
    "1971 or after tomorrow.",
    "kind",
    *("missing", "infinite", "no_time", "impossible_time"),
)
SKIPPED = _counter("skipped", "Skipped points of an agent, by what they were.", "kind")
REGROUPED = _counter("regrouped_records", "Records that were committed to JOB.regrouped.")
LAG = _gauge(
    "lag_records",
    "Offsets between the committed one and the end. For JOB.regrouped, an estimate of the records, "
    "under regrouped-0 and so on.",
    "partition",
)
EVENT_AGE = _gauge(
    "event_age_seconds",
    "How old the latest record was when it was scored; large while catching up.",
    "partition",
)
BATCH_TIME = _histogram("batch_duration_seconds", "Time to decode and score one batch.")
REGISTRY_WAITS = _counter("registry_waits", "Waits for an unreachable Schema Registry.")

OUTLIERS = _counter("outliers", "Published alerts.")
SCORE = _histogram("score", "Scores after warm-up; above 1 is an outlier.", _SCORES)
ALERT_FIELDS = _counter(
    "alert_fields",
    f"Alerts by leading field. Fields after the first {MOST_FIELD_LABELS} count as {OTHER_FIELDS}.",
    "field",
)
INCIDENTS_OPENED = _counter(
    "incidents_opened", "Incidents that opened.", "type", "outliers", "stuck", "silent"
)
INCIDENTS_RESOLVED = _counter(
    "incidents_resolved",
    "Incidents that ended.",
    "resolution",
    *("recovered", "adopted", "expired", "muted"),
)
INCIDENTS_OPEN = _gauge("incidents_open", "Incidents of any type that are open now.", "partition")
COMMANDS = _counter(
    "commands",
    "Messages of JOB.commands that this worker has read.",
    "result",
    *("accepted", "rejected"),
)

ENTITIES = _gauge(
    "entities",
    "Models: one per entity, or per partition without a key.",
    "state",
    "warming",
    "ready",
)
EVICTIONS = _counter("evictions", "Entities whose models were dropped to keep state.max_memory.")
STARVED = _gauge(
    "starved_entities",
    "An estimate of the entities that are evicted again and again, and so never warm up.",
)
MEMORY_SHARE = _gauge("memory_share_bytes", "A partition's share of state.max_memory.", "partition")
CENTRES = _gauge("centres", "Centres in all models.", "partition")
STATE_SIZE = _gauge("state_bytes", "Memory that the models take.", "partition")

COMMITS = _counter("commits", "Commits of output and offsets.")
COMMIT_TIME = _histogram("commit_duration_seconds", "Time to publish output and commit.")
ABORTS = _counter("aborts", "Commits that failed. Their output is sent again, here or elsewhere.")
REBALANCES = _counter("rebalances", "Times that the group took back this worker's partitions.")
RESTORE_TIME = _histogram("restore_duration_seconds", "Time to restore and replay one partition.")
REPLAYED = _counter("replayed_records", "Messages learned silently, in a replay or from history.")
INEXACT_REPLAYS = _counter("inexact_replays", "Replays that differed from the first reading.")
SNAPSHOTS = _counter("snapshots", "Committed snapshots.")
SNAPSHOT_BYTES = _counter("snapshot_bytes", "Bytes written to the state topic.")
SNAPSHOT_AGE = _gauge(
    "snapshot_age_seconds",
    "How long the models have had changes that no snapshot holds; 0 on a quiet partition.",
    "partition",
)
GAPS = _counter("gaps", "Times that records expired before they were read or replayed.")
GAP_RECORDS = _counter("gap_records", "Offsets lost in those gaps.")
JUMPS = _counter("offset_jumps", "Times that the job followed an offset that was moved.")


class Metrics(Collector):
    """Written by the worker's loop, and read from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._series: dict[Metric, dict[str, float]] = {
            metric: dict.fromkeys(metric.values if metric.label else [""], 0.0)
            for metric in CATALOGUE
        }
        self._buckets = {
            metric: np.zeros(len(metric.buckets) + 1, np.int64)
            for metric in CATALOGUE
            if metric.buckets
        }
        self._is_scraped = False
        self._unscraped_fields: set[str] = set()

    def expect_fields(self, names: Collection[str]) -> None:
        """Starts their series at 0, as Prometheus counts only the rise from a series' first value.

        Where there are too many, the labels are kept for those that alert.
        """
        with self._lock:
            series = self._series[ALERT_FIELDS]
            if len({*series, *names}) <= MOST_FIELD_LABELS:
                series |= {name: 0.0 for name in names if name not in series}

    def add(self, metric: Metric, amount: float = 1, label: str = "") -> None:
        with self._lock:
            series = self._series[metric]
            if metric is ALERT_FIELDS and label not in series and len(series) >= MOST_FIELD_LABELS:
                label = OTHER_FIELDS
            if metric is ALERT_FIELDS and label not in series and self._is_scraped:
                self._unscraped_fields.add(label)
            series[label] = series.get(label, 0.0) + amount

    def set(self, metric: Metric, value: float | Mapping[Any, float]) -> None:
        """A mapping, by label, replaces all of the metric's series."""
        series = value if isinstance(value, Mapping) else {"": value}
        with self._lock:
            self._series[metric] = {str(label): number for label, number in series.items()}

    def observe(self, metric: Metric, values: ArrayLike) -> None:
        """NaN is left out."""
        # Sorting is vectorised, and so quicker than finding each value's bucket.
        ordered: Floats = np.sort(np.asarray(values, np.float64), axis=None)
        at_most = np.searchsorted(ordered, (*metric.buckets, np.inf), side="right")
        # One huge score would drown the sum for good.
        total = float(np.minimum(ordered[: at_most[-1]], 1e6).sum())
        with self._lock:
            self._buckets[metric] += at_most
            self._series[metric][""] += total

    def total(self, name: str, **label: str) -> float:
        """A counter or gauge by its full name, summed over its series unless one is named."""
        with self._lock:
            series = next(values for metric, values in self._series.items() if metric.name == name)
            return sum(series.get(value, 0.0) for value in label.values() or series)

    def collect(self) -> Iterator[core.Metric]:
        with self._lock:
            families = [self._family(metric) for metric in CATALOGUE]
            self._is_scraped = True
        yield from families

    def _family(self, metric: Metric) -> core.Metric:
        series = self._series[metric]
        if metric is ALERT_FIELDS:
            # A series that was not expected starts at 0 too, by showing its count one scrape late.
            series = series | dict.fromkeys(self._unscraped_fields, 0.0)
            self._unscraped_fields.clear()
        if metric.buckets:
            bounds = [*(str(float(bound)) for bound in metric.buckets), "+Inf"]
            buckets = list(zip(bounds, self._buckets[metric].tolist(), strict=True))
            return core.HistogramMetricFamily(metric.name, metric.help, buckets, series[""])
        kind = core.CounterMetricFamily if metric.kind == "counter" else core.GaugeMetricFamily
        family = kind(metric.name, metric.help, labels=[metric.label] if metric.label else [])
        for label, value in series.items():
            family.add_metric([label] if metric.label else [], value)
        return family
