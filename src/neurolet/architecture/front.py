"""What a search returns: the best network of each size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, overload

from neurolet import checks
from neurolet.architecture.surgery import used_inputs
from neurolet.extras import require
from neurolet.network.network import Network


@dataclass(frozen=True)
class Candidate:
    """A trained network that a search kept.

    Attributes:
        network: It takes and gives the user's own units.
        error: Its validation RMSE, or log loss.
        accuracy: The share of validation rows that it classifies rightly; None for regression.
    """

    network: Network
    error: float
    accuracy: float | None = None

    @property
    def n_parameters(self) -> int:
        """The network's count of parameters."""
        return self.network.n_parameters

    @property
    def n_hidden(self) -> int:
        """Its count of hidden units."""
        return self.network.n_hidden

    @property
    def inputs(self) -> list[int]:
        """The columns that it reads."""
        return used_inputs(self.network).nonzero()[0].tolist()


def undominated(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those with less error than any that is as small, smallest first."""
    front: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.n_parameters, c.error)):
        if not front or candidate.error < front[-1].error:
            front.append(candidate)
    return front


@dataclass(frozen=True, repr=False)
class Front(Sequence[Candidate]):
    """The Pareto front of size and error: a sequence of candidates, the smallest first.

    Attributes:
        candidates: Each has less error than any that is as small.
        tried: The (parameters, error) of every network trained.
        metric: "RMSE" or "log loss".
    """

    candidates: list[Candidate]
    tried: list[tuple[int, float]]
    metric: str

    @overload
    def __getitem__(self, index: int) -> Candidate: ...
    @overload
    def __getitem__(self, index: slice) -> list[Candidate]: ...
    def __getitem__(self, index: int | slice) -> Candidate | list[Candidate]:
        return self.candidates[index]

    def __len__(self) -> int:
        return len(self.candidates)

    @property
    def best(self) -> Candidate:
        """The candidate with the least error."""
        return self[-1]

    def smallest(self, tolerance: float = 0.05) -> Candidate:
        """Choose a candidate by size.

        Args:
            tolerance: The share by which its error may exceed the best one's.

        Returns:
            The smallest that is within that, or that classifies every validation row rightly.
        """
        limit = (1 + checks.number("tolerance", tolerance)) * self.best.error
        return next(c for c in self if c.error <= limit or c.accuracy == 1)

    def plot(self, ax: Any = None) -> Any:
        """Draw error against size on the Matplotlib axes `ax`, or on new ones; return them."""
        ax = ax or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
        ax.scatter(*zip(*self.tried, strict=True), s=10, color="0.75", label="tried")
        sizes = [c.n_parameters for c in self]
        errors = [c.error for c in self]
        ax.step(sizes, errors, "o-", where="post", label="front")
        ax.set(xscale="log", xlabel="parameters", ylabel=f"validation {self.metric}")
        if errors[0] > 10 * errors[-1] > 0:
            ax.set_yscale("log")
        ax.legend()
        return ax

    def __repr__(self) -> str:
        lines = [f"parameters  inputs  {self.metric:>9}  accuracy  hidden layers"]
        for c in self:
            hidden = zip(c.network.sizes[1:-1], c.network.activations, strict=False)
            accuracy = "" if c.accuracy is None else f"{c.accuracy:.1%}"
            lines.append(
                f"{c.n_parameters:10,}  {len(c.inputs):6}  {c.error:9.4g}  {accuracy:>8}  "
                + (", ".join(f"{size} {name}" for size, name in hidden) or "none")
            )
        return "\n".join(lines)
