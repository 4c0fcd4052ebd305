"""The Grafana dashboard: four questions about one job, a row each."""

import json

from tools.generate.grafana import (
    BAD_IF_ANY,
    BAD_IF_NONE,
    NOTABLE_IF_ANY,
    chart,
    figure,
    laid_out,
    ranking,
    variable,
)

JOB = 'streamdet_job_info{namespace=~"$namespace", name="$name"}'
SCORED = 'records_total{result="scored"}'


def _of_job(expression, workers=JOB):
    return f"{expression} and on (job, instance) {workers}"


def now(metric):
    return _of_job(f"streamdet_{metric}")


def rate(metric):
    return _of_job(f"rate(streamdet_{metric}[$__rate_interval])")


def in_range(metric):
    """Includes workers that have gone since."""
    return _of_job(f"increase(streamdet_{metric}[$__range])", f"last_over_time({JOB}[$__range])")


def count(metric):
    return f"round(sum({in_range(metric)}))"


def quantile(share, histogram):
    return f"histogram_quantile({share}, sum by (le) ({rate(f'{histogram}_bucket')}))"


WORKING = [
    figure(
        "Ready workers",
        "Workers that have joined the job and restored their partitions.",
        f"sum({now('ready')}) or vector(0)",
        colours=BAD_IF_NONE,
    ),
    figure(
        "Stalled workers",
        "Input waits, and they make no progress. Their logs say on what they wait.",
        f"sum({now('stalled')})",
        colours=BAD_IF_ANY,
    ),
    figure("Partitions held", "Should be all of the input's.", f"sum({now('partitions')})"),
    figure("Scored", "Records per second, warm-up included.", f"sum({rate(SCORED)})", "cps"),
    figure(
        "Failed commits",
        "In the time range. Their output is sent again, so nothing is lost.",
        count("aborts_total"),
        colours=NOTABLE_IF_ANY,
    ),
    figure(
        "Unsaved for",
        "The oldest change that no snapshot holds. A crash replays the input since then.",
        f"max({now('snapshot_age_seconds')})",
        "s",
    ),
    chart(
        "Records",
        "Committed records per second. Tombstones are skipped, and a replay publishes nothing.",
        {
            "{{result}}": f"sum by (result) ({rate('records_total')})",
            "replayed": f"sum({rate('replayed_records_total')})",
        },
        "cps",
        width=12,
    ),
    chart(
        "Interruptions",
        "Per minute. A rebalance is normal when workers come and go.",
        {
            "rebalances": f"60 * sum({rate('rebalances_total')})",
            "failed commits": f"60 * sum({rate('aborts_total')})",
            "Schema Registry waits": f"60 * sum({rate('registry_waits_total')})",
        },
        width=12,
    ),
]

KEEPING_UP = [
    chart(
        "Lag",
        "Messages that wait, by partition. It should be level or falling.",
        {"partition {{partition}}": f"max by (partition) ({now('lag_records')})"},
        width=12,
    ),
    chart(
        "Age of records when scored",
        "By event time. It is large, and falls, while the job catches up.",
        {"partition {{partition}}": f"max by (partition) ({now('event_age_seconds')})"},
        "s",
        width=12,
    ),
    chart(
        "CPU",
        "A worker scores on one core, so near 100% it is time to add workers.",
        {"{{instance}}": _of_job("rate(process_cpu_seconds_total[$__rate_interval])")},
        "percentunit",
    ),
    chart(
        "Slowest 1% of batches and commits",
        "Slow batches point to the worker, and slow commits to Kafka.",
        {
            "batch": quantile(0.99, "batch_duration_seconds"),
            "commit": quantile(0.99, "commit_duration_seconds"),
        },
        "s",
    ),
    chart(
        "Memory",
        "Each worker's process, and all models together, which state.max_memory caps.",
        {
            "{{instance}}": _of_job("process_resident_memory_bytes"),
            "models": f"sum({now('state_bytes')})",
        },
        "bytes",
    ),
]

