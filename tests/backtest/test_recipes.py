"""Runs the settings and commands of the docs' recipes, as they stand on the page."""

import csv
import html
import json
import re
import shlex
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from streamdet.core.wording import spanned

DOCS = Path(__file__).parents[2] / "docs"
PRICES = {"coffee": 4, "grocery": 45, "fuel": 60, "online": 30, "travel": 600}
COUNTRIES = ("GB", "FR", "DE", "ES")
DAY_S = 86_400


def block(page, language):
    (text,) = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return text


@pytest.fixture
def follow(streamdet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(page):
        program, *arguments = shlex.split(block(page, "sh"))
        Path(arguments[arguments.index("-c") + 1]).write_text(block(page, "yaml"))
        ran = streamdet(*arguments)
        assert (program, ran.code) == ("streamdet", 0), ran.err
        return ran, " ".join(html.unescape(Path("report.html").read_text()).split())

    return run


def payments(users=8000):
    """(time, user, kind, country, amount, fraud), with one late fraud for each of 100 users."""
    random, rows = np.random.default_rng(0), []
    for user in range(users):
        home = COUNTRIES[user % 4]
        kinds = random.choice(list(PRICES), 10, p=[0.3, 0.3, 0.15, 0.2, 0.05])
        for time_s, kind in zip(random.uniform(0, 30 * DAY_S, 10), kinds, strict=True):
            rows.append((time_s, user, kind, home, PRICES[kind] * random.lognormal(0, 0.4), ""))
        if user < 100:
            fraud, *payment = (
                ("huge", "online", home, 25_000),
                ("coffee", "coffee", home, 900),
                ("rare", "online", f"X{user}", 30),
                ("abroad", "online", COUNTRIES[(user + 1) % 4], 30),
                ("burst", "online", home, 30),
            )[user % 5]
            start_s, count = random.uniform(20, 30) * DAY_S, 8 if fraud == "burst" else 1
            rows += [(start_s + 3 * n, user, *payment, fraud) for n in range(count)]
    return sorted(rows)


def test_the_payments_recipe(follow):
    rows = payments()
    with Path("payments.csv").open("w", newline="") as file:
        file.write(block("payments.md", "csv").splitlines()[0] + "\n")
        csv.writer(file).writerows(
            (
                f"t-{n}",
                1_772_323_200 + int(t),
                f"u{user}",
                kind,
                land,
                f"{paid:.2f}",
                int(bool(bad)),
            )
            for n, (t, user, kind, land, paid, bad) in enumerate(rows)
        )
    ran, report = follow("payments.md")
    alerts = [(rows[int(a["record"]["txn_id"][2:])][-1], a) for a in ran.lines()]
    for fraud, words in {
        "huge": "amount is 25,000, usually",
        "coffee": "where kind is 'coffee'",
        "rare": "which is rare",
        "abroad": "which is new for this key",
        "burst": "records came within",
    }.items():
        caught = {a["key"] for planted, a in alerts if planted == fraud and words in a["summary"]}
        assert len(caught) >= 16, fraud
    assert Counter(planted for planted, _ in alerts)[""] <= 0.003 * len(rows)
    assert "(64 while warming up)" in ran.err
    assert "judged by the shared model and by its own habits" in ran.err
    assert "The key should name" not in ran.err

    assert "of the model that all keys share" in report
    assert re.search(r"time between records</td> <td[^>]*><b>3 s</b>", report)
    assert "@interval" not in report
    assert "records came within" in report
    assert "country is '" in report


def test_the_embeddings_recipe(follow):
    random, example = np.random.default_rng(0), json.loads(block("embeddings.md", "json"))
    topics, strays = random.integers(10, size=4000), range(2500, 4000, 150)
    rows = random.normal(size=(10, 384))[topics] + random.normal(size=(4000, 384))
    rows[strays] = 1.4 * random.normal(size=(len(strays), 384))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    with Path("texts.jsonl").open("w") as file:
        for n, row in enumerate(rows.round(4).tolist()):
            values = "stray" if n in strays else "usual", random.normal(20, 2), row
            print(json.dumps(dict(zip(example, values, strict=True))), file=file)
    ran, report = follow("embeddings.md")
    assert "Scoring 385 fields: latency_ms, embedding.0 to embedding.383." in ran.err
    assert re.search("`(Judging .*?)`", (DOCS / "embeddings.md").read_text())[1] in ran.err
    found = [alert for alert in ran.lines() if alert["record"]["text"] == "stray"]
    assert len(found) == len(strays) >= len(ran.lines()) - 12
    for alert in found:
        assert alert["summary"].startswith(block("embeddings.md", "text")[:50])
        assert alert["why"][0]["nearest"]["row"] not in strays
        assert alert["why"][0]["expected"] == 1

    assert "Fields: latency_ms, embedding (384 components)." in report
    assert "embedding (distance)" in report
    assert "the nearest usual ones are like row/" in report
    assert "There is no map of records with a vector" in report


def test_the_sensors_recipe(follow):
    random, totals = np.random.default_rng(0), np.zeros(4)
    with Path("readings.csv").open("w") as file:
        print(block("sensors.md", "csv").splitlines()[0], file=file)
        for time_s, pump in product(range(0, 7 * DAY_S, 300), range(4)):
            hour, load = time_s // 3600, -np.cos(2 * np.pi * time_s / DAY_S)
            temp_c = random.normal(55 + 3 * pump + 6 * load, 0.5) + 15 * (pump == 0 and hour == 110)
            temp_c = 52.4 if pump == 1 and 120 <= hour < 126 else temp_c
            flow_lpm = random.normal(200 + 20 * pump + 60 * load, 4)
            totals[pump] += 5 * flow_lpm
            if pump != 2 or hour not in (147, 148):
                row = f"pump-{pump + 1},{temp_c:.1f},{flow_lpm:.1f},{totals[pump]:.0f}"
                print(f"{1_772_409_600 + time_s},{row}", file=file)
    ran, report = follow("sensors.md")
    opened = [(line["key"], line["type"]) for line in ran.lines() if line["status"] == "open"]
    assert opened == [("pump-1", "outliers"), ("pump-2", "stuck"), ("pump-3", "silent")]
    assert "temp_c is stuck at 52.4" in report


def test_only_long_unbroken_runs_of_names_are_shortened():
    names = ["a", *(f"v[{n}]" for n in range(40) if n != 3), "w40", "b"]
    assert spanned(names) == ["a", "v[0]", "v[1]", "v[2]", "v[4] to v[39]", "w40", "b"]
