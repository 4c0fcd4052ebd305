"""The faults. Each takes the fleet and a random generator, and leaves one to three workers."""

import time
from itertools import cycle, islice

from tools.chaos.brokers import GROUPS, TRANSACTIONS
from tools.chaos.commands import send_lessons, send_mutes
from tools.chaos.feed import PARTITIONS

SESSION_TIMEOUT_S = 2
TRANSACTION_TIMEOUT_S = 5


def _victim(fleet, random, at_least=1):
    _grow(fleet, at_least)
    return random.choice(fleet.workers)


def _grow(fleet, count):
    while len(fleet.workers) < count:
        fleet.start()
    fleet.wait_for(lambda: all(w.has_joined() for w in fleet.workers), "workers to join")


def _make_room(fleet, random):
    if len(fleet.workers) == 3:
        fleet.send(_victim(fleet, random), "SIGTERM")


def _replace(fleet, random):
    if not fleet.workers or random.random() < 0.5:
        fleet.start()


def join(fleet, random):
    _make_room(fleet, random)
    _grow(fleet, len(fleet.workers) + 1)


def leave(fleet, random):
    fleet.send(_victim(fleet, random, at_least=2), "SIGTERM")


def kill(fleet, random):
    fleet.send(_victim(fleet, random), "SIGKILL")
    _replace(fleet, random)


def kill_in_transaction(point):
    def fault(fleet, random):
        fleet.spring(_victim(fleet, random), point, "SIGKILL")
        _replace(fleet, random)

    return fault


def kill_in_restore(point):
    def fault(fleet, random):
        _make_room(fleet, random)
        worker = fleet.start(trap=(point, "SIGKILL"))
        # A worker that is handed only fresh snapshots has nothing to replay, so try again.
        fleet.wait_for(lambda: worker.has_joined() or not worker.trap.exists(), "a restore")
        time.sleep(1)
        if worker.trap.exists():
            fleet.send(worker, "SIGKILL")
            return fault(fleet, random)
        return fleet.bury(worker)

    return fault


def pause(point=None):
    def fault(fleet, random):
        worker = _victim(fleet, random, at_least=2)
        if point:
            fleet.spring(worker, point, "SIGSTOP")
        else:
            fleet.send(worker, "SIGSTOP")
        # Some wake with their transaction still open, so that only the group can fence them.
        time.sleep(random.uniform(SESSION_TIMEOUT_S + 1, TRANSACTION_TIMEOUT_S + 1.5))
        fleet.send(worker, "SIGCONT")

    return fault


def _bring_back(fleet, node):
    """The other brokers must first be seen to carry the job without it."""
    if fleet.brokers.is_replicated:
        fleet.wait_for_flow()
    fleet.brokers.restart(node)


def kill_leader(fleet, random):
    topic = fleet.job + random.choice(["", ".state", ".alerts"])
    with fleet.brokers.turn():
        fleet.brokers.kill(node := fleet.brokers.leader(topic, random.randrange(PARTITIONS)))
        _bring_back(fleet, node)


def kill_coordinator(topic, point):
    def fault(fleet, random):
        with fleet.brokers.turn():
            worker, node = _victim(fleet, random), fleet.brokers.leader(topic, 0)
            fleet.spring(worker, point, "SIGSTOP")
            fleet.brokers.kill(node)
            fleet.send(worker, "SIGCONT")
            _bring_back(fleet, node)

    return fault


def restart_back_to_back(fleet, random):
    """Each returns at once, and the second dies before the first need be in sync again."""
    with fleet.brokers.turn():
        for node in random.choices(fleet.brokers.nodes, k=2):
            fleet.brokers.kill(node)
            fleet.brokers.restart(node)


def commands_and_kill(send):
    def fault(fleet, random):
        _grow(fleet, 1)
        send(fleet, random)
        point = random.choice(["before-offsets", "before-commit", "after-commit"])
        kill_in_transaction(point)(fleet, random)

    return fault


# The short form takes the first eight.
FAULTS = {
    "mutes, and kill -9 in the next transaction": commands_and_kill(send_mutes),
    "lessons, and kill -9 in the next transaction": commands_and_kill(send_lessons),
    "a worker joins": join,
    "kill -9 in a transaction, after its offsets": kill_in_transaction("before-commit"),
    "kill -9 while reading a snapshot": kill_in_restore("reading-state"),
    "SIGSTOP in a transaction, before its offsets": pause("before-offsets"),
    "a worker leaves": leave,
    "a partition's leader is killed and restarted": kill_leader,
    "kill -9": kill,
    "kill -9 in a transaction, before its offsets": kill_in_transaction("before-offsets"),
    "kill -9 just after a commit": kill_in_transaction("after-commit"),
    "kill -9 in a replay": kill_in_restore("replaying"),
    "SIGSTOP": pause(),
    "SIGSTOP in a transaction, after its offsets": pause("before-commit"),
    "SIGSTOP just after a commit": pause("after-commit"),
}
REPLICATED_FAULTS = {
    "the group's coordinator is killed in a transaction": kill_coordinator(
        GROUPS, "before-offsets"
    ),
    "a transaction's coordinator is killed in it": kill_coordinator(TRANSACTIONS, "before-commit"),
    "two brokers' restarts, back to back": restart_back_to_back,
}


def schedule(count, random, is_replicated):
    """Names and faults: every kind in turn, so that none is left out by chance, in a seeded order.

    Replicated brokers add theirs to the count.
    """
    chosen = [*islice(cycle(FAULTS.items()), count)]
    if is_replicated:
        chosen += REPLICATED_FAULTS.items()
    random.shuffle(chosen)
    return chosen
