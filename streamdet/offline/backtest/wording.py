"""The words and figures that the terminal and the report share."""

from collections.abc import Mapping

import msgspec
import numpy as np

from streamdet.core.outcomes import Alert, Incident, Reason
from streamdet.core.wording import counted
from streamdet.detection.young import HELD
from streamdet.engine import oddities
from streamdet.engine.alerts import INTERVAL
from streamdet.offline.backtest.quality import Quality
from streamdet.offline.backtest.summary import Summary, duration_s
from streamdet.offline.models import HEADROOM, memory_size

_SHOWN_CHARS = 80
_ONE_OFF_SHARE = 0.9
_ODD = {
    oddities.MISSING: ("missing value", "missing values"),
    oddities.INFINITE: ("infinite value", "infinite values"),
    oddities.NO_TIME: ("unreadable or absent time", "unreadable or absent times"),
    oddities.IMPOSSIBLE_TIME: (
        "time before 1971 or in the future",
        "times before 1971 or in the future",
    ),
}
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def percent(share: float) -> str:
    digits = np.format_float_positional(100 * share, 3, fractional=False, trim="-")
    return f"{digits}%"


def decimal(number: float) -> str:
    return np.format_float_positional(number, trim="-")


def reading(value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.5g}"


def band(reason: Reason) -> str:
    """A constant's band is one number, and a category has none."""
    return " to ".join(dict.fromkeys(map(reading, reason.usual or ())))


def finders(alert: Alert) -> list[str]:
    """The scores that are above 1, highest first."""
    ranked = sorted(alert.scores, key=alert.scores.__getitem__, reverse=True)
    return [name for name in ranked if alert.scores[name] > 1]


def reason_cells(reason: Reason) -> tuple[str, str, str]:
    """The field, its value and what was expected."""
    if reason.field == INTERVAL and isinstance(reason.value, float):
        return "time between records", span(reason.value), span(reason.expected or 0.0)
    field = f"{reason.field} (distance)" if reason.nearest else reason.field
    return field, reading(reason.value), reading(reason.expected)


def needs_words(alert: Alert) -> bool:
    """Whether the summary says more than the numbers: a jump, a habit or a vector's neighbour."""
    found = finders(alert)
    return found == ["sequence"] or not {"category", "pace", "vector"}.isdisjoint(found)


def place(source: Mapping[str, str | int]) -> str:
    """A row number, or `partition/offset`."""
    index = f"/{source['index']}" if source.get("index") else ""
    if "row" in source:
        return f"{source['row']}{index}"
    return f"{source['partition']}/{source['offset']}{index}"


def moment(time: str | None) -> str:
    """A published time, to the second."""
    return (time or "")[:19].replace("T", " ")


def score_text(score: float) -> str:
    return f"{score:.1f}" if score < 1e5 else f"{score:.0e}"


def size(incident: Incident) -> str:
    """An open incident's count dates from its opening."""
    if incident.type == "silent":
        return ""
    return f"{incident.records:,}{'+' * (incident.status == 'open')}"


def peak(incident: Incident) -> str:
    return score_text(incident.peak_score) if incident.type == "outliers" else ""


def lasted(incident: Incident) -> str:
    return span(seconds) if (seconds := duration_s(incident)) else ""


def span(seconds: float) -> str:
    unit, unit_s = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), _UNITS[-1])
    count = seconds / unit_s
    return f"{round(count, 1 if count < 10 else 0):,g} {unit}"


def types(summary: Summary) -> str:
    """Like "2 of outliers, 1 silent"; empty if all incidents are of outliers."""
    if summary.opened["outliers"] == summary.incidents_opened:
        return ""
    return ", ".join(
        f"{count:,} {'of ' * (kind == 'outliers')}{kind}"
        for kind, count in summary.opened.items()
        if count
    )


def ending(incident: Incident) -> str:
    return incident.resolution or "still open"


def quality_figures(quality: Quality) -> dict[str, str]:
    figures = {
        "ROC-AUC": quality.roc_auc,
        "average precision": quality.average_precision,
        "precision": quality.precision,
        "recall": quality.recall,
    }
    return {name: "n/a" if value is None else f"{value:.4f}" for name, value in figures.items()}


