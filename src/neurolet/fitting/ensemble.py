"""Training the deep networks for a stage: on this machine's threads, or on a cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from neurolet import cluster
from neurolet.fitting.checkpoint import Checkpoint, Run
from neurolet.fitting.replicas import Arrays
from neurolet.fitting.table import Table, TrainingData
from neurolet.fitting.trainer import Clock, Trainer, interleave
from neurolet.model.config import Config
from neurolet.model.ensemble import Member
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.parallel import row_threads

Train = Callable[[Config, list[Member]], list[Member]]  # a stage, after the members of the last


@contextmanager
def trainer_for(data: TrainingData, run: Run) -> Iterator[Train]:
    if client := cluster.current_client():
        with cluster.Workers(client, data) as workers:
            yield partial(_share_out, workers, run=run)
    else:
        yield lambda stage, start: train_networks(data, stage, range(stage.n_networks), start, run)


def train_networks(
    data: TrainingData,
    config: Config,
    indices: Sequence[int],
    start: list[Member],
    run: Run,
    crew: Sequence[Callable[..., cluster.Assistant]] = (),
) -> list[Member]:
    """Some of an ensemble's networks. Each is the same whichever others are trained beside it.

    A `crew` of other workers shares the replicas of a single network.
    """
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
        for engage in crew:
            assistant = stack.enter_context(engage(_assist, config, net.copy(), n_jobs))
            assert trainer.replicas
            trainer.replicas.assistants.append(partial(_ask, assistant, trainer))
        validation = table.examples(net, config.label_smoothing)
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
    """Networks go to workers of their own. Any workers left over join their crews."""
    threads = workers.threads
    n_threads = min(threads.values(), default=1)
    n_shares = min(len(threads) or 1, config.n_networks)
    spare = [*threads][n_shares : n_shares * -(-config.n_replicas // n_threads)]
    crews = [partial(cluster.Assistant, worker, workers.key) for worker in spare]
    seconds = run.deadline - time.monotonic()
    jobs = [
        (config, share.tolist(), start, n_threads, seconds, crews[i::n_shares])
        for i, share in enumerate(np.array_split(range(config.n_networks), n_shares))
    ]
    return sum(workers.map(_train_share, jobs, run.report), [])


def _train_share(
    data: TrainingData,
    config: Config,
    indices: list[int],
    start: list[Member],
    n_threads: int,
    seconds: float,
    crew: list[Callable[..., cluster.Assistant]],
) -> list[Member]:
    deadline = time.monotonic() + seconds
    run = Run(n_threads, deadline, cluster.stop_if_cancelled, Checkpoint(None, config))
    with row_threads(n_threads):
        return train_networks(data, config, indices, start, run, crew)


def _ask(assistant: cluster.Assistant, trainer: Trainer, *work: object) -> Callable[[], Arrays]:
    return assistant.ask(trainer.n_windows, *work)


def _assist(data: TrainingData, config: Config, net: Network, n_threads: int) -> Callable:
    """On another worker: follow a trainer through the windows, and take some of its replicas."""
    replicas = Trainer(net, config, n_threads).replicas
    assert replicas
    windows = data.windows(0, config.max_iter * data.n_windows)
    coming = ((window.examples(net, config.label_smoothing), stop) for window, stop in windows)
    examples, stop = next(coming)

    def learn(n_windows: int, *work: Any) -> Arrays:
        nonlocal examples, stop
        while stop < n_windows:
            examples, stop = next(coming)
        return replicas.learn_for_another(examples, *work)

    return learn
