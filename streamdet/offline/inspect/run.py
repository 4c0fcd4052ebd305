"""An inspection, from the state topic to its last line of output."""

import sys
import time
from pathlib import Path

import msgspec

from streamdet.config.job import Settings
from streamdet.core.storage import replacing
from streamdet.errors import UsageError
from streamdet.kafka.client.clients import Cluster, job_name
from streamdet.offline.inspect import wording
from streamdet.offline.inspect.facts import describe_in_full
from streamdet.offline.inspect.search import MOST_OPENED, Found, search, unlisted
from streamdet.offline.inspect.snapshots import saved_kinds
from streamdet.service.terminal import printable, ready_kernels
lazy from streamdet.offline.inspect import screen
lazy from streamdet.offline.inspect.page import render


def run_inspect(
    settings: Settings, key: str | None, report: Path | None, since_s: float | None
) -> None:
    job, cluster, now_s = job_name(settings), Cluster(settings), time.time()
    found = search(saved_kinds(cluster, settings), key, job, now_s)
    is_one = len(found.keys) == 1
    if report and not found.models:
        raise UsageError(
            f"a report draws at most {MOST_OPENED} entities, and {len(found.keys):,} match; "
            "name fewer"
        )
    if is_one or report:
        ready_kernels()
        found.entities = [describe_in_full(model, now_s) for model in found.models]
    _show(found, is_one, now_s)
    _tell(wording.freshness(found.entities))
    if found.young and key not in found.keys:
        _tell(f"The job may have more: {unlisted(found.young)}.")
    if report:
        with replacing(report) as file:
            file.write(render(cluster, settings, found, since_s, now_s).encode(errors="replace"))
        _tell(f"Wrote {report}.")


def _show(found: Found, is_one: bool, now_s: float) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(found.entities))
        sys.stdout.buffer.flush()
        return
    for entity in found.entities if is_one else ():
        screen.show_one(entity, now_s)
    if not is_one:
        screen.show_list(found.entities)


def _tell(line: str) -> None:
    print(printable(line), file=sys.stdout if sys.stdout.isatty() else sys.stderr)
