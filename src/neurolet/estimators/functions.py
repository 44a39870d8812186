"""The public functions that return a fitted estimator."""

from typing import TYPE_CHECKING, TypeVar

from numpy.typing import ArrayLike

import neurolet
from neurolet import checks
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.forecaster import NetForecaster
from neurolet.files import PathLike
from neurolet.forecasting.forecaster import FittedForecaster
from neurolet.model.file import ESTIMATORS, read_model
from neurolet.model.fitted import FittedModel, fitted_model
from neurolet.network.network import Network
from neurolet.plain_data import Data

if TYPE_CHECKING:
    from neurolet.io.roles import ColumnKey, ColumnKeys
    from neurolet.io.streaming import Paths

Estimator = TypeVar("Estimator", bound=NetEstimator)


def estimator_around(model: FittedModel) -> NetEstimator:
    return getattr(neurolet, ESTIMATORS[model.head.task])._around(model)


def load(path: PathLike) -> NetEstimator | NetForecaster | Network:
    """Read a model file of any format version. No code from it is run.

    Args:
        path: What `save` wrote.

    Returns:
        The estimator or the `Network`.
    """
    model = read_model(path)
    try:
        if isinstance(model, FittedForecaster):
            return NetForecaster._around(model)
        return model if isinstance(model, Network) else estimator_around(model)
    except TypeError as error:
        raise ValueError(f"{path} is inconsistent: {error}") from error


def fit_files(
    paths: "Paths",
    target: "ColumnKeys",
    *,
    task: str | None = None,
    drop: "ColumnKeys" = (),
    weight: "ColumnKey | None" = None,
    groups: "ColumnKey | None" = None,
    checkpoint: PathLike | None = None,
    reading: Data | None = None,
    **parameters: object,
) -> NetEstimator:
    """Stream files into whichever estimator suits the target.

    Args:
        paths: A file, a folder, a glob or a list of them.
        target: The column or columns to predict, by name or by number from 0.
        task: "classification" or "regression"; by default, what the target's values suggest.
        drop: Columns to leave out.
        weight: A column of row weights.
        groups: A column. Rows that share its value are held out together.
        checkpoint: A file from which the same call resumes, if this one is killed.
        reading: Options of `read_table`.
        **parameters: The estimator's.

    Returns:
        A fitted `NetClassifier` or `NetRegressor`.
    """
    from neurolet.fitting.files import fit_table_files
    from neurolet.io.streaming import TableFiles

    known = neurolet.NetClassifier().get_params() | neurolet.NetRegressor().get_params()
    for name in parameters.keys() - known:
        raise TypeError(f"fit_files got an unexpected keyword argument {name!r}")
    files = TableFiles(paths, **reading or {})
    columns = {"target": target, "drop": drop, "weight": weight, "groups": groups}
    return estimator_around(
        fit_table_files(files, columns, task, parameters, checkpoint, True).model
    )


def shrink(
    model: Estimator,
    X: object,
    y: ArrayLike,
    tolerance: float | None = None,
    *,
    max_parameters: int | None = None,
    validation: tuple | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: checks.RandomState = 0,
) -> Estimator:
    """Distil a model into one small network. A goal that is missed draws a `ShrinkWarning`.

    Args:
        model: A fitted estimator.
        X: (rows, columns): best of all the table that it was fitted on, in the same order.
        y: Their true answers.
        tolerance: Find the smallest network whose error is within this share of the model's; 0.05
            by default. Error is log loss or RMSE or, for a regressor with another loss, that one.
        max_parameters: Instead, find the best one with at most this many parameters.
        validation: (X, y) or (X, y, sample_weight) that the model has not learned, to measure the
            error on. Without it, the error is an estimate.
        sample_weight: (rows,) weights.
        random_state: A seed.

    Returns:
        A new fitted estimator, whose `shrinkage_` gives size and error before and after.
    """
    from neurolet.distill.shrink import shrink as distil

    teacher = fitted_model(model, "shrink")
    goal = tolerance, max_parameters
    return model._around(distil(teacher, X, y, *goal, validation, sample_weight, random_state))
