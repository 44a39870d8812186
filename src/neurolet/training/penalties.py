"""Penalties on the size of weights. Biases, gains and tables are never penalised."""

from dataclasses import dataclass

import numpy as np

from neurolet import checks
from neurolet.network.base import BaseNetwork

KINDS = ("decay", "elimination", "unit")


@dataclass(frozen=True)
class Penalty:
    """A term added to the loss: strength / 2 times a sum, in which s = w² / scale².

    Args:
        kind: "decay" sums w², so every weight shrinks at one rate. "elimination" sums scale² s / (1
            + s), so small weights shrink faster than large ones. "unit" is the same with s summed
            over the weights into each unit, so whole units go.
        strength: How much the term counts beside the mean loss.
        scale: The size of weight above which elimination eases off.
    """

    kind: str = "decay"
    strength: float = 1e-4
    scale: float = 1.0

    def __post_init__(self) -> None:
        checks.one_of("a penalty's kind", self.kind, KINDS)
        checks.number("a penalty's strength", self.strength)
        checks.number("a penalty's scale", self.scale, positive=True)

    def _sizes(self, weights: np.ndarray) -> np.ndarray:
        sizes = np.square(weights / self.scale, dtype=np.float64)
        return sizes.sum(axis=0) if self.kind == "unit" else sizes

    def value(self, net: BaseNetwork) -> float:
        """Return the term for the weights of `net`."""
        terms = (s if self.kind == "decay" else s / (1 + s) for s in map(self._sizes, net.weights))
        return self.strength / 2 * self.scale**2 * sum(float(term.sum()) for term in terms)

    def coefficients(self, net: BaseNetwork) -> np.ndarray:
        """Return the array that, times `net.parameters`, gives the term's gradient."""
        coefficients = np.zeros_like(net.parameters)
        for weights, own in zip(net.weights, net.views("weights", coefficients), strict=True):
            divisor = 1 if self.kind == "decay" else (1 + self._sizes(weights)) ** 2
            own[...] = self.strength / divisor
        return coefficients


def choose_penalty(penalty: str | Penalty | None) -> Penalty | None:
    return penalty if penalty is None or isinstance(penalty, Penalty) else Penalty(penalty)
