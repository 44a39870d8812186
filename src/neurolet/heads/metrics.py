"""Scores from sums that are gathered chunk by chunk, in bounded memory."""

from dataclasses import dataclass, field, replace

import numpy as np

Scores = dict[str, float | None]  # None where the rows do not define a score

MOST_RANKS = 2**20  # with more distinct logits than this, very close ones count as tied
RARE = 0.2  # with a class below this share, accuracy says little
TOP = 0.1  # the share of the rows in which lift is measured


@dataclass(frozen=True)
class Statistics:
    """Weighted sums by name. `Statistics()` is those of no rows, and `+` joins two.

    `ranks` is (3, n) for a yes-or-no target: each distinct logit, rising, and its weights of no
    and of yes.
    """

    rows: int = 0
    weight: float = 0.0
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    ranks: np.ndarray = field(default_factory=lambda: np.empty((3, 0)))

    @classmethod
    def of(cls, weights: np.ndarray, **values: np.ndarray) -> "Statistics":
        sums = {name: weights @ value for name, value in values.items()}
        return cls(len(weights), weights.sum(), sums)

    def __add__(self, other: "Statistics") -> "Statistics":
        sums = self.sums | {name: self.sums.get(name, 0) + s for name, s in other.sums.items()}
        ranks = merge_ranks(np.hstack([self.ranks, other.ranks]))
        return Statistics(self.rows + other.rows, self.weight + other.weight, sums, ranks)

    def mean(self, name: str) -> np.ndarray:
        return self.sums[name] / (self.weight or 1)

    def ranking_scores(self) -> Scores:
        """Average precision and lift are for yes, unless it is no that is rare."""
        _, no, yes = self.ranks
        if not (no.any() and yes.any()):
            return dict.fromkeys(["average_precision", "lift", "auc"])
        others, cases = (yes, no) if rare_class(no.sum(), yes.sum()) == 0 else (no[::-1], yes[::-1])
        caught = cases.cumsum()
        flagged = caught + others.cumsum()
        in_top = np.interp(TOP * flagged[-1], np.r_[0, flagged], np.r_[0, caught])
        return {
            "average_precision": float(cases @ (caught / flagged.clip(1e-300)) / caught[-1]),
            "lift": float(in_top / caught[-1] / TOP),
            "auc": float(yes @ (no.cumsum() - no / 2) / (no.sum() * yes.sum())),
        }

    def unranked(self) -> "Statistics":
        """As if every row had the same logit."""
        return replace(self, ranks=self.ranks.sum(axis=1, keepdims=True))


def rare_class(no: float, yes: float) -> int | None:
    """Of two classes with these weights, the place of the one that is rare, if either is."""
    return int(yes < no) if 0 < min(no, yes) < RARE * (no + yes) else None


def merge_ranks(ranks: np.ndarray) -> np.ndarray:
    logits, index = np.unique(ranks[0], return_inverse=True)
    if len(logits) > MOST_RANKS:
        rounded = np.rint(ranks[0].clip(-60, 60) * 4096) / 4096
        logits, index = np.unique(rounded, return_inverse=True)
    return np.stack([logits, np.bincount(index, ranks[1]), np.bincount(index, ranks[2])])
