"""How predictions turned out, as counts: enough to draw them and to choose a threshold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from neurolet import checks
from neurolet.estimators.explain.importance import expected
from neurolet.estimators.scoring import Scores, Tally
from neurolet.estimators.targets import Classes, Target

STEP = 1 / 32  # of log-odds
FURTHEST = 40
HIGHEST_CUT = 15.0  # above this, a probability is 1 in float32
RESIDUAL_BINS = 32


@dataclass(frozen=True)
class Outcomes:
    """Weights are scaled to a mean of 1, so that they count rows.

    For classes, `cells` is (3, bins): log-odds rounded up to a STEP and rising, and the weight of
    no and of yes there. Several outputs are pooled, each against the rest. `confusion` is
    (3, pairs) for a softmax: true class, predicted class, weight.

    For numbers, `cells` is (3, bins): prediction, residual and weight, in standardised units.
    """

    rows: int
    scores: Scores
    constant: Scores
    cells: np.ndarray
    confusion: np.ndarray

    @classmethod
    def of(cls, target: Target, raw: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Self:
        tally = Tally(target).add(raw, targets, weights)
        confusion = np.empty((3, 0))
        each = np.repeat(weights / weights.mean(), raw.shape[1])
        if not isinstance(target, Classes):
            predicted = expected(target, raw)
            cells = _counted(
                _binned(predicted.ravel()), _binned((targets - predicted).ravel()), each
            )
        elif target.output == "sigmoid":
            cells = _by_log_odds(raw, targets, each)
        else:
            truth = targets == np.arange(raw.shape[1])
            cells = _by_log_odds(logit(expected(target, raw)), truth, each)
            confusion = _counted(targets[:, 0], raw.argmax(axis=1), weights / weights.mean())
        return cls(len(raw), tally.scores(), tally.constant_scores(), cells, confusion)

    def decisions(self, threshold: float) -> np.ndarray:
        """The weight of each (truth, answer), no before yes, if yes is said above `threshold`."""
        says_yes = expit(self.cells[0] - STEP / 2) > threshold
        return np.column_stack([self.cells[1:] @ ~says_yes, self.cells[1:] @ says_yes])

    def threshold_for_recall(self, recall: float, of_no: bool = False) -> float:
        """The strictest that should catch this share of new yeses or, with `of_no`, of new noes."""
        cuts, missed, alarms = self._cuts()
        if of_no:
            cuts = cuts[::-1]
            missed = alarms[::-1]
        # A new case is as likely to fall in any of the n + 1 gaps around the n known ones.
        n_cases = self.cells[1 if of_no else 2].sum()
        allowed = max((1 - recall) * (n_cases + 1) - 1, missed[0])
        return float(expit(cuts[missed <= allowed + 1e-9][-1]))

    def threshold_for_cost(self, miss: float, false_alarm: float) -> float:
        cuts, missed, alarms = self._cuts()
        costs = miss * missed + false_alarm * alarms
        best = cuts[costs <= costs.min() * (1 + 1e-9)]
        return float(expit(best[len(best) // 2]))

    def _cuts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every cut in log-odds, with the weight of its misses and of its false alarms."""
        log_odds, no, yes = self.cells
        if not (no.any() and yes.any()):
            raise ValueError("a threshold needs held-out rows of both classes, but there is one")
        lowest = min(log_odds[0] - STEP, HIGHEST_CUT)
        cuts = np.arange(lowest, min(log_odds[-1], HIGHEST_CUT) + STEP / 2, STEP)
        below = log_odds.searchsorted(cuts, "right")
        return cuts, np.r_[0, yes.cumsum()][below], np.r_[no[::-1].cumsum()[::-1], 0][below]

    def to_data(self) -> dict[str, Any]:
        return {**vars(self), "cells": self.cells.astype(np.float32)}

    @classmethod
    def from_data(cls, data: dict[str, Any], target: Target) -> Self:
        cells, confusion = (checks.finite(key, data[key], float) for key in ("cells", "confusion"))
        if cells.shape[:-1] != (3,) or confusion.shape[:-1] != (3,) or cells[2].min() < 0:
            raise ValueError("the held-out counts have the wrong shape or sign")
        if isinstance(target, Classes) and not (
            (np.diff(cells[0]) > 0).all()
            and (abs(cells[0]) <= FURTHEST).all()
            and cells[1].min() >= 0
            and (confusion >= 0).all()
            and (confusion[:2] < len(target.labels)).all()
        ):
            raise ValueError("the held-out counts are out of range")
        scores, constant = (
            {name: None if value is None else float(value) for name, value in data[key].items()}
            for key in ("scores", "constant")
        )
        return cls(checks.whole("rows", data["rows"]), scores, constant, cells, confusion)


def _by_log_odds(log_odds: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    bins = np.ceil((log_odds.ravel().clip(-FURTHEST, FURTHEST) + FURTHEST) / STEP).astype(int)
    no, yes = (np.bincount(bins, weights * (truth.ravel() == answer)) for answer in (0, 1))
    used = np.flatnonzero(no + yes)
    return np.stack([used * STEP - FURTHEST, no[used], yes[used]])


def _binned(values: np.ndarray) -> np.ndarray:
    """Values rounded to an even grid. The furthest few are drawn in to its ends."""
    low, high = np.quantile(values, [0.001, 0.999])
    step = (high - low) / RESIDUAL_BINS or 1.0
    return np.rint(values.clip(low, high) / step) * step if high > low else values.clip(low, high)


def _counted(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(3, distinct pairs): each pair, and its total weight."""
    (a, i), (b, j) = (np.unique(values, return_inverse=True) for values in (first, second))
    pairs, index = np.unique(i * len(b) + j, return_inverse=True)
    return np.stack([a[pairs // len(b)], b[pairs % len(b)], np.bincount(index, weights)])
