"""The default regressor on simulation functions without noise, beside a Gaussian process.

    python benchmarks/simulations.py [--runs 200 2000] [--seed 0]

The process is scikit-learn's, with a length for each input and a noise level. They are fitted
to at most --length-rows of the runs, since each step costs the cube of their number.
"""

import argparse
import time
import warnings
from statistics import geometric_mean, median

import numpy as np
from common import print_table
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from solvers import FUNCTIONS as OTHERS

import neurolet as nl

TEST_ROWS = 2000


def within(U, *ranges):
    low, high = np.transpose(ranges)
    return (low + U * (high - low)).T


def piston(U):
    ranges = (30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)
    mass, area, start, spring, pressure, ambient, filling = within(U, *ranges)
    force = pressure * area + 19.62 * mass - spring * start / area
    gas = pressure * start * ambient / filling
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / volume**2))


def ishigami(U):
    a, b, c = np.pi * (2 * U.T - 1)
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def circuit(U):
    ranges = (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)
    b1, b2, f, c1, c2, gain = within(U, *ranges)
    load = gain * (c2 + 9)
    return ((12 * b2 / (b1 + b2) + 0.74) * load + 11.35 * f + 0.74 * f * load / c1) / (load + f)


def wing(U):
    shape = (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18)
    loads = (2.5, 6), (1700, 2500), (0.025, 0.08)
    area, fuel, aspect, sweep, q, taper, thickness, load, gross, paint = within(U, *shape, *loads)
    cosine = np.cos(np.radians(sweep))
    size = area**0.758 * fuel**0.0035 * (aspect / cosine**2) ** 0.6 * q**0.006 * taper**0.04
    return 0.036 * size * (100 * thickness / cosine) ** -0.3 * (load * gross) ** 0.49 + area * paint


def arm(U):
    return abs((U[:, 4:] * np.exp(2j * np.pi * U[:, :4].cumsum(axis=1))).sum(axis=1))


FUNCTIONS = OTHERS | {
    "piston": (piston, 7),
    "Ishigami": (ishigami, 3),
    "OTL circuit": (circuit, 6),
    "wing weight": (wing, 10),
    "robot arm": (arm, 8),
}


def gaussian_process(X, y, n_rows):
    kernel = ConstantKernel() * RBF(np.ones(X.shape[1])) + WhiteKernel(1e-3, (1e-10, 1))
    kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[:n_rows], y[:n_rows]).kernel_
    alpha = 1e-10 if len(y) <= n_rows else 1e-9  # more rows need more to stay positive definite
    return GaussianProcessRegressor(kernel, alpha=alpha, optimizer=None, normalize_y=True).fit(X, y)


def compare(name, n_runs, options):
    function, n_inputs = FUNCTIONS[name]
    U = np.random.default_rng(options.seed).random((n_runs + TEST_ROWS, n_inputs))
    X = (U - 0.5) * np.sqrt(12)
    y = function(U)
    started = time.process_time()
    ours = nl.NetRegressor(random_state=options.seed, n_jobs=1).fit(X[:n_runs], y[:n_runs])
    seconds = time.process_time() - started
    theirs = gaussian_process(X[:n_runs], y[:n_runs], options.length_rows)
    errors = [
        float(np.sqrt(np.mean((model.predict(X[n_runs:]) - y[n_runs:]) ** 2)) / y.std())
        for model in (ours, theirs)
    ]
    return [name, *errors, errors[0] / errors[1], seconds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--length-rows", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for n_runs in options.runs:
        rows = [compare(name, n_runs, options) for name in FUNCTIONS]
        print_table([f"{n_runs} runs", "RMSE / deviation", "Process's", "Ratio", "CPU, s"], rows)
        ratios = [row[3] for row in rows]
        print(f"Geometric mean {geometric_mean(ratios):.3g}, median {median(ratios):.3g}")


if __name__ == "__main__":
    main()
