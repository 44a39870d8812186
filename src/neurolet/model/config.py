"""Every choice that a fit makes before it trains."""

import math
from dataclasses import dataclass

from neurolet import checks
from neurolet.plain_data import Data, from_plain, to_plain


@dataclass(frozen=True, kw_only=True)
class Config:
    """An estimator's parameters, checked, with each `None` replaced by the value that was chosen.

    The first group of fields are the parameters of the same names.

    Attributes:
        link: "identity", "log", "logit" or "softmax": the scale on which the networks work.
        classical: whether plain networks are trained by `solver`, in place of the default recipe.
            A `batch_size` or `learning_rate_init` of 0 then stands for the solver's own.
        incremental: whether this is one pass over one batch, as in `partial_fit`.
        streamed: whether the rows came from files, in bounded memory.
        split: how rows are held out: "stratified", "groups", "time", "given" or "none".
        n_replicas: the copies of each network that share out its rows and average their weights.
        bins: the most pieces in a curve.
        one_hot_limit: a category with more levels is embedded.
        first_layer_rate: the first layer's multiple of the learning rate.
        label_smoothing: the share of each label that is moved to the targets' mean.
        epsilon: Adam's.
        keeps_best: whether each network goes back to its best epoch, or stays at its last.
        overfitting: a network stops once its validation loss is this times its best.
        underfitting: `next_stage` is tried if the second half of a run divides the loss by this.
        mixed: whether linear, radial-basis and exact members may join the deep ones.
        n_centres: the most radial-basis units.
        next_stage: a larger, longer run.
        given: the names of the parameters that the user set.
    """

    hidden_layer_sizes: tuple[int, ...]
    max_iter: int
    activation: str = "gained_silu"
    solver: object = "adam"
    n_networks: int = 4
    curves: bool = True
    quadratic: bool = False
    effort: str = "default"
    time_limit: float = math.inf
    batch_size: int = 256
    learning_rate_init: float = 0.1
    weight_decay: float = 0.0
    dropout: float = 0.0
    input_noise: float = 0.0
    validation_fraction: float = 0.1
    time_ordered: bool = False
    time_column: str | int | None = None
    class_weight: object = None
    loss: str = ""
    exposure: str | int | None = None
    monotonic_cst: dict | tuple | None = None
    dtype: str = "float32"
    random_state: int = 0
    n_jobs: int | None = None
    verbose: bool = False

    link: str = ""
    classical: bool = False
    incremental: bool = False
    streamed: bool = False
    split: str = "stratified"
    n_replicas: int = 1
    bins: int = 32
    one_hot_limit: int = 8
    first_layer_rate: float = 1.0
    label_smoothing: float = 0.0
    epsilon: float = 1e-8
    keeps_best: bool = True
    overfitting: float = math.inf
    underfitting: float = math.inf
    mixed: bool = False
    n_centres: int = 0
    next_stage: "Config | None" = None
    given: tuple[str, ...] = ()

    @property
    def chosen(self) -> Data:
        """The parameters that the user set."""
        return {name: getattr(self, name) for name in self.given}

    def to_data(self) -> Data:
        return to_plain(vars(self) | {"next_stage": None})

    @classmethod
    def from_data(cls, data: Data) -> "Config":
        config = cls(**from_plain(data))
        checks.whole("random_state", config.random_state, 0)
        checks.number("validation_fraction", config.validation_fraction, below=1)
        return config
