"""`shrink`: choose a student, teach it every row, and make it an estimator."""

import copy
import warnings
from dataclasses import asdict
from typing import Any, TypeVar

from neurolet import checks
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.explain.footprint import Footprint
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import HeldOut, take
from neurolet.estimators.shrinking.encoders import without_unread_columns
from neurolet.estimators.shrinking.goals import choose_goal
from neurolet.estimators.shrinking.ladder import Ladder, Rung
from neurolet.estimators.shrinking.material import Material
from neurolet.estimators.shrinking.report import Shrinkage, ShrinkWarning
from neurolet.estimators.shrinking.student import ACTIVATION
from neurolet.estimators.shrinking.trial import Trial, choose_split
from neurolet.training.blas import one_blas_thread
from neurolet.training.history import History

Model = TypeVar("Model", bound=NetEstimator)
INHERITED = ("class_weight", "loss", "categorical_features", "random_state", "n_jobs")


def shrink(
    model: Model,
    X: Any,
    y: Any,
    tolerance: float | None = None,
    *,
    max_parameters: int | None = None,
    validation: Any = None,
    sample_weight: Any = None,
    random_state: checks.RandomState = 0,
) -> Model:
    """One small network that does a fitted model's job, as a new fitted estimator.

    X, y: best of all the table that the model was fitted on, in the same order.
    tolerance: find the smallest whose error is within this share of the model's (0.05 by default).
        Error is log loss or RMSE or, for a regressor with another loss, that one.
    max_parameters: instead, find the best one with at most this many parameters.
    validation: (X, y) or (X, y, sample_weight) that the model has not learned, to measure the
        error on. Without it, the error is an estimate.

    The result's `shrinkage_` gives size and error before and after. If the goal cannot be met, the
    closest model is returned with a `ShrinkWarning`.
    """
    if not isinstance(model, NetEstimator):
        raise TypeError(
            f"shrink takes a fitted NetClassifier or NetRegressor, not {type(model).__name__}; "
            "wrap a Network with as_estimator(net, X), or use from_sklearn"
        )
    goal = choose_goal(tolerance, max_parameters)
    random = checks.generator(random_state)
    material = Material(model, X, y, sample_weight, validation)
    with one_blas_thread():
        trial = Trial(material, choose_split(material, random))
        ladder = Ladder(material, trial, random)
        chosen = goal.pursue(ladder)
        final = ladder.finished(chosen)
    if is_copy := len(model.networks_) == 1 and goal.prefers_model(
        model.n_parameters_, final, trial
    ):
        small = copy.deepcopy(model)
        error = trial.reference
    else:
        small = _estimator(material, trial, chosen, final)
        error = final.error
    report = Shrinkage(
        parameters_before=model.n_parameters_,
        parameters_after=small.n_parameters_,
        metric=trial.measure.name,
        error_before=trial.reference,
        error_after=error,
        basis=trial.basis,
        n_rows=len(trial.targets),
        goal_met=goal.is_met(small.n_parameters_, error, trial),
        tried=[[rung.size, rung.error] for rung in ladder.rungs],
    )
    small.metadata_ = copy.deepcopy(model.metadata_) | {"shrinkage": asdict(report)}
    if problem := goal.shortfall(report, is_copy):
        warnings.warn(problem, ShrinkWarning, 2)
    return small


def _estimator(material: Material, trial: Trial, chosen: Rung, final: Rung) -> Any:
    """Intervals and thresholds rest on `chosen`, which has not learned the judged rows."""
    model = material.model
    net = final.student.net
    n_rows = material.n_rows
    settings = {name: value for name, value in model.get_params().items() if name in INHERITED}
    small = type(model)(
        **settings,
        hidden_layer_sizes=net.sizes[1:-1],
        activation=net.activations[0] if net.n_hidden else ACTIVATION,
        n_networks=1,
    )
    encoder, rows = without_unread_columns(final.student.encoder, material.rows)
    raw = (final if trial.is_measured else chosen).student.raw(trial.rows)
    held_out = HeldOut(trial.split.judged, raw, trial.targets, trial.weights)
    history = History(list(final.student.losses))
    small._adopt(Predictor(encoder, [net], [1.0]), material.target, [history], None, held_out)
    footprint = Footprint(n_rows).add(take(rows, slice(n_rows)), material.targets[:n_rows])
    return small._summarise(rows, material.targets, material.given_weights, footprint)
