import math

import numpy as np
import pytest

from benchmarks.accuracy.incidents import Run, Tally, nab_score, normal_flagged, spans, tally
from benchmarks.accuracy.recording_peer import without_gaps, z_score
from benchmarks.accuracy.recordings import peer_openings


def marks(*stretches):
    marked = np.zeros(1000, bool)
    for first, last in stretches:
        marked[first : last + 1] = True
    return marked


def run(faults, openings=(), flagged=(), start=0):
    return Run(marks(*faults), marks(*flagged), np.array(openings, int), start)


def test_spans_bridge_only_short_pauses():
    assert spans(marks((0, 1), (3, 3), (999, 999))).tolist() == [[0, 1], [3, 3], [999, 999]]
    assert spans(marks((0, 1), (12, 13), (25, 26)), 10).tolist() == [[0, 13], [25, 26]]
    assert spans(marks()).tolist() == []


@pytest.mark.parametrize(("row", "caught"), [(96, 0), (97, 1), (129, 1), (130, 0)])
def test_an_incident_may_open_a_little_early_or_late(row, caught):
    assert tally([run([(100, 119)], [row])]) == Tally(caught, faults=1, incidents=1)


def test_repeated_and_false_incidents_cost_alike():
    found = tally([run([(100, 119), (300, 309)], [100, 110]), run([(50, 59)], [55, 700])])
    assert found == Tally(caught=2, faults=3, incidents=4)
    assert found.f1 == 4 / 7


def test_rows_before_the_start_only_teach():
    taught = run([(10, 19), (495, 504), (600, 694)], [10, 600], [(0, 513), (600, 694)], start=500)
    assert tally([taught]) == Tally(caught=1, faults=1, incidents=1)
    assert normal_flagged([taught]) == 9 / 400
    assert normal_flagged([taught, run([])]) == 9 / 800


def weight(widths):
    return 2 / (1 + math.exp(5 * widths)) - 1


@pytest.mark.parametrize(
    ("openings", "score"),
    [
        ([], 0),
        ([100], 100),
        ([100, 110], 100),
        ([110], 50 + 50 * weight(-0.5) / weight(-1)),
        ([50, 100], 94.5),
        ([100, 138], 100 + 5.5 * weight(1)),
        ([900], -5.5),
    ],
)
def test_nab_score_of_one_window(openings, score):
    assert nab_score([run([(100, 119)], openings)]) == pytest.approx(score)


def test_nab_score_pools_the_windows_of_all_files():
    runs = [run([(100, 119), (300, 319)], [100, 300]), run([(10, 19), (40, 49)]), run([], [5])]
    assert nab_score(runs) == pytest.approx(100 * (2 - 2 - 0.11 + 4) / 8)


def test_a_peers_flags_are_one_incident_when_under_30_rows_apart():
    assert peer_openings(marks((5, 5), (34, 34), (64, 65))).tolist() == [5, 64]


def test_the_z_score_is_taken_against_earlier_rows():
    rows = without_gaps(np.array([[1, 5], [3, np.nan], [9, 5]]))
    assert list(z_score(rows)) == pytest.approx([0, 0, 7])
