import numpy as np
import pytest

from streamdet.ingest.series import turnover

FIRST, LAST = 2**14, 2**17


@pytest.fixture
def scrape(monkeypatch):
    """Takes a fleet's hashes, and gives how many had to be registered and how many are held."""
    monkeypatch.setattr(turnover, "FIRST_LIMIT", FIRST)
    monkeypatch.setattr(turnover, "LAST_LIMIT", LAST)
    policy, held = turnover.Turnover(), {}

    def scrape(hashes):
        registered = 0
        for batch in np.array_split(hashes, len(hashes) // 4000):
            if policy.drops(np.fromiter(held, np.uint64)):
                held.clear()
            registered -= len(held)
            held.update(dict.fromkeys(batch.tolist()))
            registered += len(held)
        return registered, len(held)

    return scrape


def fleet(seed, count):
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64)


def test_a_large_fleet_comes_to_be_remembered(scrape):
    assert [scrape(fleet(0, 3 * FIRST)) for _ in range(4)][-1] == (0, 3 * FIRST)


def test_series_that_come_once_are_forgotten(scrape):
    assert max(scrape(fleet(seed, FIRST))[1] for seed in range(10)) < 1.3 * FIRST
