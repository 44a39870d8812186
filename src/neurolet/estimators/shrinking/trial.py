"""How students are judged: who teaches them, on which rows, and what they have to match."""

from typing import NamedTuple

import numpy as np

from neurolet.estimators.folds import deal_folds
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import held_out_by, take
from neurolet.estimators.shrinking.errors import Measure
from neurolet.estimators.shrinking.material import Material
from neurolet.estimators.shrinking.report import FOLD, NEW_ROWS, SEEN_ROWS, VALIDATION


class Split(NamedTuple):
    """`teacher` is the model, or those of its networks that never learned the `judged` rows."""

    basis: str
    teacher: Predictor
    taught: np.ndarray
    judged: np.ndarray


def choose_split(material: Material, random: np.random.Generator) -> Split:
    model, rows, n_rows = material.model, material.training, material.n_rows
    whole, footprint, folds = model.predictor_, model.review_.footprint, model.folds_
    if n_rows < len(material.targets):
        return Split(VALIDATION, whole, rows, n_rows + np.flatnonzero(material.weights[n_rows:]))
    table = material.rows, material.own_targets
    if folds is not None and len(folds) == n_rows and footprint and footprint.in_order(*table):
        fold = held_out_by(int(whole.mixing.argmax()), folds)
        if 0 < fold[rows].sum() < len(rows):
            members = [m for m in range(len(whole.mixing)) if (held_out_by(m, folds) == fold).all()]
            return Split(FOLD, part_of(whole, members), rows[~fold[rows]], rows[fold[rows]])
    fold = deal_folds(material.target, material.targets[rows], 5, random) == 0
    fold[random.integers(len(rows))] |= not fold.any()
    new = footprint and not footprint.share_seen(*table)
    return Split(NEW_ROWS if new else SEEN_ROWS, whole, rows[~fold], rows[fold])


def part_of(whole: Predictor, members: list[int]) -> Predictor:
    mixing = whole.mixing[members] * whole.mixing.sum() / whole.mixing[members].sum()
    return Predictor(whole.encoder, [whole.networks[m] for m in members], mixing)


class Trial:
    def __init__(self, material: Material, split: Split) -> None:
        self.split, self.measure = split, Measure(material.target)
        self.rows = take(material.rows, split.judged)
        self.targets, self.weights = material.targets[split.judged], material.weights[split.judged]
        self.raw = material.raw(split.teacher, self.rows)
        self.basis, self.is_measured = split.basis, split.basis == VALIDATION
        self.reference = self.measure.error(self._mean(self.measure.losses(self.raw, self.targets)))

    def error(self, raw: np.ndarray) -> float:
        return self.measure.error(self._mean(self.measure.losses(raw, self.targets)))

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))
