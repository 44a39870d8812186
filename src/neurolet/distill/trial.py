"""How students are judged: who teaches them, on which rows, and what they have to match."""

import warnings
from typing import NamedTuple

import numpy as np

from neurolet.estimators.folds import deal_folds
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.preparation import DataWarning
from neurolet.estimators.problem import held_out_by, take
from neurolet.estimators.shrinking.errors import Measure
from neurolet.estimators.shrinking.material import Material
from neurolet.estimators.shrinking.report import FOLD, NEW_ROWS, SEEN_ROWS, VALIDATION

MOST_JUDGED = 50_000  # rows of a fold
# Found on the tuning tables. A student's rise in loss is less than its distance from the teacher,
# as some of that is the teacher's own noise. It also misses part of what the teacher lacks.
RISE = 0.7
RISE_SPREAD = 0.3
MISSED = 0.16


class Split(NamedTuple):
    """`teacher` is the model, or those of its networks that never learned the `judged` rows."""

    basis: str
    teacher: Predictor
    taught: np.ndarray
    judged: np.ndarray


def choose_split(material: Material, random: np.random.Generator) -> Split:
    model = material.model
    rows = material.training
    n_rows = material.n_rows
    whole = model.predictor_
    footprint = model.review_.footprint
    folds = model.folds_
    if n_rows < len(material.targets):
        given = take(material.rows, slice(n_rows, None)), material.own_targets[n_rows:]
        if footprint and footprint.share_seen(*given):
            problem = "the model was trained on some of the validation rows, which flatters it"
            warnings.warn(problem, DataWarning, 3)
        return Split(VALIDATION, whole, rows, n_rows + np.flatnonzero(material.weights[n_rows:]))
    table = material.rows, material.own_targets
    if folds is not None and len(folds) == n_rows and footprint and footprint.in_order(*table):
        fold = held_out_by(int(whole.mixing.argmax()), folds)
        if 0 < fold[rows].sum() < len(rows):
            members = [m for m in range(len(whole.mixing)) if (held_out_by(m, folds) == fold).all()]
            return Split(
                FOLD, part_of(whole, members), rows[~fold[rows]], rows[fold[rows]][:MOST_JUDGED]
            )
    fold = deal_folds(material.target, material.targets[rows], 5, random) == 0
    fold[random.integers(len(rows))] |= not fold.any()
    new = footprint and not footprint.share_seen(*table)
    return Split(NEW_ROWS if new else SEEN_ROWS, whole, rows[~fold], rows[fold][:MOST_JUDGED])


def part_of(whole: Predictor, members: list[int]) -> Predictor:
    mixing = whole.mixing[members] * whole.mixing.sum() / whole.mixing[members].sum()
    return Predictor(whole.encoder, [whole.networks[m] for m in members], mixing)


class Trial:
    """Gives the model's error, `reference`, and a student's: measured, or else estimated.

    An estimate is of the error that the student will have once the whole model has taught it.
    """

    def __init__(self, material: Material, split: Split) -> None:
        self.split = split
        self.measure = Measure(material.target)
        self.basis = split.basis
        self.is_measured = split.basis == VALIDATION
        self.rows = take(material.rows, split.judged)
        self.targets = material.targets[split.judged]
        self.weights = material.weights[split.judged]
        self._raw = material.raw(split.teacher, self.rows)
        self._losses = self.measure.losses(self._raw, self.targets)
        self._loss = self._mean(self._losses)
        self._gain = 0.0
        self._lack = 0.0
        if split.basis == FOLD and len(split.teacher.networks) < len(material.model.networks_):
            self._allow_for_ensemble(material)
        self.reference = self.measure.error(self._loss)

    def error(self, raw: np.ndarray) -> float:
        """A few rows measure a rise in loss badly, but the distance from the teacher well.

        So the rise that the distance predicts is mixed with the measured one, each by how sure it
        is. A standard error is added, since the smallest student to pass tends to be a lucky one.
        """
        rises = self.measure.losses(raw, self.targets) - self._losses
        rise = self._mean(rises)
        if not self.is_measured:
            distance = self._mean(self.measure.distances(raw, self._raw, self.targets))
            noise = np.square(self.weights * (rises - rise)).sum() / self.weights.sum() ** 2
            doubt = (RISE_SPREAD * distance) ** 2
            trust = doubt / (doubt + noise or 1)
            predicted = max(RISE * distance, distance - self._gain / 2)
            rise = trust * rise + (1 - trust) * predicted + (trust * noise) ** 0.5
            rise += MISSED * self._lack
        return self.measure.error(self._loss + rise)

    def _allow_for_ensemble(self, material: Material) -> None:
        """An ensemble's loss is its members' mean loss, less their mean distance from it.

        No row is new to all members. On the judged rows, those that learned them agree too well,
        and the teacher differs too much; the truth was found to lie near the geometric mean.
        """
        whole = material.model.predictor_
        rows = material.training
        members = [part_of(whole, [m]) for m in range(len(whole.networks))]
        losses = []
        weights = []
        folds = np.asarray(material.model.folds_)
        for m, member in enumerate(members):
            fold = rows[held_out_by(m, folds)[rows]][:MOST_JUDGED]
            raw = material.raw(member, take(material.rows, fold))
            losses.append(self.measure.losses(raw, material.targets[fold]))
            weights.append(material.weights[fold])
        loss = float(np.average(np.concatenate(losses), weights=np.concatenate(weights)))
        raws = [material.raw(member, self.rows) for member in members]
        together = np.average(raws, axis=0, weights=whole.mixing)
        lack, *distances = (
            self._mean(self.measure.distances(raw, together, self.targets).clip(0))
            for raw in (self._raw, *raws)
        )
        self._gain = min(float(np.sqrt(lack * np.mean(distances))), loss / 2)
        self._loss = loss - self._gain
        self._lack = min(lack, 2 * loss)

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))
