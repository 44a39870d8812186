"""Gradient descent by batches: SGD and Adam."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurolet import checks
from neurolet.kernels import layout
from neurolet.kernels.layout import Plan, Rule
from neurolet.kernels.sweep import shuffle
from neurolet.network.base import BaseNetwork
from neurolet.network.engine import Engine, new_clock
from neurolet.network.examples import Examples
from neurolet.network.memory import allocate, with_slack
from neurolet.network.monotonic import bounds
from neurolet.network.structure import LOOKUPS, Group
from neurolet.training.penalties import Penalty
from neurolet.training.run import Optimizer, State, TrainingRun, require_slopes
from neurolet.training.schedules import Schedule

DEFAULT_BATCH_SIZE = 32
RateMultipliers = Callable[[Group], tuple[float, float]]


class BatchRule(Optimizer):
    """An optimizer that the compiled loop carries out."""

    learning_rate: float
    weight_decay: float

    @abstractmethod
    def settings(self) -> tuple[int, float, float, float]:
        """The kernel's rule, β₁, β₂ and ε."""

    def fit(self, run: TrainingRun) -> None:
        examples = run.examples
        state = run.state
        batch_size = min(run.batch_size or DEFAULT_BATCH_SIZE, examples.n_rows)
        with Engine(run.net, batch_size, run.n_jobs) as engine:
            descent = Descent(
                engine,
                self,
                state,
                batch_size,
                schedule=run.schedule,
                dropout=run.dropout,
                input_noise=run.input_noise,
                penalty=run.penalty,
                movable=run.movable,
            )
            rows = np.arange(examples.n_rows)
            stop = False
            while not stop:
                epoch = state["epoch"]
                horizon = state["horizon"]
                order = descent.shuffled(rows, epoch) if run.shuffle else rows
                stop = run.end_epoch(
                    descent.sweep(examples, order, epoch / horizon, (epoch + 1) / horizon)
                )


@dataclass(frozen=True)
class Adam(BatchRule):
    """Adam, with decoupled weight decay (AdamW).

    Args:
        learning_rate: About the most that a step moves a parameter.
        beta_1: The share of the gradient's running mean that each step keeps.
        beta_2: The same for its running mean square.
        epsilon: Added to the root of the mean square, to keep a step finite.
        weight_decay: Each step, weights lose `learning_rate × weight_decay` of themselves.
    """

    learning_rate: float = 1e-3
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        checks.number("learning_rate", self.learning_rate)
        checks.number("beta_1", self.beta_1, below=1)
        checks.number("beta_2", self.beta_2, below=1)
        checks.number("epsilon", self.epsilon, positive=True)
        checks.number("weight_decay", self.weight_decay)

    def settings(self) -> tuple[int, float, float, float]:
        return layout.ADAM, float(self.beta_1), float(self.beta_2), float(self.epsilon)


@dataclass(frozen=True)
class SGD(BatchRule):
    """Gradient descent: v = momentum × v + gradient, then w -= learning_rate × v.

    Args:
        learning_rate: The multiple of the velocity v that a step takes.
        momentum: The share of v that each step keeps.
        nesterov: Step along gradient + momentum × v in place of v.
        weight_decay: Each step, weights lose `learning_rate × weight_decay` of themselves.
    """

    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        checks.number("learning_rate", self.learning_rate)
        checks.number("momentum", self.momentum, below=1)
        checks.number("weight_decay", self.weight_decay)

    def settings(self) -> tuple[int, float, float, float]:
        return layout.NESTEROV if self.nesterov else layout.SGD, float(self.momentum), 0.0, 0.0


def uniform_multipliers(group: Group) -> tuple[float, float]:
    """One rate for all parameters, and decay for all but biases and gains."""
    return 1.0, float(group.kind not in ("biases", "gains"))


