"""How often prediction intervals hold the test rows, and what preparing for them adds to a fit.

python benchmarks/intervals.py TABLES_FOLDER
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from common import best_seconds, print_table
from tables import Split, Table, load_tables

import neurolet as nl
from neurolet.model.diagnostics import Diagnostics

COVERAGE = 0.9


def interval_score(low: np.ndarray, high: np.ndarray, y: np.ndarray) -> float:
    """Return the mean width plus a penalty for each miss, which only true quantiles minimise."""
    miss = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return float(np.mean(high - low + 2 / (1 - COVERAGE) * miss))


def measure(split: Split, seed: int) -> list[float]:
    model = nl.NetRegressor(random_state=seed)
    started = time.perf_counter()
    model.fit(split.X_train, split.y_train)
    fit_seconds, y = time.perf_counter() - started, split.y_test

    low, high = model.predict_interval(split.X_test, COVERAGE).T
    held, by_width = (low <= y) & (y <= high), np.argsort(high - low)
    narrowest, *_, widest = (held[rows].mean() for rows in np.array_split(by_width, 4))
    fitted = model.model_
    rows, logits, *_ = fitted.held_out
    residuals = split.y_train[rows] - fitted.head.decode(logits)
    offsets = np.quantile(residuals, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    one_width = model.predict(split.X_test) + offsets[:, None]

    parsed = fitted.encoder.parse(split.X_train)
    extra_seconds = best_seconds(
        lambda: Diagnostics.of(fitted.ensemble, fitted.head, parsed, fitted.held_out)
    )
    gain = interval_score(low, high, y) / interval_score(*one_width, y)
    return [held.mean(), narrowest, widest, gain, extra_seconds / fit_seconds]


def rows_for(tables: list[Table], seed: int) -> Iterator[list[Any]]:
    for table in tables:
        *shares, gain, cost = np.mean([measure(split, seed) for split in table.splits()], axis=0)
        yield [table.name, table.rows, *(f"{s:.1%}" for s in shares), f"{gain:.2f}", f"{cost:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tables = [t for t in load_tables(arguments.folder, arguments.tables) if t.is_regression]
    nl.NetRegressor().fit(np.arange(400.0)[:, None], np.sin(np.arange(400)))  # compiles
    header = ["Table", "Rows", "Covered", "Narrowest quarter", "Widest quarter"]
    print_table(
        [*header, "Score over one width's", "Share of fit"], rows_for(tables, arguments.seed)
    )


if __name__ == "__main__":
    main()
