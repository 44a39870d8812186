"""`shrink`: choose a student, teach it every row, and make it an estimator."""

import copy
import warnings
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np

from neurolet import checks
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.explain.footprint import Footprint
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import HeldOut, take
from neurolet.estimators.shrinking.encoders import without_unread_columns
from neurolet.estimators.shrinking.ladder import Ladder, Rung
from neurolet.estimators.shrinking.material import Material
from neurolet.estimators.shrinking.report import SEEN_ROWS, Shrinkage, ShrinkWarning
from neurolet.estimators.shrinking.student import ACTIVATION
from neurolet.estimators.shrinking.trial import Trial, choose_split
from neurolet.training.blas import one_blas_thread
from neurolet.training.history import History

Model = TypeVar("Model", bound=NetEstimator)
DEFAULT_TOLERANCE = 0.05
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
    if max_parameters is None:
        tolerance = checks.number(
            "tolerance", DEFAULT_TOLERANCE if tolerance is None else tolerance
        )
    elif tolerance is None:
        max_parameters = checks.whole("max_parameters", max_parameters)
    else:
        raise ValueError("give shrink a tolerance or max_parameters, not both")
    random = checks.generator(random_state)
    material = Material(model, X, y, sample_weight, validation)
    with one_blas_thread():
        trial = Trial(material, choose_split(material, random))
        ladder = Ladder(material, trial, random)
        if tolerance is None:
            limit, most = np.inf, max_parameters
            chosen = ladder.best_of_size(most)
        else:
            limit, most = (1 + tolerance) * trial.reference, model.n_parameters_
            chosen = ladder.smallest_within(tolerance)
        final = ladder.finished(chosen)

    # A model of one network is a candidate too, and may be the better one.
    if tolerance is None:
        beaten = final.size > most or (final.error > trial.reference and trial.basis != SEEN_ROWS)
        unchanged = beaten and model.n_parameters_ <= max(most, final.size)
    else:
        unchanged = final.size >= most or (final.error > limit and trial.basis != SEEN_ROWS)
    if unchanged := unchanged and len(model.networks_) == 1:
        small, error = copy.deepcopy(model), trial.reference
    else:
        small, error = _estimator(material, trial, chosen, final), final.error
    report = Shrinkage(
        model.n_parameters_,
        small.n_parameters_,
        trial.measure.name,
        trial.reference,
        error,
        trial.basis,
        len(trial.targets),
        bool(error <= limit and small.n_parameters_ <= most),
        [[rung.size, rung.error] for rung in ladder.rungs],
    )
    small.metadata_ = copy.deepcopy(model.metadata_) | {"shrinkage": asdict(report)}
    if problem := _shortfall(report, tolerance, most, unchanged):
        warnings.warn(problem, ShrinkWarning, 2)
    return small


def _shortfall(
    report: Shrinkage, tolerance: float | None, most: int, unchanged: bool
) -> str | None:
    if tolerance is None:
        closest = f"the smallest has {report.parameters_after:,}"
        return (
            None
            if report.goal_met
            else f"no network was found within {most:,} parameters; {closest}"
        )
    goal = (
        f"within {tolerance * 100:g}% of the model's {report.metric} of {report.error_before:.4g}"
    )
    if unchanged:
        return f"no smaller network was found {goal}, so this is a copy of the model"
    if report.goal_met:
        return None
    problem = f"no network was found {goal}; this one has {report.error_after:.4g}"
    if report.basis == SEEN_ROWS:
        return f"{problem}. The model may have learned these rows: give validation for a fair test"
    return problem


def _estimator(material: Material, trial: Trial, chosen: Rung, final: Rung) -> Any:
    """Intervals and thresholds rest on `chosen`, which has not learned the judged rows."""
    model, net, n_rows = material.model, final.student.net, material.n_rows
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
