"""Shrink the default model on a folder of tables, and score the results on the test folds.

    python benchmarks/shrinking.py FOLDER [--tables NAME ...]

Error is RMSE or log loss (see tables.py). Sizes, errors and times are means over a table's folds.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from statistics import fmean, geometric_mean
from typing import Any

import pandas as pd
from common import print_table
from tables import Split, Table, evaluate, load_tables

import neurolet as nl

TOLERANCE, MAX_PARAMETERS, NEAR = 0.05, 1000, 1.08


def measure(make: Callable[[], Any], split: Split) -> tuple[Any, dict[str, float]]:
    started = time.perf_counter()
    model = make()
    seconds, error = time.perf_counter() - started, evaluate(model, split.X_test, split.y_test)[0]
    return model, {"size": model.n_parameters_, "error": error, "seconds": seconds}


def score_fold(table: Table, split: Split, options: argparse.Namespace) -> pd.DataFrame:
    kind, (X, y) = nl.NetRegressor if table.is_regression else nl.NetClassifier, split[:2]
    model = kind(n_jobs=options.threads, random_state=options.seed)
    _, full = measure(lambda: model.fit(X, y), split)
    small, within = measure(lambda: nl.shrink(model, X, y, tolerance=TOLERANCE), split)
    _, sized = measure(lambda: nl.shrink(model, X, y, max_parameters=MAX_PARAMETERS), split)
    within["estimate"] = small.shrinkage_.error_after / small.shrinkage_.error_before
    return pd.DataFrame({"full": full, "within": within, "sized": sized})


def score_table(table: Table, options: argparse.Namespace) -> dict[str, Any]:
    folds = [score_fold(table, split, options) for split in table.splits()]
    full, within, sized = (column for _, column in (sum(folds) / len(folds)).items())
    has_peers = (table.folder / "peers.json").exists()
    peer = fmean(table.stored_errors()["sklearn_mlp"][: len(folds)]) if has_peers else float("nan")
    return {
        "Table": table.name,
        "Model": round(full["size"]),
        "Fit, s": full.seconds,
        "Shrunk": round(within["size"]),
        "Times fewer": full["size"] / within["size"],
        "Error": within.error / full.error,
        "Estimated": within.estimate,
        "Time": within.seconds / full.seconds,
        "1,000: error": sized.error / full.error,
        "1,000: over scikit-learn's": sized.error / peer,
        "1,000: time": sized.seconds / full.seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", nl.ShrinkWarning)
    tables = load_tables(options.folder, options.tables)
    for regression in {table.is_regression for table in tables}:  # so compiling is not timed
        table = min((t for t in tables if t.is_regression == regression), key=lambda t: t.rows)
        score_fold(table, next(table.splits()), options)
    results = pd.DataFrame(score_table(table, options) for table in tables)
    print("Errors and times are over the full model's, unless stated")
    print_table(list(results), results.itertuples(index=False))
    print(
        f"tolerance={TOLERANCE}: a median of {results['Times fewer'].median():.0f} times fewer, "
        f"within {NEAR - 1:.0%} on {(results['Error'] <= NEAR).sum()} of {len(results)} tables"
    )
    if (ratios := results["1,000: over scikit-learn's"]).notna().all():
        print(
            f"max_parameters={MAX_PARAMETERS}: {geometric_mean(ratios):.3f} of scikit-learn's error"
        )
    print(f"Longest: {results[['Time', '1,000: time']].max(axis=None):.1f} times the fit")


if __name__ == "__main__":
    main()
