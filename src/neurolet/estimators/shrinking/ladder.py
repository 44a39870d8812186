"""Students of falling size, each pruned from the one before and judged on held-out rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurolet.estimators.shrinking.errors import Measure
from neurolet.estimators.shrinking.lessons import Lessons
from neurolet.estimators.shrinking.student import Student
from neurolet.network.inputs import Inputs
from neurolet.tables.encoder import Encoder

FIRST_SIZE = 4000
STEP = 0.7
OVERHEAD = 1500  # what a row costs besides its multiplications, in parameters
FIRST, LAST = 3, 5


class Rung(NamedTuple):
    student: Student
    error: float


@dataclass
class Judge:
    """Held-out rows, with the teacher's sums for them."""

    measure: Measure
    inputs: Inputs
    targets: np.ndarray
    weights: np.ndarray | None
    raw: np.ndarray
    gain: float = 0.0  # how much lower the whole model's loss is than the teacher's

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    @property
    def reference(self) -> float:
        return self.measure.error(
            self.mean(self.measure.losses(self.raw, self.targets)) - self.gain
        )

    def error(self, student: Student) -> float:
        losses = self.measure.losses(student.raw(self.inputs), self.targets)
        return self.measure.error(self.mean(losses) - self.gain / 2)


@dataclass
class Ladder:
    encoder: Encoder
    lessons: Lessons
    judge: Judge
    work: float  # rows × parameters for one rung
    random: np.random.Generator

    def within(self, limit: float, most: int) -> list[Rung]:
        """Grow until the error is within `limit`, then prune until it is clearly not."""
        size = min(FIRST_SIZE, most)
        rungs = [self.start(size)]
        while rungs[-1].error > limit and size < most:
            rungs.append(self.start(size := min(4 * size, most)))
        rung, misses = min(rungs, key=lambda rung: rung.error), 0
        limit = max(limit, rung.error)
        while misses < 2 and (smaller := self.below(rung.student, int(STEP * rung.student.size))):
            rungs.append(rung := smaller)
            misses = misses + 1 if rung.error > limit and rung.student.size <= most else 0
        return rungs

    def down_to(self, size: int) -> list[Rung]:
        rungs = [self.start(3 * size)]
        while (student := rungs[-1].student).size > size:
            if not (smaller := self.below(student, max(size, int(STEP * student.size)))):
                break
            rungs.append(smaller)
        return rungs

    def start(self, size: int) -> Rung:
        student = Student.new(
            self.encoder, self.judge.measure.target, size, self.lessons, self.random
        )
        return self._judged(self.taught(student, self.lessons, FIRST))

    def below(self, student: Student, size: int) -> Rung | None:
        smaller = student.pruned(size, self.lessons, self.random)
        return (
            self._judged(self.taught(smaller, self.lessons, 1))
            if smaller.size < student.size
            else None
        )

    def taught(self, student: Student, lessons: Lessons, length: float) -> Student:
        n_weights = min(student.net.n_weights, FIRST_SIZE)
        return student.taught(
            lessons, int(length * self.work / (n_weights + OVERHEAD)), self.random
        )

    def _judged(self, student: Student) -> Rung:
        return Rung(student, self.judge.error(student))
