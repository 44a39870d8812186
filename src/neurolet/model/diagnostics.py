"""What a model keeps about its training, in place of the rows, so that it can be questioned."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.estimators.explain.footprint import Footprint
from neurolet.estimators.explain.intervals import MOST_ROWS, Intervals
from neurolet.estimators.explain.marginals import (
    Marginals,
    furthest_beyond,
    range_of_others,
    training_range,
)
from neurolet.estimators.explain.outcomes import Outcomes
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import HeldOut, take
from neurolet.estimators.targets import Numbers, Target


@dataclass(frozen=True)
class Review:
    """Any part may be missing. The last two need rows that the networks did not learn from."""

    marginals: Marginals | None = None
    footprint: Footprint | None = None
    outcomes: Outcomes | None = None
    intervals: Intervals | None = None

    def judged_on(
        self, predictor: Predictor, target: Target, parsed: Parsed, held_out: HeldOut
    ) -> Self:
        """With outcomes and intervals from the `held_out` rows of `parsed`."""
        rows, raw, targets, weights = held_out
        weights = np.ones(len(rows)) if weights is None else weights / (weights.max(initial=0) or 1)
        counted = np.flatnonzero((weights > 0) & np.isfinite(raw).all(axis=1))
        if not len(counted):
            return self
        outcomes = Outcomes.of(target, raw[counted], targets[counted], weights[counted])
        if not isinstance(target, Numbers):
            return replace(self, outcomes=outcomes)
        some = np.random.default_rng(0).choice(counted, min(len(counted), MOST_ROWS), replace=False)
        sample = take(parsed, rows[some])
        ends = range_of_others(parsed.numbers, training_range(predictor.encoder))
        beyond = furthest_beyond(sample.numbers, *ends)
        intervals = Intervals.fit(
            predictor, target, sample, raw[some], targets[some], weights[some], beyond
        )
        return replace(self, outcomes=outcomes, intervals=intervals)

    def to_data(self) -> dict[str, Any]:
        return {name: part.to_data() for name, part in vars(self).items() if part}

    @classmethod
    def from_data(cls, data: dict[str, Any], encoder: Encoder, target: Target) -> Self:
        readers: dict[str, Any] = {
            "marginals": lambda part: Marginals.from_data(part, encoder),
            "footprint": Footprint.from_data,
            "outcomes": lambda part: Outcomes.from_data(part, target),
            "intervals": lambda part: Intervals.from_data(part, encoder, target.n_outputs),
        }
        return cls(**{name: readers[name](part) for name, part in data.items()})
