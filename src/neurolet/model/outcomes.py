"""How predictions turned out, as counts: enough to draw them and to choose a threshold.

Whoever has a training row's inputs can work out which count it went into. So the counts that a
model keeps are pooled, until each could have come from any of many rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from neurolet import checks
from neurolet.heads.head import Head
from neurolet.heads.losses import INVERSE_LINKS
from neurolet.heads.metrics import Scores
from neurolet.plain_data import Data

POOL = 20  # rows; a random label is then guessed from its pool 59 times in 100
STEP = 1 / 32  # of log-odds
FURTHEST = 40
HIGHEST_CUT = 15.0  # above this, a probability is 1 in float32
RESIDUAL_BINS = 32
CONFIDENCE = 0.9
AS_MEMBERS = 0.6  # what a held-out case is worth, as one member scored it and not the ensemble
HEIGHTS = {"odds": 4, "confusion": 3, "deciles": 4, "residuals": 3}
Tables = dict[str, np.ndarray]


@dataclass(frozen=True)
class Outcomes:
    """Scores, and the `tables` that suit the target. Weights have a mean of 1, so they count rows.

    | Table     | A column holds                                                               |
    | odds      | lowest and highest log-odds, and the weights of no and of yes between them   |
    | confusion | true class, predicted class (or one past the last, if pooled), weight        |
    | deciles   | weight, mean prediction, mean target, and the residuals' standard deviation  |
    | residuals | lowest and highest residual, and the weight between them                     |

    Several outputs are taken together: classes each against the rest, numbers standardised.
    """

    rows: int
    scores: Scores
    constant: Scores
    tables: Tables
    efficiency: float = 1.0  # the share of the rows that would tell as much at equal weights

    @classmethod
    def of(
        cls, head: Head, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, pool: int
    ) -> Self:
        """Each count is of at least `pool` rows."""
        weights = weights / weights.mean()
        statistics = head.statistics(logits, targets, weights)
        tables = TABLES.get(head.output, _of_numbers)(head, logits, targets, weights, pool)
        # Every digit of a score would be one more equation in the labels.
        scores, constant = (
            {name: value and float(f"{value:.6g}") for name, value in scores.items()}
            for scores in (head.scores(statistics), head.constant_scores(statistics))
        )
        return cls(len(logits), scores, constant, tables, round(1 / np.mean(weights**2), 3))

    def below(self, log_odds: np.ndarray) -> np.ndarray:
        """(2, cuts): the weight of no and of yes at or below each cut.

        Within a pool, yeses are spread in proportion to their probability, and so are noes.
        """
        odds = self.tables["odds"]
        edges = odds[:2].T.ravel()
        totals = np.pad(odds[2:].cumsum(axis=1), ((0, 0), (1, 0))).repeat(2, axis=1)[:, 1:-1]
        no = np.interp(-np.logaddexp(0, -log_odds), -np.logaddexp(0, -edges), totals[0])
        yes = np.interp(np.logaddexp(0, log_odds), np.logaddexp(0, edges), totals[1])
        return np.stack([no, yes])

    def decisions(self, threshold: float) -> np.ndarray:
        """The weight of each (truth, answer), no before yes, if yes is said above `threshold`."""
        with np.errstate(divide="ignore"):
            cut = np.log(threshold) - np.log1p(-threshold)
        return np.diff(self.below(np.array([np.rint(cut / STEP) * STEP, FURTHEST])), prepend=0)

    def recall_intervals(self, threshold: float) -> np.ndarray:
        """(2, 2): Clopper and Pearson's bounds on the recall of no, and of yes, on new rows."""
        counts = self.decisions(threshold) * self.efficiency * AS_MEMBERS
        caught = counts.diagonal()
        missed = counts[:, ::-1].diagonal()
        tail = (1 - CONFIDENCE) / 2
        low = scipy.special.betaincinv(caught + 1e-9, missed + 1, tail)
        return np.column_stack([low, scipy.special.betaincinv(caught + 1, missed + 1e-9, 1 - tail)])

    def threshold_for_recall(self, recall: float, of_no: bool = False) -> float:
        """The strictest that should catch this share of new yeses or, with `of_no`, of new noes."""
        thresholds, missed, alarms = self._errors()
        if of_no:
            thresholds = thresholds[::-1]
            missed = alarms[::-1]
        # A new case is as likely to fall in any of the n + 1 gaps around the n known ones.
        n_cases = self.tables["odds"][2 if of_no else 3].sum()
        allowed = max((1 - recall) * (n_cases + 1) - 1, missed[0])
        return float(thresholds[missed <= allowed + 1e-9][-1])

    def threshold_for_cost(self, miss: float, false_alarm: float) -> float:
        thresholds, missed, alarms = self._errors()
        costs = miss * missed + false_alarm * alarms
        best = thresholds[costs <= costs.min() * (1 + 1e-9)]
        return float(best[len(best) // 2])

    def _errors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every threshold, with the weight of its misses and of its false alarms."""
        low, high, no, yes = self.tables["odds"]
        if not (no.any() and yes.any()):
            raise ValueError("a threshold needs held-out rows of both classes, but there is one")
        cuts = np.arange(min(low[0], HIGHEST_CUT), min(high[-1], HIGHEST_CUT) + STEP / 2, STEP)
        passed, missed = self.below(cuts)
        return INVERSE_LINKS["sigmoid"](cuts), missed, no.sum() - passed

    def to_data(self) -> Data:
        return dict(vars(self))

    @classmethod
    def from_data(cls, data: Data, head: Head) -> Self:
        names = {"sigmoid": ["odds"], "softmax": ["odds", "confusion"]}.get(head.output)
        tables = {
            name: checks.finite(name, data["tables"][name], float)
            for name in names or ["deciles", "residuals"]
        }
        if not all(_is_sound(name, table, head.n_outputs) for name, table in tables.items()):
            raise ValueError("the held-out counts have the wrong shape, or are out of range")
        scores, constant = (
            {name: None if value is None else float(value) for name, value in data[key].items()}
            for key in ("scores", "constant")
        )
        efficiency = checks.number("efficiency", data.get("efficiency", 1), below=1.001)
        return cls(checks.whole("rows", data["rows"]), scores, constant, tables, efficiency)


def _is_sound(name: str, table: np.ndarray, n_outputs: int) -> bool:
    if table.shape[:-1] != (HEIGHTS[name],) or not table.size or table[-1].min() < 0:
        return False
    if name == "odds":
        edges = [-FURTHEST, *table[:2].T.ravel(), FURTHEST]
        return min(table[2].min(), np.diff(edges).min()) >= 0
    if name == "confusion":
        return table.min() >= 0 and table[0].max() < n_outputs and table[1].max() <= n_outputs
    return True


def _of_labels(
    head: Head, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, pool: int
) -> Tables:
    bins = np.ceil(logits.clip(STEP - FURTHEST, FURTHEST) / STEP + FURTHEST / STEP).astype(int)
    rows = np.bincount(bins.ravel())
    no, yes = (
        np.bincount(bins.ravel(), (weights[:, None] * (targets == k)).ravel()) for k in (0, 1)
    )
    used = np.flatnonzero(rows)
    return {"odds": pooled_odds(used * STEP - FURTHEST, no[used], yes[used], rows[used], pool)}


def _of_classes(
    head: Head, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, pool: int
) -> Tables:
    some = slice(None, None, logits.size // 2**22 + 1)  # enough cells for any curve
    chances = head.mean(logits[some]).clip(1e-17, 1 - 1e-16)
    log_odds = np.log(chances / (1 - chances))
    odds = _of_labels(head, log_odds, head.expand(targets[some]), weights[some], pool)
    pairs = targets[:, 0], logits.argmax(axis=1), weights, np.ones(len(weights))
    return odds | {"confusion": pooled_confusion(*pairs, head.n_outputs, pool)}


def _of_numbers(
    head: Head, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, pool: int
) -> Tables:
    predicted = head.mean(logits).ravel()
    each = np.repeat(weights, logits.shape[1])
    rows = np.full(len(each), 1 / logits.shape[1])
    return pooled_numbers(predicted, targets.ravel() - predicted, each, rows, pool)


TABLES = {"sigmoid": _of_labels, "softmax": _of_classes}  # by the head's output; else numbers


def pooled_odds(
    highs: np.ndarray, no: np.ndarray, yes: np.ndarray, rows: np.ndarray, pool: int
) -> np.ndarray:
    """From rising bins of one STEP. A pool ends at even odds if it can, as most thresholds do."""
    sides = np.split(rows, [highs.searchsorted(0, "right")])
    starts = _starts(rows, pool)
    if min(side.sum() for side in sides) >= pool:
        starts = np.r_[_starts(sides[0], pool), len(sides[0]) + _starts(sides[1], pool)]
    return _joined(starts, np.maximum(highs - STEP, -FURTHEST), highs, no, yes)


def pooled_confusion(
    truth: np.ndarray, said: np.ndarray, weights: np.ndarray, rows: np.ndarray, n: int, pool: int
) -> np.ndarray:
    """Of `n` classes, those that are seldom predicted become one answer."""
    said = said.astype(int)
    sizes = np.bincount(said, rows, n)
    order = np.argsort(sizes, kind="stable")
    seldom = sizes < pool
    if sizes[seldom].any():
        seldom[order[: sizes[order].cumsum().searchsorted(pool) + 1]] = True
    pairs = truth.astype(int) * (n + 1) + np.where(seldom[said], n, said)
    pairs, index = np.unique(pairs, return_inverse=True)
    return np.stack([*np.divmod(pairs, n + 1), np.bincount(index, weights).round(1)])


def pooled_numbers(
    predicted: np.ndarray, residuals: np.ndarray, weights: np.ndarray, rows: np.ndarray, pool: int
) -> Tables:
    order = predicted.argsort(kind="stable")
    tenths = np.empty(len(order), int)
    tenths[order] = (weights[order].cumsum() - weights[order] / 2) / weights.sum() * 9.999999
    sums = [np.bincount(tenths, weights * v) for v in (1, predicted, residuals, residuals**2)]
    totals, *pooled = np.add.reduceat(sums, _starts(np.bincount(tenths, rows), pool), axis=1)
    expected, excess, squares = np.array(pooled) / totals
    deciles = np.stack([totals, expected, expected + excess, (squares - excess**2).clip(0) ** 0.5])

    ends = np.quantile(residuals, [0.001, 0.999])  # the furthest few are drawn in to these
    step = np.exp2(np.rint(np.log2(np.ptp(ends) / RESIDUAL_BINS or 1)))
    bins, index = np.unique(np.rint(residuals.clip(*ends) / step), return_inverse=True)
    starts = _starts(np.bincount(index, rows), pool)
    spread = _joined(starts, (bins - 0.5) * step, (bins + 0.5) * step, np.bincount(index, weights))
    return {"deciles": deciles.round(4), "residuals": spread}


def _starts(rows: np.ndarray, pool: int) -> np.ndarray:
    """Where each run of bins begins, such that all runs have `pool` rows or more."""
    totals = np.r_[0, rows.cumsum()]
    starts = [0]
    while True:
        start = totals.searchsorted(totals[starts[-1]] + pool)
        if start >= len(rows) or totals[-1] - totals[start] < pool:
            return np.array(starts)
        starts.append(int(start))


def _joined(
    starts: np.ndarray, lows: np.ndarray, highs: np.ndarray, *weights: np.ndarray
) -> np.ndarray:
    sums = np.add.reduceat(weights, starts, axis=1).round(1)  # exact sums would name their rows
    return np.vstack([lows[starts], np.maximum.reduceat(highs, starts), sums])
