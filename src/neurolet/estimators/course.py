"""A member's way through its schedule, in short turns, and sharing threads among members."""

import time
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from neurolet.estimators.member import Member
from neurolet.network.examples import Examples
from neurolet.parallel import Team

STEPS_IN_A_TURN = 128
STEPS_IN_FIRST_TURN = 6  # the average must be brought up to date often while weights move fast
FEWEST_TURNS = 32  # however late it is; fewer would not make a model


class Course:
    """Lessons of about equal length: epochs of a table in memory, or windows of a stream.

    If the deadline would be missed, the schedule is hurried so that it still ends properly.
    """

    def __init__(self, member: Member, n_lessons: int, deadline: float) -> None:
        self.member = member
        self._n_lessons = n_lessons
        self._clock = _Clock(deadline)

    def lesson(self, examples: Examples, rows: np.ndarray) -> Iterator[None]:
        """Learn from `rows` in a random order, pausing after each short turn."""
        member = self.member
        batch_size = self.member.descent.batch_size
        order = member.descent.shuffled(rows, member.lessons)
        member.lessons += 1
        rows_later = (self._n_lessons - member.lessons) * len(rows)
        while len(order) and member.progress < 1:
            n_steps = member.rows_learned // batch_size // 16
            part = order[: min(max(n_steps, STEPS_IN_FIRST_TURN), STEPS_IN_A_TURN) * batch_size]
            planned = len(part) / (len(order) + rows_later)
            left = 1 - member.progress
            hurried = min(left * self._clock.share_of_time_left(len(part)), 1 / FEWEST_TURNS)
            member.learn(examples, part, 1 - max(0, left - max(left * planned, hurried)))
            order = order[len(part) :]
            yield


class _Clock:
    """Measures a course's pace. The first turn does not count, since it may have to compile."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._times = list[float]()
        self._n_rows = 0

    def share_of_time_left(self, n_rows: int) -> float:
        """How much of the time before the deadline a turn of this many rows will take."""
        now = time.monotonic()
        if len(self._times) < 2:
            self._times.append(now)
            self._deadline += now - self._times[0]
            self._n_rows = 0
        seconds = (now - self._times[-1]) * n_rows / max(self._n_rows, 1)
        self._n_rows += n_rows
        return seconds / max(self._deadline - now, 1e-9)


def take_turns(
    courses: list[Iterator[None]], n_threads: int, after_turn: Callable[[], None]
) -> None:
    """Advance the courses in rotation, so that they keep all the threads busy to the end."""
    waiting = deque(courses)
    stopped = list[bool]()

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
