"""What happened in a training run."""

from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean


@dataclass
class History:
    """What `train` returns.

    Attributes:
        loss: One entry an epoch. For SGD and Adam it is the mean over the epoch's batches.
        validation_loss: One entry an epoch, if there were validation rows.
        best_epoch: The index of the least validation loss.
    """

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: int | None = None

    def record(self, loss: float, validation_loss: float | None = None) -> bool:
        """Add an epoch's `loss` and `validation_loss`; return whether that is the least yet."""
        self.loss.append(loss)
        if validation_loss is None:
            return False
        self.validation_loss.append(validation_loss)
        if self.best_epoch is None or validation_loss < self.validation_loss[self.best_epoch]:
            self.best_epoch = len(self.validation_loss) - 1
            return True
        return False

    def then(self, later: "History") -> "History":
        """This run followed by a later one, whose best epoch is the one that counts."""
        best = None if later.best_epoch is None else len(self.validation_loss) + later.best_epoch
        return History(self.loss + later.loss, self.validation_loss + later.validation_loss, best)

    @property
    def epochs_since_best(self) -> int:
        """The epochs since the least validation loss."""
        return 0 if self.best_epoch is None else len(self.validation_loss) - 1 - self.best_epoch


def mean_curve(curves: list[list[float]]) -> list[float]:
    """Each epoch's mean, over the curves that reach it."""
    return [fmean(loss for loss in losses if loss is not None) for losses in zip_longest(*curves)]
