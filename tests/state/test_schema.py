"""Arrays are stored by name, so a restore serves other stages and other fields."""

import numpy as np
import pytest
from msgspec.structs import replace

from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from streamdet.state import frame
from streamdet.state.parts import read_head
from tests.state.streams import FIELDS, LENGTH, eventful, job

PLAIN = job(None, lags=0, rules={})


def feed(engine, rows):
    return engine.process(Batch(rows, np.arange(len(rows))))


def test_keys_are_stored_as_text_through_evictions():
    engine, batch = Engine(job(), FIELDS, memory_bytes=150_000), eventful(0)(0, LENGTH)
    engine.process(batch)
    names = Engine.restore(engine.to_parts(), job()).pool.names
    assert engine.census().evictions
    assert len(names) == engine.pool.used - 1
    assert {"1", "1+", batch.keys[-1]} - {None} <= set(names.values())


def test_derived_arrays_are_not_stored_and_come_back_exactly():
    engine = Engine(PLAIN, Fields(tuple("abcdefghijklmnop")))
    feed(engine, np.random.default_rng(0).normal(size=(3_000, 16)))
    parts = engine.to_parts()
    assert len(parts["model/0"]) < engine.pool.sizes.model - 7_000
    restored = Engine.restore(parts, PLAIN).pool.models
    for name in ("precision", "squashed", "barred", "tail_surprise"):
        np.testing.assert_array_equal(restored[name], engine.pool.models[name])


def test_an_unknown_array_is_dropped_and_an_absent_one_is_filled():
    engine = Engine(PLAIN, Fields(("a", "b")))
    feed(engine, np.random.default_rng(0).normal(size=(1_000, 2)))
    parts = engine.to_parts()
    head = read_head(parts)
    schema = [
        a._replace(name="other") if a.name == "column_weights" else a for a in head.model_schema
    ]
    parts["head"] = frame.seal_struct(replace(head, model_schema=schema))
    restored = Engine.restore(parts, PLAIN)
    assert restored.pool.models["column_weights"].tolist() == [[1, 1]]
    np.testing.assert_array_equal(restored.pool.models["centres"], engine.pool.models["centres"])
    assert set(restored.take_changes()) == {"head", "model/0"}


@pytest.mark.parametrize("learned", [10, 3_000])
def test_a_new_field_warms_up_while_the_others_keep_their_learning(learned):
    random = np.random.default_rng(0)
    engine = Engine(PLAIN, Fields(("a", "gone", "b")))
    feed(engine, random.normal([10, 500, -70], 1, size=(learned, 3)))
    engine = Engine.restore(engine.to_parts(), PLAIN, fields=Fields(("b", "new", "a")))
    rows = random.normal([-70, 9_000, 10], 1, size=(6_000, 3))
    rows[60, 2], rows[5_000, 1] = 25, 9_015
    result = feed(engine, rows)
    assert np.isfinite(result.score[max(64 - learned, 0) :]).all()
    blamed = {alert.source["row"]: alert.why[0].field for alert in result.alerts}
    assert (blamed[60], blamed[5_000]) == ("a", "new")
    assert result.outlier.mean() < 0.004


@pytest.mark.parametrize(("before", "after"), [(70, 45), (200, 45), (200, 150)])
def test_relations_follow_their_fields_across_runs(before, after):
    random, names = np.random.default_rng(0), [f"sensor{n}" for n in range(before)]
    engine = Engine(PLAIN, Fields(tuple(names)))
    feed(engine, random.normal(size=(500, before)))
    others = [*random.permutation(names)[:after].tolist(), "new"]
    moved = Engine.restore(engine.to_parts(), PLAIN, fields=Fields(tuple(others)))
    old_run, run = (count if count <= 128 else 32 for count in (before, after + 1))
    expected = np.zeros((after + 1, run), np.float32)
    for i, j in np.ndindex(after, after):
        a, b = names.index(others[i]), names.index(others[j])
        if i // run == j // run and a // old_run == b // old_run:
            expected[i, j % run] = engine.pool.models["covariance"][0, a, b % old_run]
    np.testing.assert_array_equal(moved.pool.models["covariance"][0], expected)
