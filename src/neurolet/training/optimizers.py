"""The optimizers by name."""

from collections.abc import Callable
from functools import partial

from neurolet import checks
from neurolet.training.descent import SGD, Adam
from neurolet.training.full_batch import LBFGS, AdaptiveRate, Rprop
from neurolet.training.levenberg_marquardt import LM
from neurolet.training.perceptron import Perceptron
from neurolet.training.run import Optimizer

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "adam": Adam,
    "sgd": SGD,
    "momentum": partial(SGD, momentum=0.9),
    "nesterov": partial(SGD, momentum=0.9, nesterov=True),
    "adaptive": AdaptiveRate,
    "rprop": Rprop,
    "lbfgs": LBFGS,
    "lm": LM,
    "bayesian": partial(LM, bayesian=True),
    "perceptron": Perceptron,
    "pocket": partial(Perceptron, pocket=True),
    "thermal": partial(Perceptron, pocket=True, temperature=0.3),
}


def choose_optimizer(optimizer: str | Optimizer, name: str = "optimizer") -> Optimizer:
    if isinstance(optimizer, Optimizer):
        return optimizer
    return OPTIMIZERS[checks.one_of(name, optimizer, OPTIMIZERS)]()
