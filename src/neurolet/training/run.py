"""What `train` hands to an optimizer, and what an optimizer must offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurolet.network.base import BaseNetwork
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.training.penalties import Penalty
from neurolet.training.schedules import Schedule

State = dict[str, Any]  # a network's `training_state`


@dataclass
class TrainingRun:
    """One call of `train`, checked.

    `state` is `net.training_state`: plain numbers and arrays, with "seed", "epoch" (epochs done)
    and "horizon" (the epoch at which a schedule ends). An optimizer keeps there all that it needs
    to resume. It calls `end_epoch(loss)` after each epoch, and stops when that returns True.
    """

    net: Network
    examples: Examples
    state: State
    end_epoch: Callable[[float], bool]
    movable: np.ndarray  # False for each parameter that is cut or frozen
    batch_size: int | None  # None leaves it to the optimizer
    shuffle: bool
    schedule: Schedule | None
    penalty: Penalty | None
    dropout: float
    input_noise: float
    n_jobs: int | None


class Optimizer(ABC):
    @abstractmethod
    def fit(self, run: TrainingRun) -> None:
        """Change `run.net.parameters`, epoch after epoch, until told to stop or converged."""


def require_slopes(net: BaseNetwork) -> None:
    for name in {"step", "sign"}.intersection(net.activations):
        raise ValueError(
            f"{name} units have no slope, so a gradient rule cannot train them: use sigmoid or "
            'tanh units, optimizer="perceptron" for a single layer, or grow()'
        )
