"""Whole jobs, beside the usual tool for each: text, codes, claims, time, detection and replays."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.covariance import LedoitWolf
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import neurolet as nl
from sweep_cases import peers
from sweep_cases.data import SETTINGS, calendar, estimator, kept, numbers, series, table
from sweep_cases.files import print_and_compile
from sweep_cases.registry import case

BOOSTING = "scikit-learn's boosting"


def boost(X, y, sample_weight=None, **settings):
    X = X.with_columns(pl.selectors.string().rank("dense"))
    return HistGradientBoostingRegressor(random_state=0, **settings).fit(X, y, sample_weight)


def stack(X, y):
    """Members of the three kinds in a default model, mixed by their held-out predictions."""
    members = {
        "linear": RidgeCV(),
        "radial": make_pipeline(Nystroem(n_components=min(500, len(y) // 2)), RidgeCV()),
        "deep": MLPRegressor(hidden_layer_sizes=(64, 64, 64), early_stopping=True, random_state=0),
    }
    stacked = StackingRegressor(list(members.items()))
    return make_pipeline(peers.encoder(X), stacked).fit(X, y)


def mixed_table(scale):
    X, y = numbers(270 * scale, 11)
    return pl.from_numpy(X), y


@case("fit default", "scikit-learn's stack of ridge, RBF and MLP")
def fit_default(scale):
    X, y = mixed_table(scale)
    return partial(estimator(y).fit, X, y), partial(stack, X, y)


@case("predict default", "scikit-learn's stack of ridge, RBF and MLP")
def predict_default(scale):
    X, y = mixed_table(1)
    model, peer = kept("mixed", lambda: (estimator(y).fit(X, y), stack(X, y)))
    rows = mixed_table(10 * scale)[0]
    return partial(model.predict, rows), partial(peer.predict, rows)


@case("fit fast prose", "TF-IDF and LogisticRegressionCV")
def fit_prose(scale):
    X, y = table("prose", scale)
    return partial(estimator(y, effort="fast").fit, X, y), partial(peers.tuned_on_tokens, X, y)


@case("fit fast ids", f"TargetEncoder and {BOOSTING}")
def fit_ids(scale):
    X, y = table("ids", scale)

    def peer():
        effects = TargetEncoder().fit_transform(X[:, 3:], y)
        return boost(pl.from_numpy(np.hstack([X[:, :3], effects])), y)

    return partial(estimator(y, effort="fast").fit, X, y), peer


@case("fit fast claims", f"{BOOSTING}, Poisson and monotonic")
def fit_claims(scale):
    X, y = table("claims", scale)
    years = X["years"].to_numpy()
    settings = {"loss": "poisson", "monotonic_cst": {"column_3": 1}}
    return (
        partial(estimator(y, effort="fast", **SETTINGS["claims"]).fit, X, y),
        partial(boost, X.drop("years"), y / years, years, **settings),
    )


@case("fit fast time_column", f"{BOOSTING}, scored on later rows and refitted")
def fit_in_time(scale):
    X, y = table("plain", scale)
    X = X.with_columns(day=np.arange(len(y)) // 10)
    cut = len(y) * 4 // 5
    return (
        partial(estimator(y, effort="fast", time_column="day").fit, X, y),
        lambda: (boost(X[:cut], y[:cut]), boost(X, y)),
    )


def forecaster(past):
    model = nl.NetForecaster(time_column="day", series_column="shop", random_state=0)
    return model.fit(calendar(*past.shape), past.ravel())


@case("forecaster fit", "ridge and an MLP on lags, three backtests", ["many", "long"])
def forecaster_fit(kind, scale):
    past = series(kind, scale)
    return partial(forecaster, past), partial(peers.backtested_forecaster, past)


def small_forecaster():
    past = series("many", 1)
    return past, *kept("forecaster", lambda: (forecaster(past), peers.forecaster(past)))


@case("forecaster predict", "ridge and an MLP on lags")
def forecaster_predict(scale):
    past, model, peer = small_forecaster()
    future = calendar(len(past), 30 * scale, past.shape[1])
    return partial(model.predict, future), partial(peers.forecast, peer, past, 30 * scale)


@case("forecaster export C", "print the weights, and compile the result once")
def forecaster_export(scale):
    past, model, _ = small_forecaster()
    future = calendar(len(past), 30 * scale, past.shape[1])
    networks = [member.network for member in model.model_.members]
    return partial(nl.export, model, "a.c", future), partial(print_and_compile, networks)


@case("detector fit", "IsolationForest", ["plain", "text", "in time"])
def detector_fit(kind, scale):
    X, _ = table("plain" if kind == "in time" else kind, scale)
    model = nl.NetDetector(time_ordered=kind == "in time", random_state=0)
    return partial(model.fit, X), partial(peers.detector, X)


@case("detector fit wide", "LedoitWolf, in five folds and whole")
def detector_fit_wide(scale):
    X, _ = numbers(900, 30 * scale)
    return (
        partial(nl.NetDetector(random_state=0).fit, X),
        lambda: (cross_val_score(LedoitWolf(), X), LedoitWolf().fit(X)),
    )


def detectors(scale):
    X, _ = table("plain", scale)
    model = nl.NetDetector(random_state=0)
    return X, *kept(f"detectors{scale}", lambda: (model.fit(X), peers.detector(X)))


@case("detector score", "IsolationForest")
def detector_score(scale):
    X, model, peer = detectors(scale)
    return partial(model.score_samples, X), partial(peer.score_samples, X)


@case("detector contributions", "score a row for each cell")
def detector_contributions(scale):
    X, model, _ = detectors(scale)
    rows = X[: 200 * scale]
    return partial(model.contributions, rows), partial(model.score_samples, pl.concat([rows] * 13))


@case("detector export C", "print the weights, and compile the result once")
def detector_export(scale):
    model = detectors(scale)[1]
    return partial(nl.export, model, "a.c"), partial(print_and_compile, model.networks_)


@case("replay", "scikit-learn MLP, each epoch's weights as JSON")
def replay(scale):
    X, y = numbers(40 * scale, 3)

    def ours():
        net = nl.Network([3, 9, 1], "tanh", random_state=0)
        nl.train(net, X, y, epochs=150, record=True, random_state=0)
        nl.write_replay(net, X, y, "a.html")

    def peer():
        net = peers.mlp(y, (9,), 1, activation="tanh")
        frames = [[w.tolist() for w in net.partial_fit(X, y).coefs_] for _ in range(150)]
        Path("a.json").write_text(json.dumps([frames, X.tolist(), y.tolist()]))

    return ours, peer
