"""Score neurolet's defaults on a folder of tables, against the peers' stored errors.

    python benchmarks/tabular.py FOLDER [--effort fast] [--live catboost realmlp sklearn_mlp]

Error is RMSE or log loss, averaged over a table's folds (see tables.py). Peers named after
--live are also fitted here, with the same threads, to compare times.
"""

import argparse
import math
import warnings
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from common import in_own_process, print_table
from sklearn.exceptions import ConvergenceWarning
from tables import Score, Table, fit_and_score, load_tables
from tabular_peers import PEERS

REALMLP_MAX_ROWS = 10_000  # It needs minutes for each larger table.


def build(name: str, table: Table, X: pd.DataFrame, options: argparse.Namespace) -> Any:
    if name in PEERS:
        return PEERS[name](X, table.is_regression, options.threads)
    import neurolet as nl

    kind = nl.NetRegressor if table.is_regression else nl.NetClassifier
    return kind(effort=options.effort, n_jobs=options.threads, random_state=options.seed)


def scored_folds(table: Table, max_folds: int) -> int:
    """Only folds on which every peer has been scored can be compared."""
    return min(table.n_folds(max_folds), *map(len, table.stored_errors().values()))


def score_table(name: str, table: Table, options: argparse.Namespace) -> Score:
    """Return a contender's score, averaged over the table's folds."""
    if name == "realmlp" and table.rows >= REALMLP_MAX_ROWS:
        return Score(*[math.nan] * len(Score._fields))
    splits = list(table.splits(scored_folds(table, options.folds)))
    if name == "neurolet":  # A small fit first, so that compiling is not timed.
        X, y = splits[0].X_train, splits[0].y_train
        rows = np.random.default_rng(0).permutation(len(X))[:500]
        build(name, table, X, options).fit(X.iloc[rows], y[rows])
    scores = [fit_and_score(build(name, table, s.X_train, options), s) for s in splits]
    return Score(*np.mean(scores, axis=0))


def score_tables(name: str, tables: list[Table], options: argparse.Namespace) -> pd.DataFrame:
    warnings.simplefilter("ignore", ConvergenceWarning)
    scores = [score_table(name, table, options) for table in tables]
    return pd.DataFrame(scores, index=[table.name for table in tables])


def peer_errors(table: Table, max_folds: int) -> dict[str, float]:
    folds = scored_folds(table, max_folds)
    return {peer: fmean(errors[:folds]) for peer, errors in table.stored_errors().items()}


def report(tables: list[Table], options: argparse.Namespace) -> None:
    peers = pd.DataFrame({table.name: peer_errors(table, options.folds) for table in tables}).T
    ours = in_own_process(score_tables, "neurolet", tables, options)
    ratios = peers.rdiv(ours.error, axis=0).add_prefix("Over ")
    behind = ratios["Over the better"] = ratios[["Over realmlp", "Over catboost"]].max(axis=1)
    columns = {"Calibration error": ours.calibration, "Fit, s": ours.seconds}
    for name in options.live:
        live = in_own_process(score_tables, name, tables, options)
        columns[f"{name}'s calibration error"] = live.calibration
        columns[f"{name}'s time / ours"] = live.seconds / ours.seconds
    results = ratios.assign(**columns)
    means = [geometric_mean(c.dropna()) if c.any() else math.nan for _, c in results.items()]
    rows = [
        [t.name, t.rows, scored_folds(t, options.folds), ours.error[t.name], *results.loc[t.name]]
        for t in tables
    ]
    rows.append(["Geometric mean", "", "", "", *means])
    print_table(["Table", "Rows", "Folds", "Error", *results], rows)
    print(
        f"Worst against the better of RealMLP and CatBoost: {behind.idxmax()}, {behind.max():.3f}"
    )


def parse_options(description: str | None, threads: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--effort", choices=["fast", "default", "best"], default="default")
    parser.add_argument("--live", nargs="+", choices=PEERS, default=[], help="peers to time")
    parser.add_argument("--first-fold", dest="folds", action="store_const", const=1, default=3)
    parser.add_argument("--threads", type=int, default=threads)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    options = parse_options(__doc__, threads=2)
    report(load_tables(options.folder, options.tables), options)


if __name__ == "__main__":
    main()
