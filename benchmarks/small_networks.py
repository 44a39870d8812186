"""Pruning, growth and search on the classic problems, and all methods side by side.

    python benchmarks/small_networks.py FOLDER [monks] [boolean] [spirals] [xor] [compare]

FOLDER holds monks/monks-{1,2,3}.{train,test} (Thrun et al., from UCI) and FANN's example data in
fann/{two-spiral,diabetes,thyroid}.{train,test}.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from common import print_table
from sklearn.metrics import log_loss

import neurolet as nl

CONSTRUCTIVE = ("sequential", "upstart", "tiling")
MONKS = {1: (3, 14), 2: (2, 15), 3: (2, 4)}  # hidden units before pruning, parameters after
MONKS_LEVELS = (3, 3, 2, 3, 4, 2)
RESTARTS = 10
Rows = tuple[np.ndarray, np.ndarray]


def read_monks(folder: Path, number: int, part: str) -> Rows:
    table = np.loadtxt(folder / f"monks/monks-{number}.{part}", int, usecols=range(7))
    columns = [np.eye(n)[column - 1] for n, column in zip(MONKS_LEVELS, table.T[1:], strict=True)]
    return np.hstack(columns), table[:, 0]


def read_fann(folder: Path, name: str, part: str) -> Rows:
    X, Y = nl.read_fann_data(folder / f"fann/{name}.{part}")
    return X, Y.argmax(axis=1) if Y.shape[1] > 1 else Y[:, 0].round().astype(int)


def bits(n: int) -> np.ndarray:
    return np.array(list(itertools.product([0, 1], repeat=n)))


def wrong(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """The share of rows that a network or an estimator misclassifies."""
    answers = model.predict(X)
    if answers.ndim == 2:
        answers = answers.argmax(axis=1) if answers.shape[1] > 1 else answers[:, 0].round()
    return float(np.mean(answers != y))


def monks(folder: Path) -> None:
    """Of the restarts, keep the one with fewest training errors, then least training loss."""

    def row(number: int) -> list[Any]:
        (X, y), test = (read_monks(folder, number, part) for part in ("train", "test"))
        (hidden, size), nets = MONKS[number], []
        for seed in range(RESTARTS):
            net = nl.Network([17, hidden, 1], "sigmoid", "sigmoid", random_state=seed)
            nl.train(net, X, y, optimizer="lbfgs", epochs=300, penalty="decay")
            nets.append(nl.prune(net, X, y, "obs", n_parameters=size))
        best = min(nets, key=lambda net: (wrong(net, X, y), log_loss(y, net.predict(X))))
        as_good = sum(wrong(net, *test) <= wrong(best, *test) for net in nets)
        accuracies = (f"{1 - wrong(best, *rows):.1%}" for rows in ((X, y), test))
        return [
            number,
            net.n_parameters,
            best.n_parameters,
            *accuracies,
            f"{as_good} of {RESTARTS}",
        ]

    header = ["MONK's", "Parameters", "Pruned", "Training", "Test", "Restarts as good on test"]
    print_table(header, map(row, MONKS))


def boolean(_: Path) -> None:
    """Hidden units for parity and for 100 random functions of 6 inputs."""
    functions = np.random.default_rng(0).integers(2, size=(100, 64))
    problems = [(bits(n), bits(n).sum(axis=1) % 2) for n in range(2, 9)]
    problems += [(bits(6), y) for y in functions]

    def row(method: str) -> list[Any]:
        nets = [nl.grow(X, y, method, random_state=0) for X, y in problems]
        solved = [not wrong(net, *rows) for net, rows in zip(nets, problems, strict=True)]
        units = [net.n_hidden for net in nets]
        parity, spread = ", ".join(map(str, units[:7])), np.quantile(units[7:], [0.5, 1])
        return [
            method,
            f"{sum(solved[:7])} of 7",
            parity,
            f"{sum(solved[7:])} of 100",
            *map(round, spread),
        ]

    header = [
        "Method",
        "Parity solved",
        "Units, N = 2 to 8",
        "Random solved",
        "Median units",
        "Most",
    ]
    print_table(header, map(row, (*CONSTRUCTIVE, "cascade")))


def spirals(_: Path) -> None:
    """Lang and Witbrock's 194 points."""
    turn = np.arange(97)
    arm = (6.5 * (104 - turn) / 104 * np.exp(1j * np.pi * turn / 16)).view(float).reshape(-1, 2)
    X, y = np.vstack([arm, -arm]), np.repeat([0, 1], 97)
    _seeds("Two spirals", [nl.grow(X, y, "cascade", random_state=s) for s in range(10)], X, y)


