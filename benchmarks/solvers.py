"""The full-batch solvers on smooth functions, beside scikit-learn's L-BFGS; and 8-bit parity.

python benchmarks/solvers.py functions [--solvers lm bayesian lbfgs] [--noise 0.1] [--seeds 3]
python benchmarks/solvers.py parity [--seeds 20]
"""

import argparse
import itertools
import time
import warnings

import numpy as np
from common import print_table
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import neurolet as nl

N_ROWS = 2000
SHAPE = {"hidden_layer_sizes": (30,), "activation": "tanh"}


def franke(U):
    x, y = 9 * U.T
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def friedman(U):
    a, b, c, d, e = U.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def borehole(U):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    rw, r, tu, hu, tl, hl, length, kw = (low + U * (high - low)).T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


FUNCTIONS = {"Franke": (franke, 2), "Friedman-1": (friedman, 10), "borehole": (borehole, 8)}


def score(model, name, noise, seed):
    """The RMSE on fresh, noise-free rows, in deviations of the target; and the fit's seconds."""
    (function, n_inputs), random = FUNCTIONS[name], np.random.default_rng(100 + seed)
    U = random.random((2 * N_ROWS, n_inputs))
    X, y = ((a - a[:N_ROWS].mean(axis=0)) / a[:N_ROWS].std(axis=0) for a in (U, function(U)))
    noisy, started = y[:N_ROWS] + noise * random.normal(size=N_ROWS), time.perf_counter()
    model.set_params(random_state=seed).fit(X[:N_ROWS], noisy)
    seconds = time.perf_counter() - started
    return np.sqrt(np.mean((model.predict(X[N_ROWS:]) - y[N_ROWS:]) ** 2)), seconds


def compare(solvers, noise, n_seeds):
    def scores(model):  # errors and seconds, each (functions, seeds)
        runs = [[score(model, name, noise, seed) for seed in range(n_seeds)] for name in FUNCTIONS]
        return np.moveaxis(runs, -1, 0)

    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):  # its fastest at this size
        results = {
            "scikit-learn": scores(
                MLPRegressor(**SHAPE, solver="lbfgs", max_iter=2000, tol=0, alpha=0)
            )
        }
    for solver in solvers:
        score(nl.NetRegressor(**SHAPE, solver=solver, max_iter=2), "Franke", 0, 0)  # loads kernels
        results[solver] = scores(nl.NetRegressor(**SHAPE, solver=solver))
    for name, (errors, seconds) in results.items():
        lead = gmean(results["scikit-learn"][0] / errors, axis=None)
        yield name, *gmean(errors, axis=1), lead, seconds.mean(), seconds.max()


def parity(n_seeds):
    X = np.array(list(itertools.product([-1, 1], repeat=8)))
    y, learned = X.prod(axis=1, keepdims=True) > 0, 0
    for seed in range(n_seeds):
        net = nl.Network([8, 24, 1], "tanh", "sigmoid", random_state=seed)
        nl.train(net, X, y, optimizer="lm")
        learned += ((net.predict(X) > 0.5) == y).all()
    print(f"8-bit parity was learned exactly in {learned} of {n_seeds} seeds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["functions", "parity"])
    parser.add_argument("--solvers", nargs="+", default=["lm"])
    parser.add_argument("--noise", type=float, default=0.0, help="in deviations of the target")
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    if arguments.task == "parity":
        parity(arguments.seeds or 20)
    else:
        print_table(
            ["solver", *FUNCTIONS, "times below scikit-learn", "mean seconds", "most seconds"],
            compare(arguments.solvers, arguments.noise, arguments.seeds or 3),
        )
