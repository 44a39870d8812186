"""What happened in a training run."""

from dataclasses import dataclass, field


@dataclass
class History:
    """One entry an epoch. A batch rule's `loss` is the mean over the epoch, as weights changed."""

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: int | None = None  # the index of the least validation loss

    def record(self, loss: float, validation_loss: float | None = None) -> bool:
        """Add an epoch, and say whether it is the best so far on the validation rows."""
        self.loss.append(loss)
        if validation_loss is None:
            return False
        self.validation_loss.append(validation_loss)
        if self.best_epoch is None or validation_loss < self.validation_loss[self.best_epoch]:
            self.best_epoch = len(self.validation_loss) - 1
            return True
        return False

    @property
    def epochs_since_best(self) -> int:
        return 0 if self.best_epoch is None else len(self.validation_loss) - 1 - self.best_epoch
