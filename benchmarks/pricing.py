"""Claims beside LightGBM, what the log link gains, and what true monotonic constraints cost.

    python benchmarks/pricing.py claims FOLDER        # belgian_claims and swedish_claims.parquet
    python benchmarks/pricing.py link FOLDER          # a folder of tables, as tables.py reads
    python benchmarks/pricing.py constraints FOLDER

Times are CPU seconds on one thread.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from common import print_table
from sklearn.metrics import mean_tweedie_deviance
from tables import Table, fit_and_score, load_tables

import neurolet as nl
from neurolet.heads.regression import Regression

CLAIMS = {"belgian_claims": {"bm": 1, "power": 1}, "swedish_claims": {"VehAge": -1}}
LOSSES = {"claims": nl.Loss("poisson"), "cost": nl.Loss("tweedie", power=1.5)}
# What anyone in each field would sign, written down before any was measured.
DIRECTIONS = {
    "california_housing": {"median_income": 1},
    "concrete": {"cement": 1, "age": 1},
    "diamonds": {"carat": 1},
    "ames_housing": {"area": 1, "Overall.Qual": 1},
    "cps_wages": {"education": 1},
    "credit_scoring": {"Income": 1, "Assets": 1, "Seniority": 1, "Amount": -1},
    "german_credit": {"duration": -1, "instalment_rate": -1},
    "pima_diabetes": {"glucose": 1, "mass": 1, "pedigree": 1},
    "adult": {"education_num": 1},
}


def lightgbm_rates(table: pd.DataFrame, target: str, directions: dict, seed: int) -> np.ndarray:
    X = table.drop(columns=[*LOSSES, "exposure", "test"])
    X = X.apply(lambda column: column if column.dtype.kind in "if" else column.astype("category"))
    rates = table[target] / table.exposure
    held = ~table.test & (np.random.default_rng([seed, 1]).random(len(X)) < 0.15)
    learned = ~table.test & ~held
    settings = {"objective": LOSSES[target].name, "num_leaves": 8, "learning_rate": 0.03}
    settings |= {"monotone_constraints": [directions.get(name, 0) for name in X]}
    training, validation = (
        lightgbm.Dataset(X[rows], rates[rows], weight=table.exposure[rows])
        for rows in (learned, held)
    )
    model = lightgbm.train(
        settings | {"num_threads": 1, "verbose": -1, "seed": seed},
        training,
        2000,
        [validation],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return model.predict(X)


def our_rates(table: pd.DataFrame, target: str, seed: int, **settings: object) -> np.ndarray:
    X = table.drop(columns=[*LOSSES, "test"])
    model = nl.NetRegressor(**settings, random_state=seed, n_jobs=1)
    return model.fit(X[~table.test], table[target][~table.test]).predict(X) / table.exposure


def claims_rows(folder: Path, name: str, target: str, seeds: range) -> Iterator[list]:
    table = pd.read_parquet(folder / f"{name}.parquet")
    test = table.test.to_numpy()
    exposure = table.exposure.to_numpy()
    y = table[target].to_numpy()
    priced = {"loss": LOSSES[target], "exposure": "exposure", "monotonic_cst": CLAIMS[name]}
    additive = priced | {"hidden_layer_sizes": (), "curves": True}
    models = {
        "constant": lambda _: np.full(len(y), y[~test].sum() / exposure[~test].sum()),
        "LightGBM": lambda seed: lightgbm_rates(table, target, CLAIMS[name], seed),
        "neurolet": lambda seed: our_rates(table, target, seed, **priced),
        "additive": lambda seed: our_rates(table, target, seed, **additive),
        "bare defaults": lambda seed: our_rates(table, target, seed),
    }
    for model, rates_for in models.items():
        started = time.process_time()
        rates = np.array([rates_for(seed) for seed in seeds])
        seconds = (time.process_time() - started) / len(seeds)
        scoring = {"sample_weight": exposure[test], "power": LOSSES[target].power}
        deviances = [mean_tweedie_deviance((y / exposure)[test], r[test], **scoring) for r in rates]
        total = abs(rates[:, ~test] @ exposure[~test] / y[~test].sum() - 1).max()
        pairs = combinations(rates[:, test], 2)
        apart = max((np.mean(abs(np.log(a / b)) > np.log(1.1)) for a, b in pairs), default=0)
        shown = [f"{np.mean(deviances):.5g}", f"{max(deviances):.5g}", f"{total:.1%}"]
        yield [f"{name}, {target}", model, *shown, f"{apart:.1%}", seconds]


def compare(table: Table, seeds: range, *settings: dict) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean error and time under each of the settings."""
    kind = nl.NetRegressor if table.is_regression else nl.NetClassifier
    scores = [
        [fit_and_score(kind(**each, random_state=seed, n_jobs=1), split) for each in settings]
        for split in table.splits()
        for seed in seeds
    ]
    errors, *_, seconds = np.mean(scores, axis=0).T
    return errors, seconds


def ratio_row(table: Table, seeds: range, before: dict, after: dict) -> list:
    errors, seconds = compare(table, seeds, before, after)
    shown = [f"{error:.5g}" for error in errors]
    return [table.name, *shown, f"{errors[1] / errors[0]:.3f}", seconds[1] / seconds[0]]


def takes_log_link(table: Table) -> bool:
    y = next(table.splits()).y_train
    return table.is_regression and Regression.fit(y, "auto").output == "exp"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["claims", "link", "constraints"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    seeds = range(given.seeds)
    nl.NetRegressor(n_jobs=1).fit(np.random.default_rng(0).random((40, 2)), range(40))  # compiles
    if given.what == "claims":
        header = ["Task", "Model", "Deviance", "Worst seed", "Total off by", "Seeds 10% apart", "s"]
        tasks = [(name, target) for name in given.tables or CLAIMS for target in LOSSES]
        rows = (row for task in tasks for row in claims_rows(given.folder, *task, seeds))
    elif given.what == "link":
        header = ["Table", "Squared error", "Automatic", "Ratio", "Time"]
        tables = filter(takes_log_link, load_tables(given.folder, given.tables))
        rows = (ratio_row(table, seeds, {"loss": "squared_error"}, {}) for table in tables)
    else:
        header = ["Table", "Free", "Constrained", "Ratio", "Time"]
        tables = load_tables(given.folder, given.tables or list(DIRECTIONS))
        rows = (ratio_row(t, seeds, {}, {"monotonic_cst": DIRECTIONS[t.name]}) for t in tables)
    print_table(header, rows)


if __name__ == "__main__":
    main()
