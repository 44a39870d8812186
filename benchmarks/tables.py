"""A folder of benchmark tables, and the one way that a model is scored on them.

The folder holds index.json (each table's name, task, rows and maybe kind),
NAME.parquet (features, `target` and `fold`) and peers.json (errors by table, peer and fold).
"""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

N_FOLDS = 5
SMALL_TABLE_ROWS = 5_000  # Below this, one fold is too noisy a test, so three are averaged.
SMALLEST_PROBABILITY = 1e-7


class Split(NamedTuple):
    X_train: pd.DataFrame
    y_train: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray


class Score(NamedTuple):
    error: float  # RMSE or log loss
    calibration: float  # NaN for regression
    seconds: float  # to fit, by the wall clock
    cpu_seconds: float


@dataclass(frozen=True)
class Table:
    name: str
    task: str
    rows: int
    folder: Path
    kind: str = "general"

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    def n_folds(self, max_folds: int = 3) -> int:
        """A table in time order has its latest rows in fold 0; a tiny one needs every fold."""
        if self.kind == "time" or self.rows >= SMALL_TABLE_ROWS:
            return 1
        return N_FOLDS if self.kind == "tiny" and max_folds > 1 else max_folds

    def splits(self, max_folds: int = 3) -> Iterator[Split]:
        """Yield each scored fold as a test set, with the other four to train on."""
        X = pd.read_parquet(self.folder / f"{self.name}.parquet")
        y, fold = X.pop("target").to_numpy(), X.pop("fold").to_numpy()
        for tested in range(self.n_folds(max_folds)):
            test = fold == tested
            yield Split(X[~test], y[~test], X[test], y[test])

    def stored_errors(self) -> dict[str, list[float]]:
        """Return each peer's errors, fold by fold."""
        return json.loads((self.folder / "peers.json").read_text())["errors"][self.name]


def load_tables(folder: Path | str, names: Sequence[str] | None = None) -> list[Table]:
    """Return the named tables, or all of them."""
    folder = Path(folder)
    index = json.loads((folder / "index.json").read_text())
    tables = {
        row["name"]: Table(
            row["name"], row["task"], row["rows"], folder, row.get("kind", "general")
        )
        for row in index
    }
    if unknown := set(names or ()) - set(tables):
        raise ValueError(f"{folder} has no table {sorted(unknown)}; it has {list(tables)}")
    return [tables[name] for name in names or tables]


def calibration_error(probabilities: np.ndarray, is_label: np.ndarray, n_bins: int = 10) -> float:
    """Return the mean gap between confidence and accuracy, over bins of equally many rows.

    Both arrays are (rows, classes).
    """
    rows, chosen = np.arange(len(probabilities)), probabilities.argmax(axis=1)
    confidence = probabilities[rows, chosen]
    gaps = (confidence - is_label[rows, chosen])[confidence.argsort()]
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, n_bins)) / len(rows))


def evaluate(model: Any, X: pd.DataFrame, y: np.ndarray) -> tuple[float, float]:
    """Return a fitted model's error and calibration error."""
    if not hasattr(model, "predict_proba"):
        return float(np.sqrt(np.mean((np.ravel(model.predict(X)) - y) ** 2))), np.nan
    probabilities = np.asarray(model.predict_proba(X), dtype=float)
    is_label = y[:, None] == np.asarray(model.classes_)
    of_label = (probabilities * is_label).sum(axis=1).clip(SMALLEST_PROBABILITY)
    return float(-np.log(of_label).mean()), calibration_error(probabilities, is_label)


def fit_and_score(model: Any, split: Split) -> Score:
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(split.X_train, split.y_train)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return Score(*evaluate(model, split.X_test, split.y_test), wall, cpu)
