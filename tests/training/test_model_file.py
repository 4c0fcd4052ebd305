import numpy as np
import pytest
from scipy.signal import lfilter

from streamdet import Detector
from streamdet.config.job import Settings
from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from streamdet.ingest.files.chunks import Scorable
from streamdet.offline.training import examples
from streamdet.offline.training.examples import Examples, Sampler
from streamdet.offline.training.holdout import hold_out
from streamdet.offline.training.model_file import train_model

METHODS = ["fused", "voronoi", "codebook", "subspace"]


def records(values, *categories):
    fields = Fields(tuple(f"x{j}" for j in range(values.shape[1])), ("kind",) * len(categories))
    return Scorable(fields, Batch(values, np.arange(len(values)), categories=categories))


def train(path, values, **options):
    model = train_model(Settings(), Examples.of(records(values)), **options)
    path.write_bytes(model.content)
    return model


@pytest.fixture(scope="module")
def model(plant, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "plant.model"
    train(path, plant.rows(24_000, 0)[0])
    return path


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_alerts_from_the_first_record(plant, model, method, frozen):
    rows, _ = plant.rows(50, 1)
    rows[0] += plant.fault
    result = Detector(model=model, method=method, frozen=frozen).process(rows, explain=True)
    assert np.isfinite(result.score).all()
    assert result.outlier[0] and result.outlier.sum() <= 2
    assert result.alerts[0].why[0].field == "x2"
    assert result.alerts[0].why[0].expected == pytest.approx(12, abs=0.03)


@pytest.mark.parametrize("frozen", [True, False])
def test_entities_alert_from_their_first_record(plant, model, frozen):
    rows, _ = plant.rows(2, 1)
    result = Detector(model=model, frozen=frozen).process(rows + plant.fault, keys=["a", "b"])
    assert result.outlier.all()


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rate", [0.001, 0.02])
def test_the_alert_rate_holds_on_fresh_rows(plant, model, rate, method, frozen):
    detector = Detector(model=model, alert_rate=rate, method=method, frozen=frozen)
    assert rate / 10 < detector.process(plant.rows(50_000, 2)[0]).outlier.mean() < 2 * rate


def test_only_a_frozen_model_never_learns_a_lasting_fault(plant, model):
    faulty = plant.rows(20_000, 3)[0] + plant.fault
    frozen = Detector(model=model, frozen=True).process(faulty)
    assert frozen.outlier.all()
    backwards = Detector(model=model, frozen=True).process(faulty[::-1])
    assert np.array_equal(frozen.score, backwards.score[::-1])
    learning = Detector(model=model).process(faulty).outlier
    assert learning[:200].all() and learning[-5_000:].mean() < 0.01


def untidy(count, seed):
    """Fields that are heavy-tailed, almost always 0, constant, far from 0 and often missing."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(count, 3))
    gaps = np.where(random.random(count) < 0.2, np.nan, noise[:, 2])
    rare = 7.0 * (random.random(count) < 0.0005)
    return np.column_stack(
        [np.exp(noise[:, 0]), rare, np.full(count, 0.1), noise[:, 1] + 1e9, gaps]
    )


def test_the_fixed_threshold_is_on_the_codebooks_distortion(tmp_path):
    trained, rows = train(tmp_path / "m", untidy(9_000, 0)), untidy(5_000, 1)
    rows[0, 2] = 5
    settings = {"method": "codebook", "frozen": True, "distortion_threshold": 2.5}
    result = Detector(model=tmp_path / "m", **settings).process(rows)
    assert 2.5 * result.score == pytest.approx(trained.codebook.distortion(rows), 1e-3, 1e-5)
    assert result.outlier.tolist() == trained.codebook.outliers(rows, 2.5).tolist()
    assert 0 < result.outlier.mean() < 0.1


@pytest.mark.parametrize("frozen", [True, False])
def test_fields_that_seldom_move_raise_no_flood(tmp_path, frozen):
    random = np.random.default_rng(0)
    seldom = random.random((9_000, 12)) < np.repeat([0.0005, 0.006], 6)
    rows = np.hstack([random.normal(size=(9_000, 20)), seldom])
    train(tmp_path / "m", rows[:3_000], size=4)
    flagged = Detector(model=tmp_path / "m", frozen=frozen).process(rows[3_000:]).outlier
    assert flagged[~seldom[3_000:].any(axis=1)].mean() < 0.003


def test_held_out_rows_teach_the_codebook_nothing(plant, tmp_path):
    rows, _ = plant.rows(3_000, 0)
    first = train(tmp_path / "m", rows)
    assert first.held_out.mean() == pytest.approx(1 / 3, abs=0.01)
    rows[first.held_out] = plant.rows(first.held_out.sum(), 1)[0]
    second = train(tmp_path / "m", rows)
    assert np.array_equal(first.codebook.codewords, second.codebook.codewords)
    assert first.content != second.content
    assert second.content == train(tmp_path / "m", rows).content


def test_a_slow_signal_is_held_out_in_long_runs_and_a_sorted_file_in_short_ones():
    noise = np.random.default_rng(0).normal(size=(6_000, 4))
    assert np.diff(hold_out(lfilter([1], [1, -0.99], noise, axis=0), None)).sum() <= 16
    by_regime = hold_out(noise + 10 * (np.arange(6_000) // 1_000)[:, None], None)
    assert by_regime.reshape(6, -1).mean(axis=1) == pytest.approx(1 / 3, abs=0.1)


def test_outliers_in_the_training_file_stay_outliers(plant, tmp_path):
    rows, _ = plant.rows(12_000, 0)
    rows[::400] += 3 * plant.fault
    rows[5, 0], rows[130, 1] = np.inf, 3.4e38
    train(tmp_path / "m", rows)
    fresh, detector = plant.rows(5_000, 1)[0], Detector(model=tmp_path / "m", frozen=True)
    assert detector.process(fresh + 3 * plant.fault).outlier.all()
    assert detector.process(fresh).outlier.mean() < 0.003


@pytest.mark.parametrize("code", [-9999, 2**32, 1e20])
def test_an_error_code_in_the_training_file_blinds_no_field(plant, tmp_path, code):
    rows, fresh = (np.insert(plant.rows(3_000, seed)[0], 4, 5.0, axis=1) for seed in (0, 1))
    rows[7, 2] = rows[8, 4] = code
    train(tmp_path / "m", rows)
    detector = Detector(model=tmp_path / "m", frozen=True)
    assert detector.process(fresh + np.append(plant.fault, 0)).outlier.all()
    assert detector.process(fresh + np.eye(5)[4]).outlier.all()
    assert detector.process(fresh).outlier.mean() < 0.005


def test_a_rare_class_is_normal(plant, tmp_path):
    rows, classes = plant.rows(20_000, 0)
    rows[:60] = rows[classes == 0][-60:] + 3 * plant.fault
    classes[:60] = 2
    train(tmp_path / "m", rows, classes=classes)
    fresh, modes = plant.rows(1_000, 1)
    rare = fresh[modes == 0] + 3 * plant.fault
    assert Detector(model=tmp_path / "m", frozen=True).process(rare).outlier.mean() < 0.2


def test_categories_are_learned_too(plant):
    values, modes = plant.rows(6_000, 0)
    trained = train_model(Settings(), Examples.of(records(values, [f"m{m}" for m in modes])))
    fresh = records(values[:3], ["other", "m0", "m1"])
    outcome = Engine(Settings(), fresh.fields, trained=trained.content).process(fresh.batch)
    assert outcome.outlier.tolist() == [True, False, False]


def test_a_long_file_is_sampled_evenly_and_in_order(monkeypatch):
    monkeypatch.setattr(examples, "MOST_ROWS", 2_000)
    sampler = Sampler(np.random.default_rng(0))
    for chunk in np.arange(50_000.0).reshape(10, -1, 1):
        sampler.add(records(chunk))
    kept = sampler.examples().values.ravel()
    assert 1_400 < len(kept) <= 2_000 and np.all(np.diff(kept) > 0)
    assert np.histogram(kept, 5, (0, 50_000))[0] == pytest.approx(len(kept) / 5, rel=0.2)
