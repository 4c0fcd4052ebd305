"""The figures of several settings files, side by side, for the terminal and the report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamdet.config.job import Settings
from streamdet.core.outcomes import Outcome
from streamdet.core.records import Ints
from streamdet.ingest.files.chunks import Scorable
from streamdet.offline.backtest import wording
from streamdet.offline.backtest.summary import Summary

Cells = dict[str, list[str]]
"""By the name of a row, a cell for each settings file."""

_SHOWN_SETTINGS: Any = {"input": True, "detector": True, "state": {"max_memory"}}
"""Those that can change a verdict. Secrets are elsewhere, except for the registry's."""


class Flagged:
    """Where the alerts were, in 24 bytes each."""

    def __init__(self) -> None:
        self._places: list[Ints] = [np.empty((0, 3), np.int64)]

    def add(self, records: Scorable, outcome: Outcome) -> None:
        if len(rows := np.flatnonzero(outcome.outlier)):
            batch = records.batch
            indexes = np.zeros_like(rows) if batch.indexes is None else batch.indexes[rows]
            places = records.partitions()[rows], batch.positions[rows], indexes
            self._places.append(np.column_stack(places))

    def shared_with(self, other: Flagged) -> int:
        both = np.concatenate(self._places + other._places)
        return len(both) - len(np.unique(both, axis=0))


@dataclass(frozen=True, slots=True)
class Result:
    """What is kept of one run once its models are gone."""

    name: str
    settings: Settings
    summary: Summary
    flagged: Flagged = field(default_factory=Flagged)


def compare(results: Sequence[Result]) -> dict[str, Cells]:
    """Groups of rows, by heading. An empty group is left out."""
    settings = _side_by_side([dict(_settings(result.settings)) for result in results])
    groups = {
        "Settings that differ": {name: row for name, row in settings.items() if len(set(row)) > 1},
        "Results": _side_by_side([_counts(result, results[0]) for result in results]),
        "Against the labels": _side_by_side([_quality(result.summary) for result in results]),
    }
    return {heading: cells for heading, cells in groups.items() if cells}


def _side_by_side(columns: Sequence[Mapping[str, str]]) -> Cells:
    names = dict.fromkeys(name for column in columns for name in column)
    rows = {name: [column.get(name, "") for column in columns] for name in names}
    return {name: [cell or "-" for cell in row] for name, row in rows.items() if any(row)}


def _settings(settings: Settings) -> Iterator[tuple[str, str]]:
    tree = settings.model_dump(include=_SHOWN_SETTINGS, exclude={"input": {"registry"}})
    tree["state"]["max_memory"] = settings.state.max_memory.human_readable()
    tree["detector"]["rules"] = {
        name: rule.model_dump(exclude_defaults=True)
        for name, rule in settings.detector.rules.items()
    }
    return _leaves(tree, "")


def _leaves(tree: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _text(value)


def _text(value: object) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return wording.decimal(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _counts(result: Result, first: Result) -> dict[str, str]:
    summary = result.summary
    judged = summary.scored - summary.warming
    shared = "" if result is first else f"{result.flagged.shared_with(first.flagged):,}"
    return {
        "records": f"{summary.scored:,}",
        "warming up": f"{summary.warming:,}",
        "rejected": f"{summary.rejected.total():,}",
        "keys": wording.key_count(summary) if summary.keys.count() else "",
        "alerts": f"{summary.outliers:,}",
        "share flagged": wording.percent(summary.outliers / judged) if judged else "n/a",
        f"alerts shared with {first.name}": shared,
        **{
            "incidents of outliers" if kind == "outliers" else f"{kind} incidents": f"{count:,}"
            for kind, count in summary.opened.items()
        },
    }


def _quality(summary: Summary) -> dict[str, str]:
    if not (quality := summary.quality()):
        return {}
    normals = quality.records - quality.anomalies
    return {
        "anomalies flagged": f"{quality.caught:,} of {quality.anomalies:,}",
        "anomalies with no score": f"{quality.unscored_anomalies:,}",
        "normal records flagged": f"{quality.flagged - quality.caught:,} of {normals:,}",
        **wording.quality_figures(quality),
    }
