"""A backtest from its first record to its last line of output."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import msgspec

from streamdet.core.storage import replacing
from streamdet.errors import UsageError
from streamdet.ingest.files.chunks import Chunk
from streamdet.offline.backtest import wording
from streamdet.offline.backtest.replay import Job, Replay
from streamdet.offline.backtest.report.evidence import Evidence
from streamdet.offline.backtest.scores import ScoresFile
from streamdet.offline.backtest.summary import Summary
from streamdet.service.progress import Meter
from streamdet.service.terminal import printable, ready_kernels


@dataclass(frozen=True, slots=True)
class Request:
    """What the user wants to see."""

    input_name: str
    normal_labels: Sequence[str] = ()
    incidents: bool = False
    scores: Path | None = None
    report: Path | None = None


def run_backtest(job: Job, chunks: Iterable[Chunk], request: Request) -> None:
    replay, summary = Replay(job), Summary(request.normal_labels)
    is_piped = not sys.stdout.isatty()
    with ExitStack() as stack:
        sheet = request.scores and stack.enter_context(replacing(request.scores))
        scores = ScoresFile(sheet) if sheet else None
        page = request.report and stack.enter_context(replacing(request.report))
        evidence = Evidence(job, summary.truth) if page else None
        chunks = iter(chunks)
        first = list(islice(chunks, 1))  # A file that cannot be read should not wait for a compile.
        ready_kernels()
        with Meter("Scoring") as meter:
            for chunk in chain(first, chunks):
                meter.tell(chunk.notices)
                summary.add_unscored(chunk)
                if records := chunk.records:
                    outcome = replay.process(records)
                    summary.add(records, outcome)
                    if scores:
                        scores.add(records, outcome)
                    if evidence:
                        evidence.add(records, outcome)
                    if is_piped:
                        _print_lines(outcome.incidents if request.incidents else outcome.alerts)
                meter.advance(len(records.batch) if records else 0, chunk.progress)
        _require_records(summary, request.input_name)
        for engine in replay.engines.values() if job.settings.input.key else ():
            summary.add_entities(engine.census())
        if page and evidence:
            from streamdet.offline.backtest.report.page import render_page  # Imports matplotlib.

            page.write(
                render_page(request.input_name, replay, summary, evidence).encode(errors="replace")
            )
    _print_results(summary, request, is_piped)


def _print_lines(findings: Sequence[msgspec.Struct]) -> None:
    if findings:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(findings))
        sys.stdout.buffer.flush()


def _require_records(summary: Summary, input_name: str) -> None:
    if summary.scored:
        return
    if not summary.first_rejects:
        raise UsageError(f"There are no records in {input_name}; check the export.")
    raise UsageError(
        f"Every record in {input_name} was rejected. {summary.first_rejects[0][1].reason}"
    )


def _print_results(summary: Summary, request: Request, is_piped: bool) -> None:
    if not is_piped:
        from streamdet.offline.backtest import screen  # Imports rich.

        screen.show(
            screen.incident_table(summary) if request.incidents else screen.alert_table(summary)
        )
    lines = wording.closing_lines(summary)
    if not request.incidents and summary.incidents_opened > summary.opened["outliers"]:
        lines.insert(1, "Stuck fields and silent entities raise no alerts; --incidents lists them.")
    lines += [f"Wrote {path}." for path in (request.scores, request.report) if path]
    for line in lines:
        print(printable(line), file=sys.stderr if is_piped else sys.stdout)
