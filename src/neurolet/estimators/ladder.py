"""Spending more on a table only where the first try shows that it would pay."""

import time
from collections.abc import Callable
from statistics import fmean

from neurolet.estimators.problem import Trained
from neurolet.estimators.recipe import Recipe

SEQUEL_COST = 5  # times the time of the run before it, roughly


def climb(recipe: Recipe, train: Callable[[Recipe], Trained], deadline: float) -> Trained:
    """Train by a recipe, then by its sequels for as long as they are called for and do better."""
    started = time.monotonic()
    trained = train(recipe)
    while recipe.sequel and _late_gain(trained, recipe.epochs) > recipe.underfitting:
        now = time.monotonic()
        if now + SEQUEL_COST * (now - started) > deadline:
            break
        recipe, started = recipe.sequel, now
        challenger = train(recipe)
        if _least_loss(challenger) >= _least_loss(trained):
            break
        trained = challenger
    return trained


def _least_loss(trained: Trained, epochs: int | None = None) -> float:
    """The networks' mean held-out loss, each at its best within so many epochs."""
    return fmean(min(history.validation_loss[:epochs], default=0) for history in trained.histories)


def _late_gain(trained: Trained, epochs: int) -> float:
    """By what factor the second half of the run lowered the held-out loss."""
    final = _least_loss(trained)
    return _least_loss(trained, epochs // 2) / final if final > 0 else 1.0
