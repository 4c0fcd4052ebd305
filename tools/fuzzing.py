"""What the fuzzers share: the loop over seeds, and the command line."""

import random
import time
from collections import Counter
from itertools import count, takewhile


def run_rounds(checks, seeds):
    """One round of every check for each seed. Each takes a random generator, and gives counts."""
    totals = Counter()
    for seed in seeds:
        for name, check in checks.items():
            try:
                totals += check(random.Random(f"{name}/{seed}"))
            except Exception as failure:
                failure.add_note(f"in the case {name}, with --seed {seed}")
                raise
    return totals


def main(fuzz, parser):
    """Calls `fuzz` with seeds until the time is up, and with the options that `parser` has."""
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    first, deadline = options.pop("seed"), time.monotonic() + options.pop("seconds")
    seeds = takewhile(lambda seed: seed == first or time.monotonic() < deadline, count(first))
    totals = fuzz(seeds, **options)
    print(", ".join(f"{total:,} {name}" for name, total in totals.items()), "and no failure")
