"""`output.include` in messages."""

import json

import msgspec
import numpy as np
import pytest

from streamdet.config.input import InputSettings
from streamdet.config.job import MAX_INCLUDED_CHARS, MAX_INCLUDED_FIELDS
from streamdet.config.load import load_settings
from streamdet.core.records import Messages, Origin
from streamdet.engine.partition import Partition, Recipe
from streamdet.errors import UsageError
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.formats.json_reader import JsonReader
from streamdet.ingest.included import copy_fields

ORIGIN, MEMORY = Origin("pay", 0), 2**26


def payments(count=600):
    amounts = np.random.default_rng(0).normal(30, 2, count).round(2)
    amounts[[400, 401, 555]] = 900, -900, 5000
    return [
        {"txn": f"t{n}", "amount": amount, "card": {"tags": ["a", n % 2 == 0], "pin": "secret"}}
        for n, amount in enumerate(amounts.tolist())
    ]


def messages(documents, start=0):
    values = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in documents]
    return Messages(values, 3 * np.arange(start, start + len(values)))


def alerts_of(documents, include, size=10_000, *, restoring=False, **flags):
    recipe = Recipe(load_settings(flags={"output.include": include, **flags}))
    partition, parts, alerts = Partition(recipe, ORIGIN, MEMORY), {}, []
    for start in range(0, len(documents), size):
        _, outcome = partition.process(
            messages(documents[start : start + size], start), explain=True
        )
        alerts += outcome.alerts if outcome else []
        if restoring:
            parts |= partition.take_changes()
            partition = Partition.restore(parts, recipe, ORIGIN, MEMORY)
    return msgspec.json.decode(msgspec.json.encode(alerts))


SHAPES = {
    "plain": lambda rows: rows,
    "arrays": lambda rows: [rows[at : at + 50] for at in range(0, len(rows), 50)],
    "untidy arrays": lambda rows: [[{}, *rows[at : at + 20]] for at in range(0, len(rows), 20)],
    "changes": lambda rows: [{"op": "c", "before": None, "after": row} for row in rows],
    "connect": lambda rows: [{"schema": {}, "payload": {"op": "c", "after": r}} for r in rows],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_named_fields_are_copied_and_no_verdict_changes(shape):
    rows = payments()
    documents, names = SHAPES[shape](rows), ["txn", "amount", "card.tags", "absent"]
    alerts, plain = alerts_of(documents, names), alerts_of(documents, None)
    assert alerts == alerts_of(documents, names, size=7, restoring=True)
    records = [alert.pop("record") for alert in alerts]
    assert alerts == plain
    assert {"t400", "t401", "t555"} <= {record["txn"] for record in records}
    for alert, record in zip(alerts, records, strict=True):
        row = rows[int(record["txn"][1:])]
        assert alert["why"][0]["value"] == row["amount"]
        assert record.pop("card.tags") == row["card"]["tags"]
        assert record == {"txn": row["txn"], "amount": row["amount"]}


def test_held_records_are_copied_after_a_restore_that_adds_the_setting():
    rows, before = payments(), Decoder(settings := InputSettings())
    assert before.decode(messages(rows[:30])).batch is None
    decoder = Decoder.restore(before.state(), settings, include=["txn"])
    batch = decoder.decode(messages(rows[30:100], 30)).batch
    assert batch.copy(np.array([0, 29, 99])) == [{"txn": "t0"}, {"txn": "t29"}, {"txn": "t99"}]


def copied(document, names, **settings):
    decoder = Decoder(InputSettings(**settings), include=names)
    decoder.decode(messages([document]))
    return decoder.finish().batch.copy(np.array([0]))[0]


def test_names_reach_wrappers_places_and_members_with_dots():
    row = {"v": 1.5, "a.b": {"C": None}, "list": [{"x": 1}], "id": 2**70}
    change = {"op": "u", "before": {"v": 0.5}, "after": row}
    wanted = {"op": "u", "before.v": 0.5, "after.v": 1.5, "A.b.c": None, "list.0.x": 1, "id": 2**70}
    assert copied(change, [*wanted, "list.1", "v.w"]) == wanted
    assert copied(row, ["payload.v"]) == {}
    assert copied([7, 1.5], ["x1"]) == {"x1": 1.5}
    line = b'007,1.5,"a, b"'
    record = copied(line, ["txn", "note"], format="csv", columns=("txn", "v", "note"))
    assert record == {"txn": "007", "note": "a, b"}


def test_long_values_are_cut_visibly_and_the_largest_record_fits_a_message():
    limit = MAX_INCLUDED_CHARS
    record = {"fits": "é" * limit, "text": "é" * 5000, "list": [1] * 5000}
    assert copy_fields(record, record) == {
        "fits": "é" * limit,
        "text": "é" * limit + "… [cut from 5000 characters]",
        "list": ("[" + "1," * limit)[:limit] + "… [cut from 10001 characters]",
    }
    worst = {f"{n:\1<1024}": "\1" * 10**5 for n in range(MAX_INCLUDED_FIELDS)}
    assert len(msgspec.json.encode(copy_fields(worst, worst))) < 700_000
    with pytest.raises(UsageError, match=r"output\.include: it may name at most 32"):
        load_settings(flags={"output.include": [*worst, "more"]})


@pytest.mark.parametrize(("count", "size"), [(600, 600), (600, 9), (20, 9)])
def test_a_name_that_no_opening_record_has_is_told_once(count, size):
    rows, notices = payments()[:count], []
    rows[15]["note"] = "rare"
    decoder = Decoder(InputSettings(), include=["note", "tags", "zzz"])
    for start in range(0, count, size):
        notices += decoder.decode(messages(rows[start : start + size], start)).notices
    assert [n for n in notices + decoder.finish().notices if "output.include" in n] == [
        "No opening record has tags, named in output.include; did you mean card.tags?",
        "No opening record has zzz, named in output.include.",
    ]


def test_only_messages_with_an_alert_are_parsed_again(monkeypatch):
    parse, calls = JsonReader.parse, []
    monkeypatch.setattr(JsonReader, "parse", lambda *args: calls.append(1) or parse(*args))
    alerts_of(payments(3000), None)
    without = len(calls)
    alerts = alerts_of(payments(3000), ["txn"])
    assert len(calls) - 2 * without == len(alerts) + 1  # The first record shows that the name fits.
