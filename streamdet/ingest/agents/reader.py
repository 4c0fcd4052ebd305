"""Turns a topic's messages into points, whichever agents wrote them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from streamdet.ingest.agents.influx import InfluxParser
from streamdet.ingest.agents.otlp_json import OtlpJsonParser
from streamdet.ingest.agents.parser import NO_POINTS, UNSEEN, Collector, Parser, Rows, merged
from streamdet.ingest.agents.points import Points, Register
from streamdet.ingest.agents.prometheus import PrometheusParser
from streamdet.ingest.agents.recognition import PHRASES, Agent, other_signal, recognise
from streamdet.ingest.agents.telegraf_json import TelegrafJsonParser
from streamdet.ingest.refusals import MAX_MESSAGE_BYTES, Unusable
lazy from streamdet.ingest.agents.otlp_protobuf import OtlpProtobufParser

__all__ = ["PHRASES", "Agent", "AgentReader", "other_signal", "recognise"]

_SLICE_BYTES = 2**18
"""The objects parsed from this much text stay in the processor's cache until they are packed."""
_FEWEST_IN_BULK, _FEWEST_BYTES_IN_BULK = 16, 2**12
"""For less than either, NumPy's calls cost more than they save."""


class AgentReader:
    """`register` is called in the order of the points, however the messages are cut into batches.
    It may be called again for a series that it knows, and is for one that it refused.
    """

    def __init__(self, first: Agent, register: Register) -> None:
        self._first = first
        self._register = register
        self._parsers = {first: _new_parser(first, register)}

    def parse(self, values: Sequence[bytes | None]) -> Points:
        outs: dict[Agent, Collector] = {}
        out = self._collector(self._first, outs)
        parts: list[Rows] = []
        skipped: Counter[str] = Counter()
        for start, texts in _slices(values):
            for place in self._read_known(start, texts, parts):
                if (value := values[place]) is None:
                    skipped["tombstones"] += 1
                    continue
                out.place = place
                try:
                    self._read(value, out, outs)
                except Unusable as why:
                    out.reject(0, why)
        points = merged(parts + [one.rows() for one in outs.values()])
        for one in outs.values():
            points.rejects += one.rejects
            skipped[NO_POINTS] += one.without_points
        points.rejects.sort(key=lambda reject: reject[:2])
        points.skipped += skipped
        return points

    def _read_known(self, start: int, texts: list[bytes], parts: list[Rows]) -> Iterable[int]:
        """Adds what can be read in bulk to `parts`, and gives the places of the other messages."""
        parser = self._parsers[self._first]
        is_worth_it = len(texts) >= _FEWEST_IN_BULK or sum(map(len, texts)) >= _FEWEST_BYTES_IN_BULK
        if not is_worth_it or (rows := parser.read_known(texts)) is None:
            return range(start, start + len(texts))
        is_left = np.zeros(len(texts), np.bool_)
        is_left[rows.messages[rows.codes == UNSEEN]] = True
        if is_left.any():
            rows = rows.take(np.flatnonzero(~is_left[rows.messages]))
        rows.messages += start
        parts.append(rows)
        left: list[int] = (start + np.flatnonzero(is_left)).tolist()
        return left

    def _read(self, value: bytes, out: Collector, outs: dict[Agent, Collector]) -> None:
        if not value:
            raise Unusable("empty", "The message is empty.")
        if len(value) > MAX_MESSAGE_BYTES:
            raise Unusable("limit", f"The message is over {MAX_MESSAGE_BYTES >> 20} MiB long.")
        try:
            self._parsers[self._first].read(value, out)
        except Unusable as why:
            agent = recognise(value)
            if agent is None or agent == self._first:
                raise other_signal(value) or why from None
            other = self._collector(agent, outs)
            other.place = out.place
            self._parsers[agent].read(value, other)

    def _collector(self, agent: Agent, outs: dict[Agent, Collector]) -> Collector:
        if agent not in self._parsers:
            self._parsers[agent] = _new_parser(agent, self._register)
        if agent not in outs:
            outs[agent] = Collector(self._parsers[agent].seconds)
        return outs[agent]


def _new_parser(agent: Agent, register: Register) -> Parser:
    match agent:
        case "influx":
            return InfluxParser(register)
        case "telegraf":
            return TelegrafJsonParser(register)
        case "prometheus":
            return PrometheusParser(register)
        case "otlp_json":
            return OtlpJsonParser(register)
        case "otlp":
            return OtlpProtobufParser(register)


def _slices(values: Sequence[bytes | None]) -> Iterator[tuple[int, list[bytes]]]:
    """Runs of messages and where each starts. Tombstones and those over the limit are empty."""
    texts = [value or b"" for value in values]
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    for place in np.flatnonzero(sizes > MAX_MESSAGE_BYTES).tolist():
        texts[place] = b""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // _SLICE_BYTES, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(texts)], strict=False):
        yield start, texts[start:end]
