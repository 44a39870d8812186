"""Training an ensemble on a table in memory."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from neurolet.estimators.ladder import climb
from neurolet.estimators.member import Member, new_member
from neurolet.estimators.problem import Problem, Trained
from neurolet.estimators.recipe import Recipe
from neurolet.network.examples import Examples
from neurolet.parallel import Team

STEPS_IN_A_TURN = 128
STEPS_IN_FIRST_TURN = 6  # the average must be brought up to date often while weights move fast
Report = Callable[[float], None]


def fit_ensemble(
    problem: Problem, recipe: Recipe, seed: int, n_threads: int, deadline: float, report: Report
) -> Trained:
    """Train each network on its own split. `deadline` is on the `time.monotonic` clock."""

    def train(rung: Recipe) -> Trained:
        everyone = range(rung.n_networks)
        return train_members(problem, rung, everyone, seed, n_threads, deadline, report)

    return climb(recipe, train, deadline)


def train_members(
    problem: Problem,
    recipe: Recipe,
    indices: Sequence[int],
    seed: int,
    n_threads: int,
    deadline: float,
    report: Report,
) -> Trained:
    """Some of an ensemble's networks. Each is the same whichever others are trained beside it."""
    n_jobs = max(1, n_threads // len(indices))
    members = [new_member(problem, recipe, seed, index, n_jobs) for index in indices]
    examples = problem.examples(members[0].net, recipe.smoothing)
    courses = [
        course(member, examples, *problem.split(index), recipe, deadline)
        for index, member in zip(indices, members, strict=True)
    ]
    with ExitStack() as engines:
        for member in members:
            engines.enter_context(member.engine)
        take_turns(
            courses, n_threads, lambda: report(sum(m.progress for m in members) / len(members))
        )
    return Trained([member.net for member in members], [member.history for member in members])


def course(
    member: Member,
    examples: Examples,
    rows: np.ndarray,
    held_out: np.ndarray,
    recipe: Recipe,
    deadline: float,
) -> Iterator[None]:
    """A member's whole training, pausing after each short turn.

    If the deadline would be missed, the schedule is hurried so that it still ends properly.
    """
    rows_done, all_rows = 0, recipe.epochs * len(rows)
    clock = _Clock(deadline)
    while member.progress < 1:
        order = member.descent.shuffled(rows, len(member.history.loss))
        while len(order) and member.progress < 1:
            n_steps = rows_done // recipe.batch_size // 16
            turn = min(max(n_steps, STEPS_IN_FIRST_TURN), STEPS_IN_A_TURN) * recipe.batch_size
            part, order = order[:turn], order[turn:]
            share = max(len(part) / (all_rows - rows_done), clock.share_of_time_left(len(part)))
            member.learn(examples, part, 1 - (1 - member.progress) * max(0, 1 - share))
            rows_done += len(part)
            yield
        member.end_epoch(examples, held_out)
    member.finish()


class _Clock:
    """Measures a course's pace, from the second turn on, since the first may have to compile."""

    def __init__(self, deadline: float) -> None:
        self._deadline, self._times, self._n_rows = deadline, list[float](), 0

    def share_of_time_left(self, n_rows: int) -> float:
        """How much of the time before the deadline a turn of this many rows will take."""
        now = time.monotonic()
        if len(self._times) < 2:
            self._times.append(now)
            self._n_rows = 0
        seconds = (now - self._times[-1]) * n_rows / max(self._n_rows, 1)
        self._n_rows += n_rows
        return seconds / max(self._deadline - now, 1e-9)


def take_turns(
    courses: list[Iterator[None]], n_threads: int, after_turn: Callable[[], None]
) -> None:
    """Advance the courses in rotation, so that they keep all the threads busy to the end."""
    waiting, stopped = deque(courses), []

    def work(thread: int) -> None:
        while not stopped:
            try:
                current = waiting.popleft()
            except IndexError:
                return
            if next(current, "finished") is None:
                waiting.append(current)
            if thread == 0:
                after_turn()

    with Team(min(n_threads, len(courses))) as team:
        team.run(work, abort=lambda: stopped.append(True))
