"""Training an ensemble on a table in memory."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np

from neurolet.estimators.member import Member
from neurolet.estimators.problem import Problem, Trained
from neurolet.estimators.recipe import Recipe
from neurolet.estimators.start import new_network
from neurolet.network.examples import Examples
from neurolet.parallel import Team

STEPS_IN_A_TURN = 128
Report = Callable[[float], None]


def fit_ensemble(
    problem: Problem, recipe: Recipe, seed: int, n_threads: int, deadline: float, report: Report
) -> Trained:
    """Train each network on its own split. `deadline` is on the `time.monotonic` clock."""
    members, courses, examples = [], [], None
    with ExitStack() as engines:
        for index in range(recipe.n_networks):
            random, (rows, held_out) = np.random.default_rng([seed, index]), problem.split(index)
            net = new_network(problem, recipe, rows, random)
            net.training_state["seed"] = int(random.integers(2**53))
            members.append(Member(net, recipe, max(1, n_threads // recipe.n_networks)))
            engines.enter_context(members[-1].engine)
            examples = examples or problem.examples(net)
            courses.append(course(members[-1], examples, rows, held_out, recipe, deadline))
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
    turn, rows_left, before = STEPS_IN_A_TURN * recipe.batch_size, recipe.epochs * len(rows), None
    while member.progress < 1:
        order = member.descent.shuffled(rows, len(member.history.loss))
        for start in range(0, len(order), turn):
            part, now = order[start : start + turn], time.monotonic()
            hurry = (now - (before or now)) / max(deadline - now, 1e-9)
            share, before = max(len(part) / rows_left, hurry), now
            member.learn(examples, part, 1 - (1 - member.progress) * max(0, 1 - share))
            rows_left -= len(part)
            if member.progress == 1:
                break
            yield
        member.end_epoch(member.engine.loss(examples, held_out) if len(held_out) else None)
    member.finish()


def take_turns(
    courses: list[Iterator[None]], n_threads: int, after_turn: Callable[[], None]
) -> None:
    """Advance the courses in rotation, so that five of them keep two threads busy to the end."""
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
