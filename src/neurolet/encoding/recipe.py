"""Choosing each column's features from its summary."""

import math
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

import numpy as np

from neurolet.encoding.features import CODE, CURVE, FEATURE, GAP, LEVEL, PRODUCT, SCALED, WAVE
from neurolet.encoding.summary import SparseSummary
from neurolet.io.column import Column
from neurolet.io.kinds import DATE
from neurolet.io.spellings import DAY

WEEK = 7 * DAY
YEAR = 365.2425 * DAY
MAX_QUADRATIC = 100
_HUGE = 1e300


@dataclass
class Recipe:
    """Collects features and their knots, column by column."""

    bins: int
    one_hot_limit: int
    squash: bool
    _features: list[tuple] = field(default_factory=list)
    _knots: list[float] = field(default_factory=list)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The features (dense ones, then curves, then codes) and the knots."""
        features = np.zeros(len(self._features), FEATURE)
        features[:] = self._features
        outputs = np.maximum(features["operation"], PRODUCT)
        for output in (PRODUCT, CURVE, CODE):
            features["slot"][outputs == output] = np.arange(np.count_nonzero(outputs == output))
        return features[np.argsort(outputs, kind="stable")], np.array(self._knots, np.float64)

    def add_number(self, source: int, column: Column, sample: np.ndarray) -> None:
        """`sample` is sorted."""
        assert column.low is not None and column.high is not None
        if column.low < column.high:
            self._add_scaled(source, sample, column.low, column.high)
            self._add_curve(source, sample)
        for period in _cycles(sample) if column.kind == DATE else ():
            for phase in (0.0, period / 4):
                self._add(WAVE, source, centre=phase, scale=period / math.tau, period=period)
            self._add_curve(source, np.sort(sample % period), period)
        if column.has_gaps:
            self._add(GAP, source)

    def add_category(self, source: int, column: Column, pooled: bool) -> None:
        """`pooled`: whether training had levels too rare for a code of their own."""
        if len(column.levels) > self.one_hot_limit:
            self._add(CODE, source, count=len(column.levels) + 1)
            return
        for code in range(0 if pooled else 1, len(column.levels) + 1):
            self._add(LEVEL, source, first=code)

    def add_products(self) -> None:
        """The square of each scaled number so far, and the product of each pair."""
        dense = [feature for feature in self._features if feature[0] < CURVE]
        numbers = [(slot, feature[1]) for slot, feature in enumerate(dense) if feature[0] == SCALED]
        if not 0 < len(numbers) <= MAX_QUADRATIC:
            raise ValueError(
                f"quadratic features need 1 to {MAX_QUADRATIC} dense columns of numbers, "
                f"but X has {len(numbers)}: use a hidden layer instead"
            )
        for (first, source), (second, _) in combinations_with_replacement(numbers, 2):
            self._add(PRODUCT, source, first, second)

    def _add_scaled(self, source: int, sample: np.ndarray, low: float, high: float) -> None:
        centre, scale = _median_and_spread(sample) if self.squash else _mean_and_deviation(sample)
        scale = min(scale or high - low, _HUGE)
        bend = float(_bend(max(high - centre, centre - low) / scale)) if self.squash else 0.0
        self._add(SCALED, source, centre=centre, scale=scale, bend=bend)

    def _add_curve(self, source: int, sample: np.ndarray, period: float = 0.0) -> None:
        if not self.bins:
            return
        knots = _distinct(sample)
        if len(knots) < 3:
            return
        if len(knots) > self.bins + 1:
            quantiles = _quantiles(sample, self.bins)
            if len(quantiles) <= self.bins // 4:  # a spike took nearly all: share out the rest
                rest = sample[sample != _median(sample)]
                quantiles = np.union1d(quantiles, _quantiles(rest, self.bins // 2))
            knots = quantiles
        first = len(self._knots)
        count = len(knots)
        self._add(CURVE, source, first, count, centre=_median(sample), period=period)
        self._knots += knots.tolist()

    def _add(
        self,
        operation: int,
        source: int,
        first: int = 0,
        count: int = 0,
        centre: float = 0.0,
        scale: float = 1.0,
        bend: float = 0.0,
        period: float = 0.0,
    ) -> None:
        self._features.append((operation, source, 0, first, count, centre, scale, bend, period))


def sparse_scaling(summary: SparseSummary, squash: bool) -> np.ndarray:
    """(2, columns): each column's gain (1 / scale) and bend. One that was all zero has gain 0."""
    typical = np.exp(summary.log_sum / np.maximum(summary.count, 1))
    scale = np.minimum(summary.peak, 4 * typical) if squash else summary.peak
    gain = (summary.count > 0) / np.maximum(scale, 1 / _HUGE)
    return np.stack([gain, squash * _bend(summary.peak * gain)])


def _bend(reach: float | np.ndarray) -> np.ndarray:
    """How hard to squash a column whose farthest value is `reach` scales from its centre.

    A well-behaved column stays nearly linear far past its range, and levels off at ±24. One with
    outliers or a heavy tail levels off at ±3. No training value comes out above about 5.
    """
    return np.exp(np.interp(np.log(np.maximum(reach, 1)), np.log([4, 12]), -np.log([24, 3])))


def _median(sample: np.ndarray) -> float:
    return float(sample[(len(sample) - 1) // 2]) / 2 + float(sample[len(sample) // 2]) / 2


def _median_and_spread(sample: np.ndarray) -> tuple[float, float]:
    """The interquartile range or, if one value fills that, the others' usual distance from it."""
    centre = _median(sample)
    quarter = len(sample) // 4
    spread = float(sample[-1 - quarter]) - float(sample[quarter])
    if spread <= 1e-14 * abs(centre) and sample[0] < sample[-1]:
        distances = np.sort(np.abs(sample[sample != centre] - centre))
        spread = float(distances[(len(distances) - 1) // 2])
    return centre, spread


def _mean_and_deviation(sample: np.ndarray) -> tuple[float, float]:
    size = max(-float(sample[0]), float(sample[-1]))
    if sample[0] == sample[-1]:
        return float(sample[0]), 0.0
    unit = 2.0 ** (math.frexp(size)[1] - 1)  # squares neither overflow nor vanish
    return float(np.mean(sample / unit)) * unit, float(np.std(sample / unit)) * unit


def _distinct(sample: np.ndarray) -> np.ndarray:
    return sample[np.append(True, sample[1:] != sample[:-1])]


def _quantiles(sample: np.ndarray, bins: int) -> np.ndarray:
    return _distinct(sample[(np.arange(bins + 1) * (len(sample) - 1) + bins // 2) // bins])


def _cycles(sample: np.ndarray) -> list[float]:
    """The periods that dates go round more than once, and are fine enough to resolve."""
    moments = _distinct(sample)
    if len(moments) < 10:
        return []
    span = moments[-1] - moments[0]
    step = np.diff(moments).min()
    return [
        period
        for period in (DAY, WEEK, YEAR)
        if span >= 1.25 * period
        and (period == DAY or step < period / 2)
        and len(np.unique(moments % period)) >= 3
    ]
