"""The default recipe: every number that the user does not choose."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.estimators.targets import Classes, Target

EFFORTS = ("fast", "default", "best")


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...] = (128, 128, 128)
    activation: str = "gained_silu"
    n_networks: int = 5
    validation_fraction: float = 0.2
    bins: int = 32
    one_hot_limit: int = 8
    curve_width: int = 3
    embedding_width: int = 8
    epochs: int = 64
    batch_size: int = 256
    rate: float = 0.04
    weight_decay: float = 0.02
    dropout: float = 0.15
    input_noise: float = 0.0
    dtype: str = "float32"
    extra: Any = None


def choose_recipe(settings: dict[str, Any], n_rows: int, target: Target) -> Recipe:
    """The recipe for a table of this size and task, under an estimator's parameters."""
    checks.one_of("effort", settings["effort"], EFFORTS)
    recipe = Recipe(
        rate=0.04 if isinstance(target, Classes) else 0.15,
        batch_size=int(np.clip(2 ** np.rint(np.log2(n_rows / 24)), 32, 256)),
    )
    return replace(recipe, **chosen_by_user(settings))


def chosen_by_user(settings: dict[str, Any]) -> dict[str, Any]:
    """The recipe's fields that an estimator's parameters set, checked."""

    def share(name: str, value: Any) -> float:
        return checks.number(name, value, below=1)

    def sizes(name: str, value: Any) -> tuple[int, ...]:
        return tuple(checks.whole(name, size) for size in (value if np.ndim(value) else [value]))

    fields = {
        "hidden_layer_sizes": ("hidden", sizes),
        "activation": ("activation", lambda _, value: value),
        "n_networks": ("n_networks", checks.whole),
        "validation_fraction": ("validation_fraction", share),
        "max_iter": ("epochs", checks.whole),
        "batch_size": ("batch_size", checks.whole),
        "learning_rate_init": ("rate", checks.number),
        "weight_decay": ("weight_decay", checks.number),
        "dropout": ("dropout", share),
        "input_noise": ("input_noise", checks.number),
        "dtype": (
            "dtype",
            lambda name, value: checks.one_of(name, np.dtype(value).name, ("float32", "float64")),
        ),
    }
    chosen = {
        field: check(name, settings[name])
        for name, (field, check) in fields.items()
        if settings[name] is not None
    }
    curves = (
        settings["hidden_layer_sizes"] is None if settings["curves"] is None else settings["curves"]
    )
    return chosen if curves else {**chosen, "bins": 0}
