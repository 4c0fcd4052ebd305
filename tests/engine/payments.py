"""A stream of payments by many users who each make few, with kinds of fraud planted in it."""

import numpy as np

from streamdet.config.load import validate_settings
from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from tests.engine.timelines import DAY_S, MONDAY_S

MERCHANTS = {  # the share of payments, the median amount and the sigma of its logarithm
    "coffee": (0.25, 4, 0.35),
    "grocery": (0.3, 35, 0.7),
    "restaurant": (0.2, 28, 0.6),
    "fuel": (0.12, 50, 0.4),
    "electronics": (0.08, 150, 0.9),
    "flight": (0.05, 450, 0.6),
}
COUNTRIES = {"US": 0.5, "GB": 0.2, "DE": 0.15, "FR": 0.1, "CA": 0.05}
FRAUDS = ("huge amount", "coffee at 900", "rare country", "first foreign payment", "card testing")


def payments(users, seed, travel=0.0, days=30):
    """Columns in time order. `travel` is the share of ordinary payments that are made abroad."""
    random, count = np.random.default_rng(seed), 10 * users
    shares, medians, sigmas = np.array([*MERCHANTS.values()]).T
    user, kind = random.integers(users, size=count), random.choice(len(shares), count, p=shares)
    wealth = random.lognormal(0, 0.25, users)
    homes = random.choice([*COUNTRIES], users, p=[*COUNTRIES.values()]).astype(object)
    table = {
        "time": MONDAY_S + np.sort(random.uniform(0, days * DAY_S, count)),
        "user": user,
        "amount": (medians[kind] * wealth[user] * random.lognormal(0, sigmas[kind])).round(2),
        "merchant": np.array([*MERCHANTS], object)[kind],
        "country": homes[user],
        "fraud": np.full(count, "", object),
    }

    def abroad(rows):
        return [random.choice([c for c in COUNTRIES if c != homes[user[row]]]) for row in rows]

    trips = np.flatnonzero(random.random(count) < travel)
    table["country"][trips] = abroad(trips)
    spots = random.choice(np.arange(count // 2, count), (5, users // 1_000), replace=False)
    huge, coffee, rare, foreign, testing = spots
    table["amount"][huge] = 25_000
    table["amount"][coffee], table["merchant"][coffee] = 900, "coffee"
    table["country"][rare] = random.choice(["KP", "TV", "NR"], len(rare))
    table["country"][foreign] = abroad(foreign)
    for name, rows in zip(FRAUDS, spots, strict=True):
        table["fraud"][rows] = name
    rows = np.r_[np.arange(count), testing.repeat(19)]  # twenty payments within a minute
    table = {name: column[rows] for name, column in table.items()}
    table["time"][count:] += random.uniform(0, 60, len(rows) - count)
    order = np.argsort(table["time"], kind="stable")
    return {name: column[order] for name, column in table.items()}


def new_engine():
    settings = validate_settings({"input": {"key": "user"}})
    return Engine(settings, Fields(("amount",), ("merchant", "country")))


def as_batch(table, rows=slice(None)):
    texts = (table["merchant"][rows].tolist(), table["country"][rows].tolist())
    keys, positions = table["user"][rows].astype(str).tolist(), np.arange(len(table["user"]))[rows]
    return Batch(table["amount"][rows, None], positions, None, table["time"][rows], keys, texts)
