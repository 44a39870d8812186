"""Prediction intervals: conformal quantiles of held-out residuals, each over a learned scale.

Two very small networks learn the size of a row's residual from its inputs and its prediction.
Each learns from half of the held-out rows and scales the other half, so that no residual is
divided by a scale that was fitted to it.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoded, Encoder, Parsed
from neurolet.encoding.numbers import Periodic
from neurolet.heads.head import Head
from neurolet.model.ensemble import Ensemble
from neurolet.model.marginals import furthest_beyond, range_of_others, training_range
from neurolet.model.rows import HeldOut, slices, take
from neurolet.network.inputs import Inputs, InputStage
from neurolet.network.network import Network
from neurolet.plain_data import Data
from neurolet.training.descent import Adam
from neurolet.training.loop import train

MOST_ROWS = 2**15
FEWEST_TO_SCALE = 60  # with fewer rows, all intervals have one width
FLOOR = 0.02  # of the mean residual, added before taking logs
LARGEST_LOG = 4.0
WIDENING = 2  # added to the scale for each length of the training range that a row is beyond it
POWERS = np.linspace(0.5, 1.5, 9)
AGE_POWERS = np.array([0.25, 0.5, 0.75, 1])
LEAST_AGEING = 0.02  # at the age of the last rows that were tried
N_KNOTS = 9
MOST_CURVES = 8
EVENT_SIZES = np.geomspace(1e-3, 1e5, 50)  # in means of the target
LEVELS = (1 - np.cos(np.linspace(0, np.pi, 201))) / 2  # closer together in the tails


@dataclass(frozen=True)
class Intervals:
    """A bound is prediction + `quantiles` × scale, where the scale is `unit` × exp(a network).

    `quantiles` is (levels, outputs), and `levels` the chance that a new row falls below each.
    `knots` is (curves, N_KNOTS): quantiles of the first outputs' predictions.
    `ageing` is (source, rate, power): where that parsed number is a time, and `age` past the end
    of training, the scale is multiplied by 1 + rate × age ** power.
    `event_sizes` are for counts and costs, which are 0 with a chance of exp(-prediction / size).
    """

    networks: list[Network]
    knots: np.ndarray
    unit: np.ndarray
    levels: np.ndarray
    quantiles: np.ndarray
    ageing: tuple[int, float, float] | None = None
    event_sizes: np.ndarray | None = None

    @classmethod
    def fit(cls, ensemble: Ensemble, head: Head, parsed: Parsed, held_out: HeldOut) -> Self:
        """From the `held_out` rows of `parsed`."""
        n_rows = len(held_out.rows)
        some = np.random.default_rng(0).choice(n_rows, min(n_rows, MOST_ROWS), replace=False)
        rows, logits, targets, weights = take(held_out, some)
        weights = np.ones(len(rows)) if weights is None else weights
        ends = training_range(ensemble.encoder)
        sample = take(parsed, rows)
        # In a wide table nearly every new row is out of range in some column, so the quantiles
        # must allow for the widening that this brings.
        beyond = furthest_beyond(sample.numbers, *range_of_others(parsed.numbers, ends))
        predicted = head.mean(logits)
        residuals = targets - predicted
        unit = np.maximum(abs(residuals).mean(axis=0), 1e-12)
        knots = np.quantile(predicted[:, :MOST_CURVES], np.linspace(0, 1, N_KNOTS), axis=0).T
        networks: list[Network] = []
        logs = np.zeros_like(residuals)
        if len(rows) >= FEWEST_TO_SCALE:
            inputs = _inputs(ensemble.encode(_within(sample, ends)), predicted, knots)
            networks, logs = _learn_sizes(ensemble, inputs, abs(residuals) / unit, weights)
        scales = unit * (np.exp(logs) + WIDENING * beyond)
        levels, quantiles = _conformal_quantiles(residuals / scales, weights)
        has_zeros = head.output == "exp" and not targets.all()
        sizes = np.array([*map(_event_size, predicted.T, targets.T)]) if has_zeros else None
        return cls(networks, knots, unit, levels, _blurred(quantiles), event_sizes=sizes)

    def aged(
        self,
        ensemble: Ensemble,
        head: Head,
        parsed: Parsed,
        later: HeldOut,
        source: int,
        ages: np.ndarray,
    ) -> Self:
        """Widening so as to cover another model's errors on rows `ages` after its own."""
        coverage = min(0.9, self.most_coverage)
        if coverage < 0.5:
            return self
        some = slice(None, None, len(ages) // MOST_ROWS + 1)
        rows, logits, targets, _ = take(later, some)
        widths = np.diff(self.bounds(ensemble, head, take(parsed, rows), coverage, 1))[..., 0]
        errors = abs(head.in_units(targets) - head.in_units(head.mean(logits)))
        excess = (2 * errors / np.where(widths > 0, widths, np.inf) - 1).ravel()
        growths = (ages[some] / ages.max()).repeat(head.n_outputs) ** AGE_POWERS[:, None]
        rates = np.quantile(excess / growths, coverage, axis=1).clip(LEAST_AGEING)
        misses = excess - rates[:, None] * growths
        best = np.maximum(coverage * misses, (coverage - 1) * misses).sum(axis=1).argmin()
        power = float(AGE_POWERS[best])
        return replace(
            self, ageing=(source, float(_blurred(rates[best] / ages.max() ** power)), power)
        )

    @property
    def most_coverage(self) -> float:
        return 1 - 2 * max(self.levels[0], 1 - self.levels[-1]) + 1e-9

    def bounds(
        self, ensemble: Ensemble, head: Head, parsed: Parsed, coverage: float, n_jobs: int | None
    ) -> np.ndarray:
        """(rows, outputs, 2), in the target's units."""
        tail = (1 - checks.number("coverage", coverage, below=1, positive=True)) / 2
        if coverage > self.most_coverage:
            raise ValueError(
                f"too few rows were held out for coverage={coverage}; they support "
                f"{self.most_coverage:.4f}. Give more with model.assess(X, y)"
            )
        offsets = self._at(tail), self._at(1 - tail)
        deviation = np.maximum((self._at(0.84) - self._at(0.16)) / 2, 0.1)  # in scales
        bounds = np.empty((2, len(parsed.numbers), head.n_outputs))
        for rows in slices(bounds.shape[1], 16 + 8 * head.n_outputs):  # to stay in the cache
            part = take(parsed, rows)
            encoded, predicted, members = _predictions(ensemble, head, part, n_jobs)
            # No member can be expected to be nearer the truth than it is to the others.
            scales = self._scales(ensemble, part, encoded, predicted)
            np.maximum(scales, members.std(axis=0) / deviation, out=scales)
            scales *= ensemble.encoder.exposures(part.numbers) > 0
            bounds[:, rows] = [head.in_units(predicted + scales * offset) for offset in offsets]
            if self.event_sizes is not None:  # a bound just above a likely zero would miss it
                bounds[0, rows] *= predicted > -np.log(tail) * self.event_sizes
        return bounds.transpose(1, 2, 0)

    def _scales(
        self, ensemble: Ensemble, parsed: Parsed, encoded: Encoded, predicted: np.ndarray
    ) -> np.ndarray:
        """The learned scale at the nearest place in the training range, and more for leaving it.

        It moves the rows of `encoded` to that place.
        """
        encoder = ensemble.encoder
        ends = training_range(encoder)
        growth = np.ones(1)
        if self.ageing:  # which has measured what passing the end of time costs
            source, rate, power = self.ageing
            ages = np.fmax(parsed.numbers[:, [source]] - ends[1, source], 0)
            growth = 1 + rate * ages**power
            last = ensemble.encode(take(parsed, slice(1))._replace(numbers=ends[1:])).dense[0]
            trend = encoder.dense_columns == encoder.number_columns[source]
            trend[encoder.slots(encoder.block(Periodic))] = False  # a row keeps its season
            ends[1, source] = np.finfo(float).max
        beyond = furthest_beyond(parsed.numbers, *ends)
        if len(outside := np.flatnonzero(beyond)):
            moved = ensemble.encode(_within(take(parsed, outside), ends))
            encoded.dense[outside] = moved.dense
            encoded.positions[outside] = moved.positions
        if self.ageing:
            encoded.dense[np.ix_(ages[:, 0] > 0, trend)] = last[trend]
        inputs = _inputs(encoded, predicted, self.knots)
        sizes = [np.exp(_log_scales(net, inputs)) for net in self.networks] or [1.0]
        return self.unit * growth * (sum(sizes) / len(sizes) + WIDENING * beyond)

    def _at(self, level: float) -> np.ndarray:
        place = np.interp(level, self.levels, np.arange(len(self.levels)))
        below, above = self.quantiles[[math.floor(place), math.ceil(place)]]
        return below + place % 1 * (above - below)

    def to_data(self) -> Data:
        return {**vars(self), "networks": [net.to_data() for net in self.networks]}

    @classmethod
    def from_data(cls, data: Data, encoder: Encoder, head: Head) -> Self:
        n_outputs = head.n_outputs
        networks = [Network.from_data(net) for net in data["networks"]]
        knots, unit, levels, quantiles = (
            checks.finite(f"the intervals' {name}", data[name], float)
            for name in ("knots", "unit", "levels", "quantiles")
        )
        shapes = (min(n_outputs, MOST_CURVES), N_KNOTS), (n_outputs,), (*levels.shape, n_outputs)
        wanted = _stage(encoder, n_outputs), n_outputs
        if (
            (knots.shape, unit.shape, quantiles.shape) != shapes
            or levels.ndim != 1
            or not levels.size
            or any((net.stage, net.sizes[-1]) != wanted for net in networks)
        ):
            raise ValueError("the intervals do not match the encoder or the target")
        if (
            (unit <= 0).any()
            or (np.diff(quantiles, axis=0) < 0).any()
            or (np.diff([0, *levels, 1]) <= 0).any()
        ):
            raise ValueError("the intervals' quantiles do not rise")
        if ageing := data.get("ageing"):
            source, rate, power = ageing
            ageing = (
                range(len(encoder.number_columns)).index(source),
                checks.number("the intervals' ageing", rate),
                checks.number("the intervals' ageing", power, below=2, positive=True),
            )
        if (sizes := data.get("event_sizes")) is not None:
            sizes = checks.finite("the intervals' event sizes", sizes, float).reshape(n_outputs)
        return cls(networks, knots, unit, levels, quantiles, ageing or None, sizes)


def _event_size(predicted: np.ndarray, targets: np.ndarray) -> float:
    """The one that gives as many zeros as there are."""
    zeros = np.exp(-predicted / EVENT_SIZES[:, None]).mean(axis=1)
    return float(np.interp(np.mean(targets == 0), zeros, EVENT_SIZES)) * (not targets.all())


def _within(parsed: Parsed, ends: np.ndarray) -> Parsed:
    return parsed._replace(numbers=parsed.numbers.clip(*ends))


def _predictions(
    ensemble: Ensemble, head: Head, parsed: Parsed, n_jobs: int | None = 1
) -> tuple[Encoded, np.ndarray, np.ndarray]:
    """The inputs, the standardised prediction (rows, outputs), and each member's."""
    inputs = ensemble.encode(parsed)
    offsets = ensemble.encoder.offsets(parsed.numbers)
    each = ensemble.member_logits(inputs, n_jobs)
    together = np.einsum("m,mro->ro", ensemble.mixing, each)
    return inputs, head.mean(together + offsets), head.mean(each * ensemble.mixing.sum() + offsets)


def _blurred(values: np.ndarray) -> np.ndarray:
    """To within 1%. An exact quantile is one row's residual, which could be matched to its row."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 128) / 128, exponents)


def _stage(encoder: Encoder, n_outputs: int) -> InputStage:
    return InputStage(
        encoder.n_dense,
        ((N_KNOTS, 2),) * min(n_outputs, MOST_CURVES) + tuple((n, 1) for n in encoder.n_knots),
        tuple((n, 1) for n in encoder.n_levels),
        (encoder.n_sparse, 4) if encoder.n_sparse else None,
    )


def _inputs(encoded: Encoded, predicted: np.ndarray, knots: np.ndarray) -> Inputs:
    dense, positions, codes, sparse = encoded
    places = [np.interp(predicted[:, j], row, np.arange(N_KNOTS)) for j, row in enumerate(knots)]
    positions = np.hstack([np.transpose(places), positions], dtype=np.float32)
    return Inputs(dense.clip(-5, 5), positions, codes, sparse)


def _learn_sizes(
    ensemble: Ensemble, inputs: Inputs, sizes: np.ndarray, weights: np.ndarray
) -> tuple[list[Network], np.ndarray]:
    """The two networks, and each row's log scale from the one that did not learn from it."""
    n_rows, n_outputs = sizes.shape
    stage = _stage(ensemble.encoder, n_outputs)
    dtype = ensemble.dtype
    logs = np.log(sizes + FLOOR)
    logs -= logs.mean(axis=0)
    halves = [(take(inputs, rows), logs[rows]) for rows in np.array_split(np.arange(n_rows), 2)]
    networks = []
    for seed in (0, 1):
        net = Network([stage, 16, n_outputs], shortcuts=True, dtype=dtype, random_state=seed)
        for part in (*net.tables, net.weights[-1], net.biases[-1]):
            part[...] = 0
        net.weights[-1][stage.dense] = 0.5  # size often follows the prediction: start on its curve
        train(
            net,
            *halves[seed],
            optimizer=Adam(learning_rate=0.01 * min(1, (32 / stage.width) ** 0.5)),
            epochs=int(np.clip(2**16 // n_rows, 3, 10)),
            batch_size=64,
            schedule="linear",
            validation=halves[1 - seed],
            patience=2,
            n_jobs=1,
            random_state=seed,
        )
        net.training_state = {}
        networks.append(net)
    logs = np.vstack([_log_scales(networks[1 - i], halves[i][0]) for i in (0, 1)])
    powers = _likeliest_powers(sizes, logs, weights)
    for net in networks:
        net.weights[-1][...] *= powers
        net.biases[-1][...] *= powers
    return networks, (logs * powers).clip(-LARGEST_LOG, LARGEST_LOG)


def _likeliest_powers(sizes: np.ndarray, logs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each output, the power of the scales under which Laplace residuals are likeliest.

    The FLOOR and early stopping flatten the learned scales, and noise in them calls for less trust.
    """
    shares = weights / weights.sum()
    losses = [
        np.log(shares @ (sizes * np.exp(-power * logs)) + 1e-300) + power * (shares @ logs)
        for power in POWERS
    ]
    return POWERS[np.argmin(losses, axis=0)]


def _log_scales(net: Network, inputs: Inputs) -> np.ndarray:
    return net.predict(inputs, n_jobs=1).clip(-LARGEST_LOG, LARGEST_LOG)


def _conformal_quantiles(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A new row falls below the i-th of n scores with a chance of i / (n + 1)."""
    n_rows = len(scores)
    quantiles = []
    levels = np.unique(LEVELS.clip(1 / (n_rows + 1), n_rows / (n_rows + 1)))
    for column in scores.T:
        order = column.argsort()
        shares = weights[order] / weights.mean()
        chances = (shares.cumsum() - shares / 2 + 0.5) / (n_rows + 1)
        quantiles.append(np.interp(levels, chances, column[order]))
    return levels, np.maximum.accumulate(np.column_stack(quantiles))
