"""How often `drift` and `out_of_range` flag ordinary rows, and how often `drift` finds a change.

python benchmarks/drift.py TABLES_FOLDER

Each table is shuffled and cut into training rows and batches, so that both have one distribution.
A change is made to each of up to five columns that hold ten or more distinct numbers.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import print_table
from tables import Table, load_tables

import neurolet as nl

BATCH_ROWS = 500
MOST_BATCHES = 20
CHANGES = {
    "Frozen": lambda values, training: 0 * values + training.median(),
    "Doubled": lambda values, training: 2 * values,
    "Shifted": lambda values, training: values + training.std() / 2,
}


def measure(table: Table, most_rows: int, seed: int) -> list[float]:
    X = pd.read_parquet(table.folder / f"{table.name}.parquet").drop(columns="fold")
    X = X.sample(frac=1, random_state=seed)
    y = X.pop("target").to_numpy()
    n_rows = min(most_rows, len(X) // 2)
    kind = nl.NetRegressor if table.is_regression else nl.NetClassifier
    model = kind(random_state=seed, n_jobs=1).fit(X[:n_rows], y[:n_rows])
    starts = range(n_rows, len(X), BATCH_ROWS)[:MOST_BATCHES]
    batches = [X[start : start + BATCH_ROWS] for start in starts]
    alarms = [any(found.drifted for found in model.drift(batch).values()) for batch in batches]
    figures = [np.mean(alarms), model.out_of_range(pd.concat(batches)).mean()]
    numbers = X.select_dtypes("number").drop(columns=list(model.left_out_), errors="ignore")
    names = [name for name in numbers if numbers[name].nunique() >= 10][:5]
    for change in CHANGES.values():
        changed = (
            (name, batches[0].assign(**{name: change(batches[0][name], X[name][:n_rows])}))
            for name in (names if len(batches[0]) == BATCH_ROWS else ())
        )
        found = [model.drift(batch)[name].drifted for name, batch in changed]
        figures.append(np.mean(found) if found else np.nan)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--rows", type=int, default=3000, help="to train on, at most")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    tables = load_tables(arguments.folder, arguments.tables)
    results = {table.name: measure(table, arguments.rows, arguments.seed) for table in tables}
    figures = list(results.values())
    for summary in (np.nanmean, np.nanmedian, np.nanmin, np.nanmax):
        results[summary.__name__.removeprefix("nan")] = summary(figures, axis=0)
    header = ["Table", "Ordinary batches flagged", "Ordinary rows out of range", *CHANGES]
    print_table(header, ([name, *(f"{x:.1%}" for x in row)] for name, row in results.items()))


if __name__ == "__main__":
    main()
