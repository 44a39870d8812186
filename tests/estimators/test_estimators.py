import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_multilabel_classification

import neurolet as nl

SMALL = {"n_networks": 2, "max_iter": 20, "random_state": 0}


def table(n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, n_rows))
    town = random.integers(20, size=n_rows)
    X = pd.DataFrame(
        {
            "a": np.where(random.random(n_rows) < 0.02, np.nan, a),
            "b": b * 1e6,
            "town": [f"town {i}" for i in town],
            "flag": b > 0,
            "day": [
                datetime.datetime(2024, 1, 1 + int(i)) for i in random.integers(28, size=n_rows)
            ],
        }
    )
    return X, a + np.sin(b) + town % 2


def test_a_raw_table_is_learned_from_any_frame_alike():
    (X, y), (X_test, y_test) = table(), table(seed=1)
    model = nl.NetRegressor(random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    for other in (pl.from_pandas(X_test), pa.Table.from_pandas(X_test), X_test.iloc[:, ::-1]):
        assert_array_equal(model.predict(other), model.predict(X_test))
    assert_array_equal(model.predict(X_test.iloc[3].to_dict()), model.predict(X_test)[3:4])
    assert np.isfinite(model.predict(X_test.assign(town="new", b=np.nan))).all()


@pytest.mark.parametrize(
    "options", [{}, {"n_networks": 1, "hidden_layer_sizes": (200, 200), "batch_size": 256}]
)
def test_the_same_model_at_any_n_jobs(options):
    X, y = table()
    models = [
        nl.NetClassifier(max_iter=5, random_state=3, n_jobs=n, **options).fit(X, y > 0)
        for n in (1, 2, 3)
    ]
    for model in models[1:]:
        assert_array_equal(model.predict_proba(X), models[0].predict_proba(X))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1.0, 7.0], ["a", "A", "b"]])
def test_labels_survive_a_file_and_a_pickle(labels, tmp_path):
    X, y = table()
    y = np.array(labels)[np.digitize(y, [0.5, 1.5][: len(labels) - 1])]
    model = nl.NetClassifier(class_weight={labels[0]: 2}, **SMALL).fit(X, y)
    nl.save(model, tmp_path / "m.nlet")
    for twin in (nl.load(tmp_path / "m.nlet"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        assert_array_equal(twin.predict(X), model.predict(X), strict=True)
        assert twin.get_params() == model.get_params()
    assert model.score(X, y) > 0.75


def test_multilabel():
    X, y = make_multilabel_classification(400, n_classes=3, random_state=0)
    model = nl.NetClassifier(**SMALL).fit(X, y)
    assert (model.predict(X) == y).mean() > 0.85


def test_a_wide_sparse_matrix():
    random = np.random.default_rng(0)
    X = sparse.hstack(
        [random.random((1500, 3)) > 0.5, sparse.random(1500, 200_000, 2e-5, rng=0)], "csr"
    )
    y = X[:, [0]].toarray().ravel() != X[:, [1]].toarray().ravel()
    model = nl.NetClassifier(hidden_layer_sizes=(16,), **SMALL).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.9


def test_weights_count():
    X = np.tile([[0.0], [1.0]], (2000, 1))
    y = np.arange(4000) // 2 % 2
    regressor = nl.NetRegressor(**SMALL).fit(X, y, sample_weight=1 + 2 * y)
    classifier = nl.NetClassifier(class_weight={1: 3}, **SMALL).fit(X, y)
    assert_allclose([regressor.predict(X), classifier.predict_proba(X)[:, 1]], 0.75, atol=0.05)


def test_ways_to_hold_rows_out():
    X, y = table()
    groups = X["town"]
    folds = nl.NetRegressor(**SMALL).fit(X, y, groups=groups).folds_
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert len(set(folds)) > 1
    in_time = nl.NetRegressor(time_ordered=True, validation_fraction=0.1, **SMALL)
    in_time.fit(X.select_dtypes("number"), y)
    assert_array_equal(in_time.held_out_.rows, np.arange(360, 400))
    own = nl.NetRegressor(**SMALL).fit(X, y, validation=(X[:50], -y[:50]))
    assert_array_equal(own.held_out_.rows, np.arange(400, 450))
    assert all(history.best_epoch < 3 for history in own.histories_)
    assert nl.NetRegressor(validation_fraction=0, **SMALL).fit(X, y).validation_curve_ == []


@pytest.mark.parametrize(
    ("loss", "statistic"),
    [
        ("absolute_error", np.median),
        ("poisson", np.mean),
        (nl.Loss("quantile", quantile=0.9), lambda y: np.quantile(y, 0.9)),
    ],
)
def test_a_loss_finds_its_statistic(loss, statistic):
    random = np.random.default_rng(0)
    X, y = random.random((2000, 2)), random.exponential(100, 2000)
    assert nl.NetRegressor(loss=loss, **SMALL).fit(X, y).predict(X).mean() == pytest.approx(
        statistic(y), rel=0.1
    )


def test_counts_do_not_diverge_on_defaults():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 4))
    mean = np.exp(0.7 * X[:, 0])
    model = nl.NetRegressor(loss="poisson", n_networks=4, random_state=0)
    assert np.median(abs(model.fit(X, random.poisson(mean)).predict(X) / mean - 1)) < 0.2


