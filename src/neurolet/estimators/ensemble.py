"""Training an ensemble: on this machine's threads, or on a cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from neurolet import cluster
from neurolet.estimators.course import Course, take_turns
from neurolet.estimators.ladder import climb
from neurolet.estimators.member import Member, new_member
from neurolet.estimators.problem import Problem, Trained
from neurolet.estimators.recipe import Recipe
from neurolet.estimators.scale.checkpoint import Checkpoint

Report = Callable[[float], None]


class Run(NamedTuple):
    """How a fit goes, apart from its data and recipe. `deadline` is by `time.monotonic`."""

    seed: int
    n_threads: int
    deadline: float
    report: Report
    checkpoint: Checkpoint


# Trains some of an ensemble's networks. Each is the same whichever others are trained beside it.
Trainer = Callable[[Any, Recipe, Sequence[int], Run], Trained]


def fit_ensemble(train: Trainer, data: Any, recipe: Recipe, run: Run) -> Trained:
    if not (client := run.checkpoint.cluster_client()):
        return climb(recipe, lambda r: train(data, r, range(r.n_networks), run), run.deadline)
    with cluster.Workers(client, data) as workers:
        return climb(recipe, lambda r: _share_out(workers, train, r, run), run.deadline)


def _share_out(workers: cluster.Workers, train: Trainer, recipe: Recipe, run: Run) -> Trained:
    threads = list(workers.threads.values()) or [1]
    seconds = run.deadline - time.monotonic()
    shares = np.array_split(range(recipe.n_networks), min(len(threads), recipe.n_networks))
    jobs = [(train, recipe, s.tolist(), run.seed, min(threads), seconds) for s in shares]
    return Trained.joined(workers.map(_train_share, jobs, run.report))


def _train_share(
    data: Any,
    train: Trainer,
    recipe: Recipe,
    indices: list[int],
    seed: int,
    n_threads: int,
    seconds: float,
) -> Trained:
    run = Run(seed, n_threads, time.monotonic() + seconds, cluster.stop_if_cancelled, Checkpoint())
    return train(data, recipe, indices, run)


def train_in_memory(problem: Problem, recipe: Recipe, indices: Sequence[int], run: Run) -> Trained:
    """Each network learns from its own split."""

    def epochs(index: int, member: Member) -> Iterator[None]:
        course = Course(member, recipe.epochs, run.deadline)
        (rows, held_out) = problem.split(index)
        while member.progress < 1:
            yield from course.lesson(examples, rows)
            member.end_epoch(examples, held_out)
            run.checkpoint.offer(recipe, {index: member})

    with enrolled(problem, recipe, indices, run) as members:
        examples = problem.examples(members[indices[0]].net, recipe.smoothing)
        advance(members, [epochs(*pair) for pair in members.items()], run)
    return finished(members)


@contextmanager
def enrolled(
    problem: Problem, recipe: Recipe, indices: Sequence[int], run: Run
) -> Iterator[dict[int, Member]]:
    """The members by index, new or from the checkpoint, with their threads at the ready."""
    n_jobs = max(1, run.n_threads // len(indices))
    members = {
        index: run.checkpoint.restore(recipe, index, n_jobs)
        or new_member(problem, recipe, run.seed, index, n_jobs)
        for index in indices
    }
    with ExitStack() as engines:
        for member in members.values():
            engines.enter_context(member.engine)
        yield members


def advance(members: dict[int, Member], work: list[Iterator[None]], run: Run) -> None:
    def report() -> None:
        run.report(sum(member.progress for member in members.values()) / len(members))

    take_turns(work, run.n_threads, report)


def finished(members: dict[int, Member]) -> Trained:
    for member in members.values():
        member.finish()
    return Trained([m.net for m in members.values()], [m.history for m in members.values()])
