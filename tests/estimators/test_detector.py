import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

import neurolet as nl
from neurolet.cli.main import main


def readings(n_rows, seed=0):
    """A pump in one of two modes, whose flow follows its speed."""
    random = np.random.default_rng(seed)
    fast = random.random(n_rows) < 0.5
    speed = 10 + 10 * fast + random.normal(size=n_rows)
    return pl.DataFrame(
        {
            "at": np.datetime64("2024-01-01", "ms")
            + np.timedelta64(1, "h") * (np.arange(n_rows) + seed * 9999),
            "mode": np.where(fast, "fast", "slow"),
            "speed": speed,
            "flow": 2 * speed + random.normal(0, 0.3, n_rows),
            "heat": random.normal(size=n_rows),
            "leak": np.zeros(n_rows),
        }
    )


@pytest.fixture(scope="module")
def detector():
    return nl.NetDetector(false_alarm_rate=0.02, random_state=0).fit(readings(3000))


@parametrize_with_checks([nl.NetDetector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_new_normal_rows_are_flagged_at_the_rate_asked(detector):
    assert np.mean(detector.predict(readings(8000, 1)) == -1) == pytest.approx(0.02, abs=0.008)


@pytest.mark.parametrize(
    ("column", "value"), [("heat", 7.0), ("leak", 1.0), ("mode", "stuck"), ("flow", 30.0)]
)
def test_a_fault_is_flagged_and_named(detector, column, value):
    faulty = readings(50, 1).with_columns(pl.lit(value).alias(column))
    values, baseline, names, _ = detector.contributions(faulty)
    assert (detector.predict(faulty) == -1).all()
    assert {names[j] for j in values.argmin(axis=1)} == {column}
    assert_allclose(baseline + values.sum(axis=1), detector.score_samples(faulty), rtol=1e-8)


def test_the_score_of_gaussian_rows_is_near_their_log_density():
    truth = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]], seed=0)
    model = nl.NetDetector(random_state=0).fit(truth.rvs(20_000))
    rows = truth.rvs(200)
    assert abs(model.score_samples(rows) - truth.logpdf(rows)).mean() < 0.25


def test_in_time_order_a_jump_within_the_range_is_flagged(monkeypatch):
    X = np.sin(np.arange(3000)[:, None] / [30, 47]) + np.random.default_rng(0).normal(
        0, 0.02, (3000, 2)
    )
    later = np.r_[X[2000:2100], X[2150:2300]]
    plain, timed = (nl.NetDetector(time_ordered=t, random_state=0).fit(X[:2000]) for t in (0, 1))
    scores = timed.score_samples(later)
    assert (plain.predict(later)[100], timed.predict(later)[100]) == (1, -1)
    assert np.mean(timed.predict(later) == -1) < 0.1
    monkeypatch.setattr("neurolet.model.ensemble.UNBUFFERED_ROWS", 100)
    monkeypatch.setattr("neurolet.explain.alarms.CELLS_AT_ONCE", 500)
    assert_array_equal(timed.score_samples(later), scores)
    values, baseline, *_ = timed.contributions(later)
    assert_allclose(baseline + values.sum(axis=1), scores, rtol=1e-7)


def test_a_sparse_matrix_names_its_columns():
    X = sparse.random_array((400, 8), density=0.3, rng=0, format="csr")
    model = nl.NetDetector(random_state=0).fit(X)
    assert model.contributions(sparse.csr_array(9 * np.eye(8))).values.argmin(1).tolist() == [
        *range(8)
    ]


def test_it_saves_and_refuses_what_needs_a_target(detector, tmp_path):
    nl.save(detector, tmp_path / "d.nlet")
    loaded, rows = nl.load(tmp_path / "d.nlet"), readings(40, 1)
    assert_array_equal(loaded.decision_function(rows), detector.decision_function(rows))
    assert loaded.get_params() == detector.get_params()
    with pytest.raises(ValueError, match="a detector has none"):
        nl.shrink(loaded, rows, np.ones(40))


def test_the_commands(tmp_path, monkeypatch):
    def run(line):
        with pytest.raises(SystemExit, match="^0$"):
            main(line.split())

    monkeypatch.chdir(tmp_path)
    readings(1000).write_csv("normal.csv")
    new = readings(900, 1)
    new.with_columns(new["heat"].scatter(30, 9.0)).write_csv("new.csv")
    run("detect normal.csv -o d.nlet --time-ordered")
    monkeypatch.setattr("neurolet.io.streaming.CHUNK_BYTES", 2**13)
    run("predict d.nlet new.csv --reasons 1 -o out.csv")
    out = pl.read_csv("out.csv")
    assert out.select("prediction", "reason_1").row(30) == (-1, "heat")
    assert_allclose(out["score"], nl.load("d.nlet").score_samples(nl.read_table("new.csv")))
    run("report d.nlet new.csv -o d.html")
    n_flagged = (out["prediction"] == -1).sum()
    assert f"{n_flagged} of 900 rows are flagged" in (tmp_path / "d.html").read_text("utf-8")


def test_a_text_unlike_the_usual_ones_is_flagged_and_named():
    random = np.random.default_rng(0)
    words = ["pump", "valve", "checked", "oil", "level", "fine", "shift", "ended", "all", "normal"]
    notes = [" ".join(random.choice(words, 6)) for _ in range(600)]
    model = nl.NetDetector(random_state=0).fit({"note": notes, "x": random.normal(size=600)})
    rows = {"note": ["oil level fine pump checked all", "smoke everywhere evacuate"], "x": [0, 0]}
    assert model.predict(rows).tolist() == [1, -1]
    assert model.contributions(rows).values[1].argmin() == 0
