"""What a model keeps about its training, in place of the rows, so that it can be questioned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.heads.head import Head
from neurolet.model.ensemble import Ensemble
from neurolet.model.intervals import Intervals
from neurolet.model.marginals import Marginals
from neurolet.model.outcomes import POOL, Outcomes
from neurolet.model.rows import HeldOut, Rows, take
from neurolet.plain_data import Data


@dataclass(frozen=True)
class Diagnostics:
    """Any part may be missing. The last two need rows that the networks did not learn from."""

    marginals: Marginals | None = None
    outcomes: Outcomes | None = None
    intervals: Intervals | None = None

    @classmethod
    def of(cls, ensemble: Ensemble, head: Head, parsed: Parsed, held_out: HeldOut | None) -> Self:
        """For the training rows `parsed`, which `held_out.rows` index."""
        diagnostics = cls(Marginals.of(ensemble, head, parsed, held_out))
        return diagnostics.assessed(ensemble, head, parsed, held_out) if held_out else diagnostics

    def assessed(self, ensemble: Ensemble, head: Head, parsed: Parsed, held_out: HeldOut) -> Self:
        """With outcomes and intervals from the `held_out` rows of `parsed`."""
        weights = np.ones(len(held_out.rows)) if held_out.weights is None else held_out.weights
        weights = weights / (weights.max(initial=0) or 1)
        counted = (weights > 0) & np.isfinite(held_out.logits).all(axis=1)
        if not counted.any():
            return self
        held_out = take(held_out._replace(weights=weights), counted)
        rows = Rows(take(parsed, held_out.rows), held_out.targets, held_out.weights)
        rates = rows.as_rates(ensemble.encoder)
        logits = held_out.logits - ensemble.encoder.offsets(rows.parsed.numbers)
        outcomes = Outcomes.of(head, logits, rates.targets, rates.row_weights, POOL)
        has_intervals = head.task == "regression"
        intervals = Intervals.fit(ensemble, head, parsed, held_out) if has_intervals else None
        return replace(self, outcomes=outcomes, intervals=intervals)

    def to_data(self) -> Data:
        return {name: part.to_data() for name, part in vars(self).items() if part}

    @classmethod
    def from_data(cls, data: Data, encoder: Encoder, head: Head) -> Self:
        return cls(
            Marginals.from_data(data["marginals"], encoder, head) if "marginals" in data else None,
            Outcomes.from_data(data["outcomes"], head) if "outcomes" in data else None,
            Intervals.from_data(data["intervals"], encoder, head) if "intervals" in data else None,
        )
