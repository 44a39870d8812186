"""The losses, and which output each goes with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurolet import checks
from neurolet.kernels import layout

ON_OUTPUTS = {
    "squared_error": layout.SQUARED,
    "absolute_error": layout.ABSOLUTE,
    "huber": layout.HUBER,
    "quantile": layout.QUANTILE,
}
LIKELIHOODS = {
    ("cross_entropy", "sigmoid"): layout.BINARY,
    ("cross_entropy", "softmax"): layout.MULTICLASS,
    ("poisson", "exp"): layout.POISSON,
    ("tweedie", "exp"): layout.TWEEDIE,
    ("gamma", "exp"): layout.TWEEDIE,
    ("squared_log_error", "exp"): layout.SQUARED_LOG,
}
NAMES = (*ON_OUTPUTS, *dict(LIKELIHOODS.keys()))
POWERS = {"poisson": 1.0, "gamma": 2.0}  # the ends of Tweedie's family
SYNONYMS = {"log_loss": "cross_entropy", "absolute": "absolute_error"}


@dataclass(frozen=True)
class Loss:
    """A loss with its setting: the mean over rows and, but for softmax, over outputs.

    Args:
        name: "squared_error", "absolute_error", "huber", "quantile", "cross_entropy" or, for an
            "exp" output, "poisson", "tweedie", "gamma" or "squared_log_error".
        delta: Where Huber's loss turns from square to straight, and what the squared log error
            adds before it takes logarithms.
        quantile: The one that the quantile loss aims at.
        power: Tweedie's, from 1 (Poisson) to 2 (gamma): the variance grows as the mean to it.
    """

    name: str
    delta: float = 1.0
    quantile: float = 0.5
    power: float = 1.5

    def __post_init__(self) -> None:
        vars(self)["name"] = checks.one_of("loss", SYNONYMS.get(self.name, self.name), NAMES)
        checks.number("delta", self.delta, positive=True)
        checks.number("quantile", self.quantile, below=1, positive=True)
        vars(self)["power"] = POWERS.get(self.name, self.power)
        if not 1 <= checks.number("power", self.power) <= 2:
            raise ValueError(f"power must be from 1 to 2, not {self.power!r}")

    @classmethod
    def choose(cls, loss: "LossLike", output: str) -> "Loss":
        """The loss asked for, or else the output's own likelihood."""
        if loss is None:
            loss = next((name for name, own in LIKELIHOODS if own == output), "squared_error")
        if callable(loss):
            return CustomLoss(loss)
        return loss if isinstance(loss, Loss) else cls(loss)

    @property
    def parameter(self) -> float:
        if self.name in ("tweedie", *POWERS):
            return float(self.power)
        return float(self.quantile if self.name == "quantile" else self.delta)

    @property
    def needs_positive(self) -> bool:
        """Whether a target of 0 has no finite loss."""
        return self.name in ("gamma", "tweedie") and self.power == 2

    def code(self, output: str) -> int:
        if self.name in ON_OUTPUTS and output != "softmax":
            return ON_OUTPUTS[self.name]
        if (self.name, output) in LIKELIHOODS:
            return LIKELIHOODS[self.name, output]
        outputs = [own for name, own in LIKELIHOODS if name == self.name] or ["linear", "sigmoid"]
        raise ValueError(
            f"loss={self.name!r} does not go with output={output!r}: use "
            f"loss={Loss.choose(None, output).name!r}, or output={' or '.join(map(repr, outputs))}"
        )


LossFunction = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
LossLike = str | Loss | LossFunction | None


class CustomLoss(Loss):
    """A user's `function(outputs, targets)`, which returns the losses and ∂loss/∂output."""

    function: LossFunction

    def __init__(self, function: LossFunction) -> None:
        vars(self).update(name=getattr(function, "__name__", "your own") + "()", function=function)

    def code(self, output: str) -> int:
        return layout.GIVEN_DELTAS

    def evaluate(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The losses and the derivatives, as (2, rows, outputs)."""
        result = self.function(outputs, targets)
        if not isinstance(result, tuple) or list(map(np.shape, result)) != [outputs.shape] * 2:
            raise ValueError(
                f"{self.name} must return the losses and their derivatives by the outputs: "
                f"two arrays of shape {outputs.shape}"
            )
        return np.array(result, float)
