"""Questioning a fitted model. Most floors are the predictions that the answer is made of."""

from functools import partial

import numpy as np
from sklearn.metrics import precision_recall_curve

import neurolet as nl
from sweep_cases import peers
from sweep_cases.data import fitted, fitted_peer
from sweep_cases.registry import case


def predictions(model, X, count):
    """A call that predicts `count` rows, of which it holds at most 2,048."""
    n_calls = -(-count // 2048)
    rows = X[np.arange(count // n_calls) % X.shape[0]]
    return lambda: [model.predict(rows)[0] for _ in range(n_calls)]


def cells(X):
    return X.nnz if hasattr(X, "nnz") else X.height * X.width


@case("intervals", "predict", ["plain", "wide", "targets"])
def intervals(kind, scale):
    model, X, _ = fitted(kind, scale)
    return partial(model.predict_interval, X), partial(model.predict, X)


@case("out_of_range", "predict", ["wide", "sparse", "text"])
def out_of_range(kind, scale):
    model, X, _ = fitted(kind, scale)
    return partial(model.out_of_range, X), partial(model.predict, X)


@case("importance", "predict a row for each cell", ["plain", "wide", "sparse", "classes"])
def importance(kind, scale):
    model, X, y = fitted(kind, scale)
    n_rows = {"wide": 3, "classes": 500}.get(kind, 200 * scale)
    return (
        partial(model.importance, X, y, n_rows=n_rows),
        predictions(model, X, cells(X[:n_rows])),
    )


@case("effect", "predict 24 × 256 rows", ["plain", "text"])
def effect(kind, scale):
    model, X, _ = fitted(kind, scale)
    return partial(model.effect, "column_0", X), predictions(model, X, 24 * 256)


@case(
    "contributions", "predict a row for each cell and order", ["plain", "wide", "sparse", "classes"]
)
def contributions(kind, scale):
    model, X, _ = fitted(kind, scale)
    rows = X[: {"wide": 1, "classes": 400}.get(kind, 100 * scale)]
    return partial(model.contributions, rows, n_orders=2), predictions(model, X, 2 * cells(rows))


@case("jacobian", "predict a row for each cell", ["plain", "targets"])
def jacobian(kind, scale):
    model, X, _ = fitted(kind, scale)
    rows = X[: 200 * scale if kind == "plain" else 200]
    return partial(model.jacobian, rows), predictions(model, X, cells(rows))


@case("drift", "SciPy's two-sample tests", ["plain", "wide", "text"])
def drift(kind, scale):
    model, X, _ = fitted(kind, scale)
    return partial(model.drift, X), partial(peers.drift, fitted_peer(kind, scale), X[:2000], X)


@case("choose_threshold", "scikit-learn's curve of held-out rows")
def choose_threshold(scale):
    model = fitted("text", scale)[0]
    truth = model.model_.held_out.targets.ravel()
    raw = model.model_.held_out.logits.ravel()
    return partial(model.choose_threshold, recall=0.9), partial(precision_recall_curve, truth, raw)


@case(
    "write_report",
    "scikit-learn and matplotlib",
    ["plain", "text", "classes", "targets", "prose", "claims"],
)
def write_report(kind, scale):
    model, X, y = fitted(kind, scale)
    X, y = X.with_columns(X["column_0"] + 0.01), y  # new rows, which cost more
    return (
        partial(nl.write_report, model, X, y, "a.html"),
        partial(peers.report, fitted_peer(kind, scale), X, y),
    )
