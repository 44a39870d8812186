"""Penalties on the size of weights. Biases, gains and tables are never penalised."""

from dataclasses import dataclass

import numpy as np

from neurolet import checks
from neurolet.network.network import Network

KINDS = ("decay", "elimination", "unit")


@dataclass(frozen=True)
class Penalty:
    """A term added to the loss: strength / 2 times a sum, in which s = w² / scale².

    "decay": Σ w², so every weight shrinks at one rate.
    "elimination": Σ scale² s / (1 + s), so small weights shrink faster than large ones.
    "unit": the same with s summed over the weights into each unit, so whole units go.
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

    def value(self, net: Network) -> float:
        terms = (s if self.kind == "decay" else s / (1 + s) for s in map(self._sizes, net.weights))
        return self.strength / 2 * self.scale**2 * sum(float(term.sum()) for term in terms)

    def coefficients(self, net: Network) -> np.ndarray:
        """The penalty's gradient is this times `net.parameters`."""
        coefficients = np.zeros_like(net.parameters)
        for weights, coefficient in zip(
            net.weights, net.views("weights", coefficients), strict=True
        ):
            coefficient[...] = self.strength / (
                1 if self.kind == "decay" else (1 + self._sizes(weights)) ** 2
            )
        return coefficients