def xor(_: Path) -> None:
    X, y = bits(2), np.array([0, 1, 1, 0])
    _seeds("XOR", [nl.search(X, y, random_state=s).smallest().network for s in range(10)], X, y)


def _seeds(name: str, nets: list[nl.Network], X: np.ndarray, y: np.ndarray) -> None:
    units, solved = sorted(net.n_hidden for net in nets), sum(not wrong(n, X, y) for n in nets)
    print(f"{name}: {solved} of {len(nets)} solved; hidden units {units}, median {median(units):g}")


def _pruned(method: str, X: np.ndarray, y: np.ndarray, seed: int) -> nl.Network:
    """Train layers of 16 and 8 tanh units, and prune for as long as the training error allows."""
    n_outputs, output = (1, "sigmoid") if y.max() == 1 else (y.max() + 1, "softmax")
    net = nl.Network([X.shape[1], 16, 8, n_outputs], "tanh", output, random_state=seed)
    nl.train(
        net,
        X,
        y,
        optimizer="lbfgs",
        epochs=500,
        penalty=nl.Penalty("decay", 0.02 / len(X)),
        n_jobs=1,
    )
    return nl.prune(net, X, y, method, n_jobs=1)


def _grown(method: str, X: np.ndarray, y: np.ndarray, seed: int) -> nl.Network:
    return nl.grow(X, y, method, random_state=seed)


def _searched(X: np.ndarray, y: np.ndarray, seed: int) -> nl.Network:
    return nl.search(X, y, n_jobs=1, random_state=seed).smallest().network


def _fitted(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    return nl.NetClassifier(n_jobs=1, random_state=seed).fit(X, y)


def _shrunk(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    return nl.shrink(_fitted(X, y, seed), X, y, random_state=seed)


METHODS: dict[str, Callable[..., Any]] = {
    "default fit": _fitted,
    "fit, shrink": _shrunk,
    "search": _searched,
    **{f"train, prune {name}": partial(_pruned, name) for name in ("obs", "magnitude", "units")},
    **{f"grow {name}": partial(_grown, name) for name in ("cascade", *CONSTRUCTIVE)},
}


def compare(folder: Path) -> None:
    """Each method on its defaults: the median of three seeds, in CPU seconds of one thread."""
    warnings.simplefilter("ignore", nl.ShrinkWarning)
    readers = {"MONK's 2": partial(read_monks, folder, 2)}
    readers |= {
        name: partial(read_fann, folder, name) for name in ("two-spiral", "diabetes", "thyroid")
    }
    problems = []
    for read in readers.values():
        (X, y), (X_test, y_test) = read("train"), read("test")
        centre, scale = X.mean(axis=0), X.std(axis=0)
        problems.append((((X - centre) / scale, y), ((X_test - centre) / scale, y_test)))

    def cells(method: Callable[..., Any]) -> Iterator[str]:
        method(*problems[0][0], 0)  # compiling is not timed
        for training, test in problems:
            results = []
            for seed in range(3):
                started = time.process_time()
                model = method(*training, seed)
                size = getattr(model, "n_parameters_", None) or model.n_parameters
                results.append((size, wrong(model, *test), time.process_time() - started))
            size, error, seconds = np.median(results, axis=0)
            yield f"{size:,.0f} / {error:.1%} / {seconds:.2f}"

    print("Parameters / test rows wrong / seconds")
    print_table(["Method", *readers], ([name, *cells(method)] for name, method in METHODS.items()))


def main() -> None:
    parts = {part.__name__: part for part in (monks, boolean, spirals, xor, compare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.folder)


if __name__ == "__main__":
    main()
