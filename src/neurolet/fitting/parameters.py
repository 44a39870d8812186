"""From an estimator's parameters to a `Config`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np

from neurolet import checks
from neurolet.fitting import defaults
from neurolet.fitting.constraints import check_directions, refuse_unsupported
from neurolet.heads.head import Head
from neurolet.heads.losses import LINKS
from neurolet.model.config import Config
from neurolet.network.losses import Loss
from neurolet.network.network import Network
from neurolet.parallel import count_threads
from neurolet.plain_data import Data
from neurolet.training.optimizers import choose_optimizer


def _sizes(name: str, value: tuple) -> tuple[int, ...]:
    return tuple(checks.whole(name, size) for size in (value if np.ndim(value) else [value]))


def _accepted_by(use: Callable[..., object]) -> Callable[[str, object], object]:
    def check(_: str, value: object) -> object:
        use(value)
        return value

    return check


# Each parameter that becomes a field of Config, and what checks it.
CHECKS: dict[str, Callable[..., object]] = {
    "hidden_layer_sizes": _sizes,
    "activation": _accepted_by(lambda name: Network([1, 1, 1], name)),
    "solver": _accepted_by(partial(choose_optimizer, name="solver")),
    "n_networks": checks.whole,
    "curves": checks.flag,
    "quadratic": checks.flag,
    "effort": partial(checks.one_of, choices=("fast", "default", "best")),
    "time_limit": partial(checks.number, positive=True),
    "max_iter": checks.whole,
    "batch_size": checks.whole,
    "learning_rate_init": checks.number,
    "weight_decay": checks.number,
    "dropout": partial(checks.number, below=1),
    "input_noise": checks.number,
    "validation_fraction": partial(checks.number, below=1),
    "time_ordered": checks.flag,
    "time_column": lambda _, value: value,  # checked against the table's columns
    "class_weight": lambda _, value: value,  # the head checks it, knowing the classes
    "exposure": lambda _, value: value,  # checked against the columns
    "monotonic_cst": check_directions,
    "dtype": checks.precision,
    "n_jobs": _accepted_by(count_threads),
    "verbose": lambda _, value: bool(value),
}


def check_parameters(parameters: Data) -> Data:
    """The fields of Config that the user set. Every one is checked, whatever the solver."""
    given = {name: value for name, value in parameters.items() if value is not None}
    chosen = {name: CHECKS[name](name, value) for name, value in given.items() if name in CHECKS}
    if isinstance(seed := given.get("random_state"), Integral):
        chosen["random_state"] = checks.whole("random_state", seed, 0)
    return chosen


def is_classical(chosen: Data) -> bool:
    """An additive model, with curves and no hidden layer, needs the recipe's regularisation."""
    is_linear = chosen.get("hidden_layer_sizes") == () and not chosen.get("curves")
    return is_linear or chosen.get("solver", "adam") != "adam"


def loss_for(parameters: Data, kind: type[Head], incremental: bool = False) -> str | Loss | None:
    """The loss to fit a head with. Only the default recipe, on a whole table, goes by the data."""
    if kind.task != "regression" or parameters.get("loss") not in ("auto", None):
        return parameters.get("loss")
    if parameters.get("exposure") is not None:
        return "deviance"
    return None if incremental or is_classical(check_parameters(parameters)) else "auto"


def resolve(
    parameters: Data,
    head: Head,
    n_rows: int,
    split: str | None = None,
    *,
    incremental: bool = False,
    streamed: bool = False,
) -> Config:
    """The configuration for a table. `split` is "groups" or "given" if its data calls for that."""
    chosen = check_parameters(parameters)
    if incremental and isinstance(chosen.get("class_weight"), str):
        raise ValueError("one batch cannot show what 'balanced' means: give class_weight as a dict")
    in_time = chosen.get("time_ordered") or "time_column" in chosen
    if split and in_time:
        raise ValueError("give only one of validation, groups and time_ordered or time_column")
    fixed: Data = {"given": tuple(chosen), "split": "time" if in_time else split}
    fixed |= {"loss": head.loss.name, "link": LINKS[head.output]}
    if "random_state" not in chosen:
        random = checks.generator(parameters.get("random_state"))
        fixed["random_state"] = int(random.integers(2**53))
    n_rows = defaults.EXPECTED_ROWS if incremental else n_rows
    if is_classical(chosen):
        stages = [defaults.classical(chosen, n_rows)]
    elif incremental:
        stages = [defaults.incremental(chosen, head)]
    else:
        stages = defaults.ensemble(chosen, head, n_rows)
    config = None
    for stage in reversed(stages):
        config = replace(stage, **chosen | fixed, next_stage=config)
        holds_out = split == "given" or (config.validation_fraction and not incremental)
        config = replace(
            config,
            split=(config.split or "stratified") if holds_out else "none",
            bins=config.bins if config.curves else 0,
            incremental=incremental,
            streamed=streamed,
        )
    assert config is not None
    refuse_unsupported(config, head)
    return config
