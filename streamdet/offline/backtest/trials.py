"""The runs of one backtest: the same input under each settings file."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from streamdet.config.job import Settings
from streamdet.errors import UsageError, blaming
from streamdet.ingest.files.chunks import Chunk
from streamdet.ingest.files.reading import read_file
from streamdet.offline.backtest.replay import Job, read_model
lazy from streamdet.offline.backtest.history import History


@dataclass(frozen=True, slots=True)
class Trial:
    name: str | None
    """Its settings file, if there are several."""
    job: Job
    read: Callable[[], Iterable[Chunk]]
    """Starts from the first record each time."""


def file_trials(
    file: str,
    variants: Mapping[str | None, Settings],
    label: str | None,
    decimal: str | None,
    stack: ExitStack,
    *,
    rereads: bool = False,
) -> list[Trial]:
    """Each reads the file for itself, since the settings say how. `stack` holds a pipe's copy."""
    if rereads or len(variants) > 1:
        file = _rereadable(file, stack)
    trials = []
    for name, settings in variants.items():
        with blaming(name):
            trained, fields = read_model(settings)
        include = settings.output.include
        read = partial(
            read_file,
            file,
            settings.input,
            label=label,
            fields=fields,
            decimal=decimal,
            include=include,
        )
        trials.append(Trial(name, Job(settings, trained), read))
    return trials


def topic_trials(
    variants: Mapping[str | None, Settings], label: str | None, since: str | None
) -> list[Trial]:
    if len({(s.kafka.get("bootstrap.servers"), s.input.topic) for s in variants.values()}) > 1:
        raise UsageError(
            "The settings files name different brokers or topics; choose one with -b and -t."
        )
    history, trials = None, []
    for name, settings in variants.items():
        with blaming(name):
            trained, _ = read_model(settings)
        history = history or History(settings, since)
        read = partial(history.read, settings, label, trained)
        trials.append(Trial(name, Job(settings, trained, history.sizes), read))
    return trials


def _rereadable(file: str, stack: ExitStack) -> str:
    path = Path(file)
    if file != "-" and not path.is_fifo():
        return file
    try:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped-input")
        with copy.open("wb") as target:
            pipe = sys.stdin.buffer if file == "-" else stack.enter_context(path.open("rb"))
            shutil.copyfileobj(pipe, target)
    except OSError as error:
        cause = f"{error.strerror}; name a file instead"
        raise UsageError(f"Cannot keep the piped input to read it again: {cause}.") from None
    return str(copy)
