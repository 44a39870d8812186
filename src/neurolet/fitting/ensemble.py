"""Training the deep networks for a stage: on this machine's threads, or on a cluster."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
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

Train = Callable[[Config, list[Member]], list[Member]]  # a stage, after the members of the last


@contextmanager
def trainer_for(data: TrainingData, run: Run) -> Iterator[Train]:
    if client := cluster.current_client():
        with cluster.Workers(client, data) as workers:
            yield partial(_share_out, workers, run=run)
    else:
        yield lambda stage, start: train_networks(data, stage, range(stage.n_networks), start, run)


def train_networks(
    data: TrainingData, config: Config, indices: Sequence[int], start: list[Member], run: Run
) -> list[Member]:
    """Some of an ensemble's networks. Each is the same whichever others are trained beside it."""
    table = data.table
    n_jobs = max(1, run.n_threads // len(indices))
    n_windows = config.max_iter * data.n_windows
    trainers = {
        index: run.checkpoint.restore(config, index, n_jobs)
        or Trainer.new(table, config, data.seed, index, n_jobs, start)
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

    first = min((t.n_windows for t in trainers.values() if t.progress < 1), default=n_windows)
    with ExitStack() as stack:
        for trainer in trainers.values():
            stack.enter_context(trainer.engine)
        for window, stop in stack.enter_context(closing(data.windows(first, n_windows))):
            if not (learning := [index for index in indices if trainers[index].progress < 1]):
                break
            examples = (
                validation if window is table else window.examples(net, config.label_smoothing)
            )
            jobs = [learn(index, window, examples, stop) for index in learning]
            interleave(jobs, run.n_threads, report)
    weight = 1 / config.n_networks
    return [
        Member(
            t.finish(), weight, start[i].history.then(t.history) if start else t.history, folds[i]
        )
        for i, t in trainers.items()
    ]


def _share_out(
    workers: cluster.Workers, config: Config, start: list[Member], run: Run
) -> list[Member]:
    threads = list(workers.threads.values()) or [1]
    seconds = run.deadline - time.monotonic()
    shares = np.array_split(range(config.n_networks), min(len(threads), config.n_networks))
    jobs = [(config, share.tolist(), start, min(threads), seconds) for share in shares]
    return sum(workers.map(_train_share, jobs, run.report), [])


def _train_share(
    data: TrainingData,
    config: Config,
    indices: list[int],
    start: list[Member],
    n_threads: int,
    seconds: float,
) -> list[Member]:
    deadline = time.monotonic() + seconds
    run = Run(n_threads, deadline, cluster.stop_if_cancelled, Checkpoint(None, config))
    with copy.copy(data) as own:
        return train_networks(own, config, indices, start, run)
