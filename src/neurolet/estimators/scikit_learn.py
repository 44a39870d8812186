"""Importing scikit-learn's multilayer perceptrons."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from neurolet import checks
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.wrapping import adopt
from neurolet.heads.classification import Binary, Multiclass, Multilabel
from neurolet.heads.head import Head
from neurolet.heads.regression import Regression
from neurolet.network.losses import Loss
from neurolet.network.network import Network


def from_sklearn(model: BaseEstimator, X: object = None) -> NetEstimator:
    """Import a fitted scikit-learn MLP.

    Args:
        model: An MLPClassifier or MLPRegressor. It may stand behind scalers in a Pipeline, and in
            a TransformedTargetRegressor whose transformer is a scaler.
        X: (rows, columns): its training rows, for the columns' ranges.

    Returns:
        A `NetClassifier` or `NetRegressor` that predicts what it does.
    """
    scalers, target_scalers, mlp = _parts(model)
    net = _network(mlp)
    head: Head
    if isinstance(mlp, MLPClassifier):
        if len(mlp.classes_) < 2:
            raise ValueError("the MLPClassifier knows only one class")
        kind = (
            Multiclass if net.output == "softmax" else Multilabel if net.sizes[-1] > 1 else Binary
        )
        head = kind(mlp.classes_.copy())
    else:
        centre, scale = _scaling(target_scalers, net.sizes[-1])
        if net.output == "exp" and centre.any():
            raise ValueError("a Poisson MLP's target may be scaled, but not shifted")
        loss = Loss("poisson" if net.output == "exp" else "squared_error")
        head = Regression(centre, scale, loss, flat=net.sizes[-1] == 1)
    names = getattr([*scalers, mlp][0], "feature_names_in_", None)
    return adopt(net, head, names, *_scaling(scalers, net.sizes[0]), X)


def _steps(step: BaseEstimator) -> list[BaseEstimator]:
    if isinstance(step, Pipeline):
        return [inner for _, part in step.steps for inner in _steps(part)]
    return [] if step is None or isinstance(step, str) else [step]  # "passthrough"


def _parts(model: BaseEstimator) -> tuple[list[BaseEstimator], list[BaseEstimator], BaseEstimator]:
    """The inputs' scalers, the target's scalers and the MLP."""
    *scalers, last = _steps(model) or [model]
    if not isinstance(last, MLPClassifier | MLPRegressor | TransformedTargetRegressor):
        raise TypeError(
            f"from_sklearn takes an MLPClassifier or MLPRegressor, not {type(last).__name__}"
        )
    check_is_fitted(last)
    if not isinstance(last, TransformedTargetRegressor):
        return scalers, [], last
    inner, target_scalers, mlp = _parts(last.regressor_)
    outer = [] if last.transformer is None and last.func is None else _steps(last.transformer_)
    return scalers + inner, outer + target_scalers, mlp


def _network(mlp: BaseEstimator) -> Network:
    sizes = [len(mlp.coefs_[0]), *map(len, mlp.intercepts_)]
    net = Network(sizes, mlp.activation, mlp.out_activation_, dtype=mlp.coefs_[0].dtype)
    for ours, theirs in zip(net.weights + net.biases, mlp.coefs_ + mlp.intercepts_, strict=True):
        ours[...] = checks.finite("the MLP's table of weights", theirs, net.dtype)
    return net


def _scaling(scalers: list[BaseEstimator], width: int) -> tuple[np.ndarray, np.ndarray]:
    """The centre and scale for which the scalers, in turn, give (x - centre) / scale."""
    centre = np.zeros(width)
    scale = np.ones(width)
    for scaler in scalers:
        shift, divisor = _one_scaling(scaler)
        centre = centre + scale * shift
        scale = scale * divisor
    return checks.finite("the scaler", centre, float), checks.finite("the scaler", scale, float)


def _one_scaling(scaler: BaseEstimator) -> tuple[np.ndarray | float, np.ndarray | float]:
    kind = type(scaler)
    if kind not in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler):
        raise ValueError(
            f"cannot import a {kind.__name__}: only StandardScaler, MinMaxScaler, MaxAbsScaler "
            "and RobustScaler may stand around the MLP"
        )
    check_is_fitted(scaler)
    if getattr(scaler, "clip", False):
        raise ValueError(f"cannot import a {kind.__name__} with clip=True")
    if kind is MinMaxScaler:
        return -scaler.min_ / scaler.scale_, 1 / scaler.scale_
    centre = (
        scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    )
    return 0 if centre is None else centre, 1 if scaler.scale_ is None else scaler.scale_
