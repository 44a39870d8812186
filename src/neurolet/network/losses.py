"""The losses, and which output each goes with."""

from dataclasses import dataclass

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
    def choose(cls, loss: "str | Loss | None", output: str) -> "Loss":
        """The loss asked for, or else the output's own likelihood."""
        if loss is None:
            loss = next((name for name, own in LIKELIHOODS if own == output), "squared_error")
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
