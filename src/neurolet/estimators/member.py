"""One network of an ensemble, in training."""

from functools import partial

import numpy as np

from neurolet.estimators.problem import Problem
from neurolet.estimators.recipe import Recipe
from neurolet.estimators.start import new_network, pace
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.training.descent import Adam, Descent
from neurolet.training.divergence import check_progress
from neurolet.training.history import History
from neurolet.training.schedules import flat_cosine, warm_cosine

PATIENCE = 3  # epochs


class Member:
    """Learns by the recipe, from whatever rows it is given, and remembers its best weights.

    What is judged and kept is a running average of the weights over the last quarter or so of the
    training so far. It shows what a run that ended now would reach, so a noisy table, which is at
    its best long before the rate has fallen, need not be trained to the end.

    `progress` runs from 0 to 1. The optimizer's state is `net.training_state`.
    """

    def __init__(self, net: Network, recipe: Recipe, n_jobs: int = 1) -> None:
        self.net = net
        self.history = History()
        self.progress = 0.0
        self.lessons = self.rows_learned = 0
        self.average = net.parameters.copy()
        self.best: np.ndarray | None = None
        self.engine = Engine(net, recipe.batch_size, n_jobs)
        self.descent = Descent(
            self.engine,
            Adam(recipe.rate, 0.9, 0.985, weight_decay=recipe.weight_decay),
            net.training_state,
            recipe.batch_size,
            schedule=warm_cosine,
            decay_schedule=flat_cosine,
            dropout=recipe.dropout,
            input_noise=recipe.input_noise,
            rate_multipliers=partial(pace, recipe),
        )
        self._overfitting = min(recipe.overfitting, 1e9)
        self._loss_sum = 0.0
        self._n_rows = 0

    def learn(self, examples: Examples, order: np.ndarray, until: float) -> None:
        """Learn from rows `order`, while progress goes on to `until`."""
        self._loss_sum += len(order) * self.descent.sweep(examples, order, self.progress, until)
        self._n_rows += len(order)
        self.rows_learned += len(order)
        # Near the end the falling rate does the averaging.
        share = 4 * (1 - self.progress / until) + until**8
        self.average += min(share, 1) * (self.net.parameters - self.average)
        self.progress = until

    def end_epoch(self, examples: Examples, held_out: np.ndarray) -> None:
        """Judge the average on rows `held_out`, if any, and stop if it has long got worse."""
        loss = self._loss_sum / self._n_rows
        self._loss_sum = 0.0
        self._n_rows = 0
        if self.history.record(loss, self._judge(examples, held_out) if len(held_out) else None):
            self.best = self.average.copy()
        check_progress(self.net, self.history.loss)
        best = self.history.best_epoch
        losses = self.history.validation_loss
        if (
            best is not None
            and self.history.epochs_since_best > best + PATIENCE
            and min(losses[-PATIENCE:]) > self._overfitting * losses[best]
        ):
            self.progress = 1.0

    def _judge(self, examples: Examples, rows: np.ndarray) -> float:
        latest = self.net.parameters.copy()
        self.net.parameters[:] = self.average
        loss = self.engine.loss(examples, rows)
        self.net.parameters[:] = latest
        return loss

    def finish(self) -> None:
        """Keep the best epoch's weights, and let go of the optimizer's state."""
        if self.best is not None:
            self.net.parameters[:] = self.best
        self.net.training_state = {}


def new_member(problem: Problem, recipe: Recipe, seed: int, index: int, n_jobs: int) -> Member:
    random = np.random.default_rng([seed, index])
    net = new_network(problem, recipe, problem.split(index)[0], random)
    net.training_state["seed"] = int(random.integers(2**53))
    return Member(net, recipe, n_jobs)
