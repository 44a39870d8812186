"""How students are compared: who teaches them, on which rows, and what they have to match."""

from dataclasses import replace

import numpy as np

from neurolet.distill.data import RealRows
from neurolet.fitting.validation import deal_folds, training_folds
from neurolet.model.ensemble import Ensemble
from neurolet.model.rows import take
from neurolet.model.shrinkage import FOLD, SEEN_ROWS, VALIDATION

MOST_HELD_OUT = 50_000  # rows of a fold
LEAST_SHARE = 0.3  # of the weight; if members with a fold have less, they cannot speak for all
# Found on the tuning tables. A student's rise in loss is less than its distance from the teacher,
# as some of that is the teacher's own noise. It also misses part of what the teacher lacks.
RISE = 0.7
RISE_SPREAD = 0.3
MISSED = 0.16


class Evaluator:
    """Gives the model's error, `reference`, and a student's: measured, or else estimated.

    `teacher` is the model, or those of its members that never learned the `held_out` rows. An
    estimate is of the error that the student will have once the whole model has taught it.
    """

    def __init__(self, real: RealRows, random: np.random.Generator) -> None:
        model = real.model
        self._head = model.head
        self.teacher = model.ensemble
        self.training = real.training
        self.held_out = real.validation
        self.basis = VALIDATION
        folds = None if len(real.validation) else self._hold_out(real, random)
        self.parsed, self.targets, _ = take(real.rows, self.held_out)
        self._weights = real.weights[self.held_out]
        self._logits = self.teacher.logits(self.parsed, model.n_jobs)
        self._losses = self._head.row_losses(self._logits, self.targets)
        self._loss = self._mean(self._losses)
        self._gain = 0.0
        self._lack = 0.0
        if folds is not None and len(self.teacher.members) < len(model.members):
            self._allow_for_ensemble(real, folds)
        self.reference = self._head.error(self._loss)
        prior = self._head.prior(real.rows.targets, real.weights)
        constant = self._head.row_losses(np.broadcast_to(prior, self._logits.shape), self.targets)
        self.negligible = self._head.error(self._head.negligible_share * self._mean(constant))

    def error(self, logits: np.ndarray) -> float:
        """A few rows measure a rise in loss badly, but the distance from the teacher well.

        So the rise that the distance predicts is mixed with the measured one, each by how sure it
        is. A standard error is added, since the smallest student to pass tends to be a lucky one.
        """
        rises = self._head.row_losses(logits, self.targets) - self._losses
        rise = self._mean(rises)
        if self.basis != VALIDATION:
            distance = self._mean(self._distances(logits, self._logits))
            noise = np.square(self._weights * (rises - rise)).sum() / self._weights.sum() ** 2
            doubt = (RISE_SPREAD * distance) ** 2
            trust = doubt / (doubt + noise or 1)
            predicted = max(RISE * distance, distance - self._gain / 2)
            rise = trust * rise + (1 - trust) * predicted + (trust * noise) ** 0.5
            rise += MISSED * self._lack
        return self._head.error(self._loss + rise)

    def _hold_out(self, real: RealRows, random: np.random.Generator) -> np.ndarray | None:
        """Take the heaviest member's fold if it is known, and return the folds; or any fifth."""
        rows = real.training
        members = real.model.members
        fold = max(members, key=lambda member: (member.fold is not None, member.weight)).fold
        folds = training_folds(real.model, real.given.parsed, real.given.targets)
        share = sum(member.weight for member in members if member.fold is not None)
        if (
            share > LEAST_SHARE
            and folds is not None
            and 0 < (held := folds[rows] == fold).sum() < len(rows)
        ):
            self.basis = FOLD
            self.teacher = _part(self.teacher, [member.fold == fold for member in members])
        else:
            self.basis = SEEN_ROWS
            held = deal_folds(self._head, real.rows.targets[rows], 5, random) == 0
            held[random.integers(len(rows))] |= not held.any()
        self.training = rows[~held]
        self.held_out = rows[held][:MOST_HELD_OUT]
        return folds if self.basis == FOLD else None

    def _allow_for_ensemble(self, real: RealRows, folds: np.ndarray) -> None:
        """An ensemble's loss is its members' mean loss, less their mean distance from it.

        No row is new to all members. On the held-out rows, those that learned them agree too well,
        and the teacher differs too much; the truth was found to lie near the geometric mean.
        """
        whole = real.model.ensemble
        together = whole.logits(self.parsed, real.model.n_jobs)
        sums = np.zeros(3)
        for i, member in enumerate(whole.members):
            rows = real.training[folds[real.training] == member.fold][:MOST_HELD_OUT]
            if member.weight > 0 and len(rows):
                alone = _part(whole, [j == i for j in range(len(whole.members))])
                parsed, targets, _ = take(real.rows, rows)
                losses = self._head.row_losses(alone.logits(parsed, 1), targets)
                distances = self._distances(alone.logits(self.parsed, 1), together).clip(0)
                loss = np.average(losses, weights=real.weights[rows])
                sums += member.weight * np.array([loss, self._mean(distances), 1])
        loss, distance, _ = sums / sums[-1]
        lack = self._mean(self._distances(self._logits, together).clip(0))
        self._gain = min(float(np.sqrt(lack * distance)), loss / 2)
        self._loss = loss - self._gain
        self._lack = min(lack, 2 * loss)

    def _distances(self, logits: np.ndarray, best: np.ndarray) -> np.ndarray:
        """The loss that `logits` would add to each row, if `best` were the best there are."""
        losses = self._head.row_losses
        if self._head.estimates_mean:
            return losses(logits, self._head.mean(best)) - losses(best, self._head.mean(best))
        # That depends on the noise around them. A step and its opposite cancel the luck in it.
        both = losses(logits, self.targets) + losses(2 * best - logits, self.targets)
        return both / 2 - losses(best, self.targets)

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self._weights))


def _part(whole: Ensemble, kept: list[bool]) -> Ensemble:
    gain = whole.mixing.sum() / whole.mixing[kept].sum()
    members = (member for member, keep in zip(whole.members, kept, strict=True) if keep)
    return Ensemble(whole.encoder, (replace(m, weight=m.weight * gain) for m in members))
