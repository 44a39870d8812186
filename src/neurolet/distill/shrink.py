"""`shrink`: choose a student, train it on every row, and make it a model."""

import copy
import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.distill.data import RealRows
from neurolet.distill.encoders import without_unread_columns
from neurolet.distill.evaluator import Evaluator
from neurolet.distill.stages import Stages
from neurolet.distill.student import ACTIVATION, Student
from neurolet.fitting.table import keep_totals, totals_of
from neurolet.heads.regression import Regression
from neurolet.model.diagnostics import Diagnostics
from neurolet.model.digest import Digest
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import DataWarning, HeldOut, Rows, take
from neurolet.model.shrinkage import SEEN_ROWS, VALIDATION, Shrinkage, ShrinkWarning
from neurolet.training.blas import one_blas_thread
from neurolet.training.history import History

DEFAULT_TOLERANCE = 0.05
INHERITED = "class_weight loss exposure monotonic_cst categorical_features random_state n_jobs"


def shrink(
    model: FittedModel,
    X: object,
    y: ArrayLike,
    tolerance: float | None = None,
    max_parameters: int | None = None,
    validation: object = None,
    sample_weight: ArrayLike | None = None,
    random_state: checks.RandomState = 0,
) -> FittedModel:
    """What `neurolet.shrink` does, to a FittedModel."""
    if max_parameters is not None:
        if tolerance is not None:
            raise ValueError("give shrink a tolerance or max_parameters, not both")
        checks.whole("max_parameters", max_parameters)
    tolerance = checks.number("tolerance", DEFAULT_TOLERANCE if tolerance is None else tolerance)
    random = checks.generator(random_state)
    real = _read(model, X, y, sample_weight, validation)
    with one_blas_thread():
        evaluator = Evaluator(real, random)
        stages = Stages(real, evaluator, random)
        if max_parameters:
            chosen = stages.best_of_size(max_parameters)
        else:
            chosen = stages.smallest_within(tolerance)
        final = stages.finished(chosen)

    limit = (1 + tolerance) * evaluator.reference
    if not max_parameters:
        missed = final.error > limit and evaluator.basis != SEEN_ROWS
        is_worse = missed or final.size >= model.n_parameters
    elif final.size > max_parameters:
        is_worse = final.size >= model.n_parameters
    else:
        is_worse = model.n_parameters <= max_parameters and final.error > evaluator.reference
    is_copy = is_worse and len(model.members) == 1
    size = model.n_parameters if is_copy else final.size
    error = evaluator.reference if is_copy else final.error
    shrinkage = Shrinkage(
        parameters_before=model.n_parameters,
        parameters_after=size,
        metric=model.head.metric,
        error_before=evaluator.reference,
        error_after=error,
        basis=evaluator.basis,
        n_rows=len(evaluator.targets),
        goal_met=bool(size <= max_parameters if max_parameters else error <= limit),
        tried=[[stage.size, stage.error] for stage in stages.tried],
    )
    if not shrinkage.goal_met or (is_copy and not max_parameters):
        warnings.warn(_shortfall(shrinkage, tolerance, max_parameters), ShrinkWarning, 3)
    if is_copy:
        return replace(copy.deepcopy(model), shrinkage=shrinkage)
    # Intervals and thresholds must rest on a student that has not learned the held-out rows.
    unspoiled = final if evaluator.basis == VALIDATION else chosen
    return replace(
        _as_model(real, evaluator, final.student, unspoiled.student), shrinkage=shrinkage
    )


def _shortfall(report: Shrinkage, tolerance: float, most: int | None) -> str:
    if most:
        smallest = f"the smallest has {report.parameters_after:,}"
        return f"no network was found within {most:,} parameters; {smallest}"
    goal = f"{tolerance * 100:g}% of the model's {report.metric}, {report.error_before:.4g}"
    if report.goal_met:
        return f"no smaller network was found within {goal}, so this is a copy of the model"
    problem = f"no network was found within {goal}; this one has {report.error_after:.4g}"
    unfair = ". The model may have learned these rows: give validation rows for a fair test"
    return problem + unfair * (report.basis == SEEN_ROWS)


def _read(
    model: FittedModel, X: object, y: ArrayLike, weights: ArrayLike | None, validation: object
) -> RealRows:
    rows = Rows.read(model.encoder, model.head, X, y, weights)
    model = _standardised(model, rows)
    rows = rows._replace(targets=model.head.encode(y))
    n_rows = len(rows.targets)
    if validation is not None:
        rows = rows.with_validation(model.encoder, model.head, validation)
        parsed, targets, _ = take(rows, slice(n_rows, None))
        if model.is_training_data(parsed, targets):
            problem = "the model was trained on the validation rows, which flatters it"
            warnings.warn(problem, DataWarning, 4)
    return RealRows(model, rows, n_rows)


def _standardised(model: FittedModel, rows: Rows) -> FittedModel:
    """The same model with logits of a size that a student can learn; an imported one has any."""
    old = model.head
    if model.digest or not isinstance(old, Regression) or old.centre.any() or any(old.scale != 1):
        return model
    head = replace(Regression.fit(rows.targets, old.loss, rows.weights), flat=old.flat)
    is_log = head.output == "exp"
    gain = 1 if is_log else 1 / head.scale
    shift = -np.log(head.scale) if is_log else -head.centre / head.scale
    members = copy.deepcopy(model.members)
    for net in (member.network for member in members):
        net.weights[-1][...] *= gain
        net.biases[-1][...] = net.biases[-1] * gain + shift / model.ensemble.mixing.sum()
    return replace(model, ensemble=Ensemble(model.encoder, members), head=head)


def _as_model(
    real: RealRows, evaluator: Evaluator, student: Student, unspoiled: Student
) -> FittedModel:
    model = real.model
    net = student.net
    parameters = {
        name: model.parameters[name] for name in INHERITED.split() if name in model.parameters
    }
    parameters["hidden_layer_sizes"] = net.sizes[1:-1]
    parameters["activation"] = net.activations[0] if net.n_hidden else ACTIVATION
    parameters["n_networks"] = 1
    encoder, parsed = without_unread_columns(student.encoder, real.given.parsed)
    ensemble = Ensemble(encoder, [Member(net, history=History(list(student.losses)))])
    held, targets, weights = take(real.given, evaluator.held_out)
    logits = unspoiled.logits(held) + model.encoder.offsets(held.numbers)
    training = take(real.given._replace(parsed=parsed), slice(real.n_rows))
    if model.head.output == "exp" and model.head.estimates_mean:
        taught = take(real.given, slice(real.n_rows))
        taught = taught._replace(targets=model.head.mean(model.logits(taught.parsed)))
        logits += keep_totals(ensemble, model.head, training, totals_of(taught, model.encoder), 1)
    held_out = HeldOut(evaluator.held_out, logits, targets, weights)
    return FittedModel(
        ensemble,
        model.head,
        parameters,
        schema=model.schema,
        diagnostics=Diagnostics.of(ensemble, model.head, parsed, held_out),
        digest=Digest().add(training.parsed, training.targets),
        metadata=copy.deepcopy(model.metadata),
        held_out=held_out,
    )
