"""What is told of the models in a snapshot."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamdet.core.commands import Mute
from streamdet.core.records import Messages
from streamdet.errors import UsageError
from streamdet.kafka.client.stamp import Tally
from streamdet.kafka.worker.state_log import Manifest, StateLog
from streamdet.offline.inspect import screen, wording
from streamdet.offline.inspect.facts import describe_in_full
from streamdet.offline.inspect.search import MOST_OPENED, search
from streamdet.offline.inspect.snapshots import SavedKind
from tests.agents.encoders import messages
from tests.decoding.samples import encoded
from tests.engine.metrics import fleet
from tests.engine.partitions import Run
from tests.engine.timelines import DAY_S, HOUR_S, MONDAY_S, clock, traffic

MANIFEST = Manifest(1, "t", None, 0, 1, 2**28, 0, 0, Tally())
KEYED, NOW_S = {"input": {"key": "pump"}}, MONDAY_S + 6000


def find(run, pattern, now_s=NOW_S):
    return search(SavedKind.all_in(run.parts, MANIFEST, now_s - 20), pattern, "t", now_s)


def one(run, pattern, now_s=NOW_S):
    (model,) = find(run, pattern, now_s).models
    return describe_in_full(model, now_s)


def pumps(ticks, names=("p0", "p1", "p2"), **shifts):
    random = np.random.default_rng(ticks[0])
    return [
        {"pump": name, "ts": MONDAY_S + 10 * tick, "temp": random.normal(20 + shifts.get(name, 0))}
        for tick in ticks
        for name in names
    ]


@pytest.mark.parametrize("step_s", [300, 3600])
def test_the_band_is_what_the_model_would_expect_at_that_time(step_s):
    times_s, random = clock(12, step_s), np.random.default_rng(0)
    records = [{"ts": t, "v": random.normal(traffic(t), 20)} for t in times_s.tolist()]
    run = Run().feed(records, detector={"timezone": "Asia/Tokyo"})
    next_s = times_s[-1] + step_s
    entity = one(run, None, next_s)
    run.partition._engines.keeps_bands = True
    following = Messages(encoded([{"ts": float(next_s), "v": 200}]), np.array([run.offset]))
    _, median, *usual = run.partition.process(following, explain=False)[1].bands[0].values[0, 0]
    (field,) = entity.fields
    assert [field.expected, *field.usual] == pytest.approx([median, *usual], rel=0.02)
    assert (field.seasons, field.last) == (["daily"], records[-1]["v"])
    assert (entity.last_seen[:13], entity.timezone) == ("2027-03-12T23", "Asia/Tokyo")
    assert entity.interval_s == pytest.approx(step_s, rel=0.1)
    low, high = one(run, None, next_s + 400 * DAY_S + 12.4 * HOUR_S).fields[0].usual
    assert 850 < low < 1000 < high < 1150
    with pytest.raises(UsageError, match="has no keys, so leave p1 out"):
        find(run, "p1")


def test_an_entity_has_its_own_incidents_mutes_and_lessons(capsys):
    run = Run().feed(pumps(range(500)) + pumps(range(500, 520), p1=30), **KEYED)
    run.teach(taught := run.alerts[-1], "fault").obey(Mute(NOW_S, "*2", NOW_S + 7200), NOW_S)
    run.feed(pumps(range(517, 522), ["\x1b[2J[red]new"]), **KEYED)
    with pytest.raises(UsageError, match="has had 5 records, and gets a model of its own at the"):
        find(run, "\x1b[2J[red]new")
    run.feed(pumps(range(522, 525), ["\x1b[2J[red]new"]), **KEYED)
    p1, p2, new = (one(run, key) for key in ("p1", "p2", "*new"))
    assert [(i.id, i.start) for i in p1.incidents] == [(i.id, i.start) for i in run.opened]
    assert [(x.id, x.label, x.fields) for x in p1.lessons] == [(taught.id, "fault", ["temp"])]
    assert (p1.records, p1.interval_s, p1.saved_ago_s, p1.mutes) == (
        520,
        pytest.approx(10, 0.1),
        20,
        [],
    )
    assert (p2.incidents, p2.lessons) == ([], [])
    assert ("Mutes", "*2 until 2027-03-01 03:40:00 UTC, in 2 h") in wording.facts(p2, NOW_S)
    assert one(run, "p2", NOW_S + 7201).mutes == []
    assert (new.warming_up, new.model, p1.warming_up, p1.model) == (True, "shared", False, "own")
    assert new.fields[0].usual == pytest.approx([17.5, 22.5], abs=1)
    screen.show_one(new, NOW_S)
    screen.show_list([new, p1])
    assert capsys.readouterr().out.count("\\x1b[2J[red]new") == 2


def test_globs_list_exact_keys_stand_alone_and_unknown_ones_get_the_nearest():
    names = ["pump-*", *(f"pump-{n}" for n in range(MOST_OPENED + 5))]
    run = Run().feed(pumps(range(10), names[::-1]), **KEYED)
    everything = find(run, None)
    assert ([e.key for e in everything.entities], everything.models) == (sorted(names), [])
    assert len(find(run, "pump-1?").models) == 7
    assert one(run, "pump-*").key == "pump-*"
    with pytest.raises(
        UsageError, match="no entity pmup-13 among its 18; the nearest are pump-13,"
    ):
        find(run, "pmup-13")
    with pytest.raises(UsageError, match="has saved no models yet"):
        find(Run().feed(pumps(range(1)), **KEYED), None)


@pytest.mark.parametrize(("agent", "count"), [("telegraf", 4), ("prometheus", 5)])
def test_selectors_find_series_of_every_kind(agent, count):
    run = Run().feed(messages(agent, fleet(200)))
    assert len(find(run, "{host=a}").keys) == count
    entity = one(run, "net*{host=a}")
    (field,) = entity.fields
    assert (entity.series.labels, field.rate) == ({"host": "a"}, True)
    assert field.name.endswith("bytes_total") and field.expected == pytest.approx(1e6, rel=0.05)


def test_categories_and_vectors_are_named_beside_the_plain_fields():
    rows = np.random.default_rng(0).normal(size=(300, 129)).round(3).tolist()
    records = [{"v": 50 + row[0], "code": "ok", "embedding": row[1:]} for row in rows]
    entity = one(Run().feed(records, input={"categories": ["code"]}), None)
    assert (entity.categories, entity.vectors, entity.last_seen) == (["code"], ["embedding"], None)
    assert [(f.name, round(f.expected)) for f in entity.fields] == [("v", 50)]


def test_format_version_1_opens_by_the_exact_key():
    stored = Path(__file__).parents[1] / "kafka/stored/job-v1.msgpack"
    manifest, parts = StateLog(0).read(msgspec.msgpack.decode(stored.read_bytes())["state"])
    kinds = SavedKind.all_in(parts, manifest, None)
    (model,) = search(kinds, "pump-0", "t", NOW_S).models
    entity = describe_in_full(model, NOW_S)
    assert [(f.name, round(f.expected)) for f in entity.fields] == [("a", 20), ("b", 20)]
    (other,) = search(kinds, "pump-1", "t", NOW_S).entities
    assert (other.records, other.incidents[0].id) == (300, "incident/released/0/573/0")
    with pytest.raises(UsageError, match="2 entities that an earlier release saved"):
        search(kinds, "pump-*", "t", NOW_S)
