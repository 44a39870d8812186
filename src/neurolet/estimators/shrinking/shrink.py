"""`shrink`, and its report."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.estimators import preparation
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.explain.footprint import Footprint
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import HeldOut, take
from neurolet.estimators.shrinking import ladder as L
from neurolet.estimators.shrinking.encoders import reparsed, student_encoder
from neurolet.estimators.shrinking.errors import Measure
from neurolet.estimators.shrinking.ladder import Judge, Ladder
from neurolet.estimators.shrinking.lessons import Teacher, make_lessons
from neurolet.estimators.shrinking.student import ACTIVATION
from neurolet.estimators.shrinking.trial import VALIDATION, choose_trial
from neurolet.estimators.targets import Numbers, Target
from neurolet.network.inputs import Inputs
from neurolet.training.blas import one_blas_thread
from neurolet.training.history import History

INHERITED = ("class_weight", "loss", "categorical_features", "random_state", "n_jobs")


class ShrinkWarning(UserWarning):
    """The goal was not met, and the closest model was returned."""


def shrink(
    model: NetEstimator,
    X: Any,
    y: Any,
    *,
    tolerance: float | None = None,
    max_parameters: int | None = None,
    validation: Any = None,
    sample_weight: Any = None,
    random_state: checks.RandomState = 0,
) -> NetEstimator:
    """One small network that does a fitted model's job, as a new fitted estimator."""
    if not isinstance(model, NetEstimator):
        raise TypeError(f"shrink takes a NetClassifier or NetRegressor, not {type(model).__name__}")
    if tolerance is not None and max_parameters is not None:
        raise ValueError("give shrink a tolerance or max_parameters, not both")
    tolerance = checks.number("tolerance", 0.05 if tolerance is None else tolerance)
    random = checks.generator(random_state)
    rows = model.encoder_.parse(X)
    n_rows = len(rows.numbers)
    targets = preparation.encode_targets(model.target_, y, n_rows)
    given = None if sample_weight is None else checks.sample_weights(sample_weight, n_rows)
    target = _student_target(model.target_, y, given)
    if validation is not None:
        rows, targets, given = preparation.append_validation(
            model.encoder_, model.target_, rows, targets, given, validation
        )
    weights = model._weigh_rows(model.target_, targets, given)
    trial = choose_trial(model, rows, targets, weights, n_rows, random)
    if isinstance(target, Numbers):
        targets = (
            targets * model.target_.scale + model.target_.centre - target.centre
        ) / target.scale
    encoder, measure = student_encoder(model.encoder_, take(rows, slice(n_rows))), Measure(target)

    def lessons(predictor: Predictor, some: np.ndarray) -> Any:
        teacher = _teacher(predictor, model, target)
        return make_lessons(
            teacher,
            encoder,
            take(rows, some),
            None if weights is None else weights[some],
            min(30 * len(some), 100_000),
            random,
        )

    judged = take(rows, trial.judged)
    judge = Judge(
        measure,
        Inputs(*encoder.encode(judged)),
        targets[trial.judged],
        None if weights is None else weights[trial.judged],
        _teacher(trial.teacher, model, target)(judged),
    )
    with one_blas_thread():
        ladder = Ladder(
            encoder,
            lessons(trial.teacher, trial.taught),
            judge,
            1e7 * max(n_rows, 400) ** 0.5,
            random,
        )
        if max_parameters is None:
            limit = (1 + tolerance) * judge.reference
            rungs = ladder.within(limit, max(net.n_parameters for net in model.networks_))
            good = [rung for rung in rungs if rung.error <= limit]
            rung = (
                min(good, key=lambda r: r.student.size)
                if good
                else min(rungs, key=lambda r: r.error)
            )
            met = bool(good)
        else:
            rung = ladder.down_to(checks.whole("max_parameters", max_parameters))[-1]
            met = rung.student.size <= max_parameters
        student = rung.student
        if trial.basis != VALIDATION:
            student = ladder.taught(student, lessons(model.predictor_, np.arange(n_rows)), L.LAST)
    if not met:
        warnings.warn("the goal was not met; this is the closest model", ShrinkWarning, 2)
    predictor = student.predictor()
    settings = {k: v for k, v in model.get_params(deep=False).items() if k in INHERITED}
    small = type(model)(
        **settings, hidden_layer_sizes=student.net.sizes[1:-1], activation=ACTIVATION, n_networks=1
    )
    held_out = HeldOut(trial.judged, rung.student.raw(judge.inputs), judge.targets, judge.weights)
    small._adopt(predictor, target, [History(loss=list(student.losses))], None, held_out)
    rows = reparsed(rows, encoder, predictor.encoder)
    small._summarise(
        rows, targets, given, Footprint(n_rows).add(take(rows, slice(n_rows)), targets[:n_rows])
    )
    small.metadata_ = copy.deepcopy(model.metadata_)
    small.metadata_["shrink"] = {
        "parameters": [model.n_parameters_, small.n_parameters_],
        "error": [judge.reference, rung.error],
    }
    return small


def _student_target(target: Target, y: Any, weights: np.ndarray | None) -> Target:
    """An imported regressor's outputs may not be standardised."""
    if not isinstance(target, Numbers):
        return target
    return replace(Numbers.fit(y, target.loss, weights), flat=target.flat)


def _teacher(predictor: Predictor, model: NetEstimator, target: Target) -> Teacher:
    own, gain, shift = model.target_, 1.0, 0.0
    if isinstance(target, Numbers) and target.output == "exp":
        shift = np.log(own.scale / target.scale)
    elif isinstance(target, Numbers):
        gain, shift = own.scale / target.scale, (own.centre - target.centre) / target.scale
    return lambda rows: predictor.raw(rows, model.n_jobs) * gain + shift
