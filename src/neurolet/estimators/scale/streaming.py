"""Fitting on files in bounded memory: two passes over them, then windows of shuffled rows."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from sklearn.base import clone

from neurolet import checks, cluster
from neurolet.estimators import preparation
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.ensemble import STEPS_IN_A_TURN, Report, take_turns
from neurolet.estimators.member import Member, new_member
from neurolet.estimators.plain import is_plain
from neurolet.estimators.problem import Problem, Trained
from neurolet.estimators.progress import progress_bar
from neurolet.estimators.recipe import choose_recipe
from neurolet.estimators.scale.checkpoint import Checkpoint
from neurolet.estimators.scale.spool import Spool
from neurolet.estimators.scale.stream import Part, Seen, Stream
from neurolet.estimators.scale.survey import Survey
from neurolet.files import PathLike
from neurolet.network.examples import Examples
from neurolet.parallel import count_threads
from neurolet.tables.streaming import ahead


def fit_surveyed(model: NetEstimator, survey: Survey, checkpoint: PathLike | None = None) -> Part:
    """Fit `model`, and return the uniform sample of rows to which its `held_out_` refers."""
    settings = model.get_params(deep=False)
    deadline, kept = (
        survey.started + preparation.time_limit(settings),
        Checkpoint(checkpoint, settings),
    )
    stream = _plan(model, survey, checks.generator(kept.random_state))
    n_threads, everyone = count_threads(model.n_jobs), range(stream.recipe.n_networks)
    with progress_bar("training", model.verbose) as report:
        if client := kept.cluster_client():
            seen = stream.write(None)
            trained = _train_on_cluster(client, stream, deadline, report)
        else:
            seen, trained = _train(stream, everyone, n_threads, deadline, report, kept)
    sample = seen.sample
    preparation.warn_of_leaks(stream.encoder, sample.parsed, stream.target, sample.targets)
    model._conclude(stream.problem(sample), trained, n_threads)
    weights = sample.weights if survey.roles.weight else None
    model._summarise(sample.parsed, sample.targets, weights, seen.footprint)
    survey.roles.remember(model, survey.files)
    return sample


def check_streamable(settings: dict[str, Any], groups: Any) -> None:
    if is_plain(settings):
        raise ValueError(
            "only the default solver, with hidden layers, learns from a stream; "
            "any other needs the whole table in memory"
        )
    if groups is not None and settings["time_ordered"]:
        raise ValueError("give only one of groups and time_ordered")


def _plan(model: NetEstimator, survey: Survey, random: np.random.Generator) -> Stream:
    settings, target = model.get_params(deep=False), survey.fit_target(model)
    check_streamable(settings, survey.roles.groups)
    recipe = choose_recipe(settings, survey.n_rows, target)
    encoder = preparation.fit_encoder(survey.summary, recipe, settings)
    return Stream(
        survey.files,
        survey.roles,
        survey.n_rows,
        clone(model),
        encoder,
        target,
        survey.class_sizes(target),
        survey.class_weights(target, settings.get("class_weight")),
        recipe,
        int(random.integers(2**53)),
    )


def _train_on_cluster(client: Any, stream: Stream, deadline: float, report: Report) -> Trained:
    """Each worker reads the files itself, once, for its share of the members."""
    with cluster.Workers(client, stream) as workers:
        threads, n_networks = list(workers.threads.values()) or [1], stream.recipe.n_networks
        shares = np.array_split(np.arange(n_networks), min(len(threads), n_networks))
        jobs = [(share.tolist(), min(threads), deadline - time.monotonic()) for share in shares]
        return Trained.joined(workers.map(_train_share, jobs, report))


def _train_share(stream: Stream, indices: list[int], n_threads: int, seconds: float) -> Trained:
    deadline = time.monotonic() + seconds
    return _train(stream, indices, n_threads, deadline, cluster.stop_if_cancelled, Checkpoint())[1]


def _train(
    stream: Stream,
    indices: Sequence[int],
    n_threads: int,
    deadline: float,
    report: Report,
    checkpoint: Checkpoint,
) -> tuple[Seen, Trained]:
    """The members all learn from one window while the next is read."""
    with Spool() as spool, ExitStack() as engines:
        seen = stream.write(spool)
        checkpoint.match_data(seen.checksum)
        judges, n_jobs = stream.problem(seen.sample), max(1, n_threads // len(indices))
        members = {
            i: checkpoint.restore(i, stream.recipe, n_jobs)
            or new_member(judges, stream.recipe, stream.seed, i, n_jobs)
            for i in indices
        }
        for member in members.values():
            engines.enter_context(member.engine)
        course = _Course(stream, spool, judges, members, deadline)
        for number, window in engines.enter_context(closing(ahead(course.windows()))):
            take_turns(course.lessons(number, window), n_threads, lambda: report(course.progress))
            checkpoint.offer(members)
            if course.progress == 1:
                break
    for member in members.values():
        member.finish()
    return seen, Trained([m.net for m in members.values()], [m.history for m in members.values()])


class _Course:
    """The windows of every epoch, numbered in order, and what each member does with them."""

    def __init__(
        self,
        stream: Stream,
        spool: Spool,
        judges: Problem,
        members: dict[int, Member],
        deadline: float,
    ) -> None:
        self._stream, self._spool, self._judges, self._members = stream, spool, judges, members
        self._first = next(iter(members.values()))
        self._judging = judges.examples(self._first.net, self._stream.recipe.smoothing)
        self._n_folds = max(1, int(judges.folds.max()) + 1)
        self._n_windows = stream.recipe.epochs * spool.n_windows
        self._started, self._head_start = time.monotonic(), self.progress
        self._seconds = max(deadline - self._started, 1e-9)

    @property
    def progress(self) -> float:
        return min(member.progress for member in self._members.values())

    def windows(self) -> Iterator[tuple[int, tuple[Examples, np.ndarray]]]:
        """Each remaining window's number, with its examples and their folds."""
        first = self._first.net.training_state.get("windows", 0)
        for number in range(first, self._n_windows if self.progress < 1 else 0):
            epoch, place = divmod(number, self._spool.n_windows)
            if number == first or place == 0:
                hands = self._spool.deal(np.random.default_rng([self._stream.seed, epoch, 3]))
            rows = self._stream.window(self._spool.read(hands[place]))
            yield (
                number,
                (rows.examples(self._first.net, self._stream.recipe.smoothing), rows.folds),
            )

    def lessons(self, number: int, window: tuple[Examples, np.ndarray]) -> list[Iterator[None]]:
        learning = [i for i, member in self._members.items() if member.progress < 1]
        for member in self._members.values():
            member.net.training_state["windows"] = number + 1
        return [self._lesson(i, number, *window) for i in learning]

    def _lesson(
        self, index: int, number: int, examples: Examples, folds: np.ndarray
    ) -> Iterator[None]:
        member, turn = self._members[index], STEPS_IN_A_TURN * self._stream.recipe.batch_size
        order = member.descent.shuffled(np.flatnonzero(folds != index % self._n_folds), number)
        for start in range(0, len(order), turn):
            planned = (number + min(1, (start + turn) / len(order))) / self._n_windows
            by_clock = self._head_start + (time.monotonic() - self._started) / self._seconds * (
                1 - self._head_start
            )
            until = max(planned, member.progress, min(by_clock, 1))
            member.learn(examples, order[start : start + turn], until)
            if member.progress == 1:
                break
            yield
        if member.progress == 1 or (number + 1) % self._spool.n_windows == 0:
            member.end_epoch(self._judging, self._judges.split(index)[1])
