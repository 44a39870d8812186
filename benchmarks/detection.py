"""NetDetector on the Tennessee Eastman plant, and beside three usual detectors on tables.

python benchmarks/detection.py EASTMAN.parquet TABLES

In each classification table the commonest class is normal, and folds 1 to 4 of it are learned.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.covariance import LedoitWolf
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import neurolet as nl

SEEDS = range(3)
FAULT_START = 160


def eastman(path):
    runs = pl.read_parquet(path).partition_by("run", as_dict=True, include_key=False)
    train, normal = runs.pop(("train",)), runs.pop(("normal",))
    for time_ordered in (False, True):
        for seed in SEEDS:
            model = nl.NetDetector(time_ordered=time_ordered, random_state=seed).fit(train)
            cut = np.quantile(model.score_samples(normal), 0.01)
            found = [np.mean(model.score_samples(run)[FAULT_START:] < cut) for run in runs.values()]
            print(
                f"time_ordered={time_ordered}, seed {seed}: flagged {np.mean(found):.1%} "
                f"(median {np.median(found):.1%}, worst {min(found):.1%}); "
                f"false alarms at its own threshold {np.mean(model.predict(normal) == -1):.1%}"
            )


def for_peers(X, learned):
    """Standardised numbers with medians for missing ones, and one-hot text."""
    text = [name for name in X.columns if not X[name].dtype.is_numeric()]
    numbers = X.drop(text).to_numpy().astype(float).reshape(len(X), -1)
    numbers = np.where(np.isnan(numbers), np.nanmedian(numbers[learned], axis=0), numbers)
    spread = numbers[learned].std(axis=0)
    numbers = (numbers - numbers[learned].mean(axis=0)) / np.where(spread, spread, 1)
    return np.hstack([numbers, *(X[name].to_dummies().to_numpy() for name in text)])


def tables(folder):
    print(f"{'AUC':20} neurolet  forest     LOF  Mahalanobis")
    results = []
    for entry in json.loads((folder / "index.json").read_text()):
        if entry["task"] == "regression":
            continue
        table = pl.read_parquet(folder / f"{entry['name']}.parquet")
        table = table.sample(min(len(table), 8000), seed=0, shuffle=True)
        normal = (table["target"] == table["target"].mode().sort()[0]).to_numpy()
        learned = normal & (table["fold"] != 0).to_numpy()
        X = table.drop("target", "fold")
        A = for_peers(X, learned)
        ours = [nl.NetDetector(random_state=seed).fit(X.filter(learned)) for seed in SEEDS]
        forests = [IsolationForest(random_state=seed).fit(A[learned]) for seed in SEEDS]
        scores = [
            [model.score_samples(X.filter(~learned)) for model in ours],
            [forest.score_samples(A[~learned]) for forest in forests],
            [LocalOutlierFactor(novelty=True).fit(A[learned]).score_samples(A[~learned])],
            [-LedoitWolf().fit(A[learned]).mahalanobis(A[~learned])],
        ]
        results.append([np.mean([roc_auc_score(normal[~learned], s) for s in by]) for by in scores])
        print(f"{entry['name']:20}", *(f"{auc:8.3f}" for auc in results[-1]))
    for summary in (np.mean, np.median, np.min):
        print(f"{summary.__name__:20}", *(f"{auc:8.3f}" for auc in summary(results, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    eastman(sys.argv[1])
    tables(Path(sys.argv[2]))
