"""Reads a column of dates in bulk: of neighbours within one hour, only the first is parsed."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from streamdet.core.records import Floats

_CLOCK = re.compile(r"\d+[-/.]\d+[-/.]\d+[T ]\d\d?:(\d\d):(\d\d)(?:\.(\d+))?", re.ASCII)
_MICROS = np.array([6e8, 6e7, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1, 0, 0, 0], np.int64)
"""What each digit is worth, from the tens of minutes on. Nanoseconds are dropped."""
_FEWEST_TEXTS, _LONGEST_CHARS = 64, 64
_EXACT_S = 2**32
"""Up to here, a float of seconds tells its microsecond."""


def seconds_in_runs(texts: Sequence[str], parse: Callable[[str], float]) -> Floats:
    """Just what `parse` would give for each text. It is called in the order of the texts."""
    count = len(texts)
    # Some writers drop a fraction's last zeros, so the longest is the usual one.
    model = max(texts[:8], key=len) if count >= _FEWEST_TEXTS else ""
    if len(model) > _LONGEST_CHARS or not (clock := _CLOCK.match(model)):
        return np.fromiter(map(parse, texts), np.float64, count)
    places = [at for group in (1, 2, 3) for at in range(*clock.span(group))][: len(_MICROS)]
    # A row for each place in the text, so that NumPy's loops are long.
    chars = np.array(texts, f"U{len(model)}").view(np.uint32).reshape(count, -1).T.copy()
    digits = chars[: clock.end()] - np.uint32(ord("0"))
    fits = np.fromiter(map(len, texts), np.int64, count) == len(model)
    for at, char in enumerate(clock[0]):
        fits &= digits[at] < 10 if char.isdigit() else chars[at] == ord(char)
    fits &= (digits[places[0]] < 6) & (digits[places[2]] < 6)
    fits &= (digits[places[0] - 3] != 2) | (digits[places[0] - 2] != 4)  # 24:00:00 has no sequel.
    chars[places] = 0
    goes_on = fits[1:] & fits[:-1] & (chars[:, 1:] == chars[:, :-1]).all(axis=0)
    starts = np.flatnonzero(np.append(True, ~goes_on))
    lengths = np.diff(starts, append=count)
    firsts_s = np.fromiter(map(parse, map(texts.__getitem__, starts.tolist())), np.float64)
    micros = _MICROS[: len(places)] @ digits[places]
    seconds: Floats = (np.repeat(np.rint(firsts_s * 1e6) - micros[starts], lengths) + micros) / 1e6
    seconds[starts] = firsts_s
    for row in np.flatnonzero(np.repeat(np.abs(firsts_s) >= _EXACT_S, lengths)).tolist():
        seconds[row] = parse(texts[row])
    return seconds
