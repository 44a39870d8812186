"""Data that silently ruins an ordinary network, fitted on defaults."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

import neurolet as nl

RANDOM = np.random.default_rng(0)
A, B, NOISE = RANDOM.normal(size=(3, 700))
Y = 2 * A + np.sin(B) + 0.05 * NOISE
ROWS = np.arange(700)


def fit_and_score(y=Y, **columns):
    X = pl.DataFrame({"a": A, "b": B} | columns)
    model = nl.NetRegressor(random_state=0).fit(X[:500], y[:500])
    return model, r2_score(y[500:], model.predict(X[500:]), multioutput="raw_values").min()


CASES = {
    "huge target": {"y": Y * 1e6},
    "tiny target": {"y": Y * 1e-6},
    "offset target": {"y": Y + 1e9},
    "unequal targets": {"y": np.c_[Y, 1000 * (B + 0.05 * NOISE)]},
    "offset feature": {"a": A + 1.7e9},
    "unix time": {"t": 1.7e9 + RANDOM.uniform(0, 3e7, 700)},
    "unix time in order": {"t": 1.7e9 + 3600 * ROWS},
    "wild value": {"a": np.where(ROWS == 7, 1e12, A)},
    "text": {"colour": RANDOM.choice(["red", "green", "blue"], 700)},
}


@pytest.mark.parametrize("case", CASES)
def test_awkward_scales(case):
    assert fit_and_score(**CASES[case])[1] > 0.95


def test_useless_columns_are_left_out_and_said_so():
    with pytest.warns(nl.DataWarning, match="key.*remark"):
        model, score = fit_and_score(
            year=np.full(700, 2024),
            key=[f"K-{i}" for i in ROWS],
            remark=[f"the customer called about order {i}" for i in ROWS],
        )
    assert score > 0.95


def test_a_wild_target_is_refused_by_row():
    with pytest.raises(ValueError, match="row 7"):
        fit_and_score(np.where(ROWS == 7, 1e12, Y))


def test_a_trend_continues_and_a_new_gap_is_taken_as_typical():
    model, _ = fit_and_score()
    edge = A[:500].max()
    new = {"a": [edge, 1.5 * edge, None, np.median(A[:500])], "b": [0.0] * 4}
    at_edge, beyond, gap, typical = model.predict(new)
    assert beyond - at_edge > 0.5 * edge  # half the true rise
    assert gap == pytest.approx(typical, abs=1e-4)


def test_a_column_that_gives_the_target_away_draws_a_warning():
    with pytest.warns(nl.DataWarning, match="copy"):
        fit_and_score(copy=3 * Y + 1)


@pytest.mark.filterwarnings("error")
def test_a_column_that_only_marks_a_placeholder_target_does_not():
    offline = ROWS % 20 == 0
    X = {"a": A, "offline": offline}
    nl.NetRegressor(n_networks=1, max_iter=1).fit(X, np.where(offline, -9999, Y))


def test_rare_positives():
    random = np.random.default_rng(1)
    X = random.normal(size=(23_000, 5))
    y = random.random(len(X)) < 1 / (1 + np.exp(4.7 - 1.5 * X[:, 0] - X[:, 1]))
    found = nl.NetClassifier(random_state=0).fit(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]
    ideal = LogisticRegression().fit(X[:3000], y[:3000]).decision_function(X[3000:])
    assert 0.025 < y.mean() < 0.035
    assert roc_auc_score(y[3000:], found) > roc_auc_score(y[3000:], ideal) - 0.01
    assert found.mean() == pytest.approx(y[3000:].mean(), rel=0.2)


def test_lone_classes_and_labels_that_differ_by_case():
    X, y = np.c_[A, B][:300], np.where(A[:300] > 0, "yes", "Yes")
    y[0] = "YES"
    model = nl.NetClassifier(random_state=0).fit(X, y)
    assert model.classes_.tolist() == ["YES", "Yes", "yes"] and model.score(X, y) > 0.95


def test_five_rows():
    X = np.c_[A, B][:5]
    assert abs(nl.NetRegressor(random_state=0).fit(X, Y[:5]).predict(X)).max() < 2 * abs(Y).max()
    model = nl.NetClassifier(random_state=0).fit(X, [0, 1, 0, 1, 1])
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-6)


def test_fifty_thousand_categories():
    a = np.random.default_rng(2).normal(size=101_000)
    X = pl.DataFrame({"a": a, "shop": [f"s{i % 50_000}" for i in range(len(a))]})
    model = nl.NetRegressor(random_state=0, n_networks=1, max_iter=2).fit(X[1000:], 2 * a[1000:])
    assert model.score(X[:1000], 2 * a[:1000]) > 0.95


def test_ten_thousand_columns():
    random = np.random.default_rng(3)
    y = random.integers(2, size=160)
    X = random.normal(size=(160, 10_000)) + 0.5 * y[:, None]
    model = nl.NetClassifier(random_state=0, n_networks=1, max_iter=5).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.95
