"""Kinds of fault, and of normal stream, on which default settings have one right answer."""

import numpy as np
import pytest
from scipy.signal import lfilter

from streamdet import Detector

LENGTH, SETTLED = 24_000, 4_000
SPOTS = np.arange(SETTLED + 300, LENGTH, 900)


@pytest.fixture(params=[11, 12, 13])
def random(request):
    return np.random.default_rng(request.param)


def assert_finds(rows, spots=SPOTS, recall=0.95, **settings):
    flagged = Detector(**settings).process(rows).outlier
    others = np.ones(len(rows), bool)
    others[:SETTLED] = others[spots] = False
    assert flagged[spots].mean() >= recall
    assert flagged[others].mean() <= 0.005


def wandering(random, fields, memory=0.99):
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], random.normal(size=(LENGTH, fields)), 0)


@pytest.mark.parametrize("method", ["fused", "voronoi", "codebook", "subspace"])
def test_each_method_finds_plain_outliers(random, method):
    rows = random.normal(size=(LENGTH, 5))
    rows[SPOTS, :2] += 11
    assert_finds(rows, method=method)


def test_one_bad_field_among_many(random):
    rows = random.normal(size=(LENGTH, 120))
    rows[SPOTS, random.integers(120, size=len(SPOTS))] = -12
    assert_finds(rows)


@pytest.mark.parametrize("share", [0.025, 0.05])
def test_many_gross_outliers_do_not_raise_the_threshold(random, share):
    rows = random.normal(size=(LENGTH, 10))
    spots = np.flatnonzero(random.random(LENGTH) < share)
    rows[spots] += random.choice([-14, 14], (len(spots), 10))
    assert_finds(rows, spots[spots >= SETTLED], recall=0.99)


@pytest.mark.parametrize(("every", "size"), [(97, 40), (400, 12)])
def test_a_recurring_spike_does_not_become_normal(random, every, size):
    rows = random.normal(20, 1, size=(LENGTH, 4))
    spots = np.arange(every * 3, LENGTH, every)
    rows[spots, 0] += size
    assert_finds(rows, spots)


def test_a_regular_minority_is_normal_and_hides_nothing(random):
    rows = random.normal(size=(LENGTH, 5))
    rows[random.random(LENGTH) < 0.06, :2] -= 20
    rows[SPOTS, 4] = 13
    assert_finds(rows)


@pytest.mark.parametrize("share", [0.01, 0.02])
@pytest.mark.parametrize(
    ("fields", "shifted", "sigmas", "least"), [(1, 1, 40, 0.98), (4, 1, 20, 0.95), (8, 3, 8, 0.8)]
)
def test_a_small_group_of_like_faults_stays_flagged(share, fields, shifted, sigmas, least):
    recalls = []
    for seed in range(60, 70):
        random = np.random.default_rng(seed)
        rows, faulty = random.normal(size=(LENGTH, fields)), random.random(LENGTH) < share
        rows[faulty, :shifted] += sigmas
        recalls.append(Detector().process(rows).outlier[500:][faulty[500:]].mean())
    assert np.mean(recalls) >= least


@pytest.mark.parametrize(("fields", "first", "second"), [(100, 3, 4), (100, 3, 90), (128, 0, 127)])
def test_a_broken_relation_is_seen_between_any_two_fields(random, fields, first, second):
    rows = random.normal(size=(LENGTH, fields))
    rows[:, second] = rows[:, first] + 0.1 * rows[:, second]
    rows[SPOTS, second] -= 1.5 * np.sign(rows[SPOTS, second])
    assert_finds(rows)


@pytest.mark.parametrize("fields", [3, 16, 32])
def test_a_relation_that_stops_holding(random, fields):
    rows = random.normal(size=(LENGTH, fields))
    rows[:, -1] = rows[:, :-1].sum(axis=1) / (fields - 1) ** 0.5 + random.normal(0, 0.04, LENGTH)
    rows[SPOTS, -1] -= np.sign(rows[SPOTS, -1])
    assert_finds(rows)


def test_a_switch_that_disagrees_with_its_load(random):
    on = np.arange(LENGTH) % 30 < 12
    load = np.where(on, 420, 35) + random.normal(0, 3, LENGTH)
    load[SPOTS], on[SPOTS] = 35, True
    assert_finds(np.c_[on, load, random.normal(size=(LENGTH, 3))])


def test_skewed_fields_do_not_hide_a_fault_in_another(random):
    rows = np.c_[random.lognormal(size=(LENGTH, 3)), random.normal(size=LENGTH)]
    rows[SPOTS, 3] = 15
    assert_finds(rows, recall=0.9)


def test_a_rare_flag_pages_nobody_but_a_large_count_is_an_outlier(random):
    keys = np.tile(np.arange(200), 400)
    rows = np.c_[random.normal(size=len(keys)), random.random(len(keys)) < 0.02, 0 * keys]
    rows[-1, 2] = 25
    result = Detector().process(rows, keys=keys, explain=True)
    assert result.outlier[-1]
    assert sum(alert.why[0].field == "x1" for alert in result.alerts) <= 0.001 * len(rows)
    assert [incident for incident in result.incidents if "x1" in incident.fields] == []


def test_a_loose_cluster_does_not_excuse_a_tight_one(random):
    idle = random.random((LENGTH, 1)) < 0.5
    rows = np.where(idle, random.normal(0, 0.03, (LENGTH, 4)), random.normal(12, 2, (LENGTH, 4)))
    rows[SPOTS] = random.choice([-1.2, 1.2], (len(SPOTS), 4))
    assert_finds(rows, recall=0.9)