def test_a_time_limit_that_has_passed_still_gives_a_model():
    model = nl.NetRegressor(time_limit=1e-9, n_networks=2, random_state=0).fit(*table())
    assert model.score(*table(seed=1)) > 0.7


def test_a_time_limit_ends_a_long_schedule():
    X, y = table()
    model = nl.NetRegressor(max_iter=10**9, time_limit=0.3, n_networks=2).fit(X, y)
    assert 1 <= model.n_iter_ < 10**5


@pytest.mark.parametrize("seed", range(4))
def test_few_distinct_rows_do_not_diverge(seed):
    X, y = np.array([[0.0, 1], [1, 0], [1, 0]]), [1.0, 2, 2]
    assert_allclose(nl.NetRegressor(random_state=seed).fit(X, y).predict(X), y, atol=0.6)


def test_a_clean_table_gets_a_second_run_and_a_noisy_one_stops_early():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (600, 4))
    signal = np.sin(X[:, 0] * X[:, 1]) + X[:, 2] * X[:, 3]
    clean = nl.NetRegressor(n_networks=2, random_state=0).fit(X, signal)
    first = nl.NetRegressor(n_networks=2, effort="fast", random_state=0).fit(X, signal)
    assert clean.n_parameters_ > first.n_parameters_
    assert min(clean.validation_curve_) < min(first.validation_curve_) / 2
    noisy = nl.NetClassifier(max_iter=200, random_state=0).fit(X, random.random(600) < 0.5)
    assert np.median([len(history.loss) for history in noisy.histories_]) < 100


def test_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 2))
    truth = 1 / (1 + np.exp(1 - 4 * X[:, 0]))
    model = nl.NetClassifier(n_networks=4, random_state=0).fit(X, random.random(4000) < truth)
    said = model.predict_proba(X)[:, 1]
    assert abs(said - truth).mean() < 0.025
    assert said[truth < 0.002].mean() < 0.012  # smoothing alone would leave 0.02


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_prediction_is_the_mean_of_the_networks_however_rows_come(dtype):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    model = nl.NetRegressor(dtype=dtype, **SMALL).fit(X[:200], X[:200].sum(axis=1))
    inputs = model.encoder_.transform(X, dtype)
    mean = np.mean([net.predict(inputs) for net in model.networks_], axis=0, dtype=float)
    whole = model.predict(X)
    assert_allclose(whole, model.target_.decode(mean), rtol=1e-12, atol=1e-12)
    for rows in (slice(1), slice(7, 71), slice(1, None, 3)):
        assert_array_equal(model.predict(X[rows]), whole[rows])
    X[4321, 2] = np.inf
    with pytest.raises(ValueError, match="'x2' has an infinite value in row 4321"):
        model.predict(X)


def test_a_diverged_fit_raises_and_leaves_no_model():
    model = nl.NetRegressor(learning_rate_init=1e12, **SMALL)
    with pytest.raises(nl.DivergenceError):
        model.fit(*table())
    assert not hasattr(model, "networks_")


X, Y = np.arange(8.0).reshape(4, 2) % 3, [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (nl.NetRegressor(), (X, [1, 2, np.nan, 3]), "missing .* row 2"),
        (nl.NetRegressor(), (X, [1, 2, np.inf, 3]), "infinity .* row 2"),
        (nl.NetRegressor(), (X, ["1", "2", "x", "3"]), "'x'"),
        (nl.NetRegressor(), (X, [1, 2, 3]), "4 rows, but y has 3"),
        (nl.NetRegressor(), (X[:0], []), "no rows"),
        (nl.NetRegressor(), (X * 0, Y), "constant"),
        (nl.NetRegressor(), (X, Y, [1, 1, -1, 1]), "negative in row 2"),
        (nl.NetClassifier(), (X, ["a", None, "b", "a"]), "missing .* row 1"),
        (nl.NetClassifier(), (X, ["a", "b", float("nan"), "a"]), "missing .* row 2"),
        (nl.NetClassifier(), (X, ["a"] * 4), "one class"),
        (nl.NetClassifier(), (X, [0.5, 1, 2, 3]), "NetRegressor"),
        (nl.NetClassifier(dtype="flaot32"), (X, Y), "dtype must be one of.*'flaot32'"),
        (nl.NetClassifier(effort="high"), (X, Y), "effort"),
        (nl.NetClassifier(activation="rleu"), (X, Y), "activation"),
        (nl.NetClassifier(hidden_layer_sizes=(4, 0)), (X, Y), "hidden_layer_sizes"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