FLAGGING = [
    figure(
        "Open incidents",
        "Runs of outliers that have not ended. The job's incidents topic names them.",
        f"sum({now('incidents_open')})",
        colours=BAD_IF_ANY,
        width=6,
    ),
    figure("Incidents opened", "In the time range.", count("incidents_opened_total"), width=6),
    figure("Alerts", "In the time range.", count("outliers_total"), width=6),
    figure(
        "Share flagged",
        "In the time range. On normal data it stays near or under detector.alert_rate.",
        f"sum({in_range('outliers_total')}) / sum({in_range(SCORED)})",
        "percentunit",
        width=6,
    ),
    chart(
        "Alerts by leading field",
        "Per minute, by the field with the largest share in each alert.",
        {"{{field}}": f"60 * sum by (field) ({rate('alert_fields_total')})"},
        width=16,
    ),
    ranking(
        "Fields that lead most",
        "Alerts in the time range.",
        {"{{field}}": f"sort_desc(topk(10, sum by (field) ({in_range('alert_fields_total')})))"},
    ),
    chart(
        "Scores",
        "Above 1 is an outlier. A rising median means that the data is leaving the models.",
        {
            "median": quantile(0.5, "score"),
            "99%": quantile(0.99, "score"),
            "99.9%": quantile(0.999, "score"),
        },
        "none",
        width=12,
    ),
    chart(
        "Incidents",
        "Those open, and those ending per minute. Adopted means that the change is the new normal.",
        {
            "open": f"sum({now('incidents_open')})",
            "{{resolution}}": f"60 * sum by (resolution) ({rate('incidents_resolved_total')})",
        },
        width=12,
    ),
]

UNSEEN = [
    figure(title, description, query, colours=NOTABLE_IF_ANY)
    for title, description, query in (
        ("Rejected", "In the time range.", count('records_total{result="rejected"}')),
        (
            "Warming up",
            "Models that have seen too few records to judge by themselves.",
            "sum({})".format(now('entities{state="warming"}')),
        ),
        ("Evicted", "Entities forgotten in the time range.", count("evictions_total")),
        (
            "Lost in gaps",
            "Offsets that expired before they were read or replayed, in the time range.",
            count("gap_records_total"),
        ),
        ("Offset jumps", "Moves of the job's offsets from outside.", count("offset_jumps_total")),
        (
            "Inexact replays",
            "Replays that differed from the first reading, as on a compacted topic.",
            count("inexact_replays_total"),
        ),
    )
] + [
    chart(
        "Rejects by cause",
        "Per minute. The job's rejects topic has each one's reason and position.",
        {"{{kind}}": f"60 * sum by (kind) ({rate('rejects_total')})"},
    ),
    chart(
        "Models",
        "One per entity, or per partition without a key.",
        {"{{state}}": f"sum by (state) ({now('entities')})"},
    ),
    chart(
        "Evictions and gaps",
        "Per minute. Evictions call for more state.max_memory, and gaps for longer retention.",
        {
            "evictions": f"60 * sum({rate('evictions_total')})",
            "gaps": f"60 * sum({rate('gaps_total')})",
        },
    ),
]

ROWS = {
    "Is it working?": WORKING,
    "Is it keeping up?": KEEPING_UP,
    "What is it flagging, and in which fields?": FLAGGING,
    "What can it not see?": UNSEEN,
}
VARIABLES = [
    {"type": "datasource", "name": "datasource", "label": "Prometheus", "query": "prometheus"},
    variable(
        "namespace",
        "Namespace",
        "label_values(streamdet_job_info, namespace)",
        includeAll=True,
        # Also matches where targets have no such label.
        allValue=".*",
        current={"text": "All", "value": "$__all"},
    ),
    variable("name", "Job", 'label_values(streamdet_job_info{namespace=~"$namespace"}, name)'),
]


def render():
    head = {
        "uid": "streamdet",
        "title": "streamdet",
        "tags": ["streamdet"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "templating": {"list": VARIABLES},
    }
    # A line for each panel keeps the file short and its changes easy to place.
    settings = "".join(f'  "{name}": {json.dumps(value)},\n' for name, value in head.items())
    panels = ",\n".join(f"    {json.dumps(panel)}" for panel in laid_out(ROWS))
    return f'{{\n{settings}  "panels": [\n{panels}\n  ]\n}}\n'
