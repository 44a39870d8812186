"""One network of an ensemble, in training."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np

from neurolet.fitting.initialisation import new_network, rate_multipliers
from neurolet.fitting.replicas import Replicas
from neurolet.fitting.table import Table
from neurolet.model.config import Config
from neurolet.model.ensemble import Member
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.parallel import Team
from neurolet.plain_data import Data
from neurolet.training.descent import Adam, Descent
from neurolet.training.divergence import check_progress
from neurolet.training.history import History
from neurolet.training.schedules import flat_cosine, warm_cosine

PATIENCE = 3  # epochs
STEPS_IN_A_CHUNK = 128
STEPS_IN_FIRST_CHUNK = 6  # the average must be brought up to date often while weights move fast
STEPS_BETWEEN_MEETINGS = 32  # of replicas, at least; 128 from the start loses 1% of accuracy
FEWEST_CHUNKS = 32  # however late it is; fewer would not make a model


class Trainer:
    """Learns from whatever rows it is given, a chunk of steps at a time.

    What is validated and kept is a running average of the weights over the last quarter or so of
    the training so far. It shows what a run that ended now would reach, so a noisy table, which is
    at its best long before the rate has fallen, need not be trained to the end.

    `progress` runs from 0 to 1. The optimizer's state is `net.training_state`.
    """

    _STATE = ("progress", "n_windows", "rows_learned", "average", "best", "_loss_sum", "_n_rows")

    def __init__(
        self, net: Network, config: Config, n_jobs: int = 1, movable: np.ndarray | None = None
    ) -> None:
        self.net = net
        self.config = config
        self.history = History()
        self.progress = self._loss_sum = 0.0
        self.n_windows = self.rows_learned = self._n_rows = 0
        self.average = net.parameters.copy()
        self.best: np.ndarray | None = None
        self.descent = _descent(config, n_jobs, movable, net)
        self.engine = self.descent.engine
        self.replicas = None
        if config.n_replicas > 1:
            descent_for = partial(_descent, config, 1, movable)
            self.replicas = Replicas(net, config.n_replicas, descent_for, n_jobs)

    @classmethod
    def new(
        cls,
        table: Table,
        config: Config,
        seed: int,
        index: int,
        n_jobs: int = 1,
        start: Sequence[Member] = (),
    ) -> Self:
        """The trainer of network `index`, which goes on from that one of `start`, if given."""
        random = np.random.default_rng([seed, index, len(start) and len(start[index].history.loss)])
        rows = table.split(table.fold_for(index))[0]
        net = new_network(table, config, rows, random, start[index].network if start else None)
        net.training_state["seed"] = int(random.integers(2**53))
        return cls(net, config, n_jobs)

    def learn_window(
        self, examples: Examples, rows: np.ndarray, n_windows: int, clock: "Clock"
    ) -> Iterator[None]:
        """Learn one of `n_windows` windows in a random order, pausing after each chunk.

        If the deadline would be missed, the schedule is hurried so that it still ends properly.
        """
        batch_size = self.config.batch_size * self.config.n_replicas
        order = self.descent.shuffled(rows, self.n_windows)
        self.n_windows += 1
        rows_later = (n_windows - self.n_windows) * len(rows)
        at_ease = self.replicas and self.config.time_limit == np.inf
        fewest = STEPS_BETWEEN_MEETINGS if at_ease else STEPS_IN_FIRST_CHUNK
        while len(order) and self.progress < 1:
            n_steps = self.rows_learned // batch_size // 16
            chunk = order[: min(max(n_steps, fewest), STEPS_IN_A_CHUNK) * batch_size]
            left = 1 - self.progress
            planned = left * (len(chunk) / (len(order) + rows_later))
            hurried = min(left * clock.share_of_time_left(len(chunk)), 1 / FEWEST_CHUNKS)
            self.learn(examples, chunk, 1 - max(0, left - max(planned, hurried)))
            order = order[len(chunk) :]
            yield

    def learn(self, examples: Examples, order: np.ndarray, until: float) -> None:
        """Learn from rows `order`, while progress goes on to `until`."""
        learner = self.replicas or self.descent
        self._loss_sum += len(order) * learner.sweep(examples, order, self.progress, until)
        self._n_rows += len(order)
        self.rows_learned += len(order)
        # Near the end the falling rate does the averaging.
        share = 4 * (1 - self.progress / until) + until**8
        self.average += min(share, 1) * (self.net.parameters - self.average)
        self.progress = until

    def end_epoch(self, examples: Examples, held_out: np.ndarray) -> None:
        """Validate the average on rows `held_out`, if any, and stop if it has long got worse."""
        loss = self._loss_sum / max(self._n_rows, 1)
        self._loss_sum = self._n_rows = 0
        if self.history.record(loss, self._validate(examples, held_out) if len(held_out) else None):
            self.best = self.average.copy()
        check_progress(self.net, self.history.loss)
        best = self.history.best_epoch
        losses = self.history.validation_loss
        if (
            best is not None
            and self.history.epochs_since_best > best + PATIENCE
            and min(losses[-PATIENCE:]) > min(self.config.overfitting, 1e9) * losses[best]
        ):
            self.progress = 1.0

    def _validate(self, examples: Examples, rows: np.ndarray) -> float:
        latest = self.net.parameters.copy()
        self.net.parameters[:] = self.average
        loss = self.engine.loss(examples, rows)
        self.net.parameters[:] = latest
        return loss

    def finish(self) -> Network:
        """The network with its best epoch's weights, and without the optimizer's state."""
        if self.best is not None and self.config.keeps_best:
            self.net.parameters[:] = self.best
        self.net.training_state = {}
        return self.net

    def to_data(self) -> Data:
        state = {name: getattr(self, name) for name in self._STATE}
        return {"net": self.net.to_data(), "history": vars(self.history), "state": state}

    @classmethod
    def from_data(cls, data: Data, config: Config, n_jobs: int) -> Self:
        trainer = cls(Network.from_data(data["net"]), config, n_jobs)
        vars(trainer).update(data["state"], history=History(**data["history"]))
        return trainer


def _descent(config: Config, n_jobs: int, movable: np.ndarray | None, net: Network) -> Descent:
    return Descent(
        Engine(net, config.batch_size, n_jobs),
        Adam(config.learning_rate_init, 0.9, 0.985, config.epsilon, config.weight_decay),
        net.training_state,
        config.batch_size,
        schedule=warm_cosine,
        decay_schedule=flat_cosine,
        dropout=config.dropout,
        input_noise=config.input_noise,
        movable=movable,
        rate_multipliers=partial(rate_multipliers, config),
    )


class Clock:
    """Measures a trainer's speed. The first chunk does not count, since it may have to compile."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._times: list[float] = []
        self._n_rows = 0

    def share_of_time_left(self, n_rows: int) -> float:
        """How much of the time before the deadline a chunk of this many rows will take."""
        now = time.monotonic()
        if len(self._times) < 2:
            self._times.append(now)
            self._deadline += now - self._times[0]
            self._n_rows = 0
        seconds = (now - self._times[-1]) * n_rows / max(self._n_rows, 1)
        self._n_rows += n_rows
        return seconds / max(self._deadline - now, 1e-9)


def interleave(
    jobs: list[Iterator[None]], n_threads: int, after_chunk: Callable[[], None] = lambda: None
) -> None:
    """Advance the jobs in rotation, so that they keep all the threads busy to the end."""
    waiting = deque(jobs)
    stopped: list[bool] = []

    def work(thread: int) -> None:
        while not stopped:
            try:
                current = waiting.popleft()
            except IndexError:
                return
            if next(current, "finished") is None:
                waiting.append(current)
            if thread == 0:
                after_chunk()

    with Team(min(n_threads, len(jobs))) as team:
        team.run(work, abort=lambda: stopped.append(True))
