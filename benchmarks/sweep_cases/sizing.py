"""Pruning, growing, searching and shrinking, beside what one would do with scikit-learn."""

import math
from functools import partial

from sklearn.linear_model import Perceptron

import neurolet as nl
from sweep_cases import peers
from sweep_cases.data import fitted, fitted_peer, numbers
from sweep_cases.registry import case

GOALS = {  # each is half of the network
    "obs": {"n_parameters": 66},
    "magnitude": {"n_parameters": 66},
    "units": {"n_hidden": 6},
    "inputs": {"n_inputs": 4},
}


@case("prune", "scikit-learn's L-BFGS after each cut", GOALS)
def prune(method, scale):
    X, y = numbers(300 * scale, 9)
    net = nl.Network([9, 12, 1], "tanh", dtype="float64", random_state=0)
    nl.train(net, X, y, optimizer="lbfgs", epochs=200)
    peer = peers.mlp(y, (12,), 200, activation="tanh", solver="lbfgs").fit(X, y)
    return (
        partial(nl.prune, net, X, y, method, **GOALS[method]),
        partial(peers.retrain_after_cuts, peer, X, y, math.ceil(math.log(0.5, 0.85))),
    )


@case("grow", "a 200-epoch perceptron for each unit", ["sequential", "upstart", "tiling"])
def grow(method, scale):
    X, y = numbers(300 * scale, 9)
    ours = partial(nl.grow, X, y > 0, method, max_units=10, random_state=0)
    n_units, unit = ours().n_hidden + 1, Perceptron(max_iter=200, tol=None)
    return ours, lambda: [unit.fit(X, y > 0) for _ in range(n_units)]


@case("grow cascade", "scikit-learn's L-BFGS at each size")
def cascade(scale):
    X, y = numbers(300 * scale, 9)
    return (
        partial(nl.grow, X, y, max_units=6, random_state=0),
        lambda: [peers.mlp(y, (n,), 200, solver="lbfgs").fit(X, y) for n in range(1, 7)],
    )


@case("search", "as many MLPs, 3,000 steps each")
def search(scale):
    X, y = numbers(400 * scale, 9)
    epochs = 3000 * 32 // len(X)
    return (
        partial(nl.search, X, y, max_evaluations=3, random_state=0),
        lambda: [peers.mlp(y, (n,), epochs, batch_size=32).fit(X, y) for n in (2, 8, 32)],
    )


@case("shrink", "distil into six MLPs", ["plain"])
def shrink(kind, scale):
    model, X, y = fitted(kind, scale)
    return partial(nl.shrink, model, X, y), partial(peers.shrink, fitted_peer(kind, scale), X, y)
