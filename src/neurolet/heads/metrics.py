"""Scores from sums that are gathered chunk by chunk, in bounded memory."""

from dataclasses import dataclass, field

import numpy as np

Scores = dict[str, float | None]  # None where the rows do not define a score

MOST_RANKS = 2**20  # with more distinct logits than this, very close ones count as tied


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

    def auc(self) -> float | None:
        _, no, yes = self.ranks
        pairs = no.sum() * yes.sum()
        return float(yes @ (np.cumsum(no) - no / 2) / pairs) if pairs else None


def merge_ranks(ranks: np.ndarray) -> np.ndarray:
    logits, index = np.unique(ranks[0], return_inverse=True)
    if len(logits) > MOST_RANKS:
        rounded = np.rint(ranks[0].clip(-60, 60) * 4096) / 4096
        logits, index = np.unique(rounded, return_inverse=True)
    return np.stack([logits, np.bincount(index, ranks[1]), np.bincount(index, ranks[2])])
