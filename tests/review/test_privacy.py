"""Someone who has a saved model and the training inputs must not be able to read the labels."""

import numpy as np
import pytest

import neurolet as nl
from neurolet.model.outcomes import POOL

X = np.random.default_rng(0).normal(size=(1000, 8))
SETTINGS = {"hidden_layer_sizes": (8,), "n_networks": 10, "max_iter": 3, "random_state": 0}


def test_random_labels_cannot_be_read_from_the_counts(reloaded):
    y = np.random.default_rng(1).integers(2, size=len(X))
    model = nl.NetClassifier(**SETTINGS).fit(X, y)
    rows, logits, *_ = model.model_.held_out  # which an attacker could work out
    _, highs, no, yes = reloaded(model).model_.diagnostics.outcomes.tables["odds"]
    chances = (yes / (no + yes))[highs.searchsorted(logits[:, 0])]
    assert (no + yes).min() >= POOL and 0.1 < chances.min() < chances.max() < 0.9
    assert np.mean((chances > 0.5) == y[rows]) < 0.6


def test_a_class_that_is_seldom_predicted_has_no_counts_of_its_own(reloaded):
    y = np.digitize(X[:, 0] + X[:, 1], np.linspace(-2.5, 2.5, 40))
    model = reloaded(nl.NetClassifier(**SETTINGS).fit(X, y)).model_
    _, said, weights = model.diagnostics.outcomes.tables["confusion"]
    assert weights.sum() == model.diagnostics.outcomes.rows
    assert min(weights[said == answer].sum() for answer in set(said)) >= POOL


def test_no_single_residual_is_kept(reloaded):
    y = np.random.default_rng(1).integers(100, size=50) + 1000 * (np.arange(50) == 7)
    model = nl.NetRegressor(**SETTINGS).fit(X[:50], y)
    _, logits, targets, _ = model.model_.held_out
    kept = reloaded(model).model_.diagnostics
    assert kept.outcomes.tables["deciles"][0].min() >= POOL
    assert kept.outcomes.tables["residuals"][2].min() >= POOL
    residuals = (targets - logits).ravel()
    stored = (kept.intervals.quantiles * kept.intervals.unit).ravel()
    assert np.mean(abs(stored[:, None] / residuals - 1).min(axis=0) < 1e-4) < 0.1


@pytest.mark.parametrize("weight", [1.0, 50.0])
def test_a_heavy_row_is_not_a_pool_by_itself(weight):
    y = X[:, 0] + np.random.default_rng(1).logistic(size=len(X)) > 0
    model = nl.NetClassifier(**SETTINGS).fit(X, y, np.where(X[:, 0] > 2.5, weight, 1)).model_
    highs = model.diagnostics.outcomes.tables["odds"][1]
    assert np.bincount(highs.searchsorted(model.held_out.logits[:, 0])).min() >= POOL
