import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import neurolet as nl
from neurolet.estimators import scoring
from neurolet.estimators.targets import Classes, Numbers


def in_chunks(target, raw, y, weights):
    tally = scoring.Tally(target)
    for part in np.array_split(np.arange(len(y)), 7):
        tally.add(raw[part], target.encode(y[part]), weights[part])
    return tally


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_scores_match_scikit_learn(n_classes):
    random = np.random.default_rng(n_classes)
    y, weights = random.integers(n_classes, size=500), random.random(500)
    target = Classes.fit(y)
    raw = random.normal(size=(500, target.n_outputs)).round(1)  # with ties
    chances = expit(raw[:, 0]) if target.binary else softmax(raw, axis=1)
    said = chances > 0.5 if target.binary else chances.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(y, said, sample_weight=weights),
        "log_loss": metrics.log_loss(y, chances, sample_weight=weights),
    }
    if target.binary:
        expected["auc"] = metrics.roc_auc_score(y, chances, sample_weight=weights)
    else:
        expected["balanced_accuracy"] = metrics.balanced_accuracy_score(
            y, said, sample_weight=weights
        )
    assert in_chunks(target, raw, y, weights).scores() == pytest.approx(expected)


def test_regression_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    y, weights = random.normal(size=(300, 2)) * [1, 1000] + 1e9, random.random(300)
    target = Numbers.fit(y, nl.Loss("squared_error"))
    raw = target.encode(y) + random.normal(0, 0.3, y.shape)
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    expected = {k: f(y, target.decode(raw), sample_weight=weights) for k, f in oracles.items()}
    assert in_chunks(target, raw, y, weights).scores() == pytest.approx(expected)


def test_auc_stays_close_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(scoring, "MOST_RANKS", 100)
    random = np.random.default_rng(0)
    y = random.integers(2, size=5000)
    raw = random.normal(y)[:, None]
    auc = in_chunks(Classes.fit(y), raw, y, np.ones(5000)).scores()["auc"]
    assert auc == pytest.approx(metrics.roc_auc_score(y, raw[:, 0]), abs=1e-4)


def test_baselines_are_judged_on_the_networks_held_out_rows(shop):
    X, y = shop["a", "b", "zone"], shop["tier"].to_numpy()
    model = nl.NetClassifier(n_networks=2, max_iter=5, random_state=0).fit(X, y)
    folds = PredefinedSplit(model.folds_)
    dense, rows = model.encoder_.transform(X).dense.astype(float), model.held_out_.rows
    chances = cross_val_predict(LogisticRegression(), dense, y, cv=folds, method="predict_proba")
    compared = scoring.held_out_scores(model, X, y)
    assert compared.rows == len(rows)
    expected = metrics.log_loss(y[rows], chances[rows])
    assert compared.scores["linear"]["log_loss"] == pytest.approx(expected, rel=1e-3)
    assert compared.scores["constant"]["balanced_accuracy"] == pytest.approx(1 / 3, abs=0.05)
