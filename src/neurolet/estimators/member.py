"""One network of an ensemble, in training."""

from functools import partial

import numpy as np

from neurolet.estimators.recipe import Recipe
from neurolet.estimators.start import pace
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.training.descent import Adam, Descent
from neurolet.training.divergence import check_progress
from neurolet.training.history import History
from neurolet.training.schedules import flat_cosine, warm_cosine


class Member:
    """Learns by the recipe, from whatever rows it is given, and remembers its best weights.

    `progress` runs from 0 to 1. The optimizer's state is `net.training_state`.
    """

    def __init__(self, net: Network, recipe: Recipe, n_jobs: int = 1) -> None:
        self.net, self.history, self.progress = net, History(), 0.0
        self.best: np.ndarray | None = None
        self.engine = Engine(net, recipe.batch_size, n_jobs)
        x = recipe.extra or {}
        self.descent = Descent(
            self.engine,
            Adam(
                recipe.rate, x.get("b1", 0.9), x.get("b2", 0.95), weight_decay=recipe.weight_decay
            ),
            net.training_state,
            recipe.batch_size,
            schedule=x.get("schedule", warm_cosine),
            fade=x.get("fade", flat_cosine),
            dropout=recipe.dropout,
            input_noise=recipe.input_noise,
            pace=partial(pace, x=x),
        )
        self._loss_sum, self._n_rows = 0.0, 0

    def learn(self, examples: Examples, order: np.ndarray, until: float) -> None:
        """Learn from rows `order`, while progress goes on to `until`."""
        self._loss_sum += len(order) * self.descent.sweep(examples, order, self.progress, until)
        self._n_rows += len(order)
        self.progress = until

    def end_epoch(self, validation_loss: float | None) -> None:
        if self.history.record(self._loss_sum / self._n_rows, validation_loss):
            self.best = self.net.parameters.copy()
        self._loss_sum, self._n_rows = 0.0, 0
        check_progress(self.net, self.history.loss)

    def finish(self) -> None:
        """Keep the best epoch's weights, and let go of the optimizer's state."""
        if self.best is not None:
            self.net.parameters[:] = self.best
        self.net.training_state = {}
