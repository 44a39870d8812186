"""Members of several kinds: each wins where it should, and is an ordinary part of the model."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error

import neurolet as nl
from neurolet.fitting import dense_ridge


def weights_by_kind(model):
    weights = {}
    for net, weight in zip(model.networks_, model.mixing_, strict=True):
        kind = net.metadata.get("kind", "deep")
        weights[kind] = weights.get(kind, 0) + weight
    return weights


def spirals(n_rows, seed):
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    radii = random.uniform(0.1, 1, n_rows)
    points = radii * np.exp(1j * np.pi * (5 * radii + y))
    return np.c_[points.real, points.imag], y


@pytest.fixture(scope="module")
def radial():
    return nl.NetClassifier(random_state=0, n_jobs=1).fit(*spirals(300, 0))


@pytest.mark.parametrize("n_features", [4, 40])
@pytest.mark.parametrize("folds", [None, np.arange(20) % 4])
def test_held_out_answers_are_those_of_refitting(monkeypatch, n_features, folds):
    random = np.random.default_rng(0)
    X = random.normal(3, 1, (20, n_features))
    y = random.normal(size=(20, 2))
    weights = random.uniform(0.5, 2, 20)
    monkeypatch.setattr(dense_ridge, "PENALTIES", np.array([0.05]))
    found = dense_ridge.solve(X, y, weights, folds)

    def oracle(rows, scale_from):
        spread = np.cov(X[scale_from].T, aweights=weights[scale_from], bias=True).trace()
        alpha = 0.05 * spread * weights[scale_from].sum()
        return Ridge(alpha).fit(X[rows], y[rows], weights[rows])

    everything = np.ones(20, bool)
    assert_allclose(X @ found.weights + found.biases, oracle(everything, everything).predict(X))
    for i in range(20):
        rest = np.arange(20) != i if folds is None else folds != folds[i]
        expected = oracle(rest, everything if folds is None else rest).predict(X[[i]])[0]
        assert_allclose(found.held_out[i], expected)


def test_spectra_are_fitted_as_well_as_by_ridge_regression():
    random = np.random.default_rng(0)
    peaks = np.exp(-np.square(np.linspace(0, 12, 120) - np.arange(12)[:, None]))
    amounts = random.normal(size=(700, 12)) * 0.7 ** np.arange(12)
    X = amounts @ peaks + random.normal(0, 1e-3, (700, 120))
    y = amounts[:, -1] / amounts[:, -1].std() + random.normal(0, 0.2, 700)
    model = nl.NetRegressor(random_state=0).fit(X[:100], y[:100])
    ridge = RidgeCV(np.logspace(-6, 2)).fit(X[:100], y[:100])
    ours, theirs = (root_mean_squared_error(y[100:], m.predict(X[100:])) for m in (model, ridge))
    assert ours < 1.15 * theirs


def test_a_wide_sparse_linear_truth_is_fitted_as_well_as_by_logistic_regression():
    random = np.random.default_rng(0)
    X = sparse.random(4000, 3000, 0.01, "csr", rng=0, data_rvs=np.ones)
    y = X @ random.normal(0, 0.6, 3000) + random.logistic(size=4000) > 0
    model = nl.NetClassifier(random_state=0).fit(X[:2500], y[:2500])
    linear = LogisticRegression(C=0.6**2).fit(X[:2500], y[:2500])  # the true prior
    ours, theirs = (log_loss(y[2500:], m.predict_proba(X[2500:])) for m in (model, linear))
    assert "linear" in weights_by_kind(model)
    assert ours < 1.02 * theirs


@pytest.mark.parametrize("n_columns", [5, 50, 400])
def test_a_tiny_table_of_noise_is_not_answered_with_confidence(n_columns):
    losses = []
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(450, n_columns))
        y = np.arange(450) % 2
        model = nl.NetClassifier(random_state=seed).fit(X[:50], y[:50])
        losses.append(log_loss(y[50:], model.predict_proba(X[50:])))
    assert max(losses) < 1.2 * np.log(2)


def test_two_spirals(radial):
    assert weights_by_kind(radial)["radial"] > 0.5
    assert radial.score(*spirals(1000, 1)) > 0.98


def test_evenly_spaced_spirals():
    """Here the mean of three neighbours is almost the middle one."""

    def arms(steps):
        arm = (1 - steps / 104) * np.exp(1j * steps * np.pi / 16)
        points = np.append(arm, -arm)
        return np.column_stack([points.real, points.imag]), np.repeat([0, 1], len(steps))

    model = nl.NetClassifier(random_state=0).fit(*arms(np.arange(97)))
    assert model.score(*arms(np.arange(96) + 0.5)) > 0.95


def test_no_centre_is_a_training_row():
    """Even if rows repeat, or lie on a grid. A unit is 0 at its centre."""
    X = np.random.default_rng(0).integers(16, size=(400, 2)).astype(float)
    y = np.sin(X[:, 0]) * np.sin(X[:, 1]) > 0
    model = nl.NetClassifier(random_state=0).fit(X, y)
    net = next(net for net in model.networks_ if net.metadata.get("kind") == "radial")
    units = net.units(model.encoder_.transform(X))[:, net.structure.units(2)]
    assert 1e-4 < units.min() < 0.2


def test_a_seed_gives_one_model_on_any_number_of_threads(radial):
    X, y = spirals(300, 0)
    other = nl.NetClassifier(random_state=0, n_jobs=2).fit(X, y)
    assert_array_equal(other.predict_proba(X), radial.predict_proba(X))


def test_a_mixed_model_is_saved_exported_and_trained_further(radial, tmp_path):
    X, y = spirals(300, 2)
    nl.save(radial, tmp_path / "model.nlet")
    loaded = nl.load(tmp_path / "model.nlet")
    assert_array_equal(loaded.predict_proba(X), radial.predict_proba(X))
    for name in ("model.onnx", "model.c"):
        nl.export(loaded, tmp_path / name)  # which checks itself against the model
    assert loaded.partial_fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize("settings", [{"n_networks": 3}, {"hidden_layer_sizes": (7,)}])
def test_networks_that_are_asked_for_are_all_there_is(settings):
    model = nl.NetClassifier(random_state=0, **settings).fit(*spirals(200, 0))
    assert list(weights_by_kind(model)) == ["deep"]
    assert len(model.networks_) == settings.get("n_networks", 8)
    assert "n_networks" in settings or {net.sizes[1:-1] for net in model.networks_} == {(7,)}


@pytest.mark.parametrize("n_bits", [2, 3, 4])
def test_parity_is_exact(n_bits):
    X = np.array(list(product([0, 1], repeat=n_bits)))
    y = X.sum(axis=1) % 2
    for seed in range(10):
        assert_array_equal(nl.NetClassifier(random_state=seed).fit(X, y).predict(X), y)
    assert_allclose(nl.NetRegressor(random_state=0).fit(X, y).predict(X), y, atol=1e-3)


def test_a_function_without_noise_is_finished():
    X = np.random.default_rng(0).uniform(-1, 1, (700, 3))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + np.exp(X[:, 2])
    model = nl.NetRegressor(random_state=0).fit(X[:200], y[:200])
    assert weights_by_kind(model)["exact"] > 0.5
    assert root_mean_squared_error(y[200:], model.predict(X[200:])) < 0.002 * y.std()


def test_groups_do_not_give_each_other_away():
    """The target is the group's, and so is all that the columns tell."""
    random = np.random.default_rng(0)
    groups = np.arange(320) // 8
    X = random.normal(size=(40, 5))[groups] + random.normal(0, 0.01, (320, 5))
    model = nl.NetRegressor(random_state=0).fit(X, random.normal(size=40)[groups], groups=groups)
    held_out = model.held_out_
    assert np.square(held_out.logits - held_out.targets).mean() > 0.5
