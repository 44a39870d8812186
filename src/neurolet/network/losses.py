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
}
NAMES = (*ON_OUTPUTS, "cross_entropy", "poisson")
SYNONYMS = {"log_loss": "cross_entropy", "absolute": "absolute_error"}


@dataclass(frozen=True)
class Loss:
    """A loss with its setting: the mean over rows and, but for softmax, over outputs.

    Args:
        name: "squared_error", "absolute_error", "huber", "quantile", "cross_entropy" or "poisson".
        delta: Where Huber's loss turns from square to straight.
        quantile: The one that the quantile loss aims at.
    """

    name: str
    delta: float = 1.0
    quantile: float = 0.5

    def __post_init__(self) -> None:
        vars(self)["name"] = checks.one_of("loss", SYNONYMS.get(self.name, self.name), NAMES)
        checks.number("delta", self.delta, positive=True)
        checks.number("quantile", self.quantile, below=1, positive=True)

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
        return float(self.delta if self.name == "huber" else self.quantile)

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
