"""Score neurolet against the best peer for each table, on a folder of tables of several kinds.

    python benchmarks/kinds.py FOLDER [--effort best] [--live catboost lightgbm] [--threads 1]

The folder's layout is in tables.py. Each peer's stored errors are compared on the folds that it
has. Peers named after --live are fitted here on the first fold, to compare CPU times.
"""

import argparse
import warnings
from statistics import fmean, geometric_mean, median

import pandas as pd
from common import print_table
from tables import Table, fit_and_score, load_tables
from tabular import build, parse_options

OUTLIERS = ["anneal"]  # left out of the means, where our lead on it would hide all else


def score(table: Table, options: argparse.Namespace) -> dict:
    splits = list(table.splits(options.folds))
    ours = [fit_and_score(build("neurolet", table, s.X_train, options), s) for s in splits]
    errors = [fold.error for fold in ours]
    ratios = {
        peer: fmean(errors[: len(theirs)]) / fmean(theirs[: len(errors)])
        for peer, theirs in table.stored_errors().items()
        if not peer.startswith("released")  # an earlier neurolet is no peer
    }
    best = max(ratios, key=ratios.get)
    row = {"Table": table.name, "Kind": table.kind, "Rows": table.rows, "Error": fmean(errors)}
    row |= {"Best peer": best, "Over it": ratios[best], "CPU, s": ours[0].cpu_seconds}
    for peer in options.live:
        theirs = fit_and_score(build(peer, table, splits[0].X_train, options), splits[0])
        row[f"{peer}'s time / ours"] = theirs.cpu_seconds / ours[0].cpu_seconds
    return row


def main() -> None:
    options = parse_options(__doc__, threads=1)
    warnings.simplefilter("ignore")
    tables = sorted(load_tables(options.folder, options.tables), key=lambda table: table.rows)
    for table in {table.kind: table for table in reversed(tables)}.values():
        X, y, _, _ = next(
            table.splits()
        )  # a small fit of each kind, so that compiling is not timed
        build("neurolet", table, X, options).fit(X[:500], y[:500])
    results = pd.DataFrame(score(table, options) for table in tables)
    print_table(list(results), results.itertuples(index=False))
    counted = results[~results.Table.isin(OUTLIERS)]
    groups = [*counted.groupby("Kind")["Over it"], ("all", counted["Over it"])]
    print_table(
        ["Kind", "Tables", "Geometric mean", "Median", "Worst", "Losses"],
        ([k, len(r), geometric_mean(r), median(r), max(r), int((r > 1).sum())] for k, r in groups),
    )
    print(f"\nCPU time on the first folds: {results['CPU, s'].sum():.0f} s")
    for name in results.columns[len(results.columns) - len(options.live) :]:
        print(f"{name}: {geometric_mean(results[name]):.3g}, at least {results[name].min():.3g}")


if __name__ == "__main__":
    main()
