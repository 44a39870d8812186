"""Training the default ensemble, stage by stage: on this machine's threads, or on a cluster."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from neurolet import cluster
from neurolet.fitting.checkpoint import Checkpoint, Run
from neurolet.fitting.table import Table, TrainingData
from neurolet.fitting.trainer import Clock, Trainer, interleave
from neurolet.model.config import Config
from neurolet.model.ensemble import Member
from neurolet.network.examples import Examples

NEXT_STAGE_COST = 5  # times the time of the stage before it, roughly


def train_ensemble(data: TrainingData, config: Config, run: Run) -> tuple[list[Member], Config]:
    """The members, and the stage that made them."""
    if not (client := cluster.current_client()):
        return _best_stage(config, partial(train_networks, data, run=run), run.deadline)
    with cluster.Workers(client, data) as workers:
        return _best_stage(config, partial(_share_out, workers, run=run), run.deadline)


def _best_stage(
    config: Config, train: Callable[[Config, range], list[Member]], deadline: float
) -> tuple[list[Member], Config]:
    """The next stage is tried only where the first shows that it would pay."""
    started = time.monotonic()
    first = train(config, range(config.n_networks))
    now = time.monotonic()
    if (
        not config.next_stage
        or _late_gain(first, config.max_iter) <= config.underfitting
        or now + NEXT_STAGE_COST * (now - started) > deadline
    ):
        return first, config
    following = replace(config.next_stage, random_state=config.random_state)
    second = train(following, range(following.n_networks))
    return (second, following) if _least_loss(second) < _least_loss(first) else (first, config)


def _least_loss(members: list[Member], epochs: int | None = None) -> float:
    """The networks' mean validation loss, each at its best within so many epochs."""
    return fmean(min(member.history.validation_loss[:epochs], default=0) for member in members)


def _late_gain(members: list[Member], epochs: int) -> float:
    """By what factor the second half of the run lowered the validation loss."""
    final = _least_loss(members)
    return _least_loss(members, epochs // 2) / final if final > 0 else 1.0


def train_networks(
    data: TrainingData, config: Config, indices: Sequence[int], run: Run
) -> list[Member]:
    """Some of an ensemble's networks. Each is the same whichever others are trained beside it."""
    table = data.table
    n_jobs = max(1, run.n_threads // len(indices))
    n_windows = config.max_iter * data.n_windows
    trainers = {
        index: run.checkpoint.restore(config, index, n_jobs)
        or Trainer.new(table, config, data.seed, index, n_jobs)
        for index in indices
    }
    folds = {index: table.fold_for(index) for index in indices}
    clocks = {index: Clock(run.deadline) for index in indices}
    net = trainers[indices[0]].net
    validation = table.examples(net, config.label_smoothing)

    def learn(index: int, window: Table, examples: Examples, stop: int) -> Iterator[None]:
        trainer = trainers[index]
        rows = window.split(folds[index])[0]
        held_out = np.flatnonzero(table.folds == folds[index])
        while trainer.progress < 1 and trainer.n_windows < stop:
            yield from trainer.learn_window(examples, rows, n_windows, clocks[index])
            if trainer.progress == 1 or trainer.n_windows % data.n_windows == 0:
                trainer.end_epoch(validation, held_out)
            run.checkpoint.offer(trainer, index)

    def report() -> None:
        run.report(fmean(trainer.progress for trainer in trainers.values()))

    start = min((t.n_windows for t in trainers.values() if t.progress < 1), default=n_windows)
    with ExitStack() as stack:
        for trainer in trainers.values():
            stack.enter_context(trainer.engine)
        for window, stop in stack.enter_context(closing(data.windows(start, n_windows))):
            if not (learning := [index for index in indices if trainers[index].progress < 1]):
                break
            examples = (
                validation if window is table else window.examples(net, config.label_smoothing)
            )
            jobs = [learn(index, window, examples, stop) for index in learning]
            interleave(jobs, run.n_threads, report)
    weight = 1 / config.n_networks
    return [Member(t.finish(), weight, t.history, folds[index]) for index, t in trainers.items()]


def _share_out(workers: cluster.Workers, config: Config, indices: range, run: Run) -> list[Member]:
    threads = list(workers.threads.values()) or [1]
    seconds = run.deadline - time.monotonic()
    shares = np.array_split(indices, min(len(threads), len(indices)))
    jobs = [(config, share.tolist(), min(threads), seconds) for share in shares]
    return sum(workers.map(_train_share, jobs, run.report), [])


def _train_share(
    data: TrainingData, config: Config, indices: list[int], n_threads: int, seconds: float
) -> list[Member]:
    deadline = time.monotonic() + seconds
    run = Run(n_threads, deadline, cluster.stop_if_cancelled, Checkpoint(None, config))
    with copy.copy(data) as own:
        return train_networks(own, config, indices, run)
