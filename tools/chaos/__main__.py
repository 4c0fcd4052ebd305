"""Runs jobs under faults while records flow, then undisturbed, and compares the output."""

import argparse
import shutil
import signal
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from streamdet.errors import StreamdetError
from streamdet.service.logs import client_logger
from streamdet.service.terminal import ready_kernels
from tools.broker import BrokerError, missing_tools
from tools.chaos.brokers import LoneBroker, ReplicatedBrokers
from tools.chaos.fleet import ChaosError
from tools.chaos.job import Job
from tools.chaos.verdict import NEEDED_INCIDENTS, judge


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("--short", action="store_true", help="one job (keyed) and eight faults")
    parser.add_argument("--brokers", type=int, choices=[1, 3], help="3, or 1 in a short run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--job", choices=NEEDED_INCIDENTS, help="by default, all")
    parser.add_argument("--records", type=int, help="the least for each job (1,000,000)")
    parser.add_argument("--faults", type=int, help="for each job (30); 3 brokers add 3")
    parser.add_argument(
        "--without", choices=["restore", "transactions"], help="switch this off, to see it fail"
    )
    parser.add_argument("--logs", type=Path, help="keep the workers' and brokers' logs here")
    arguments = parser.parse_args()
    if arguments.short:
        parser.set_defaults(job="keyed", records=60_000, faults=8, brokers=1)
    else:
        parser.set_defaults(records=1_000_000, faults=30, brokers=3)
    return parser.parse_args()


def disturb_side_by_side(jobs):
    """Each job then also suffers the others' faults of the brokers, in the midst of its own."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            for run in as_completed([pool.submit(job.disturb) for job in jobs]):
                run.result()
        except BaseException:
            for job in jobs:
                job.fleet.is_abandoned = True
            raise


def run_jobs(brokers, kinds, arguments):
    """Counts of the faults and of the differences."""
    jobs, found = [], Counter()
    with ExitStack() as fleets:
        for kind in kinds:
            jobs.append(job := Job(brokers, kind, arguments, brokers.folder))
            fleets.callback(job.fleet.close)
        disturb_side_by_side(jobs)
        with brokers.turn():
            for job in jobs:
                job.drain()
    for job in jobs:
        counts, volumes = judge(job.kind, job.config, arguments.short)
        counts["faults"] = len(job.faults)
        listed = ", ".join(f"{count:,} {name}" for name, count in volumes.items())
        print(f"{job.kind}: {job.feed.sent:,} records, {listed}: {summary(counts)}", flush=True)
        if not all(volumes.values()):
            raise ChaosError(
                "the undisturbed run lacks a kind of output, so equality proves too little"
            )
        found.update(counts)
    return found


def summary(found):
    names = "faults", "lost", "duplicated", "differing"
    return ", ".join(f"{found[name]} {name}" for name in names)


def keep_logs(folder, destination):
    destination.mkdir(parents=True, exist_ok=True)
    for log in folder.glob("*.log"):
        shutil.copy(log, destination)


def main():
    arguments = parse_arguments()
    if reason := missing_tools():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    client_logger().disabled = True  # It would report each killed broker.
    ready_kernels(for_worker=True)
    kinds = [arguments.job] if arguments.job else [*NEEDED_INCIDENTS]
    brokers = ReplicatedBrokers() if arguments.brokers == 3 else LoneBroker()
    # No command could be sent while another job had a lone broker down.
    rounds = [kinds] if brokers.is_replicated else [[kind] for kind in kinds]
    found = Counter()
    try:
        with brokers, ExitStack() as exits:
            if arguments.logs:
                exits.callback(keep_logs, brokers.folder, arguments.logs)
            for together in rounds:
                found.update(run_jobs(brokers, together, arguments))
    except (BrokerError, ChaosError, StreamdetError) as error:
        sys.exit(f"The chaos run failed: {error}")
    print(summary(found))
    sys.exit(1 if found.total() > found["faults"] else 0)


if __name__ == "__main__":
    main()
