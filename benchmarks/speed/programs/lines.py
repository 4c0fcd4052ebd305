"""Parses each line of a file as JSON, and does nothing with it.

Usage: python -m benchmarks.speed.programs.lines FILE
Prints the CPU seconds that one line takes.
"""

import sys
import time
from pathlib import Path

import msgspec


def main(path):
    decode, lines, start_s = msgspec.json.decode, 0, time.process_time()
    with Path(path).open("rb") as file:
        for line in file:
            decode(line)
            lines += 1
    print((time.process_time() - start_s) / lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
