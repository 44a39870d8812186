"""Students of falling size, each pruned from a larger one and judged on held-out rows."""

from typing import NamedTuple

import numpy as np

from neurolet.encoding.features import PRODUCT
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.shrinking.lessons import Lessons
from neurolet.estimators.shrinking.material import Material
from neurolet.estimators.shrinking.report import SEEN_ROWS
from neurolet.estimators.shrinking.student import Student
from neurolet.estimators.shrinking.trial import Trial

LONG_STEP = 0.4
SHORT_STEP = 0.8  # the share of its parameters that a student keeps
NEW_SIZES = 2_000, 50_000  # the fewest and most weights in a student that starts from nothing
ROOMY = 10_000  # weights
SWAPPED = 0.03
SWAPPED_IF_ROOMY = 0.1  # the share of a made-up row's cells that are others'
CLOSE = 0.01  # where the goal is out of reach, errors within this share count as equal

# Work is rows times weights. The fit's own is shared out, so the time keeps in step with the fit's.
LEAST_WORK = 1e9
MOST_WORK = 4e11
WORK_FOR_A_ROW = 8e5
ROW_OVERHEAD = 1200
TABLE_OVERHEAD = 80  # what a row costs besides its multiplications, in weights
FOR_LESSONS = 0.2
FOR_START = 0.5
FOR_RUNG = 0.1
FOR_FINISH = 0.35


class Rung(NamedTuple):
    student: Student
    error: float

    @property
    def size(self) -> int:
        return self.student.net.n_parameters


class Ladder:
    def __init__(self, material: Material, trial: Trial, random: np.random.Generator) -> None:
        self.material = material
        self.trial = trial
        self.random = random
        self.inherits = _can_inherit(trial)
        self.work = _allowed_work(material, self.inherits)
        self.lessons = self._lessons(trial.split.teacher, trial.split.taught)
        self.rungs: list[Rung] = []

    def smallest_within(self, tolerance: float) -> Rung:
        """Go down in long steps; after a miss, go on from the last hit in shorter ones."""
        rung = self._top(np.inf)
        step = LONG_STEP
        while step < SHORT_STEP:
            smaller = self._below(rung, int(step * rung.size))
            if smaller and smaller.error <= self._limit(tolerance):
                rung = smaller
            else:
                step **= 0.5
        hits = (rung for rung in self.rungs if rung.error <= self._limit(tolerance))
        return min(hits, key=lambda rung: rung.size)

    def best_of_size(self, size: int) -> Rung:
        rung = self._top(4 * size)
        while rung.size > size:
            n_steps = np.ceil(np.log2(rung.size / size))
            wanted = round(size * (rung.size / size) ** (1 - 1 / n_steps))
            if not (smaller := self._below(rung, wanted)):
                break
            rung = smaller
        return rung

    def finished(self, rung: Rung) -> Rung:
        """After a longer course with the whole model, on all rows but the user's validation set."""
        roomy = rung.student.net.n_weights > ROOMY
        share = max(FOR_FINISH, (1.3 if roomy else 1) - FOR_RUNG * len(self.rungs))
        lessons = self.lessons
        if roomy or not self.trial.is_measured:
            lessons = self._lessons(self.material.model.predictor_, self.material.training, roomy)
        student = self._taught(rung.student, lessons, share)
        if self.trial.is_measured:
            return min(self._judged(student), rung, key=lambda rung: rung.error)
        return Rung(student, rung.error)

    def _limit(self, tolerance: float) -> float:
        """The error allowed or, if no student has come that close, about the least of theirs."""
        limit = (1 + tolerance) * self.trial.reference
        least = min(r.error for r in self.rungs)
        if least <= limit:
            return limit
        return least * (1 + (max(tolerance, CLOSE) if self.trial.basis == SEEN_ROWS else CLOSE))

    def _top(self, most: float) -> Rung:
        """One of the teacher's own networks if it can serve, or else a new one."""
        material = self.material
        split = self.trial.split
        member = split.teacher.networks[0]
        if self.inherits:
            student = Student.of_member(split.teacher.encoder, member, *material.conversion)
            alone = len(split.teacher.networks) == 1
            return self._judged(student if alone else self._taught(student, self.lessons, FOR_RUNG))
        size = int(np.clip(min(most, 2 * member.n_weights), *NEW_SIZES))
        prior = material.target.prior(material.targets[split.taught], None)
        student = Student.new(material.encoder, material.target, size, prior, self.random)
        return self._judged(self._taught(student, self.lessons, FOR_START))

    def _below(self, rung: Rung, size: int) -> Rung | None:
        smaller = rung.student.pruned(size, self.lessons, self.random)
        if smaller.net.n_parameters >= rung.size:
            return None
        return self._judged(self._taught(smaller, self.lessons, FOR_RUNG))

    def _lessons(self, teacher: Predictor, real: np.ndarray, roomy: bool = False) -> Lessons:
        """A small student is best kept near the real rows. A roomy one gains by going further."""
        forward = sum(net.n_weights for net in self.material.model.networks_) / 3
        count = int(FOR_LESSONS * self.work / (forward + 6 * ROW_OVERHEAD))
        count, swapped = (2 * count, SWAPPED_IF_ROOMY) if roomy else (count, SWAPPED)
        return self.material.lessons(teacher, real, count, swapped, self.random)

    def _taught(self, student: Student, lessons: Lessons, share: float) -> Student:
        net = student.net
        cost = net.n_weights + ROW_OVERHEAD + TABLE_OVERHEAD * len(net.tables)
        n_rows = int(share * self.work / cost) + 1
        return student.taught(lessons, n_rows, self.random, self.material.model.n_jobs)

    def _judged(self, student: Student) -> Rung:
        self.rungs.append(Rung(student, self.trial.error(student.raw(self.trial.rows))))
        return self.rungs[-1]


def _can_inherit(trial: Trial) -> bool:
    """A student can start as a network of the default recipe, unless that saw the judged rows."""
    teacher = trial.split.teacher
    net = teacher.networks[0]
    has_products = PRODUCT in teacher.encoder.features["operation"]
    return net.stage.scaled and net.n_hidden > 0 and not has_products and trial.basis != SEEN_ROWS


def _allowed_work(material: Material, inherits: bool) -> float:
    """What the fit took, but no less than a quick default fit; more if students start anew."""
    model = material.model
    fitted = zip(model.histories_, model.networks_, strict=False)
    for_a_row = sum(len(history.loss) * net.n_weights for history, net in fitted)
    least = max(LEAST_WORK, WORK_FOR_A_ROW * material.n_rows)
    least *= 1 if inherits else 4
    return min(max(for_a_row * material.n_rows, least), MOST_WORK)
