"""Puts the kernels' findings into the user's names and units."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from streamdet.config.detector import DetectorSettings
from streamdet.core.outcomes import Alert, Reason
from streamdet.core.records import SAMPLES, YEAR_1_S, YEAR_10000_S, Batch, Floats, Ints, Origin
from streamdet.core.series import Series
from streamdet.detection.findings import COMPONENT, DISTORTION, NOVEL, PACE_RUN, RARE, WITHIN
from streamdet.detection.runtime.arrays import Table
from streamdet.detection.runtime.layout import Shape
from streamdet.detection.work import SCORE_NAMES
from streamdet.engine import summaries
from streamdet.engine.columns import PARTITION_STEP
from streamdet.engine.local_time import local_times
from streamdet.engine.summaries import round_to_show

Source = dict[str, str | int]
INTERVAL = "@interval"
"""Stands for the time between an entity's records, where a field's name would."""
_CODES = ("field", "signal", "season", "detail", "index", "is_rate")
_OWN_WORDS = {RARE, NOVEL, DISTORTION, PACE_RUN, COMPONENT, WITHIN}


class Narrator:
    """Builds one partition's alerts."""

    def __init__(
        self,
        settings: DetectorSettings,
        shape: Shape,
        keyed: bool,
        origin: Origin | None,
        measurement: str | None,
    ) -> None:
        self._names = [*map(str, shape.labels["reasons"]), INTERVAL]
        self._measurement = measurement
        self._components = shape.labels["components"]
        self._first_category = shape.lengths["fields"]
        self.origin = origin
        self._zone = settings.timezone
        is_fused = settings.method == "fused"
        shown = {
            **{name: is_fused or name == settings.method for name in SCORE_NAMES},
            "category": bool(shape.fields.categories),
            "vector": bool(shape.vectors),
            "pace": is_fused and keyed and measurement is None,
        }
        self._score_names = [name for name in SCORE_NAMES if shown[name]]
        self._score_columns = [SCORE_NAMES.index(name) for name in self._score_names]

    @property
    def field_names(self) -> list[str]:
        """What a reason may name, other than a vector's component or a sample's metric."""
        return [] if self._measurement == SAMPLES else self._names

    def series_of(self, key: str | None) -> Series | None:
        return None if self._measurement is None or key is None else Series.of(key)

    def naming(self, field: int, series: Series | None, is_rate: bool) -> tuple[str, str]:
        """The field's name, and what a sentence calls it. A sample goes by its metric's name."""
        name = series.name if series and self._measurement == SAMPLES else self._names[field]
        subject = f"{self._measurement} {name}" if self._measurement else name
        return name, f"the rate of {subject}" if is_rate else subject

    def alerts(self, batch: Batch, rows: Ints, scores: Floats, findings: Table) -> list[Alert]:
        picked = rows.tolist()
        keys = [None] * len(rows) if batch.keys is None else [batch.keys[row] for row in picked]
        series = [None] * len(rows) if self._measurement is None else [*map(self.series_of, keys)]
        times_s = np.full(len(rows), np.nan) if batch.times_s is None else batch.times_s[rows]
        whys, sentences = self._explain(batch, picked, series, times_s, findings)
        ids, places = zip(*sources(batch, rows, self.origin), strict=True)
        views = round_up(findings["scores"][:, self._score_columns]).tolist()
        columns = (
            ids,
            iso_times(times_s),
            keys,
            round_up(scores).tolist(),
            map(dict, map(zip, repeat(self._score_names), views)),
            sentences,
            whys,
            places,
            ["shared" if borrowed else "own" for borrowed in findings["borrowed"].tolist()],
            repeat(None),
            series,
        )
        return list(map(Alert, *columns, strict=False))

    def _explain(
        self,
        batch: Batch,
        rows: list[int],
        series: Sequence[Series | None],
        times_s: Floats,
        findings: Table,
    ) -> tuple[list[list[Reason]], list[str]]:
        """Each finding's reasons, and its summary: the first reason, and a close second."""
        ranked = findings["reasons"]
        owners, ranks = (np.arange(ranked.shape[1]) < findings["count"][:, None]).nonzero()
        reasons = ranked[owners, ranks]
        values, shares = reasons["value"], np.round(reasons["share"], 3)
        with np.errstate(all="ignore"):
            numbers = np.array([reasons[n] for n in ("recent", "expected", "low", "high")])
            shown = round_to_show(numbers, np.abs(values - numbers[1]), numbers[3] - numbers[2])
        is_untold = (ranks > 1) | ((ranks == 1) & (shares <= shares[np.arange(len(ranks)) - 1] / 2))
        columns = zip(
            owners.tolist(),
            is_untold.tolist(),
            zip(*(reasons[name].tolist() for name in _CODES), strict=True),
            values.tolist(),
            zip(*shown.tolist(), strict=True),
            shares.tolist(),
            strict=True,
        )
        locals_s = local_times(times_s, self._zone).tolist()
        whys: list[list[Reason]] = [[] for _ in rows]
        sentences = [""] * len(rows)
        for at, untold, codes, value, told, share in columns:
            field, signal, season, _, _, is_rate = codes
            name, subject = self.naming(field, series[at], is_rate)
            whys[at].append(reason := Reason(name, value, told[1], [told[2], told[3]], share))
            if signal in _OWN_WORDS:
                clause = self._reword(reason, subject, codes, told, batch, rows[at], locals_s[at])
            elif not untold:
                clause = summaries.clause(subject, signal, told, season, locals_s[at])
            if not untold:
                sentences[at] = f"{sentences[at]}; {clause}" if sentences[at] else clause
        return whys, sentences

    def _reword(
        self,
        reason: Reason,
        subject: str,
        codes: Sequence[int],
        numbers: Sequence[float],
        batch: Batch,
        row: int,
        local_s: float,
    ) -> str:
        """Amends a reason that is not just a plain field's number, and gives its clause."""
        field, signal, season, detail, index, _ = codes
        if signal in (RARE, NOVEL):
            reason.value = batch.categories[field - self._first_category][row] or ""
            reason.expected = reason.usual = None
            return summaries.category(subject, str(reason.value), signal == NOVEL)
        if signal == DISTORTION:
            reason.value, nearest = numbers[0], None
            if detail >= 0:
                nearest, reason.nearest = self._typical(batch, row, detail, index)
            return summaries.distortion(subject, numbers, nearest)
        if signal == PACE_RUN:
            gap_s, reason.value, reason.usual = float(reason.value), numbers[0], None
            return summaries.run(detail, gap_s, numbers[1])
        if signal == COMPONENT:
            reason.field = str(self._components[detail])
            return summaries.clause(reason.field, signal, numbers, season, local_s)
        category, value = self._names[self._first_category + detail], batch.categories[detail][row]
        clause = summaries.clause(subject, signal, numbers, season, local_s)
        return f"{clause} where {category} is {value!r}"

    def _typical(self, batch: Batch, row: int, position: int, stored: int) -> tuple[str, Source]:
        """A record that a codebook remembers. It may date from before the job regrouped."""
        origin, (mark, index) = self.origin, divmod(stored, PARTITION_STEP)
        if origin and batch.origins is not None:
            origin = Origin(batch.origins[row].topic, mark - 1 if mark else origin.partition)
        return _source(origin, position, index)


