"""Clocks and cycles for streams in time."""

import numpy as np

from streamdet import Detector

MONDAY_S = 1_803_859_200
"""2027-03-01, 00:00 UTC."""
HOUR_S, DAY_S = 3_600, 86_400


def clock(days, step_s):
    return MONDAY_S + np.arange(0.0, days * DAY_S, step_s)


def traffic(times):
    """200 at midnight and 1,000 at noon."""
    return 600 - 400 * np.cos(2 * np.pi * times / DAY_S)


def judge(rows, times=None, keys=None, **settings):
    rows = np.reshape(rows, (len(rows), -1))
    return Detector(**settings).process(rows, times, keys, explain=True)


def openings(result, first=0):
    return [i for i in result.incidents if i.status == "open" and i.source["row"] >= first]


def rows_of(incidents):
    return [incident.source["row"] for incident in incidents]
