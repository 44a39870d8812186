"""What rests on held-out predictions: intervals and the threshold."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.heads.classification import YesOrNo
from neurolet.model.fitted import FittedModel
from neurolet.model.outcomes import CONFIDENCE
from neurolet.model.rows import DataWarning, HeldOut, Rows

HOW_TO_ASSESS = "call model.assess(X, y) with rows that it has not learned from"
SHORTFALL = 0.1  # a recall that may be this far below the one asked for gets a warning


def assess(
    model: FittedModel, X: object, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> FittedModel:
    """The model, with its intervals and held-out figures based on these rows."""
    parsed, targets, weights = Rows.read(model.encoder, model.head, X, y, sample_weight)
    if model.is_training_data(parsed, targets):
        raise ValueError("the model was trained on these rows; assess needs new ones")
    held_out = HeldOut(np.arange(len(targets)), model.logits(parsed), targets, weights)
    diagnostics = model.diagnostics.assessed(model.ensemble, model.head, parsed, held_out)
    return replace(model, diagnostics=diagnostics)


def predict_interval(model: FittedModel, X: object, coverage: float = 0.9) -> np.ndarray:
    """(rows, 2) or, with several targets, (rows, targets, 2)."""
    parsed = model.ensemble.parse(X)
    if (intervals := model.diagnostics.intervals) is None:
        raise ValueError(f"intervals need held-out rows, and this model has none: {HOW_TO_ASSESS}")
    bounds = intervals.bounds(model.ensemble, model.head, parsed, coverage, model.n_jobs)
    return bounds[:, 0] if model.head.n_outputs == 1 else bounds


def choose_threshold(
    model: FittedModel,
    recall: float | None = None,
    miss_cost: float | None = None,
    false_alarm_cost: float = 1.0,
    positive: object = None,
) -> FittedModel:
    """The model, with the threshold for a wanted recall of `positive` or for the least cost."""
    head = model.head
    if not isinstance(head, YesOrNo):
        found = len(head.classes) or head.name
        raise ValueError(f"a threshold is for a classifier of two classes, not {found}")
    if (recall is None) == (miss_cost is None):
        raise ValueError("give either recall or miss_cost")
    if (outcomes := model.diagnostics.outcomes) is None:
        raise ValueError(f"a threshold needs held-out rows, and there are none: {HOW_TO_ASSESS}")
    if positive is not None and positive not in head.classes:
        raise ValueError(f"positive must be None or one of {head.classes}, not {positive!r}")
    first = positive is not None and positive == head.classes[0]
    if recall is None:
        miss = checks.number("miss_cost", miss_cost, positive=True)
        alarm = checks.number("false_alarm_cost", false_alarm_cost, positive=True)
        threshold = outcomes.threshold_for_cost(*((alarm, miss) if first else (miss, alarm)))
    elif checks.number("recall", recall, positive=True) > 1:
        raise ValueError(f"recall must be at most 1, not {recall!r}")
    else:
        threshold = outcomes.threshold_for_recall(recall, first)
        low, high = outcomes.recall_intervals(threshold)[int(not first)]
        if low < recall - SHORTFALL:
            n_cases = outcomes.decisions(threshold)[int(not first)].sum()
            message = (
                f"only {n_cases:.0f} cases were held out, so the recall on new rows may be "
                f"anywhere from {low:.2f} to {high:.2f} ({CONFIDENCE:.0%} confidence)"
            )
            warnings.warn(message, DataWarning, 3)
    return replace(model, head=replace(head, threshold=threshold))
