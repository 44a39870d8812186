"""Fitting on files in bounded memory: two passes over them, then windows of shuffled rows."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from neurolet import checks
from neurolet.estimators import preparation
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.course import Course
from neurolet.estimators.ensemble import Run, advance, enrolled, finished, fit_ensemble
from neurolet.estimators.plain import is_plain
from neurolet.estimators.problem import Problem, Trained
from neurolet.estimators.progress import progress_bar
from neurolet.estimators.recipe import Recipe, choose_recipe
from neurolet.estimators.scale.checkpoint import Checkpoint
from neurolet.estimators.scale.spool import Spool
from neurolet.estimators.scale.stream import Part, Stream
from neurolet.estimators.scale.survey import Survey
from neurolet.files import PathLike
from neurolet.io.streaming import ahead
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.parallel import count_threads


def fit_surveyed(model: NetEstimator, survey: Survey, checkpoint: PathLike | None = None) -> Part:
    """Fit `model`, and return the uniform sample of rows to which its `held_out_` refers."""
    settings = model.get_params(deep=False)
    deadline = survey.started + preparation.time_limit(settings)
    kept = Checkpoint(checkpoint, settings)
    n_threads = count_threads(model.n_jobs)
    stream = _plan(model, survey, checks.generator(kept.random_state))
    on_cluster = kept.cluster_client()
    with progress_bar("training", model.verbose) as report, Spool() as spool:
        seen = stream.write(None if on_cluster else spool)
        kept.match_data(seen.checksum)
        sample = seen.sample
        run = Run(stream.seed, n_threads, deadline, report, kept)
        judges = stream.problem(sample)
        if on_cluster:
            trained = fit_ensemble(_read_and_train, stream, stream.recipe, run)
        else:
            trained = fit_ensemble(_train, _Spooled(stream, spool, judges), stream.recipe, run)
    preparation.warn_of_leaks(stream.encoder, sample.parsed, stream.target, sample.targets)
    model._conclude(judges, trained, n_threads)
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
    settings = model.get_params(deep=False)
    target = survey.fit_target(model)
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


class _Spooled(NamedTuple):
    stream: Stream
    spool: Spool
    judges: Problem  # the sample, whose folds are held out

    def windows(
        self, numbers: range, net: Network, smoothing: float
    ) -> Iterator[tuple[Examples, np.ndarray]]:
        """The examples and folds of some windows, which are numbered through all the epochs."""
        for number in numbers:
            epoch, place = divmod(number, self.spool.n_windows)
            if number == numbers.start or place == 0:
                hands = self.spool.deal(np.random.default_rng([self.stream.seed, epoch, 3]))
            rows = self.stream.window(self.spool.read(hands[place]))
            yield rows.examples(net, smoothing), rows.folds


def _read_and_train(stream: Stream, recipe: Recipe, indices: Sequence[int], run: Run) -> Trained:
    """A worker reads the files itself, for its share of the members."""
    with Spool() as spool:
        judges = stream.problem(stream.write(spool).sample)
        return _train(_Spooled(stream, spool, judges), recipe, indices, run)


def _train(data: _Spooled, recipe: Recipe, indices: Sequence[int], run: Run) -> Trained:
    """The members all learn from one window while the next is read."""
    judges = data.judges
    in_epoch = data.spool.n_windows
    n_windows = recipe.epochs * in_epoch
    n_folds = max(1, int(judges.folds.max()) + 1)

    def lesson(index: int, examples: Examples, folds: np.ndarray) -> Iterator[None]:
        member = members[index]
        yield from courses[index].lesson(examples, np.flatnonzero(folds != index % n_folds))
        if member.progress == 1 or member.lessons % in_epoch == 0:
            member.end_epoch(judging, judges.split(index)[1])

    with enrolled(judges, recipe, indices, run) as members:
        courses = {i: Course(member, n_windows, run.deadline) for i, member in members.items()}
        net = members[indices[0]].net
        first = max(member.lessons for member in members.values())
        judging = judges.examples(net, recipe.smoothing)
        with closing(
            ahead(data.windows(range(first, n_windows), net, recipe.smoothing))
        ) as windows:
            for window in windows:
                if not (learning := [i for i in indices if members[i].progress < 1]):
                    break
                advance(members, [lesson(i, *window) for i in learning], run)
                run.checkpoint.offer(recipe, members)
    return finished(members)
