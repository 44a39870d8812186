"""A fitted model: all that prediction, explanation, distillation and export work from."""

from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.heads import classification, detection, regression  # noqa: F401 (they add to HEADS)
from neurolet.heads.head import HEADS, Head
from neurolet.heads.metrics import Statistics
from neurolet.io.kinds import Spelling
from neurolet.model.config import Config
from neurolet.model.diagnostics import Diagnostics
from neurolet.model.digest import Digest
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.rows import HeldOut, Rows
from neurolet.model.shrinkage import Shrinkage
from neurolet.network.network import Network
from neurolet.plain_data import Data, from_plain, to_plain
from neurolet.training.history import History


class Schema(NamedTuple):
    """What is needed to read later files as the training files were read; empty if none were."""

    columns: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    spellings: dict[str, Spelling] = {}  # of the targets
    labels: dict[str, str] = {}  # how the file spelled a class that is a number or a boolean
    reading: Data = {}  # what lasts of the first file's `ReadPlan`

    @classmethod
    def from_data(
        cls, columns: list[str], targets: list[str], spellings: Data, **notes: Data
    ) -> "Schema":
        read = {name: Spelling(*spelling) for name, spelling in spellings.items()}
        read = {name: s._replace(missing=tuple(s.missing)) for name, s in read.items()}
        words = [word for spelling in read.values() for word in spelling.missing]
        if not all(
            isinstance(name, str)
            for name in [*columns, *targets, *words, *notes.get("labels", {}).values()]
        ):
            raise ValueError("the notes on the training file are not lists of names")
        return cls(tuple(columns), tuple(targets), read, **notes)


@dataclass(frozen=True, eq=False)
class FittedModel:
    """Attributes:
    parameters: the estimator's, as the user gave them.
    config: as the fit resolved them; None for an imported or shrunk model.
    digest: of the training table, if it was seen whole.
    metadata: the user's own.
    folds, held_out: each training row's fold, and the held-out predictions. They describe single
        rows, so they are never saved.
    """

    ensemble: Ensemble
    head: Head
    parameters: Data = field(default_factory=dict)
    config: Config | None = None
    schema: Schema = Schema()
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    digest: Digest | None = None
    shrinkage: Shrinkage | None = None
    metadata: Data = field(default_factory=dict)
    folds: np.ndarray | None = None
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        ensemble = self.ensemble
        if (ensemble.n_outputs, ensemble.output) != (self.head.n_outputs, self.head.output):
            raise ValueError("a network's outputs do not match the target")

    @property
    def encoder(self) -> Encoder:
        return self.ensemble.encoder

    @property
    def members(self) -> tuple[Member, ...]:
        return self.ensemble.members

    @property
    def n_jobs(self) -> int | None:
        return self.parameters.get("n_jobs")

    @property
    def n_parameters(self) -> int:
        return sum(net.n_parameters for net in self.ensemble.networks)

    @property
    def left_out(self) -> dict[str, str]:
        return left_out(self.encoder)

    def logits(self, X: object) -> np.ndarray:
        return self.ensemble.logits(X, self.n_jobs)

    def statistics(self, rows: Rows) -> Statistics:
        """For `head.scores`. With an exposure they are of the rates, weighted by it."""
        rates = rows.as_rates(self.encoder)
        return self.head.statistics(self.logits(rates.parsed), rates.targets, rates.row_weights)

    def is_training_data(self, parsed: Parsed, targets: np.ndarray) -> bool:
        """True for the whole training table, in any order. Of any other, nothing can be told."""
        if self.digest is None or self.digest.n_rows != len(targets):
            return False
        return self.digest.contents == Digest().add(parsed, targets).contents

    def to_data(self) -> Data:
        return {
            "encoder": self.encoder.to_data(),
            "members": [
                vars(member)
                | {"network": member.network.to_data(), "history": vars(member.history)}
                for member in self.members
            ],
            "head": self.head.to_data(),
            "parameters": to_plain(self.parameters),
            "config": self.config and self.config.to_data(),
            "schema": self.schema._asdict(),
            "diagnostics": self.diagnostics.to_data(),
            "digest": self.digest,
            "shrinkage": self.shrinkage and asdict(self.shrinkage),
            "metadata": self.metadata,
        }

    @classmethod
    def from_data(cls, data: Data) -> "FittedModel":
        """The inverse of `to_data`. It checks every part, so that none fails long after loading."""
        encoder = Encoder.from_data(data["encoder"])
        head = HEADS[data["head"]["kind"]].from_data(data["head"])
        return cls(
            Ensemble(encoder, (_member(**member) for member in data["members"])),
            head,
            dict(from_plain(data["parameters"])),
            None if data["config"] is None else Config.from_data(data["config"]),
            Schema.from_data(**data["schema"]),
            Diagnostics.from_data(data["diagnostics"], encoder, head),
            None if data["digest"] is None else Digest(*map(int, data["digest"])),
            None if data["shrinkage"] is None else Shrinkage(**data["shrinkage"]),
            dict(data["metadata"]),
        )


def fitted_model(model: object, caller: str = "this") -> FittedModel:
    """The FittedModel of an estimator, or itself."""
    if isinstance(model, FittedModel):
        return model
    fitted = model.model_ if hasattr(type(model), "model_") else None  # type: ignore[attr-defined]
    if not isinstance(fitted, FittedModel):
        raise TypeError(
            f"{caller} takes a fitted NetClassifier or NetRegressor, not {type(model).__name__}; "
            "wrap a Network with as_estimator(net, X), or use from_sklearn or read_fann"
        )
    return fitted


def left_out(encoder: Encoder) -> dict[str, str]:
    """Why each unused column is unused. A sparse matrix has too many to list."""
    is_matrix = encoder.n_sparse == encoder.n_columns and not encoder.n_dense
    return {} if is_matrix else {c.name: c.reason for c in encoder.columns if c.reason}


def _member(network: Data, weight: float, history: Data, fold: int | None) -> Member:
    losses = History(**history)
    if not all(isinstance(loss, Real) for loss in [] + losses.loss + losses.validation_loss):
        raise ValueError("a history's losses are not a list of numbers")
    for name, count in {"the best epoch": losses.best_epoch, "a member's fold": fold}.items():
        if count is not None:
            checks.whole(name, count, 0)
    return Member(Network.from_data(network), weight, losses, fold)
