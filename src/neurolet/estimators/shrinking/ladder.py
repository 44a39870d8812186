"""Students of falling size, each pruned from the one before and judged on held-out rows."""

from typing import NamedTuple

import numpy as np

from neurolet.estimators.predictor import Predictor
from neurolet.estimators.shrinking.lessons import Lessons
from neurolet.estimators.shrinking.material import Material
from neurolet.estimators.shrinking.report import SEEN_ROWS
from neurolet.estimators.shrinking.student import Student
from neurolet.estimators.shrinking.trial import Trial

FIRST_SIZE = 2500
LONG_STEP, STEP = 0.5, 0.7
OVERHEAD = 1500  # what a row costs besides its multiplications, in weights
FIRST, RUNG, LAST = 0.3, 0.1, 0.4  # shares of the work
MADE_UP = 0.3
WORK = 1


class Rung(NamedTuple):
    student: Student
    error: float

    @property
    def size(self) -> int:
        return self.student.size


class Ladder:
    def __init__(self, material: Material, trial: Trial, random: np.random.Generator) -> None:
        self.material, self.trial, self.random = material, trial, random
        self.work = WORK * allowed_work(material)
        self.lessons = self.lessons_of(trial.split.teacher, trial.split.taught)
        self.rungs: list[Rung] = []

    def smallest_within(self, tolerance: float) -> Rung:
        """Grow until the error is within the tolerance, then prune until it is clearly not."""
        limit, model = (1 + tolerance) * self.trial.reference, self.material.model
        most = max(net.n_weights for net in model.networks_)
        rung = self.start(size := min(FIRST_SIZE, 2 * most))
        if rung.error > limit and 2 * size < most:
            rung = min(rung, self.start(most), key=lambda rung: rung.error)
        misses = 0
        while misses < 2 and (smaller := self.below(rung, int(STEP * rung.size))):
            rung = smaller
            misses = misses + 1 if rung.error > self._reachable(limit, tolerance) else 0
        limit = self._reachable(limit, tolerance)
        return min((rung for rung in self.rungs if rung.error <= limit), key=lambda rung: rung.size)

    def _reachable(self, limit: float, tolerance: float) -> float:
        """The limit or, if no student meets it, one that the closest do."""
        least = min(rung.error for rung in self.rungs)
        if self.trial.basis == SEEN_ROWS and least > limit:
            return (1 + tolerance) * least
        return max(limit, least)

    def best_of_size(self, size: int) -> Rung:
        most = max(FIRST_SIZE, *(net.n_weights for net in self.material.model.networks_))
        rung = self.start(min(3 * size, most))
        while rung.size > size and (smaller := self.below(rung, max(size, int(STEP * rung.size)))):
            rung = smaller
        return rung

    def finished(self, rung: Rung) -> Rung:
        """After a longer course with the whole model, on every row but the user's validation set."""
        if self.trial.is_measured:
            longer = self.judged(self.taught(rung.student, self.lessons, LAST))
            return min(longer, rung, key=lambda rung: rung.error)
        lessons = self.lessons_of(self.material.model.predictor_, self.material.training)
        return Rung(self.taught(rung.student, lessons, LAST), rung.error)

    def start(self, size: int) -> Rung:
        material, rows = self.material, self.trial.split.taught
        prior = material.target.prior(material.targets[rows], material.weights[rows])
        student = Student.new(material.encoder, material.target, size, prior, self.random)
        return self.judged(self.taught(student, self.lessons, FIRST))

    def below(self, rung: Rung, size: int) -> Rung | None:
        smaller = rung.student.pruned(size, self.lessons, self.random)
        if smaller.size >= rung.size:
            return None
        return self.judged(self.taught(smaller, self.lessons, RUNG))

    def lessons_of(self, teacher: Predictor, real: np.ndarray) -> Lessons:
        cost = sum(net.n_weights for net in self.material.model.networks_) / 3 + 4 * OVERHEAD
        return self.material.lessons(teacher, real, int(MADE_UP * self.work / cost), self.random)

    def taught(self, student: Student, lessons: Lessons, share: float, pace=1) -> Student:
        n_rows = int(share * self.work / (student.net.n_weights + OVERHEAD))
        return student.taught(lessons, n_rows, self.random, pace)

    def judged(self, student: Student) -> Rung:
        self.rungs.append(Rung(student, self.trial.error(student.raw(self.trial.rows))))
        return self.rungs[-1]


def allowed_work(material: Material) -> float:
    model = material.model
    return 2e8 * max(material.n_rows, 300) ** 0.5
