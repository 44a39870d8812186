"""Sonar returns from mines and rocks, on the marked split of Gorman and Sejnowski (1988).

python benchmarks/sonar.py FOLDER    # which holds sonar.mines and sonar.rocks
"""

import argparse
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import print_table

import neurolet as nl

RUNS = 10
# Test accuracy and its deviation by hidden units, as sonar.names gives them for this split.
PUBLISHED = {
    0: (73.1, 4.8),
    2: (85.7, 6.3),
    3: (87.6, 3.0),
    6: (89.3, 2.4),
    12: (90.4, 1.8),
    24: (89.2, 1.4),
}
RECORD = re.compile(r"^(\*?)\w+:\s*\{([^}]*)\}", re.M)

Rule = Callable[[np.ndarray], np.ndarray]


def read(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the spectra, which are mines, and which are marked for training."""
    records = [
        (np.array(values.split(), float), name == "mines", mark == "*")
        for name in ("mines", "rocks")
        for mark, values in RECORD.findall((folder / f"sonar.{name}").read_text())
    ]
    X, is_mine, marked = map(np.array, zip(*records, strict=True))
    if (X.shape, marked.sum()) != ((208, 60), 104):
        raise ValueError(f"{folder} has {len(X)} returns, {marked.sum()} marked; not 208 and 104")
    return X, is_mine, marked


def as_published(n_hidden: int, X: np.ndarray, is_mine: np.ndarray, seed: int) -> Rule:
    """Two sigmoid outputs, weights within ±0.3, and 300 epochs at a rate of 2.

    Unlike the paper's rule, this does not ignore errors under 0.2.
    """
    random, targets = np.random.default_rng(seed), np.column_stack([~is_mine, is_mine]) * 1.0
    net = nl.Network([60, n_hidden, 2] if n_hidden else [60, 2], "sigmoid", "sigmoid")
    net.parameters[:] = random.uniform(-0.3, 0.3, net.n_parameters)
    nl.train(
        net,
        X,
        targets,
        loss="squared_error",
        optimizer=nl.SGD(2.0, momentum=0),
        batch_size=1,
        epochs=300,
        random_state=seed,
    )
    return lambda rows: net.predict(rows).argmax(axis=1) == 1


def estimator(settings: dict, X: np.ndarray, is_mine: np.ndarray, seed: int) -> Rule:
    return nl.NetClassifier(**settings, random_state=seed).fit(X, is_mine).predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    X, is_mine, marked = read(parser.parse_args().folder)

    def accuracy(learn: Callable[..., Rule]) -> str:
        rules = (learn(X[marked], is_mine[marked], seed) for seed in range(RUNS))
        right = [100 * np.mean(rule(X[~marked]) == is_mine[~marked]) for rule in rules]
        return f"{np.mean(right):.1f} ± {np.std(right, ddof=1):.1f}"

    rows = [
        [f"{n} hidden sigmoid units", accuracy(partial(as_published, n)), f"{mean} ± {deviation}"]
        for n, (mean, deviation) in PUBLISHED.items()
    ]
    for settings in ({}, {"hidden_layer_sizes": (12,), "solver": "lbfgs"}):
        call = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        rows.append([f"`NetClassifier({call})`", accuracy(partial(estimator, settings)), ""])
    print_table(["Model", "Test accuracy, %", "1988, %"], rows)


if __name__ == "__main__":
    main()
