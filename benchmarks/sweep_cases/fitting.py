"""Fitting, predicting, each solver, and streams."""

from functools import partial

import numpy as np
import polars as pl
from scipy.optimize import least_squares
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron
from sklearn.preprocessing import StandardScaler

import neurolet as nl
from sweep_cases import peers
from sweep_cases.data import KINDS, csv_file, estimator, fitted, fitted_peer, numbers, table
from sweep_cases.registry import case

HIDDEN, EPOCHS = 14, 20  # for the solvers
SAME_RULE = {  # scikit-learn has no adaptive rate or Rprop: theirs is any step on all rows
    "sgd": {"solver": "sgd", "momentum": 0, "batch_size": 32},
    "momentum": {"solver": "sgd", "nesterovs_momentum": False, "batch_size": 32},
    "nesterov": {"solver": "sgd", "batch_size": 32},
    "adam": {"batch_size": 32},
    "adaptive": {"solver": "sgd", "batch_size": 10**9, "shuffle": False},
    "rprop": {"solver": "sgd", "batch_size": 10**9, "shuffle": False},
    "lbfgs": {"solver": "lbfgs"},
}


@case("fit", "scikit-learn MLP, same layers and epochs", KINDS)
def fit(kind, scale):
    X, y = table(kind, scale)
    model = estimator(y, n_networks=1, max_iter=4, batch_size=256)
    hidden = fitted(kind, 1)[0].networks_[0].sizes[1:-1]
    return partial(model.fit, X, y), partial(peers.fit, X, y, hidden, 4)


@case("predict", "scikit-learn MLPs, same layers", [*KINDS, "prose", "ids", "claims"])
def predict(kind, scale):
    model, X, _ = fitted(kind, scale)
    ours = getattr(model, "predict_proba", model.predict)
    return partial(ours, X), partial(fitted_peer(kind, scale).predict, X)


@case("predict one row", "scikit-learn MLPs, same layers", ["wide", "sparse", "text", "prose"])
def predict_one(kind, scale):
    model, X, _ = fitted(kind, scale)
    return partial(model.predict, X[:1]), partial(fitted_peer(kind, scale).predict, X[:1])


@case("linear model", "scikit-learn, unpenalised, same tolerance", KINDS)
def linear_model(kind, scale):
    X, y = table(kind, scale)
    exact = LogisticRegression(C=np.inf, tol=1e-9, max_iter=2000)
    peer = LinearRegression(tol=1e-9) if y.dtype.kind == "f" else exact
    return (
        partial(estimator(y, hidden_layer_sizes=()).fit, X, y),
        lambda: peer.fit(peers.encoder(X).fit_transform(X), y),
    )


def levenberg_marquardt(X, y):
    """SciPy's, with the exact Jacobian of the same network."""
    inputs = np.column_stack([X, np.ones(len(X))])

    def units(p):
        return np.tanh(inputs @ p[HIDDEN + 1 :].reshape(-1, HIDDEN))

    def errors(p):
        return units(p) @ p[1 : HIDDEN + 1] + p[0] - y

    def jacobian(p):
        deltas = (1 - (outputs := units(p)) ** 2) * p[1 : HIDDEN + 1]
        first = (inputs[:, :, None] * deltas[:, None]).reshape(len(X), -1)
        return np.column_stack([inputs[:, -1], outputs, first])

    start = np.random.default_rng(0).normal(0, 0.3, (X.shape[1] + 2) * HIDDEN + 1)
    return least_squares(errors, start, jacobian, method="lm", max_nfev=EPOCHS)


def solver_job(solver, scale):
    """Rows, targets, and the peer's run of as many epochs."""
    X, y = numbers((300 if solver in ("lm", "bayesian") else 700) * scale, 7)
    if solver in SAME_RULE:
        peer = peers.mlp(y, (HIDDEN,), EPOCHS, activation="tanh", **SAME_RULE[solver]).fit
    elif solver in ("lm", "bayesian"):
        peer = levenberg_marquardt
    else:
        y, peer = y > 0, Perceptron(max_iter=EPOCHS, tol=None).fit
    return X, y, peer


@case("train", "scikit-learn", ["perceptron", "pocket", "thermal"])
@case("train", "SciPy's LM", ["lm", "bayesian"])
@case("train", "scikit-learn MLP", SAME_RULE)
def train(solver, scale):
    X, y, peer = solver_job(solver, scale)
    shape = ([7, 1], "tanh", "step") if y.dtype == bool else ([7, HIDDEN, 1], "tanh")

    def ours():
        net = nl.Network(*shape, dtype="float64", random_state=0)
        nl.train(net, X, y, optimizer=solver, epochs=EPOCHS, random_state=0)

    return ours, partial(peer, X, y)


@case("solver", "scikit-learn", ["pocket"])
@case("solver", "SciPy's LM", ["lm"])
@case("solver", "scikit-learn MLP", ["sgd", "rprop", "lbfgs"])
def solver(name, scale):
    X, y, peer = solver_job(name, scale)
    shape = {} if y.dtype == bool else {"hidden_layer_sizes": (HIDDEN,), "validation_fraction": 0}
    model = estimator(y, solver=name, max_iter=EPOCHS, **shape)
    return partial(model.fit, X, y), lambda: peer(StandardScaler().fit_transform(X), y)


def learn_batches(batches):
    scaler = net = None
    for X, y in batches:
        scaler, net = scaler or peers.encoder(X).fit(X), net or peers.mlp(y, (64, 64, 64), 1)
        classes = {} if y.dtype.kind == "f" else {"classes": [False, True]}
        net.partial_fit(scaler.transform(X).astype(np.float32), y, **classes)


@case("partial_fit", "scikit-learn MLP", ["plain", "sparse", "text"])
def partial_fit(kind, scale):
    X, y = table(kind, scale)
    batches = [(X[i : i + 500], y[i : i + 500]) for i in range(0, len(y), 500)]
    classes = {} if y.dtype.kind == "f" else {"classes": [False, True]}

    def ours():
        model = estimator(y, n_networks=1)
        for batch in batches:
            model.partial_fit(*batch, **classes)

    return ours, partial(learn_batches, batches)


@case("fit_files", "polars and partial_fit, 2 epochs", ["plain", "wide", "text"])
def fit_files(kind, scale):
    path = csv_file(kind, scale, 1 if kind == "wide" else 3)

    def batches():
        for _ in range(2):
            for frame in pl.scan_csv(path).collect_batches(chunk_size=20_000):
                yield frame.drop("y"), frame["y"].to_numpy()

    ours = partial(nl.fit_files, path, "y", n_networks=1, max_iter=2, random_state=0)
    return ours, lambda: learn_batches(batches())
