"""Students of falling size, each pruned from a larger one and evaluated on held-out rows."""

from typing import NamedTuple

import numpy as np

from neurolet.distill.data import DistillationData, RealRows
from neurolet.distill.evaluator import Evaluator
from neurolet.distill.student import Student
from neurolet.encoding.numbers import Product
from neurolet.model.ensemble import Ensemble
from neurolet.model.shrinkage import SEEN_ROWS, VALIDATION
from neurolet.network.network import Network

LONG_STEP = 0.4  # the share of its parameters that a student keeps
SHORT_STEP = 0.8
NEW_SIZES = 2_000, 50_000  # the fewest and most weights in a student that starts from nothing
ROOMY = 10_000  # weights
SWAPPED = 0.03  # the share of a synthetic row's cells that are others'
SWAPPED_IF_ROOMY = 0.1
CLOSE = 0.01  # where the goal is out of reach, errors within this share count as equal

# Work is rows times weights. The fit's own is shared out, so the time keeps in step with the fit's.
LEAST_WORK = 1e9
MOST_WORK = 4e11
WORK_FOR_A_ROW = 8e5
ROW_OVERHEAD = 1200  # what a row costs besides its multiplications, in weights
TABLE_OVERHEAD = 80
FOR_LABELS = 0.2
FOR_START = 0.5
FOR_STAGE = 0.1
FOR_FINISH = 0.35


class Stage(NamedTuple):
    student: Student
    error: float

    @property
    def size(self) -> int:
        return self.student.net.n_parameters


class Stages:
    def __init__(self, real: RealRows, evaluator: Evaluator, random: np.random.Generator) -> None:
        self.real = real
        self.evaluator = evaluator
        self.random = random
        self.tried: list[Stage] = []
        self._start = _inheritable(evaluator)
        # What the fit took, but no less than a quick default fit; more if students start anew.
        spent = sum(len(m.history.loss) * m.network.n_weights for m in real.model.members)
        least = max(LEAST_WORK, WORK_FOR_A_ROW * real.n_rows) * (1 if self._start else 4)
        self._work = min(max(spent * real.n_rows, least), MOST_WORK)
        self._data = self._labelled(evaluator.teacher, evaluator.training)

    def smallest_within(self, tolerance: float) -> Stage:
        """Go down in long steps; after a miss, go on from the last hit in shorter ones."""
        stage = self._first(np.inf)
        step = LONG_STEP
        while step < SHORT_STEP:
            smaller = self._next(stage, int(step * stage.size))
            if smaller and smaller.error <= self._limit(tolerance):
                stage = smaller
            else:
                step **= 0.5
        hits = (stage for stage in self.tried if stage.error <= self._limit(tolerance))
        return min(hits, key=lambda stage: stage.size)

    def best_of_size(self, size: int) -> Stage:
        stage = self._first(4 * size)
        while stage.size > size:
            n_steps = np.ceil(np.log2(stage.size / size))
            wanted = round(size * (stage.size / size) ** (1 - 1 / n_steps))
            if not (smaller := self._next(stage, wanted)):
                break
            stage = smaller
        return stage

    def finished(self, stage: Stage) -> Stage:
        """After longer training by the whole model, on all rows but the user's validation set."""
        roomy = stage.student.net.n_weights > ROOMY
        is_measured = self.evaluator.basis == VALIDATION
        if roomy or not is_measured:
            self._data = self._labelled(self.real.model.ensemble, self.real.training, roomy)
        share = max(FOR_FINISH, (1.3 if roomy else 1) - FOR_STAGE * len(self.tried))
        student = self._trained(stage.student, share)
        if is_measured:
            return min(self._evaluated(student), stage, key=lambda stage: stage.error)
        return Stage(student, stage.error)

    def _limit(self, tolerance: float) -> float:
        """The error allowed or, if no student has come that close, about the least of theirs."""
        limit = (1 + tolerance) * self.evaluator.reference
        least = min(stage.error for stage in self.tried)
        slack = max(tolerance, CLOSE) if self.evaluator.basis == SEEN_ROWS else CLOSE
        return limit if least <= limit else max(least * (1 + slack), self.evaluator.negligible)

    def _first(self, most: float) -> Stage:
        teacher = self.evaluator.teacher
        if self._start:
            student = Student.of_member(teacher.encoder, self._start)
            alone = len(teacher.members) == 1
            return self._evaluated(student if alone else self._trained(student, FOR_STAGE))
        largest = max(net.n_weights for net in teacher.networks)
        size = int(np.clip(min(most, 2 * largest), *NEW_SIZES))
        return self._evaluated(self._trained(Student.new(self.real, size, self.random), FOR_START))

    def _next(self, stage: Stage, size: int) -> Stage | None:
        smaller = stage.student.pruned(size, self._data, self.random)
        if smaller.net.n_parameters >= stage.size:
            return None
        return self._evaluated(self._trained(smaller, FOR_STAGE))

    def _labelled(
        self, teacher: Ensemble, rows: np.ndarray, roomy: bool = False
    ) -> DistillationData:
        """A small student is best kept near the real rows. A roomy one gains by going further."""
        forward = sum(net.n_weights for net in self.real.model.ensemble.networks) / 3
        count = (1 + roomy) * int(FOR_LABELS * self._work / (forward + 6 * ROW_OVERHEAD))
        swapped = SWAPPED_IF_ROOMY if roomy else SWAPPED
        return self.real.labelled_by(teacher, rows, count, swapped, self.random)

    def _trained(self, student: Student, share: float) -> Student:
        cost = student.net.n_weights + ROW_OVERHEAD + TABLE_OVERHEAD * len(student.net.tables)
        n_rows = int(share * self._work / cost) + 1
        return student.trained(self._data, n_rows, self.random, self.real.model.n_jobs)

    def _evaluated(self, student: Student) -> Stage:
        error = self.evaluator.error(student.logits(self.evaluator.parsed))
        self.tried.append(Stage(student, error))
        return self.tried[-1]


def _inheritable(evaluator: Evaluator) -> Network | None:
    """The teacher's heaviest network of the default kind, unless it saw the held-out rows."""
    teacher = evaluator.teacher
    if evaluator.basis == SEEN_ROWS or len(teacher.encoder.block(Product)):
        return None
    deep = [m for m in teacher.members if m.network.stage.scaled and m.network.n_hidden]
    return max(deep, key=lambda member: member.weight).network if deep else None
