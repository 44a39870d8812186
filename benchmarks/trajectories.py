"""How far neurolet's weights stray from PyTorch's, from equal weights in float64.

Also how far its logistic regression is from scikit-learn's. Fails if either is too far.

python benchmarks/trajectories.py
"""

import itertools

import numpy as np
import torch
from common import print_table
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from torch import nn, optim

import neurolet as nl

N_ROWS, BATCH_SIZE, EPOCHS = 160, 16, 10  # 100 steps
RULES = {
    "SGD": (nl.SGD(0.05), lambda p: optim.SGD(p, 0.05)),
    "momentum": (nl.SGD(0.05, 0.9), lambda p: optim.SGD(p, 0.05, 0.9)),
    "Nesterov": (nl.SGD(0.05, 0.9, True), lambda p: optim.SGD(p, 0.05, 0.9, nesterov=True)),
    "Adam": (nl.Adam(0.01), lambda p: optim.Adam(p, 0.01)),
}
UNITS = {"tanh": torch.tanh, "sigmoid": torch.sigmoid, "relu": torch.relu}
LOSSES = {
    "linear": nn.MSELoss(),
    "sigmoid": nn.BCEWithLogitsLoss(),
    "softmax": nn.CrossEntropyLoss(),
}


def largest_gap(rule, activation, output):
    """The largest difference in any parameter, at the end of any epoch."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(N_ROWS, 5)), np.eye(3)[random.integers(3, size=N_ROWS)]
    net = nl.Network([5, 8, 7, 3], activation, output, dtype="float64", random_state=0)
    layers = [
        [torch.tensor(array, requires_grad=True) for array in layer]
        for layer in zip(net.weights, net.biases, strict=True)
    ]
    parameters, gap = list(itertools.chain(*layers)), 0.0
    ours, theirs = RULES[rule][0], RULES[rule][1](parameters)
    batches = list(zip(*(torch.tensor(a).split(BATCH_SIZE) for a in (X, y)), strict=True))
    for _ in range(EPOCHS):
        nl.train(
            net, X, y, optimizer=ours, epochs=1, batch_size=BATCH_SIZE, shuffle=False, resume=True
        )
        for units, targets in batches:
            for weights, biases in layers:
                sums = units @ weights + biases
                units = UNITS[activation](sums)
            theirs.zero_grad()
            LOSSES[output](sums, targets).backward()
            theirs.step()
        flat = nn.utils.parameters_to_vector(parameters).detach().numpy()
        gap = max(gap, abs(flat - net.parameters).max())
    return gap


def logistic_gap(load, n_columns):
    """With more columns than these, the classes separate and the likelihood has no maximum."""
    X, y = load(return_X_y=True)
    X = X[:, :n_columns]
    ours = nl.NetClassifier(hidden_layer_sizes=()).fit(X, y)
    theirs = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13, max_iter=1000).fit(
        X, y
    )
    return max(abs(ours.coef_ - theirs.coef_).max(), abs(ours.intercept_ - theirs.intercept_).max())


if __name__ == "__main__":
    gaps = {
        rule: max(largest_gap(rule, *case) for case in itertools.product(UNITS, LOSSES))
        for rule in RULES
    }
    print_table(["rule", "largest gap from PyTorch"], gaps.items())
    logistic = {
        "breast cancer": logistic_gap(load_breast_cancer, 10),
        "wine": logistic_gap(load_wine, 4),
    }
    print_table(["table", "largest gap from scikit-learn"], logistic.items())
    raise SystemExit(int(max(gaps.values()) > 1e-9 or max(logistic.values()) > 1e-4))
