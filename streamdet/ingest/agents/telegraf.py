"""Which series a Telegraf point belongs to, in line protocol or in JSON."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import chain, compress, count

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdet.config.input import MAX_FIELDS
from streamdet.core.records import Floats, Ints, MetricType
from streamdet.ingest.agents.labels import check_name, sample_code
from streamdet.ingest.agents.parser import BUCKET, NO_NUMBER, UNSEEN, Collector, Stamp
from streamdet.ingest.agents.points import Register
from streamdet.ingest.agents.spellings import Spellings
from streamdet.ingest.refusals import Unusable

_SAMPLE_FIELDS: dict[str, MetricType] = {
    "value": "unknown",
    "untyped": "unknown",
    "gauge": "gauge",
    "counter": "counter",
}
_SAMPLE_MEASUREMENTS = ("prometheus", "prometheus_remote_write")
_TOTALS = ("count", "sum")
_BOUND = re.compile(r"[-+]?(?:Inf|\d++(?:\.\d++)?(?:e[-+]?\d++)?)")
_spelled = msgspec.msgpack.Encoder().encode


class TelegrafSeries[Head: Hashable]:
    """A head is a measurement and its tags, as they were spelled."""

    def __init__(
        self, register: Register, parse_head: Callable[[Head], tuple[str, dict[str, str]]]
    ) -> None:
        self._register = register
        self._parse_head = parse_head
        self._whole: Spellings[int] = Spellings()
        self._split: Spellings[tuple[int, ...]] = Spellings()
        """For points whose fields are each a sample of their own."""

    def add(
        self,
        head: Head,
        head_bytes: int,
        numbers: dict[str, float],
        stamp: Stamp,
        index: int,
        out: Collector,
    ) -> int:
        """Gives the number of indexes that the point takes. Raises Unusable to reject it."""
        names = sorted(numbers)
        spelling = head, _spelled(names)
        code = self._whole.get(spelling)
        if code is None:
            meaning = self._split.get(spelling) or self._learn(spelling, head_bytes, names)
            if not isinstance(meaning, int):
                for place, (name, found) in enumerate(zip(names, meaning, strict=True), index):
                    if isinstance(found, Unusable):
                        out.reject(place, found)
                    else:
                        out.add(place, found, stamp, (numbers[name],))
                return len(names)
            code = meaning
        out.add(index, code, stamp, [numbers[name] for name in names])
        return 1

    def find(
        self, heads: Sequence[Head], widths: Ints, names: list[str], values: Floats
    ) -> tuple[Ints, Ints, Ints, Floats]:
        """The heads' places, codes, widths and sorted values of many points, whose fields are given
        end to end. A place comes once for each field if those are samples of their own.

        NaN marks a field that is not a number. Telegraf writes fields in the order of a Go map,
        which has too many permutations to remember, so they are sorted before the look-up.
        """
        owners = np.repeat(np.arange(len(heads)), widths)
        if not (is_number := ~np.isnan(values)).all():
            names = list(compress(names, is_number.tolist()))
            owners, values = owners[is_number], values[is_number]
            widths = np.bincount(owners, minlength=len(heads))
        distinct, ranks = _ranked(names)
        order = np.argsort(owners * len(distinct) + ranks, kind="stable")
        packed, ends = ranks[order].tobytes(), (np.cumsum(widths) * ranks.itemsize).tolist()
        sets = [packed[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        spelled = {
            one: _spelled([distinct[rank] for rank in memoryview(one).cast("i")])
            for one in set(sets)
        }
        fields = list(map(spelled.__getitem__, sets))
        places = np.arange(len(heads))
        codes = self._whole.codes(zip(heads, fields, strict=True), len(heads))
        if self._split:
            unseen = np.flatnonzero(codes == UNSEEN).tolist()
            split = {
                at: found for at in unseen if (found := self._split.get((heads[at], fields[at])))
            }
            is_split = np.isin(places, list(split))
            places = np.repeat(places, np.where(is_split, widths, 1))
            codes, widths = codes[places], np.where(is_split, 1, widths)[places]
            codes[is_split[places]] = list(chain.from_iterable(split.values()))
        return places, codes, widths, values[order]

    def _learn(
        self, spelling: tuple[Head, bytes], head_bytes: int, names: list[str]
    ) -> int | Sequence[int | Unusable]:
        if len(names) > MAX_FIELDS:
            raise Unusable("limit", f"The point has more than {MAX_FIELDS:,} fields.")
        measurement, tags = self._parse_head(spelling[0])
        for name in (measurement, *names):
            check_name(name)
        size_bytes = head_bytes + len(spelling[1])
        if len(names) > 1 and (measurement in _SAMPLE_MEASUREMENTS or _is_histogram(names)):
            found = [self._field_code(measurement, tags, name) for name in names]
            codes = tuple(code for code in found if isinstance(code, int))
            if len(codes) == len(names):
                self._split.keep(spelling, size_bytes, codes)
            return found
        return self._whole.keep(spelling, size_bytes, self._point_code(measurement, tags, names))

    def _point_code(self, measurement: str, tags: dict[str, str], names: list[str]) -> int:
        if not names:
            return NO_NUMBER
        if measurement in _SAMPLE_MEASUREMENTS:
            return sample_code(self._register, names[0], tags)
        if len(names) == 1 and names[0] in _SAMPLE_FIELDS:
            return sample_code(self._register, measurement, tags, _SAMPLE_FIELDS[names[0]])
        return self._register(measurement, tags, tuple(names), "unknown")

    def _field_code(self, measurement: str, tags: dict[str, str], name: str) -> int | Unusable:
        try:
            if measurement in _SAMPLE_MEASUREMENTS:
                return sample_code(self._register, name, tags)
            if name in _TOTALS:
                return sample_code(self._register, f"{measurement}_{name}", tags, "counter")
        except Unusable as why:
            return why
        return BUCKET


def _ranked(names: list[str]) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct names in order, and the place of each of the names among them."""
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    given = np.fromiter(map(ids.__getitem__, names), np.int64, len(names))
    distinct = sorted(ids)
    return distinct, np.argsort([ids[name] for name in distinct]).astype(np.int32)[given]


def _is_histogram(names: list[str]) -> bool:
    """Or a summary, as the Prometheus input writes them with metric_version = 1."""
    bounds = [name for name in names if name not in _TOTALS]
    return 0 < len(bounds) == len(names) - len(_TOTALS) and all(map(_BOUND.fullmatch, bounds))
