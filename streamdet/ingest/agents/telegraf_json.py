"""Telegraf's JSON: a point with its name, tags, fields and timestamp, alone or in a batch."""

from itertools import chain
from typing import Any

import msgspec
import numpy as np

from streamdet.ingest.agents.json_points import NULL, JsonPoints, parse_labels
from streamdet.ingest.agents.parser import Collector, Rows, numbered, stamp_seconds
from streamdet.ingest.agents.points import Register
from streamdet.ingest.agents.telegraf import TelegrafSeries

_NUMBERS = {float, bool}
_MEMBERS = {"fields", "name", "timestamp"}


class _Point(msgspec.Struct, gc=False):
    # Telegraf's json_nested_fields_include turns a string field into an object or an array.
    fields: dict[str, float | bool | str | list[Any] | dict[str, Any] | None]
    name: str
    tags: msgspec.Raw = NULL
    timestamp: float | str | None = None


_BLANK = _Point({}, "")


def is_point(item: dict[str, Any]) -> bool:
    """Only in exactly Telegraf's shape, as other records have a `name` and `fields` too."""
    if item.keys() - {"tags"} != _MEMBERS:
        return False
    fields, tags = item["fields"], item.get("tags", {})
    return (
        isinstance(item["name"], str)
        and type(item["timestamp"]) in (int, float, str)
        and isinstance(fields, dict)
        and isinstance(tags, dict)
        and all(isinstance(tag, str) for tag in tags.values())
        and any(isinstance(field, int | float | str) for field in fields.values())
    )


class TelegrafJsonParser(JsonPoints):
    decoder = msgspec.json.Decoder(_Point)
    misfit = "This is not a Telegraf point, which has a name, tags, fields and a timestamp."

    def __init__(self, register: Register) -> None:
        self._series = TelegrafSeries(register, _parse_head)

    def add(self, point: _Point, index: int, out: Collector) -> int:
        numbers = {name: n for name, n in point.fields.items() if isinstance(n, float | bool)}
        name, tags = head = point.name, bytes(point.tags)
        return self._series.add(head, len(name) + len(tags), numbers, point.timestamp, index, out)

    def read_known(self, values: list[bytes]) -> Rows:
        points, messages = self.decode_all(values, _BLANK)
        count = len(points)
        fields = [point.fields for point in points]
        cells: list[Any] = list(chain.from_iterable(map(dict.values, fields)))
        if not set(map(type, cells)) <= _NUMBERS:
            cells = [cell if type(cell) in _NUMBERS else np.nan for cell in cells]
        places, codes, widths, numbers = self._series.find(
            [(point.name, bytes(point.tags)) for point in points],
            np.fromiter(map(len, fields), np.int64, count),
            list(chain.from_iterable(fields)),
            np.fromiter(cells, np.float64, len(cells)),
        )
        times_s = stamp_seconds([point.timestamp for point in points])
        return numbered(messages[places], codes, times_s[places], widths, numbers)


def _parse_head(head: tuple[str, bytes]) -> tuple[str, dict[str, str]]:
    return head[0], parse_labels(head[1])
