"""A target of one number a row, or several."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.heads.amounts import deviance_for, piles_up, rarity_of
from neurolet.heads.head import Head
from neurolet.heads.losses import LARGEST_EXPONENT, REGRESSION_LOSSES
from neurolet.heads.metrics import Scores, Statistics
from neurolet.heads.reading import as_array, as_numbers, refuse_wild_values
from neurolet.network.losses import Loss
from neurolet.plain_data import Data

if TYPE_CHECKING:
    import polars as pl

# The log link makes a slight extrapolation enormous. Where it was not the user's choice, a
# prediction is at most this many times the largest target in training.
REACH = 10


@dataclass(frozen=True)
class Regression(Head):
    """y = mean(logits) × scale + centre. Scores are averaged over several targets."""

    centre: np.ndarray
    scale: np.ndarray
    loss: Loss
    flat: bool  # y was 1-D
    rarity: float = 0.0
    lenient: bool = False  # the log link was not the user's choice, so later y may be negative
    largest_logit: float = LARGEST_EXPONENT  # under the log link

    task = "regression"

    def __post_init__(self) -> None:
        checks.one_of("a regressor's loss", self.loss.name, REGRESSION_LOSSES)

    @classmethod
    def fit(
        cls,
        y: ArrayLike,
        loss: str | Loss | None = None,
        weights: np.ndarray | None = None,
        place: Callable[[int], object] = int,
    ) -> Self:
        """`loss` may be "deviance" for the one that suits y, or "auto" to see if any does."""
        values = as_numbers(y)
        if weights is None or len(weights) != len(values):  # a mismatch is reported later
            weights = np.ones(len(values))
        counted = np.flatnonzero(weights)
        values = values[counted]
        is_auto = loss == "auto"
        lenient = is_auto and piles_up(values)
        if lenient or loss == "deviance":
            loss = deviance_for(values)
        elif is_auto:
            loss = None
        loss = Loss.choose(loss, "linear")
        kind = REGRESSION_LOSSES[checks.one_of("loss", loss.name, REGRESSION_LOSSES)]
        if is_auto or loss.name == "squared_error":
            refuse_wild_values(values, lambda row: place(counted[row]))
        if loss.name == "squared_log_error":  # one `delta` serves all outputs, so one scale must
            centre = np.zeros(values.shape[1])
            scale = centre + (np.exp(np.log(abs(values) + loss.delta).mean()) - loss.delta or 1)
            loss = replace(loss, delta=loss.delta / scale[0])
        elif kind.output == "exp":
            centre = np.zeros(values.shape[1])
            scale = abs(values).mean(axis=0)
        elif kind.estimates_mean:
            centre = values.mean(axis=0)
            scale = values.std(axis=0)
        else:  # the robust losses need a scale that outliers cannot set
            centre = np.median(values, axis=0)
            distances = abs(values - centre)
            scale = np.quantile(distances, 0.7, axis=0)
            scale = np.where(scale > 0, scale, distances.mean(axis=0))
        checks.finite("the spread of y", scale, float)
        rarity = rarity_of(values) if kind.output == "exp" and kind.estimates_mean else 0.0
        flat = as_array(y).ndim == 1
        largest = np.log(REACH * (values / scale).max()) if lenient else LARGEST_EXPONENT
        return cls(centre, np.where(scale > 0, scale, 1.0), loss, flat, rarity, lenient, largest)

    def per(self, exposure: float) -> Self:
        """The head for rates, where rows have about this exposure."""
        loss = replace(self.loss, delta=self.loss.delta * exposure)
        return replace(self, scale=self.scale / exposure, loss=loss, largest_logit=LARGEST_EXPONENT)

    @property
    def n_outputs(self) -> int:
        return len(self.centre)

    @property
    def labels(self) -> np.ndarray:  # type: ignore[override]
        return np.arange(self.n_outputs)

    @property
    def output(self) -> str:
        return REGRESSION_LOSSES[self.loss.name].output

    @property
    def estimates_mean(self) -> bool:
        return REGRESSION_LOSSES[self.loss.name].estimates_mean

    @property
    def metric(self) -> str:
        return "standardised " * (self.n_outputs > 1) + REGRESSION_LOSSES[self.loss.name].metric

    def encode(self, y: ArrayLike) -> np.ndarray:
        values = as_numbers(y)
        if values.shape[1] != self.n_outputs:
            raise ValueError(f"y has {values.shape[1]} columns, but the model has {self.n_outputs}")
        bad = values <= 0 if self.loss.needs_positive else values < 0
        if self.output == "exp" and not self.lenient and bad.any():
            row, column = np.argwhere(bad)[0]
            found = "negative" if values[row, column] else "0"
            raise ValueError(
                f"the {self.loss.name.title()} loss needs y {'≥>'[self.loss.needs_positive]} 0, "
                f"but row {row} is {found}: correct it, or fit with "
                f"loss={'squared_error' if values[row, column] else 'tweedie'!r}"
            )
        return (values - self.centre) / self.scale

    def encode_columns(self, columns: "pl.DataFrame") -> np.ndarray:
        from neurolet.io.roles import as_y

        return self.encode(as_y(columns, self.task))

    def prior(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if self.loss.name == "quantile":
            return np.quantile(targets, self.loss.quantile, axis=0)
        if not self.estimates_mean:
            return np.zeros(
                self.n_outputs
            )  # the centre is the median, or the scale a geometric mean
        mean = np.average(targets, axis=0, weights=weights)
        return np.log(abs(mean) + 1e-9) if self.output == "exp" else mean

    def mean(self, logits: np.ndarray) -> np.ndarray:
        return super().mean(logits.clip(max=self.largest_logit) if self.output == "exp" else logits)

    def values(self, logits: np.ndarray) -> np.ndarray:
        return self.mean(logits) * self.scale + self.centre

    def in_units(self, targets: np.ndarray) -> np.ndarray:
        return (targets.clip(0) if self.output == "exp" else targets) * self.scale + self.centre

    def decode(self, logits: np.ndarray) -> np.ndarray:
        if self.flat and len(logits) == 1 and self.output == "linear":
            # For a service's single row, NumPy's arithmetic would take longer than the network.
            return np.array([logits.item() * self.scale.item() + self.centre.item()])
        values = self.values(logits)
        return values[:, 0] if self.flat else values

    def row_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        cells = REGRESSION_LOSSES[self.loss.name].cells(self.mean(logits), truth, self.loss)
        return cells.mean(axis=1)

    def error(self, mean_loss: float) -> float:
        kind = REGRESSION_LOSSES[self.loss.name]
        unit = float(self.scale[0]) if self.n_outputs == 1 else 1.0
        return unit ** kind.degree(self.loss) * super().error(mean_loss) ** (1 / kind.root)

    def statistics(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Statistics:
        errors = self.mean(logits) - targets
        sums = {
            "squared": errors**2,
            "absolute": abs(errors),
            "y": targets,
            "y_squared": targets**2,
        }
        if self._own_score:
            sums["loss"] = self.row_losses(logits, targets)
            sums["loss_at_0"] = self.row_losses(np.zeros_like(logits), targets)
        return Statistics.of(weights, **sums)

    @property
    def _own_score(self) -> str | None:
        """The name of `error` among the scores, unless it is one that every regression has."""
        name = REGRESSION_LOSSES[self.loss.name].metric.lower()
        name = "deviance" if name.endswith("deviance") else name.replace(" ", "_")
        return None if name in ("rmse", "mae") else name

    def scores(self, statistics: Statistics) -> Scores:
        scores = self._squared_error_scores(statistics.mean("squared"), _variance(statistics))
        scores["mae"] = float(np.mean(statistics.mean("absolute") * self.scale))
        if name := self._own_score:
            return {name: self.error(statistics.mean("loss").item())} | scores
        return scores

    def constant_scores(self, statistics: Statistics) -> Scores:
        scores = self._squared_error_scores(_variance(statistics), _variance(statistics))
        if not (name := self._own_score):
            return scores
        # A deviance about any constant is that about the mean, plus the mean's about the constant.
        mean = statistics.mean("y")[None]
        loss = statistics.mean("loss_at_0") - self.row_losses(0 * mean, mean)[0]
        return {name: self.error(loss) if self.estimates_mean else None} | scores

    def _squared_error_scores(self, squared: np.ndarray, variance: np.ndarray) -> Scores:
        return {
            "rmse": float(np.mean(np.sqrt(squared) * self.scale)),
            "mae": None,
            "r2": float(np.mean(1 - squared / variance)) if variance.all() else None,
        }

    def to_data(self) -> Data:
        return super().to_data() | {"loss": vars(self.loss)}

    @classmethod
    def from_data(cls, data: Data) -> Self:
        centre, scale = checks.finite("the target's scale", [data["centre"], data["scale"]], float)
        if centre.ndim != 1 or (data["flat"] and len(centre) != 1) or (scale <= 0).any():
            raise ValueError("the target's scale has the wrong shape or sign")
        rarity = checks.number("the target's rarity", data.get("rarity", 0))
        flat = bool(data["flat"])
        lenient = bool(data.get("lenient"))
        largest = checks.number("the largest logit", data.get("largest_logit", LARGEST_EXPONENT))
        return cls(centre, scale, Loss(**data["loss"]), flat, rarity, lenient, largest)


def _variance(statistics: Statistics) -> np.ndarray:
    squares = statistics.mean("y_squared")
    variance = squares - statistics.mean("y") ** 2
    return np.where(variance > 1e-14 * squares, variance, 0)