def test_units_and_offsets_hardly_change_a_verdict(random):
    rows = random.normal(size=(LENGTH, 3))
    rows[SPOTS, 1] = 11
    plain, other = (
        Detector().process(r).outlier for r in (rows, rows * [1e-9, 1e12, 1] + [0, 0, 2e9])
    )
    assert other[SPOTS].all()
    assert (plain != other).sum() <= 25


def test_error_codes_poison_nothing(random):
    rows = random.normal(size=(LENGTH, 3))
    rows[0, 0], rows[5, 1], rows[40, 2] = 1.8e19, np.inf, -1e308
    rows[SPOTS, 1] = np.resize([1e308, -np.inf, 4e9, 14], len(SPOTS))
    assert_finds(rows, recall=1)


@pytest.mark.parametrize("mean", [0.02, 0.3, 6])
def test_low_counts_are_quiet_and_a_large_one_pages(random, mean):
    counts = np.r_[random.poisson(mean, 5_000), 45][:, None]
    result = Detector().process(counts, 1.8e9 + 3_600 * np.arange(5_001))
    assert result.outlier[:-1].mean() <= 0.005
    assert [incident.source["row"] for incident in result.incidents] == [5_000]


def test_error_codes_among_the_first_readings_stay_flagged(random):
    rows, codes = random.normal(21, 0.3, (6_000, 1)).round(2), random.random(6_000) < 0.015
    codes[:64] = np.isin(np.arange(64), (9, 20, 45, 50))
    rows[codes] = -127
    result = Detector().process(rows)
    assert result.outlier[300:][codes[300:]].mean() >= 0.9
    assert sum(incident.status == "open" for incident in result.incidents) <= 10


def test_a_field_that_decays_to_zero_poisons_nothing(random, tmp_path):
    rows = random.normal(size=(60_000, 2))
    rows[1_000:, 0] *= np.exp(-np.arange(59_000) / 100)
    detector = Detector()
    detector.process(rows)
    detector.save(tmp_path / "model")
    assert Detector.load(tmp_path / "model").process([[0, 30.0]]).outlier[0]


def test_a_field_that_never_moved_and_a_stream_that_starts_idle(random):
    rows = random.normal(60, 3, size=(LENGTH, 3))
    rows[:400], rows[:, 2] = 60, 1
    rows[15_000, 2], rows[20_000, 0] = 0, 200
    assert_finds(rows, np.array([15_000, 20_000]), recall=1)


def test_drift_is_followed(random):
    rows = random.normal(size=(LENGTH, 4)) + np.linspace(0, [3, -3, 0, 0], LENGTH)
    rows[SPOTS, 2] = 12
    assert_finds(rows)


def test_wandering_sensors(random):
    rows = wandering(random, 5)
    rows[SPOTS, 0] += 13
    assert_finds(rows)


def test_lags_catch_a_jump_between_ordinary_values(random):
    signal = np.sin(np.arange(LENGTH) / 40) + random.normal(0, 0.01, LENGTH)
    spots = SPOTS[np.abs(signal[SPOTS]) > 0.4]
    for spot in spots:
        signal[spot:] *= -1
    assert Detector(method="voronoi").process(signal[:, None]).outlier[spots].mean() < 0.2
    result = Detector(lags=1).process(signal[:, None], explain=True)
    assert result.outlier[spots].all()
    assert result.outlier[SETTLED:].mean() < 0.005
    (reason,) = next(alert for alert in result.alerts if alert.source["row"] == spots[0]).why
    assert reason.expected == pytest.approx(signal[spots[0] - 1], abs=0.1)


def test_missing_values_leave_the_rest_scored_and_are_no_reason(random):
    rows = random.normal(size=(LENGTH, 6))
    rows[:, 1] = rows[:, 0] + random.normal(0, 0.05, LENGTH)
    rows[random.random(rows.shape) < 0.1] = np.nan
    rows[SPOTS, 3] = 12
    assert_finds(rows)
    for alert in Detector().process(rows, explain=True).alerts:
        assert not np.isnan([reason.value for reason in alert.why]).any()


def test_a_field_that_appears_later_joins_quietly(random):
    rows = random.normal(5e6, 3, size=(LENGTH, 3))
    rows[:6_000, 2] = np.nan
    rows[20_000, 2] += 50
    assert_finds(rows, np.array([20_000]), recall=1)


def test_verdicts_begin_at_the_sixty_fifth_record(random):
    rows = random.normal(size=(500, 4))
    rows[64, 0] = 50
    result = Detector().process(rows)
    assert np.isnan(result.score[:64]).all()
    assert np.isfinite(result.score[64:]).all()
    assert result.outlier[64]
    assert result.outlier.sum() <= 5


def test_clean_streams_keep_the_alert_rate(random):
    many = random.normal(size=(LENGTH, 300))
    streams = {
        "one field": many[:, :1],
        "wide": many,
        "wide and correlated": many[:, :10] @ random.normal(size=(10, 300)) + 0.2 * many,
        "skewed": random.lognormal(size=(LENGTH, 5)),
        "heavy tails": random.standard_t(3, size=(LENGTH, 5)),
        "counts": random.poisson(1.5, size=(LENGTH, 5)),
        "one-hot": np.eye(80)[np.minimum(random.zipf(2.5, LENGTH), 80) - 1],
    }
    rates = {name: Detector().process(rows).outlier.mean() for name, rows in streams.items()}
    assert {name: rate for name, rate in rates.items() if rate > 0.002} == {}


@pytest.mark.parametrize(("rate", "length"), [(0.01, 60_000), (0.0001, 1_500_000)])
@pytest.mark.parametrize("shape", ["normal", "lognormal"])
def test_other_alert_rates_hold_within_a_factor_of_two(shape, rate, length):
    rows = getattr(np.random.default_rng(5), shape)(size=(length, 6))
    assert 0.5 < Detector(alert_rate=rate).process(rows).outlier.mean() / rate < 2
