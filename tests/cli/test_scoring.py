import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import neurolet as nl
from neurolet.explain.baselines import baseline_scores
from neurolet.heads import metrics as own_metrics
from neurolet.heads.classification import Classification
from neurolet.heads.regression import Regression
from neurolet.model.rows import Rows


def in_chunks(head, logits, y, weights):
    parts = np.array_split(np.arange(len(y)), 7)
    each = (head.statistics(logits[part], head.encode(y[part]), weights[part]) for part in parts)
    return head.scores(sum(each, own_metrics.Statistics()))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_scores_match_scikit_learn(n_classes):
    random = np.random.default_rng(n_classes)
    y, weights = random.integers(n_classes, size=500), random.random(500)
    head = Classification.fit(y)
    logits = random.normal(size=(500, head.n_outputs)).round(1)  # with ties
    chances = expit(logits[:, 0]) if n_classes == 2 else softmax(logits, axis=1)
    said = chances > 0.5 if n_classes == 2 else chances.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(y, said, sample_weight=weights),
        "log_loss": metrics.log_loss(y, chances, sample_weight=weights),
    }
    if n_classes == 2:
        expected["average_precision"] = metrics.average_precision_score(
            y, chances, sample_weight=weights
        )
        expected["auc"] = metrics.roc_auc_score(y, chances, sample_weight=weights)
    else:
        expected["balanced_accuracy"] = metrics.balanced_accuracy_score(
            y, said, sample_weight=weights
        )
    found = in_chunks(head, logits, y, weights)
    assert found.keys() - {"lift"} == expected.keys()
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_rare_class_leads_with_average_precision_and_lift(rare):
    random = np.random.default_rng(0)
    cases = random.random(2000) < 0.03
    evidence = random.normal(2.0 * cases)
    y = np.where(cases, rare, "m")
    logits = evidence[:, None] * (1 if rare == "z" else -1)
    scores = in_chunks(Classification.fit(y), logits, y, np.ones(2000))
    assert list(scores) == ["average_precision", "lift", "auc", "log_loss", "accuracy"]
    assert scores["average_precision"] == pytest.approx(
        metrics.average_precision_score(cases, evidence)
    )
    assert scores["lift"] == pytest.approx(cases[evidence.argsort()[-200:]].mean() / cases.mean())


def test_regression_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    y, weights = random.normal(size=(300, 2)) * [1, 1000] + 1e9, random.random(300)
    head = Regression.fit(y, nl.Loss("squared_error"))
    logits = head.encode(y) + random.normal(0, 0.3, y.shape)
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    expected = {k: f(y, head.decode(logits), sample_weight=weights) for k, f in oracles.items()}
    assert in_chunks(head, logits, y, weights) == pytest.approx(expected)


def test_auc_stays_close_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(own_metrics, "MOST_RANKS", 100)
    random = np.random.default_rng(0)
    y = random.integers(2, size=5000)
    logits = random.normal(y)[:, None]
    auc = in_chunks(Classification.fit(y), logits, y, np.ones(5000))["auc"]
    assert auc == pytest.approx(metrics.roc_auc_score(y, logits[:, 0]), abs=1e-4)


def test_baselines_are_judged_on_the_networks_held_out_rows(shop):
    X, y = shop["a", "b", "zone"], shop["tier"].to_numpy()
    model = nl.NetClassifier(n_networks=2, max_iter=5, random_state=0).fit(X, y).model_
    dense = model.encoder.transform(X).dense.astype(float)
    folds = PredefinedSplit(model.folds)
    chances = cross_val_predict(LogisticRegression(), dense, y, cv=folds, method="predict_proba")
    scored = model.held_out.rows
    scores = baseline_scores(model, Rows.read(model.encoder, model.head, X, y), model.folds, scored)
    expected = metrics.log_loss(y[scored], chances[scored])
    assert scores["linear"]["log_loss"] == pytest.approx(expected, rel=2e-3)
    assert scores["constant"]["balanced_accuracy"] == pytest.approx(1 / 3, abs=0.05)
