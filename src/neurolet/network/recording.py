"""Snapshots of a network as it is trained, grown or pruned."""

from typing import NamedTuple

from neurolet.network.base import BaseNetwork
from neurolet.network.losses import Loss

MAX_SNAPSHOTS = 160
MAX_NUMBERS = 20_000_000  # a large network gets fewer snapshots, down to MIN_SNAPSHOTS
MIN_SNAPSHOTS = 4


class Snapshot(NamedTuple):
    """A copy of the network after `step` epochs or rounds. A unit keeps its name throughout."""

    step: int
    caption: str
    network: BaseNetwork


class Recording(list[Snapshot]):
    """Snapshots, thinned out whenever there are too many.

    Their spacing grows as the root of the step, since the early steps change a network most.

    Args:
        unit: What a step is, such as "epoch".
        loss: The loss that was being lowered.
    """

    def __init__(self, unit: str, loss: Loss | None = None) -> None:
        self.unit = unit
        self.loss = loss
        self._level = -8  # low enough that every step is due, until the first thinning

    def is_due(self, step: int) -> bool:
        """Whether a snapshot at this `step` would outlast the next."""
        return step % 2 ** max((step.bit_length() + self._level) // 2, 0) == 0

    def add(self, net: BaseNetwork, step: int, caption: str = "") -> None:
        """Take a snapshot of `net`. It replaces the last, if that one was only the latest."""
        while len(self) >= max(min(MAX_SNAPSHOTS, MAX_NUMBERS // len(net.mask)), MIN_SNAPSHOTS):
            self._level += 1
            self[1:] = [shot for shot in self[1:] if self.is_due(shot.step)]
        if len(self) > 1 and not self.is_due(self[-1].step):
            self.pop()
        copy = BaseNetwork(net.structure, net.dtype)
        copy.parameters[:] = net.parameters
        copy.mask[:] = net.mask
        copy._names = net._names
        self.append(Snapshot(step, caption or f"{self.unit} {step:,}", copy))
