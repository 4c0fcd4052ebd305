"""`streamdet run`, with traps at which it kills or stops itself once the chaos run arms one.

Usage: python -m tools.chaos.worker TRAP_FILE restore|no-restore run ...
"""

import faulthandler
import os
import signal
import sys
from pathlib import Path

from streamdet.cli import app as cli
from streamdet.engine.partition import Partition
from streamdet.kafka.client import clients
from streamdet.kafka.client.group import Group
from streamdet.kafka.worker.state_log import StateLog
from streamdet.kafka.worker.task import PartitionTask

trap_file = None
has_output = False


def spring(*points):
    """The trap file holds a point and a signal's name; it is removed as the trap springs."""
    if trap_file.exists():
        point, name = trap_file.read_text().split()
        if point in points:
            trap_file.unlink()
            os.kill(os.getpid(), signal.Signals[name])


class Producer(clients.Producer):
    def produce(self, *args, **options):
        global has_output
        has_output = True
        super().produce(*args, **options)

    def send_offsets_to_transaction(self, *args):
        self._spring_once_written("before-offsets")
        super().send_offsets_to_transaction(*args)

    def commit_transaction(self, *args):
        global has_output
        self._spring_once_written("before-commit")
        super().commit_transaction(*args)
        spring("after-commit")
        has_output = False

    def _spring_once_written(self, point):
        if has_output and trap_file.exists():
            self.flush(5)
            spring(point)


def commit(self, commits, commit=Group.commit):
    """Takes the place of the transaction's traps when transactions are off."""
    global has_output
    if has_output:
        spring("before-offsets", "before-commit")
    commit(self, commits)
    spring("after-commit")
    has_output = False


def read(self, entries, read=StateLog.read):
    def trapped():
        for entry in entries:
            yield entry
            spring("reading-state")

    return read(self, trapped())


def feed(self, *arguments, feed=PartitionTask.feed):
    intake = feed(self, *arguments)
    if intake.replayed:
        spring("replaying")
    return intake


def main(trap, switch, *arguments):
    global trap_file
    trap_file = Path(trap)
    clients.Producer, Group.commit = Producer, commit
    StateLog.read, PartitionTask.feed = read, feed
    if switch == "no-restore":
        Partition.restore = lambda _parts, *arguments: Partition(*arguments)
    faulthandler.register(signal.SIGUSR1)
    sys.argv[1:] = arguments
    cli.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
