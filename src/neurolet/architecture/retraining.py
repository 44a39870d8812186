"""Retraining a network after a round of pruning."""

import math
from dataclasses import dataclass

import numpy as np

from neurolet.architecture.surgery import compact
from neurolet.architecture.task import misclassified
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.training import gauss_newton
from neurolet.training.descent import BatchRule
from neurolet.training.levenberg_marquardt import LM
from neurolet.training.loop import train
from neurolet.training.optimizers import choose_optimizer
from neurolet.training.penalties import Penalty
from neurolet.training.run import Optimizer

DECAY = 0.02  # the default penalty's strength, times the number of rows
LARGEST_PENALTY = 0.05  # large weights may only mean small inputs
LM_WORK = 5e7
FULL_BATCH_WORK = 2e7  # multiplications in an epoch, up to which each rule pays


def weak_decay(net: Network, examples: Examples) -> Penalty | None:
    """On classes that can be told apart, weights would grow until the loss had no curvature."""
    if not _classifies(net, examples):
        return None
    size = Penalty("decay", 1).value(net) + 1
    return Penalty("decay", min(DECAY / examples.n_rows, LARGEST_PENALTY / size))


def _classifies(net: Network, examples: Examples) -> bool:
    targets = examples.targets
    return net.output in ("sigmoid", "tanh", "softmax") and bool(
        (targets == np.rint(targets)).all()
    )


@dataclass
class Retrainer:
    """Retrains and scores the networks of one pruning run."""

    examples: Examples
    validation: tuple | None
    optimizer: Optimizer | None
    epochs: int | None
    penalty: Penalty | None
    n_jobs: int | None
    random: np.random.Generator

    def objective(self, net: Network) -> float:
        value = Engine(net).loss(self.examples) + (self.penalty.value(net) if self.penalty else 0)
        return value if math.isfinite(value) else math.inf

    def error(self, net: Network) -> float:
        examples = self.examples
        if self.validation:
            examples = examples.like(net, *self.validation)
        targets = examples.targets
        if not _classifies(net, examples):
            return Engine(net).loss(examples)
        wrong = misclassified(net.predict(examples.X, n_jobs=self.n_jobs), targets, net.output)
        return float(np.average(wrong, weights=examples.sample_weight))

    def retrained(self, net: Network) -> Network:
        net = compact(net)
        examples = self.examples
        optimizer, epochs = self._rule(net)
        by_batches = isinstance(optimizer, BatchRule)
        trained = net.copy()
        train(
            trained,
            examples.X,
            examples.targets,
            loss=examples.loss,
            optimizer=optimizer,
            epochs=epochs if self.epochs is None else self.epochs,
            batch_size=64 if by_batches else None,
            schedule="cosine" if by_batches else None,
            sample_weight=examples.sample_weight,
            penalty=self.penalty,
            validation=self.validation,
            patience=10 if self.validation else None,
            n_jobs=self.n_jobs,
            random_state=self.random,
        )
        return min(trained, net, key=self.objective)

    def _rule(self, net: Network) -> tuple[Optimizer, int]:
        """The fastest rule for a network of this size, and enough epochs for it."""
        n_rows = self.examples.n_rows
        optimizer = self.optimizer
        if optimizer is None:
            lm_work = (n_rows * net.sizes[-1] + net.n_parameters) * net.n_parameters**2
            if lm_work <= LM_WORK and self.examples.goal.loss in gauss_newton.LOSSES:
                optimizer = LM(tolerance=1e-9)
            else:
                small = n_rows * len(net.mask) <= FULL_BATCH_WORK
                optimizer = choose_optimizer("lbfgs" if small else "adam")
        if isinstance(optimizer, BatchRule):
            return optimizer, int(np.clip(100_000 // n_rows, 2, 200))
        return optimizer, 40 if isinstance(optimizer, LM) else 100