def quality_remark(quality: Quality) -> str:
    if not quality.records:
        return "No record has a label."
    if quality.anomalies == quality.records:
        return "No label means normal; name the one that does with --normal."
    if not quality.anomalies:
        return "No record is labelled as an anomaly."
    remark = (
        f"Flagged {quality.caught:,} of {quality.anomalies:,} labelled anomalies, and "
        f"{quality.flagged - quality.caught:,} of {quality.records - quality.anomalies:,} normal "
        "records."
    )
    if quality.unscored:
        remark += (
            f" Counted as not flagged: {counted(quality.unscored, 'labelled record')} with no "
            f"score, including {counted(quality.unscored_anomalies, 'anomaly', 'anomalies')}."
        )
    return remark


def key_count(summary: Summary) -> str:
    count = summary.keys.count()
    return f"{count:,}" if summary.keys.is_exact else f"about {round(count, -3):,}"


def included(alert: Alert) -> list[str]:
    """The start of each value in the alert's `record`, after its name."""
    phrases = []
    for name, value in (alert.record or {}).items():
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        phrases.append(f"{name}: {text[:_SHOWN_CHARS]}{'…' * (len(text) > _SHOWN_CHARS)}")
    return phrases


def closing_lines(summary: Summary) -> list[str]:
    judged = summary.scored - summary.warming
    share = f" ({percent(summary.outliers / judged)})" if summary.outliers else ""
    kinds = f" ({types(summary)})" if types(summary) else ""
    lines = [
        f"Scored {counted(summary.scored, 'record')} ({summary.warming:,} while warming "
        f"up): {counted(summary.outliers, 'alert')}{share}, "
        f"{counted(summary.incidents_opened, 'incident')}{kinds}."
    ]
    if summary.keys.count() > 1 and judged and not summary.ready_entities:
        lines.append(
            f"None of the key's {key_count(summary)} values has a model of its own yet, so each "
            "was judged by the shared model and by its own habits."
        )
    if summary.has_series:
        lines.append(f"The input held {key_count(summary)} series.")
    lines += cautions(summary)
    if quality := summary.quality():
        figures = quality_figures(quality)
        lines.append(quality_remark(quality))
        lines.append(", ".join(f"{name} {value}" for name, value in figures.items()))
    return lines


def key_cautions(summary: Summary) -> list[str]:
    keys = summary.keys.count()
    whose, values = ("The", "series") if summary.has_series else ("The key's", "values")
    if not summary.has_series and keys > max(_ONE_OFF_SHARE * summary.scored, 1):
        return [
            f"The key's {key_count(summary)} values hardly recur, so they show no habits. The key "
            "should name a user, a device or the like, and not a record."
        ]
    if not summary.evictions:
        return []
    # At most so many keys can have had the records that a model takes.
    models = min(keys, (summary.scored - keys) // HELD) if summary.sizes.young else keys
    enough_bytes = HEADROOM * summary.sizes.taken(max(models, 1) + 1, keys)
    return [
        f"{whose} {key_count(summary)} {values} did not fit in state.max_memory, and "
        f"{counted(summary.evictions, 'eviction')} dropped what was learned of one. To hold them "
        f"all, set it to {memory_size(enough_bytes)}."
    ]


def skips(summary: Summary) -> str:
    if not summary.skipped_as:
        return f"Skipped {counted(summary.skipped, 'message')} without a record."
    return (
        f"Skipped {', '.join(f'{what} ({n:,})' for what, n in summary.skipped_as.most_common())}."
    )


def cautions(summary: Summary) -> list[str]:
    """What may be wrong with the input or the settings."""
    lines = []
    if summary.scored == summary.warming:
        lines.append("There were too few records to finish warming up, so none was judged.")
    lines += key_cautions(summary)
    if summary.skipped:
        lines.append(skips(summary))
    if found := [counted(summary.oddities[k], *_ODD[k]) for k in _ODD if summary.oddities[k]]:
        lines.append(f"The scored records had {', '.join(found)}.")
    if rejected := summary.rejected.total():
        first = ", the first being" if rejected > len(summary.first_rejects) else ""
        lines.append(f"Rejected {counted(rejected, 'record')}{first}:")
    for origin, reject in summary.first_rejects:
        where = f"partition {origin.partition}, offset" if origin else "row"
        lines.append(f"  {where} {reject.position}: {reject.reason}")
    return lines
