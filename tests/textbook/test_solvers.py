"""The classical rules through the estimators, and reading the result in the user's units."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.preprocessing import PolynomialFeatures

import neurolet as nl

random = np.random.default_rng(0)
Z = random.normal(size=(500, 3))
X = Z * [1, 10, 0.1] + [0, 50, 1]
SIGNAL = Z[:, 0] - Z[:, 1] + 0.5 * Z[:, 0] * Z[:, 2]
NOISY = SIGNAL + random.logistic(size=500)
EXACT = {"solver": "newton-cg", "tol": 1e-12, "max_iter": 1000}


def assert_same_coefficients(model, reference, atol=1e-6):
    assert model.coef_.shape == reference.coef_.shape
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=atol)
    np.testing.assert_allclose(model.intercept_, reference.intercept_, atol=atol)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_logistic_regression_is_unpenalised_maximum_likelihood(n_classes):
    y, weights = pd.qcut(NOISY, n_classes).codes, np.linspace(0, 2, 500)
    model = nl.NetClassifier(hidden_layer_sizes=()).fit(X, y, weights)
    reference = linear_model.LogisticRegression(C=np.inf, **EXACT).fit(X, y, weights)
    assert_same_coefficients(model, reference, 1e-5)


@pytest.mark.parametrize("y", [NOISY * 7 + 100, np.c_[NOISY, SIGNAL * 100]])
def test_linear_regression_with_a_constant_column(y):
    table = np.c_[X[:, :1], np.ones(500), X[:, 1:]]
    model = nl.NetRegressor(hidden_layer_sizes=()).fit(table, y)
    assert_same_coefficients(model, linear_model.LinearRegression().fit(table, y))


def test_weighted_linear_regression_of_many_targets_on_nearly_collinear_columns():
    table = np.vander(np.linspace(1, 2, 500), 7)[:, :-1]
    y, weights = np.c_[Z, X], np.linspace(0, 2, 500)
    model = nl.NetRegressor(hidden_layer_sizes=()).fit(table, y, weights)
    reference = linear_model.LinearRegression(tol=1e-14).fit(table, y, weights)
    np.testing.assert_allclose(model.predict(table), reference.predict(table), atol=1e-5)


def test_poisson_regression():
    y = np.random.default_rng(1).poisson(5 * np.exp(SIGNAL / 2))
    model = nl.NetRegressor(hidden_layer_sizes=(), loss="poisson").fit(X, y)
    reference = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    assert_same_coefficients(model, reference.fit(X, y))


def test_quadratic_features_in_the_users_units_and_after_loading(tmp_path):
    table, y = pd.DataFrame(X, columns=list("abc")), NOISY > 0
    nl.save(nl.NetClassifier(hidden_layer_sizes=(), quadratic=True).fit(table, y), tmp_path / "m")
    model, terms = nl.load(tmp_path / "m"), PolynomialFeatures(include_bias=False).fit(table)
    reference = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    assert_same_coefficients(model, reference.fit(terms.transform(table), y), 1e-5)
    names = [name.replace(" ", "*") for name in terms.get_feature_names_out()]
    assert list(model.coefficients_) == ["(intercept)", *names]


@pytest.mark.parametrize("n_levels", [3, 70])
def test_levels_are_measured_from_the_commonest_and_gaps_from_the_mean(n_levels):
    codes = np.r_[np.zeros(500, int), np.arange(1500) % n_levels]
    size = np.random.default_rng(1).normal(10, size=2000)
    size[::7] = np.nan
    table = pd.DataFrame({"town": [f"t{code}" for code in codes], "size": size})
    y = 5 + 2 * codes + np.where(np.isnan(size), 3 * np.nanmean(size) - 4, 3 * size)
    found = nl.NetRegressor(hidden_layer_sizes=()).fit(table, y).coefficients_
    expected = {"(intercept)": 5, "size": 3, "size is missing": -4}
    expected |= {f"town=t{code}": 2 * code for code in range(n_levels)}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("n_columns", [20, 600])
def test_ridge_logistic_regression_on_sparse_rows(n_columns):
    rows = sparse.csr_array(np.random.default_rng(1).random((500, n_columns)) < 0.1, dtype=float)
    y = rows[:, :5].sum(axis=1) + NOISY > 0.5
    model = nl.NetClassifier(hidden_layer_sizes=(), weight_decay=0.01).fit(rows, y)
    reference = linear_model.LogisticRegression(C=1 / (0.01 * 500), **EXACT).fit(rows, y)
    assert_same_coefficients(model, reference)


def test_separable_classes_are_fitted_and_reported():
    with pytest.warns(nl.DataWarning, match="separated perfectly"):
        model = nl.NetClassifier(hidden_layer_sizes=()).fit(X, Z[:, 0] > Z[:, 1])
    assert model.score(X, Z[:, 0] > Z[:, 1]) == 1


def test_only_a_linear_model_has_coefficients():
    assert not hasattr(nl.NetRegressor(hidden_layer_sizes=()), "coef_")
    assert not hasattr(nl.NetRegressor(solver="lm", max_iter=1).fit(X, NOISY), "coef_")


@pytest.mark.parametrize(
    "settings",
    [
        {"n_networks": 2, "max_iter": 3, "curves": True},
        {"solver": "lm", "max_iter": 3, "quadratic": True, "loss": "poisson"},
    ],
)
def test_a_regressors_jacobian_is_in_the_users_units(settings):
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=np.where(Z[:, 0] > 1, "p", "q"), one=1)
    y = np.exp(np.c_[SIGNAL, NOISY] / 4) * [1, 300]
    model = nl.NetRegressor(dtype="float64", random_state=0, **settings).fit(table, y)
    rows = table[:50].assign(a=X[50:100, 0] + 0.013, b=X[:50, 1] + 0.13, c=X[:50, 2] + 0.0013)
    rows.loc[0, "b"] = np.nan
    jacobian = model.jacobian(rows)
    assert np.isnan(jacobian[..., 3]).all() and np.isnan(jacobian[0, :, 1]).all()
    assert not jacobian[..., 4].any()
    for j, (name, h) in enumerate({"a": 1e-3, "b": 1e-2, "c": 1e-4}.items()):
        above, below = (model.predict(rows.assign(**{name: rows[name] + s})) for s in (h, -h))
        errors = abs(jacobian[1:, :, j] / ((above - below) / (2 * h))[1:] - 1)
        assert np.quantile(errors, 0.8) < 0.01  # a few differences straddle a curve's knot


def test_the_jacobian_by_sparse_columns():
    rows = sparse.csr_array(np.maximum(Z, 0))
    model = nl.NetRegressor(n_networks=1, max_iter=3, dtype="float64", random_state=0)
    model.fit(rows, NOISY)
    dense = rows[:9].toarray()
    expected = [
        (model.predict(dense + h) - model.predict(dense - h)) / 2e-5 for h in 1e-5 * np.eye(3)
    ]
    np.testing.assert_allclose(model.jacobian(rows[:9]), np.transpose(expected), atol=1e-5)


def test_levenberg_marquardt_fits_a_clean_function_closely():
    table, y = make_friedman1(1500, 5, random_state=0)
    model = nl.NetRegressor(hidden_layer_sizes=(15,), solver="lm", random_state=0)
    errors = model.fit(table[:1000], y[:1000]).predict(table[1000:]) - y[1000:]
    assert errors.std() < 2e-3 * y.std() and model.n_parameters_ == 106


@pytest.mark.parametrize(
    "solver", ["lm", "bayesian", "lbfgs", "rprop", "adaptive", "nesterov", nl.Adam(0.01)]
)
def test_no_solver_overfits_noise_on_defaults(solver, tmp_path):
    model = nl.NetRegressor(solver=solver, random_state=0).fit(X[:300], NOISY[:300])
    nl.save(model, tmp_path / "m")
    assert np.std(nl.load(tmp_path / "m").predict(X[300:]) - SIGNAL[300:]) < 0.5 * SIGNAL.std()


@pytest.mark.parametrize("solver", ["lm", "lbfgs", "rprop"])
def test_four_rows_are_enough_for_xor(solver):
    gate, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "yes", "yes", "no"]
    assert nl.NetClassifier(solver=solver, random_state=0).fit(gate, y).predict(gate).tolist() == y


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_perceptron_as_a_classifier(n_classes):
    table, y = make_blobs(300, centers=[[0, 0], [4, 0], [2, 4]][:n_classes], random_state=0)
    model = nl.NetClassifier(solver="thermal", random_state=0).fit(table, y)
    assert model.score(table, y) > 0.93
    confidence = model.predict_proba(table).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(table, y), abs=0.03)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"solver": "pocket"}, "only classifies"),
        ({"solver": "lm", "loss": "huber"}, "'lbfgs'"),
        ({"solver": "lm", "learning_rate_init": 0.1}, "leave out learning_rate_init"),
        ({"solver": "lbfgs", "dropout": 0.1}, "dropout"),
        ({"solver": "lbfgs", "activation": "step"}, "no slope"),
        ({"solver": "newton"}, "solver must be one of"),
    ],
)
def test_bad_combinations(settings, message):
    with pytest.raises(ValueError, match=message):
        nl.NetRegressor(**settings).fit(X, NOISY)


@pytest.mark.parametrize("solver", ["momentum", "rprop", "lm"])
def test_partial_fit_resumes_a_saved_fit(solver, tmp_path):
    table = pd.DataFrame(X).assign(shop=[f"shop {i % 70}" for i in range(500)])  # looked up
    settings = {"hidden_layer_sizes": (3,), "validation_fraction": 0, "random_state": 0}
    whole = nl.NetRegressor(solver=solver, max_iter=5, **settings).fit(table, NOISY)
    part = nl.NetRegressor(solver=solver, max_iter=3, **settings).fit(table, NOISY)
    nl.save(part, tmp_path / "part.nlet")
    part = nl.load(tmp_path / "part.nlet").partial_fit(table, NOISY).partial_fit(table, NOISY)
    np.testing.assert_array_equal(part.predict(table), whole.predict(table))
    assert part.loss_curve_ == whole.loss_curve_


def test_partial_fit_starts_a_classical_model_but_not_a_perceptron():
    model = nl.NetClassifier(solver="sgd", random_state=0)
    for rows in np.split(np.arange(500), 10):
        model.partial_fit(X[rows], SIGNAL[rows] > 0, classes=[False, True])
    assert model.score(X, SIGNAL > 0) > 0.85
    assert not hasattr(nl.NetClassifier(solver="pocket"), "partial_fit")
