"""A fitted forecaster: members that each run on their own outputs, mixed by the horizon."""

from dataclasses import astuple, dataclass, field
from typing import NamedTuple, Self

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.forecasting.features import LARGEST_OUTPUT, Features, History, read_outputs
from neurolet.forecasting.feedback import Feedback, FeedbackEngine
from neurolet.forecasting.lags import Lags
from neurolet.forecasting.timeline import Grid, Timeline
from neurolet.network.inputs import Inputs
from neurolet.network.network import Network
from neurolet.plain_data import Data, from_plain, to_plain

COVERAGES = np.linspace(0, 1, 201)


class Member(NamedTuple):
    """An output is the network's, plus `carry` (lags,) times the past ones."""

    design: str
    network: Network
    carry: np.ndarray

    def engine(self, features: Features, grid: Grid) -> FeedbackEngine:
        feedback = Feedback(
            features.lags.taps, self.carry, features.limits, grid.lasts[grid.series]
        )
        return FeedbackEngine(self.network, feedback)

    def reads(self, inputs: Inputs) -> Inputs:
        return inputs if self.network.tables else Inputs(inputs.dense)


@dataclass(frozen=True, eq=False)
class FittedForecaster:
    """All that a `NetForecaster` learned. Its horizons are 1, 2, 4... steps ahead.

    Attributes:
        mixing: (horizons, members) weights.
        errors: (horizons, outputs), the usual size of a scaled error.
        quantiles: (COVERAGES, outputs) of the backtests' errors over that size.
        bounds: (2, outputs), which no forecast passes.
        unit: (outputs,) a series' scale over its usual change; 0 if all series share one scale.
        flat: Whether y was 1-D.
    """

    features: Features
    history: History
    members: tuple[Member, ...]
    mixing: np.ndarray
    errors: np.ndarray
    quantiles: np.ndarray
    bounds: np.ndarray
    unit: np.ndarray
    flat: bool
    parameters: Data = field(default_factory=dict)

    @property
    def encoder(self) -> Encoder:
        return self.features.timeline.encoder

    def forecast(self, X: object, start: tuple | None, *coverages: float) -> list[np.ndarray]:
        """The (rows, outputs) forecasts, and then their (rows, outputs, 2) bounds by coverage."""
        history = self.history if start is None else self._history_of(*start)
        stamps = self.features.timeline.stamps(X)
        own = _places(stamps.names, history.names)
        if own.min() < 0:
            name = stamps.names[own.argmin()]
            raise ValueError(f"the series {name!r} has no history: give one with start=(X, y)")
        grid = self.features.timeline.grid(stamps, self.features.lags.count, history.times[own])
        z = self.run(self.encoder.parse(X), grid, history, own)
        rows = own[stamps.series]
        results = [self.in_units(z, history, rows)]
        for coverage in coverages:
            checks.number("coverage", coverage, below=1, positive=True)
            quantiles = [np.interp(coverage, COVERAGES, column) for column in self.quantiles.T]
            margins = self._errors(grid.steps[grid.places]) * quantiles
            ends = [self.in_units(end, history, rows) for end in (z - margins, z + margins)]
            results.append(np.stack(ends, axis=-1))
        return [result[:, 0] if self.flat else result for result in results]

    def run(self, parsed: Parsed, grid: Grid, history: History, own: np.ndarray) -> np.ndarray:
        """Scaled (rows, outputs). `own` has the place in the history of each of the series."""
        features = self.features
        inputs = features.inputs(parsed, grid, history.inputs[own])
        outputs = np.zeros((len(grid.rows), len(self.unit)), np.float32)
        outputs[features.before(grid.firsts)] = history.outputs[own]
        ahead = grid.steps[grid.places]
        z = np.zeros((len(ahead), len(self.unit)))
        for member, weights in zip(self.members, at_horizons(self.mixing, ahead).T, strict=True):
            engine = member.engine(features, grid)
            runs = engine.simulate(member.reads(inputs), outputs, grid.firsts, ahead.max() + 1)
            z += weights[:, None] * runs[grid.series[grid.places], ahead]
        return z

    def in_units(self, z: np.ndarray, history: History, series: np.ndarray) -> np.ndarray:
        y = z * history.scales[series] + history.centres[series]
        return np.where(self.features.floors > 0, np.exp(y.clip(max=700)), y).clip(*self.bounds)

    def _errors(self, ahead: np.ndarray) -> np.ndarray:
        """Past the longest horizon that was tried, errors keep growing by the same power."""
        errors = self.errors
        power = np.log2(errors[-1] / errors[max(0, len(errors) - 3)]).clip(0, 2) / 2
        beyond = np.maximum((ahead[:, None] + 1) / 2 ** (len(errors) - 1), 1)
        return at_horizons(errors, ahead) * beyond**power

    def _history_of(self, X: object, y: object) -> History:
        """A series keeps the scaling that it had in training; a new one gets its own."""
        features = self.features
        stamps = features.timeline.stamps(X)
        values = read_outputs(y, stamps)
        if values.shape[1] != len(self.unit):
            raise ValueError(f"start's y has {values.shape[1]} outputs, not {len(self.unit)}")
        grid = features.timeline.grid(stamps, features.lags.count)
        centres, changes = features.own_scaling(features.outputs(values, grid), grid)
        scales = np.where(changes > 0, changes * self.unit, np.median(self.history.scales, axis=0))
        known = _places(stamps.names, self.history.names) * self.unit.any()
        centres[known >= 0] = self.history.centres[known[known >= 0]]
        scales[known >= 0] = self.history.scales[known[known >= 0]]
        inputs = features.inputs(self.encoder.parse(X), grid)
        history = features.history(stamps, grid, values, inputs, (centres, scales))
        if abs(history.outputs).max() > LARGEST_OUTPUT / 2:
            raise ValueError("start's y is too far from anything in training: check its units")
        return history

    def to_data(self) -> Data:
        features = self.features
        return vars(self) | {
            "features": vars(features)
            | {
                "timeline": vars(features.timeline) | {"encoder": self.encoder.to_data()},
                "lags": astuple(features.lags),
            },
            "history": self.history._asdict(),
            "members": [m._replace(network=m.network.to_data()) for m in self.members],  # type: ignore[arg-type]
            "parameters": to_plain(self.parameters),
        }

    @classmethod
    def from_data(cls, data: Data) -> Self:
        """The inverse of `to_data`. It checks all that the kernels will trust."""
        parts = data["features"]
        encoder = Encoder.from_data(parts["timeline"]["encoder"])
        timeline = Timeline(**parts["timeline"] | {"encoder": encoder})
        edges, n_input_windows, seasons, spread = parts["lags"]
        lags = Lags(tuple(edges), n_input_windows, tuple(seasons), spread)
        features = Features(**parts | {"timeline": timeline, "lags": lags})
        history = History(**data["history"])
        members = tuple(Member(d, Network.from_data(net), c) for d, net, c in data["members"])
        read: Data = {"features": features, "history": history, "members": members}
        model = cls(**data | read | {"parameters": from_plain(data["parameters"])})
        n_series = len(history.names)
        k = len(features.floors)
        shapes = [
            (history.times, (n_series,)),
            (history.outputs, (n_series, lags.count, k)),
            (history.inputs, (n_series, lags.count, len(features.lagged))),
            *((table, (n_series, k)) for table in (history.centres, history.scales)),
            *((member.carry, (lags.count,)) for member in members),
            (model.mixing, (len(model.errors), len(members))),
            (model.errors, (len(model.errors), k)),
            (model.quantiles, (len(COVERAGES), k)),
            *((table, (2, k)) for table in (model.bounds, features.limits)),
            (model.unit, (k,)),
            (lags.taps, (len(lags.edges), lags.count)),
        ]
        forms = {
            (net.stage.dense, net.sizes[-1], net.dtype.name, *net.gains) for _, net, _ in members
        }
        if forms != {(features.n_dense, k, "float32")} or any(
            checks.finite("the forecaster", array, float).shape != shape for array, shape in shapes
        ):
            raise ValueError("the forecaster's parts do not fit together")
        return model


def at_horizons(table: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """A table with rows for 1, 2, 4... steps, read between them. `ahead` counts from 0."""
    places = np.log2(ahead + 1)
    return np.column_stack([np.interp(places, range(len(table)), column) for column in table.T])


def _places(names: list[str], among: list[str]) -> np.ndarray:
    places = {name: i for i, name in enumerate(among)}
    return np.array([places.get(name, -1) for name in names])
