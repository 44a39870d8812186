"""What the rules that are not compiled into the engine share."""

import numpy as np
from numpy.typing import ArrayLike

from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.parallel import Threaded
from neurolet.training.run import State, TrainingRun, require_slopes


def refuse(run: TrainingRun, rule: str, *options: str) -> None:
    """Raise if the run sets any of these options, which `rule` cannot honour."""
    for option in options:
        if getattr(run, option):
            raise ValueError(f'{rule} cannot use {option}: leave it out, or use "adam" or "sgd"')


def remembered(state: State, name: str, initial: ArrayLike) -> np.ndarray:
    """A float64 array of the training state, which starts as `initial`."""
    array = state[name] = np.array(state.get(name, initial), float)
    if array.shape != np.shape(initial):
        raise ValueError(
            f"cannot resume: the training state's {name} has shape {array.shape}, not "
            f"{np.shape(initial)}; parameters were cut or frozen since, so leave out resume"
        )
    return array


class Objective(Threaded):
    """The loss on all rows, plus the penalty, as a function of the movable parameters.

    Each call leaves the network at the point that it was given. Use it in a `with` block.
    `decay` adds half of itself times the sum of their squares, biases included.
    """

    def __init__(self, run: TrainingRun, rule: str) -> None:
        net = run.net
        n_rows = run.examples.n_rows
        require_slopes(net)
        refuse(run, rule, "schedule", "dropout", "input_noise")
        if run.batch_size is not None and run.batch_size < n_rows:
            raise ValueError(
                f"{rule} learns from all {n_rows} rows at once, not batch_size={run.batch_size}: "
                'leave it out, or use "adam" or "sgd"'
            )
        self.net = net
        self.examples = run.examples
        self.penalty = run.penalty
        self.decay = 0.0
        self.engine = Engine(net, n_rows, run.n_jobs)
        self.team = self.engine.team
        self._free = np.flatnonzero(run.movable)

    @property
    def point(self) -> np.ndarray:
        return self.net.parameters[self._free].astype(float)

    def move_to(self, point: np.ndarray) -> None:
        with np.errstate(over="ignore"):  # a trial step may be too large for float32
            self.net.parameters[self._free] = point

    def coefficients(self) -> np.ndarray:
        """The gradient of the penalty and the decay is this times the point."""
        if self.penalty is None:
            return np.full(len(self._free), self.decay)
        return self.penalty.coefficients(self.net)[self._free].astype(float) + self.decay

    def value(self, point: np.ndarray) -> float:
        self.move_to(point)
        return self.engine.loss(self.examples) + self._regularisation()

    def value_and_gradient(
        self, point: np.ndarray, examples: Examples | None = None
    ) -> tuple[float, np.ndarray]:
        self.move_to(point)
        loss, gradient = self.engine.gradient(examples or self.examples)
        gradient = gradient[self._free].astype(float)
        if self.penalty or self.decay:
            gradient += self.coefficients() * point
        return loss + self._regularisation(), gradient

    def _regularisation(self) -> float:
        decay = self.decay / 2 * float(np.square(self.point).sum()) if self.decay else 0.0
        return decay + self.penalty.value(self.net) if self.penalty else decay
