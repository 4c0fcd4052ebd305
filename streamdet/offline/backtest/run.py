"""A backtest from its first record to its last line of output."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import msgspec

from streamdet.core.storage import replacing
from streamdet.errors import UsageError, blaming
from streamdet.offline.backtest import wording
from streamdet.offline.backtest.comparison import Result, compare
from streamdet.offline.backtest.replay import Replay
from streamdet.offline.backtest.report.evidence import Evidence
from streamdet.offline.backtest.scores import ScoreLines, ScoresFile, is_json, with_settings
from streamdet.offline.backtest.summary import Summary
from streamdet.offline.backtest.trials import Trial
from streamdet.offline.models import vectors
from streamdet.service.progress import Meter
from streamdet.service.terminal import printable, ready_kernels
lazy from streamdet.offline.backtest import screen
lazy from streamdet.offline.backtest.report.page import Page


@dataclass(frozen=True, slots=True)
class Request:
    """What the user wants to see."""

    input_name: str
    normal_labels: Sequence[str] = ()
    incidents: bool = False
    scores: Path | None = None
    report: Path | None = None


def run_backtest(trials: Sequence[Trial], request: Request) -> None:
    """Several trials run one after another, so that only one's models are in memory."""
    publishes = any(trial.job.settings.output.scores for trial in trials)
    with ExitStack() as stack:
        scores = page = None
        if request.scores:
            kind = ScoreLines if is_json(request.scores, publishes) else ScoresFile
            scores = kind(stack.enter_context(replacing(request.scores)))
        if report := request.report and stack.enter_context(replacing(request.report)):
            page = Page(request.input_name, is_comparison=len(trials) > 1)
        results = []
        for trial in trials:
            with blaming(trial.name):
                results.append(_run(trial, request, scores, page))
        if report and page:
            report.write(page.render(results).encode(errors="replace"))
    lines = _show_one(results[0].summary, request) if len(results) == 1 else _show_all(results)
    if publishes and not request.scores:
        lines.append("For the records that output.scores would publish, add --scores OUT.jsonl.")
    lines += [f"Wrote {path}." for path in (request.scores, request.report) if path]
    for line in lines:
        print(printable(line), file=sys.stdout if sys.stdout.isatty() else sys.stderr)


def _run(
    trial: Trial, request: Request, scores: ScoresFile | ScoreLines | None, page: Page | None
) -> Result:
    job, name, is_piped = trial.job, trial.name, not sys.stdout.isatty()
    replay, summary = Replay(job), Summary(request.normal_labels)
    result = Result(name or "", job.settings, summary)
    evidence = Evidence(job, summary.truth) if page else None
    chunks = iter(trial.read())
    first = list(islice(chunks, 1))  # A file that cannot be read should not wait for a compile.
    ready_kernels()
    with Meter("Scoring") as meter:
        meter.tell([f"With {name}:"] if name else [])
        for chunk in chain(first, chunks):
            meter.tell(f"  {notice}" if name else notice for notice in chunk.notices)
            summary.add_unscored(chunk)
            if records := chunk.records:
                is_first = not replay.partitions
                outcome = replay.process(records)
                notices = replay.partitions[records.origin].take_notices()
                for engine in replay.engines() if is_first else ():
                    notices += (f"Judging as one vector: {v}." for v in vectors(engine.pool.shape))
                meter.tell(f"  {notice}" if name else notice for notice in notices)
                summary.add(records, outcome)
                if name:
                    result.flagged.add(records, outcome)
                if scores:
                    scores.add(records, outcome, name)
                if evidence:
                    evidence.add(records, outcome)
                if is_piped:
                    _print_lines(outcome.incidents if request.incidents else outcome.alerts, name)
            meter.advance(len(records.batch) if records else 0, chunk.progress)
    _require_records(summary, request.input_name)
    for engine in replay.engines():
        if engine.pool.keyed:
            summary.add_entities(engine.census(), engine.pool.sizes)
    if page and evidence:
        page.add(replay, summary, evidence, trial.read)
    return result


def _print_lines(findings: Sequence[msgspec.Struct], settings_name: str | None) -> None:
    if findings:
        lines = msgspec.json.Encoder().encode_lines(findings)
        sys.stdout.buffer.write(with_settings(lines, settings_name))
        sys.stdout.buffer.flush()


def _require_records(summary: Summary, input_name: str) -> None:
    if summary.scored:
        return
    if not summary.first_rejects and summary.skipped_as:
        raise UsageError(f"Nothing in {input_name} can be scored. {wording.skips(summary)}")
    if not summary.first_rejects:
        raise UsageError(f"There are no records in {input_name}; check the export.")
    raise UsageError(
        f"Every record in {input_name} was rejected. {summary.first_rejects[0][1].reason}"
    )


def _show_one(summary: Summary, request: Request) -> list[str]:
    """Draws the table, and gives the lines that follow it."""
    if sys.stdout.isatty():
        screen.show(
            screen.incident_table(summary) if request.incidents else screen.alert_table(summary)
        )
    lines = wording.closing_lines(summary)
    if not request.incidents and summary.incidents_opened > summary.opened["outliers"]:
        lines.insert(1, "Stuck fields and silent entities raise no alerts; --incidents lists them.")
    return lines


def _show_all(results: Sequence[Result]) -> list[str]:
    table = screen.comparison_table([result.name for result in results], compare(results))
    screen.show(table, stderr=not sys.stdout.isatty())
    return [f"{r.name}: {line.strip()}" for r in results for line in wording.cautions(r.summary)]
