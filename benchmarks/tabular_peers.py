"""The peers on tables, each on its defaults with only the preparation that it cannot do without.

    python benchmarks/tabular_peers.py FOLDER

scores them on one thread and adds what is missing to the folder's peers.json.
"""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from tables import fit_and_score, load_tables
from threadpoolctl import threadpool_limits

NUMBERS = make_column_selector(dtype_include="number")
TEXT = make_column_selector(dtype_exclude="number")


def as_categories(X: pd.DataFrame) -> pd.DataFrame:
    """Make every date four numbers, and every text a category, a gap being one more level."""
    for name in X.select_dtypes(["datetime", "datetimetz"]):
        date = X[name].dt
        parts = {"day": date.dayofyear, "weekday": date.weekday, "hour": date.hour}
        X = X.assign(**{f"{name}_{part}": values for part, values in parts.items()})
        X[name] = (X[name] - pd.Timestamp(0, tz=date.tz)).dt.days
    return X.assign(
        **{
            name: X[name].astype(object).fillna("missing").astype(str).astype("category")
            for name in TEXT(X)
        }
    )


def realmlp(X: pd.DataFrame, is_regression: bool, n_threads: int) -> Any:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    logging.disable(logging.INFO)  # Lightning announces every fit.
    common = {"device": "cpu", "n_threads": n_threads, "random_state": 0}
    if is_regression:
        model = RealMLP_TD_Regressor(**common)
    else:
        model = RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **common)
    medians = X[NUMBERS(X)].median()
    return make_pipeline(FunctionTransformer(lambda X: as_categories(X.fillna(medians))), model)


def catboost(X: pd.DataFrame, is_regression: bool, n_threads: int) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = (CatBoostRegressor if is_regression else CatBoostClassifier)(
        cat_features=TEXT(as_categories(X[:1])),
        thread_count=n_threads,
        verbose=False,
        allow_writing_files=False,
    )
    return make_pipeline(FunctionTransformer(as_categories), model)


def lightgbm(X: pd.DataFrame, is_regression: bool, n_threads: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    def prepared(X: pd.DataFrame) -> pd.DataFrame:
        X = as_categories(X)
        return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)  # it refuses some names

    model = (LGBMRegressor if is_regression else LGBMClassifier)(n_jobs=n_threads, verbose=-1)
    return make_pipeline(FunctionTransformer(prepared), model)


def sklearn_mlp(X: pd.DataFrame, is_regression: bool, n_threads: int) -> Any:
    threadpool_limits(n_threads, user_api="blas")
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = ColumnTransformer([("numbers", numbers, NUMBERS(X)), ("text", text, TEXT(X))])
    if not is_regression:
        return make_pipeline(encoder, MLPClassifier(random_state=0))
    model = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    return make_pipeline(encoder, model)


# Each takes the training features and returns an unfitted model.
PEERS = {"realmlp": realmlp, "catboost": catboost, "lightgbm": lightgbm, "sklearn_mlp": sklearn_mlp}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    path = folder / "peers.json"
    stored = json.loads(path.read_text()) if path.exists() else {"errors": {}, "cpu_seconds": {}}
    for table in load_tables(folder):
        for peer, build in PEERS.items():
            errors = stored["errors"].setdefault(table.name, {}).setdefault(peer, [])
            seconds = stored["cpu_seconds"].setdefault(table.name, {}).setdefault(peer, [])
            for split in list(table.splits())[len(errors) :]:
                score = fit_and_score(build(split.X_train, table.is_regression, 1), split)
                errors.append(score.error)
                seconds.append(round(score.cpu_seconds, 2))
                path.write_text(json.dumps(stored, indent=1))
                print(table.name, peer, score, flush=True)


if __name__ == "__main__":
    main()
