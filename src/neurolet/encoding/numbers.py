"""The blocks that read numbers, booleans and dates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurolet.encoding import kernel
from neurolet.encoding.blocks import (
    INTERCEPT,
    NOT_LINEAR,
    Encoded,
    FeatureBlock,
    Indices,
    Layout,
    Options,
    Reals,
    Seen,
    Slopes,
    Term,
)
from neurolet.encoding.parsing import Parsed
from neurolet.io.kinds import BOOLEAN, DATE
from neurolet.io.spellings import DAY

PERIODS = (DAY, 7 * DAY, 365.2425 * DAY)
MAX_QUADRATIC = 100  # columns, which have 5,050 products
HUGE = 1e300


@dataclass(frozen=True, eq=False)
class Scaled(FeatureBlock):
    """z / sqrt(1 + (bend × z)²), with z = (x - centre) / scale kept within ±1e18; 0 if missing."""

    centres: Reals
    scales: Reals
    bends: Reals

    @classmethod
    def plan(cls, seen: Seen, options: Options) -> Iterator[tuple]:
        low = seen.column.low or 0.0
        high = seen.column.high or 0.0
        if low < high:
            measure = _median_and_spread if options.squash else _mean_and_deviation
            centre, scale = measure(seen.sample)
            scale = min(scale or high - low, HUGE)
            bend = bend_for(max(high - centre, centre - low) / scale) if options.squash else 0.0
            yield seen.position, centre, scale, bend

    def is_sound(self, layout: Layout) -> bool:
        in_range = (self.scales > 0).all() and ((self.bends >= 0) & (self.bends <= 1)).all()
        return super().is_sound(layout) and bool(in_range)

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        return {
            "operation": kernel.SCALED,
            "centre": self.centres,
            "scale": self.scales,
            "bend": self.bends,
        }

    def slopes(self, layout: Layout, parsed: Parsed, encoded: Encoded) -> Slopes:
        z = (parsed.numbers[:, layout.sources(self)] - self.centres) / self.scales
        yield self.columns, squash_slope(z, self.bends) / self.scales

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        if self.bends.any():
            raise AttributeError(NOT_LINEAR)
        weights = weights / self.scales[:, None]
        yield Term(INTERCEPT, "", -self.centres @ weights)
        for j, weight in zip(self.columns.tolist(), weights, strict=True):
            yield Term(j, layout.listed[j].name, weight)


@dataclass(frozen=True, eq=False)
class Periodic(FeatureBlock):
    """cos((x mod period - phase) / (period / 2π)); 0 if missing."""

    periods: Reals
    phases: Reals

    @property
    def scales(self) -> Reals:
        return self.periods / math.tau

    @classmethod
    def plan(cls, seen: Seen, options: Options) -> Iterator[tuple]:
        for period in _cycles(seen):
            yield seen.position, period, 0.0
            yield seen.position, period, period / 4

    def is_sound(self, layout: Layout) -> bool:
        return super().is_sound(layout) and bool((self.scales > 0).all())

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        return {
            "operation": kernel.WAVE,
            "centre": self.phases,
            "scale": self.scales,
            "period": self.periods,
        }

    def slopes(self, layout: Layout, parsed: Parsed, encoded: Encoded) -> Slopes:
        x = parsed.numbers[:, layout.sources(self)] % self.periods
        yield self.columns, -np.sin((x - self.phases) / self.scales) / self.scales

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        for i, j in enumerate(self.columns.tolist()):
            wave = "sin" if self.phases[i] else "cos"
            days = self.periods[i] / DAY
            yield Term(j, f"{wave}({layout.listed[j].name}, {days:g} days)", weights[i])


@dataclass(frozen=True, eq=False)
class MissingFlag(FeatureBlock):
    """1 if the number is missing, else 0."""

    @classmethod
    def plan(cls, seen: Seen, options: Options) -> Iterator[tuple]:
        if seen.column.has_gaps:
            yield (seen.position,)

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        return {"operation": kernel.MISSING}

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        for j, weight in zip(self.columns.tolist(), weights, strict=True):
            yield Term(j, f"{layout.listed[j].name} is missing", weight)


@dataclass(frozen=True, eq=False)
class Product(FeatureBlock):
    """The `Scaled` output of one of `columns` times that of one of `others`."""

    rank = 2

    others: Indices

    @classmethod
    def of_pairs(cls, scaled: Scaled) -> Self:
        """The square of each scaled number, and the product of each pair."""
        if not 0 < len(scaled) <= MAX_QUADRATIC:
            raise ValueError(
                f"quadratic features need 1 to {MAX_QUADRATIC} dense columns of numbers, "
                f"but X has {len(scaled)}: use a hidden layer instead"
            )
        return cls(*scaled.columns[np.array(np.triu_indices(len(scaled)))])

    def factors(self, layout: Layout) -> Indices:
        """(2, outputs): which outputs of the `Scaled` block are multiplied."""
        return np.searchsorted(layout.block(Scaled).columns, [self.columns, self.others])

    def is_sound(self, layout: Layout) -> bool:
        scaled = np.isin(np.append(self.columns, self.others), layout.block(Scaled).columns)
        return super().is_sound(layout) and bool(scaled.all())

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        first, second = layout.slots(layout.block(Scaled))[self.factors(layout)]
        return {"operation": kernel.PRODUCT, "first": first, "count": second}

    def slopes(self, layout: Layout, parsed: Parsed, encoded: Encoded) -> Slopes:
        scaled = layout.block(Scaled)
        values = encoded.dense[:, layout.slots(scaled)]
        _, slopes = next(scaled.slopes(layout, parsed, encoded))
        first, second = self.factors(layout)
        yield self.columns, slopes[:, first] * values[:, second]
        yield self.others, slopes[:, second] * values[:, first]

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        scaled = layout.block(Scaled)
        for i, pair in enumerate(self.factors(layout).T):
            j, k = scaled.columns[pair].tolist()
            a, b = scaled.centres[pair]
            x, y = (layout.listed[place].name for place in (j, k))
            weight = weights[i] / scaled.scales[pair].prod()  # of (x - a)(y - b)
            yield Term(len(layout.listed) + i, f"{x}^2" if j == k else f"{x}*{y}", weight)
            yield Term(j, x, -b * weight)
            yield Term(k, y, -a * weight)
            yield Term(INTERCEPT, "", a * b * weight)

    def redundant(self, layout: Layout) -> np.ndarray:
        booleans = [column.kind == BOOLEAN for column in layout.described(self)]
        return (self.columns == self.others) & booleans


@dataclass(frozen=True, eq=False)
class Curve(FeatureBlock):
    """The place of x among a curve's knots: the index of the knot below, plus a fraction.

    x is first taken modulo `period`, unless that is 0. A missing one has the place of `centre`.
    `knots` has each curve's `count` rising knots, one curve after another.
    """

    writes = "positions"

    centres: Reals
    periods: Reals
    counts: Indices
    knots: Reals

    @property
    def firsts(self) -> Indices:
        """Where each curve starts in `knots`."""
        return self.counts.cumsum() - self.counts

    @classmethod
    def plan(cls, seen: Seen, options: Options) -> Iterator[tuple]:
        for period in (0.0, *_cycles(seen)) if options.bins else ():
            sample = np.sort(seen.sample % period) if period else seen.sample
            if len(knots := _distinct(sample)) < 3:
                continue
            if len(knots) > options.bins + 1:
                knots = _quantiles(sample, options.bins)
                if len(knots) <= options.bins // 4:  # a spike took nearly all: share out the rest
                    rest = sample[sample != _median(sample)]
                    knots = np.union1d(knots, _quantiles(rest, options.bins // 2))
            yield seen.position, _median(sample), period, len(knots), knots

    @classmethod
    def of(cls, outputs: Sequence[tuple] = ()) -> Self:
        *each, knots = ([output[i] for output in outputs] for i in range(5))
        return cls(*each, np.concatenate([[], *knots]))  # type: ignore[arg-type, call-arg]

    def is_sound(self, layout: Layout) -> bool:
        return bool(
            len(self) == len(self.centres) == len(self.periods) == len(self.counts)
            and (self.periods >= 0).all()
            and (self.counts >= 2).all()
            and sum(self.counts.tolist()) == len(self.knots)
            and np.delete(self.knots[1:] > self.knots[:-1], self.firsts[1:] - 1).all()
        )

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        knots = {"first": self.firsts, "count": self.counts, "constants": self.knots}
        return dict(operation=kernel.CURVE, centre=self.centres, period=self.periods, **knots)

    def slopes(self, layout: Layout, parsed: Parsed, encoded: Encoded) -> Slopes:
        slopes = parsed.numbers[:, layout.sources(self)]
        curves = zip(slopes.T, self.periods, np.split(self.knots, self.firsts[1:]), strict=True)
        for x, period, knots in curves:
            pieces = np.searchsorted(knots, x % period if period else x, side="right")
            x[:] = np.r_[0, 1 / np.diff(knots), 0][pieces]
        yield self.columns, slopes

    def narrowed(self, kept: np.ndarray, kept_knots: np.ndarray | bool = True) -> Self:
        """Only the marked curves, with only the marked knots."""
        curve_of_knot = np.repeat(np.arange(len(self)), self.counts)
        staying = kept[curve_of_knot] & kept_knots
        counts = np.bincount(curve_of_knot[staying], minlength=len(self))
        each = (array[kept] for array in (self.columns, self.centres, self.periods, counts))
        return type(self)(*each, self.knots[staying])  # type: ignore[arg-type, call-arg]


def bend_for(reach: float | np.ndarray) -> np.ndarray:
    """How hard to squash a column whose farthest value is `reach` scales from its centre.

    A well-behaved column stays nearly linear far past its range, and levels off at ±24. One with
    outliers or a heavy tail levels off at ±3. No training value comes out above about 5.
    """
    return np.exp(np.interp(np.log(np.maximum(reach, 1)), np.log([4, 12]), -np.log([24, 3])))


def squash_slope(z: np.ndarray, bends: np.ndarray) -> np.ndarray:
    return np.hypot(1, bends * z) ** -3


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


def _cycles(seen: Seen) -> list[float]:
    """The periods that dates go round more than once, and are fine enough to resolve."""
    if seen.column.kind != DATE or len(moments := _distinct(seen.sample)) < 10:
        return []
    span = moments[-1] - moments[0]
    step = np.diff(moments).min()
    return [
        period
        for period in PERIODS
        if span >= 1.25 * period
        and (period == DAY or step < period / 2)
        and len(np.unique(moments % period)) >= 3
    ]