def sources(batch: Batch, rows: Ints | slice, origin: Origin | None) -> list[tuple[str, Source]]:
    """Each row's id and source. `origin` None means a file."""
    indexes = repeat(0) if batch.indexes is None else batch.indexes[rows].tolist()
    origins = repeat(origin) if batch.origins is None else batch.origins[rows].tolist()
    return list(map(_source, origins, batch.positions[rows].tolist(), indexes, strict=False))


def _source(origin: Origin | None, position: int, index: int) -> tuple[str, Source]:
    if origin is None and index:
        return f"row/{position}/{index}", {"row": position, "index": index}
    if origin is None:
        return f"row/{position}", {"row": position}
    topic, partition = origin.topic, origin.partition
    source: Source = {"topic": topic, "partition": partition, "offset": position, "index": index}
    return f"{topic}/{partition}/{position}/{index}", source


def iso_times(times_s: Floats) -> list[str | None]:
    """UTC to the millisecond; None for an unknown time."""
    known = (times_s >= YEAR_1_S) & (times_s <= YEAR_10000_S - 1)
    instants = np.rint(np.where(known, times_s, 0) * 1000).astype("datetime64[ms]")
    texts = np.datetime_as_string(instants, timezone="UTC").tolist()
    return [text if ok else None for text, ok in zip(texts, known.tolist(), strict=True)]


def round_up(scores: Floats) -> Floats:
    """Upwards, so that no outlier shows a score of 1."""
    return np.ceil(scores * 1e4) / 1e4
