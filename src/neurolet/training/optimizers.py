"""The optimizers by name."""

from collections.abc import Callable

from neurolet import checks
from neurolet.training.descent import SGD, Adam
from neurolet.training.run import Optimizer

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {"adam": Adam, "sgd": SGD}


def choose_optimizer(optimizer: str | Optimizer, name: str = "optimizer") -> Optimizer:
    if isinstance(optimizer, Optimizer):
        return optimizer
    return OPTIMIZERS[checks.one_of(name, optimizer, OPTIMIZERS)]()
