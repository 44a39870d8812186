"""Spending more on a table only where the first try shows that it would pay."""

import time
from collections.abc import Callable
from statistics import fmean

from neurolet.estimators.problem import Trained
from neurolet.estimators.recipe import Recipe

SEQUEL_COST = 5  # times the time of the run before it, roughly


def climb(recipe: Recipe, train: Callable[[Recipe], Trained], deadline: float) -> Trained:
    """Train by a recipe, then by its sequel if that is called for, and keep the better."""
    started = time.monotonic()
    first = train(recipe)
    if not recipe.sequel or _late_gain(first, recipe.epochs) <= recipe.underfitting:
        return first
    now = time.monotonic()
    if now + SEQUEL_COST * (now - started) > deadline:
        return first
    return min(first, train(recipe.sequel), key=_least_loss)


def _least_loss(trained: Trained, epochs: int | None = None) -> float:
    """The networks' mean held-out loss, each at its best within so many epochs."""
    return fmean(min(history.validation_loss[:epochs], default=0) for history in trained.histories)


def _late_gain(trained: Trained, epochs: int) -> float:
    """By what factor the second half of the run lowered the held-out loss."""
    final = _least_loss(trained)
    return _least_loss(trained, epochs // 2) / final if final > 0 else 1.0