class Descent:
    """A batch rule at work on one network. All that it remembers is in `state`.

    `schedule` scales the rate as a run goes on, and `decay_schedule` scales dropout and decay.
    `rate_multipliers` gives each group of parameters its own multiples of the rate and the decay.
    """

    def __init__(
        self,
        engine: Engine,
        optimizer: BatchRule,
        state: State,
        batch_size: int,
        *,
        schedule: Schedule | None = None,
        decay_schedule: Schedule | None = None,
        dropout: float = 0.0,
        input_noise: float = 0.0,
        penalty: Penalty | None = None,
        movable: np.ndarray | None = None,
        rate_multipliers: RateMultipliers = uniform_multipliers,
    ) -> None:
        net = engine.net
        require_slopes(net)
        self.engine = engine
        self.state = state
        self.batch_size = batch_size
        self.schedule = schedule
        self.decay_schedule = decay_schedule
        self.penalty = penalty
        self.input_noise = float(input_noise)
        rate = optimizer.learning_rate
        self._step = np.array([[rate, rate * optimizer.weight_decay, dropout]], float)
        self._clock = state["clock"] = np.array(state.get("clock", new_clock()), float).reshape(4)
        movable = net.mask if movable is None else movable
        none = np.empty(0, net.dtype)
        lower = upper = none
        if net.directions is not None:
            lower, upper = (with_slack(bound, net.dtype) for bound in bounds(net))
        kind, beta_1, beta_2, epsilon = optimizer.settings()
        self._rule = Rule(
            kind,
            beta_1,
            beta_2,
            epsilon,
            means=self._moments("means") if kind == layout.ADAM or beta_1 else none,
            squares=self._moments("squares") if kind == layout.ADAM else none,
            multipliers=_multipliers(net, rate_multipliers, movable),
            movable=none if movable.all() else with_slack(movable, net.dtype),
            penalties=with_slack(np.zeros(len(movable)), net.dtype) if penalty else none,
            lower=lower,
            upper=upper,
        )

    def _moments(self, name: str) -> np.ndarray:
        """Move an array of the state to where the kernels can use it."""
        size = len(self.engine.net.mask)
        storage = allocate(size, self.engine.net.dtype)
        if name in self.state:
            storage[:size] = self.state[name]
        self.state[name] = storage[:size]
        return storage

    def shuffled(self, rows: np.ndarray, epoch: int) -> np.ndarray:
        order = rows.astype(np.int64)
        shuffle(order, self.state["seed"], epoch)
        return order

    def sweep(
        self, examples: Examples, order: np.ndarray, start: float = 0.0, end: float = 1.0
    ) -> float:
        """Learn from rows `order` while progress goes from `start` to `end`; return their loss.

        A sweep that was interrupted goes on from its last whole batch.
        """
        net = self.engine.net
        steps = self._step
        if self.schedule or self.decay_schedule:
            n_steps = -(-len(order) // self.batch_size)
            progress = np.minimum(start + (end - start) / n_steps * (np.arange(n_steps) + 0.5), 1)
            steps = steps.repeat(n_steps, axis=0)
            if self.schedule:
                steps[:, :2] *= np.reshape(self.schedule(progress), (-1, 1))
            if self.decay_schedule:
                steps[:, 1:] *= self.decay_schedule(progress)[:, None]
        if self.penalty:
            self._rule.penalties[: len(net.mask)] = self.penalty.coefficients(net)
        done = int(self._clock[layout.ROWS_DONE]) // self.batch_size * self.batch_size
        plan = Plan(
            order, self.batch_size, steps, self.input_noise, self.state["seed"], self._clock
        )
        loss = self.engine.run(examples, self._rule, plan, done if 0 <= done < len(order) else 0)
        self._clock[layout.ROWS_DONE] = 0
        return loss + (self.penalty.value(net) if self.penalty else 0)


def _multipliers(
    net: BaseNetwork, rate_multipliers: RateMultipliers, movable: np.ndarray
) -> np.ndarray:
    layers = np.zeros((len(net.sizes), 3, 2))
    lookups: list[float] = []
    for group in net.structure.groups:
        multiples = rate_multipliers(group) if group.of(movable).any() else (0.0, 0.0)
        if group.kind in LOOKUPS:
            lookups.extend(multiples)
        else:
            layers[group.layer, ("weights", "biases", "gains").index(group.kind)] = multiples
    return np.concatenate([layers.ravel(), lookups])
