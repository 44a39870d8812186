"""The default recipe: every number that the user does not choose."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.estimators.targets import Classes, Target

EFFORTS = ("fast", "default", "best")
FEW_ROWS = 400  # below this, networks are cheap and held-out rows are scarce
MOST_SMOOTHED_CLASSES = 100  # smoothed targets take a number for each row and class


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    epochs: int
    activation: str = "gained_silu"
    n_networks: int = 4
    validation_fraction: float = 0.1
    bins: int = 32
    one_hot_limit: int = 8
    batch_size: int = 256
    rate: float = 0.1
    first_layer_pace: float = 1.0
    weight_decay: float = 0.0
    dropout: float = 0.0
    input_noise: float = 0.0
    smoothing: float = 0.0  # the share of each label that gives way to the classes' frequencies
    overfitting: float = math.inf  # a network stops once its held-out loss is this × its best
    underfitting: float = math.inf  # `sequel` is tried if a run's second half divides it by this
    sequel: "Recipe | None" = None
    dtype: str = "float32"


def choose_recipe(settings: dict[str, Any], n_rows: int, target: Target) -> Recipe:
    """The recipe for a table of this size and task, under an estimator's parameters."""
    effort, chosen = checks.one_of("effort", settings["effort"], EFFORTS), chosen_by_user(settings)
    if isinstance(target, Classes):
        ladder = _for_classes(n_rows, target.n_outputs)
    else:
        ladder = _for_numbers(n_rows)
    shared: dict[str, Any] = {
        "batch_size": int(np.clip(2 ** round(math.log2(n_rows / 24)), 32, 256))
    }
    if effort == "fast":
        ladder, shared["n_networks"] = [replace(ladder[0], epochs=-(-ladder[0].epochs // 2))], 2
    elif effort == "best":
        shared |= {"n_networks": 10, "underfitting": 1.0}
    else:
        ladder = ladder[:2]
        if n_rows < FEW_ROWS:
            shared |= {"n_networks": 6, "validation_fraction": 1 / 6}
    if chosen.get("validation_fraction") == 0:
        shared["smoothing"] = 0.0  # undoing it takes held-out rows
    recipe = None
    for rung in reversed(ladder[:1] if "epochs" in chosen else ladder):
        recipe = replace(rung, **shared | chosen, sequel=recipe)
    assert recipe is not None
    return recipe


def _for_classes(n_rows: int, n_outputs: int) -> list[Recipe]:
    """A first try, which is all that a noisy table needs, and then ever longer ones."""
    first = Recipe(
        (128, 128),
        _epochs(48, n_rows),
        bins=24,
        rate=0.12,
        weight_decay=0.025,
        dropout=0.15,
        input_noise=0.05,
        smoothing=0.05 if n_outputs <= MOST_SMOOTHED_CLASSES else 0.0,
        overfitting=1.015,
        underfitting=1.02,
    )
    longer = replace(first, rate=0.08, weight_decay=0.06, dropout=0.05, input_noise=0.0)
    return [
        first,
        replace(longer, hidden=(128, 128, 128), epochs=_epochs(120, n_rows)),
        replace(longer, hidden=(256, 256, 256), epochs=_epochs(300, n_rows)),
    ]


def _for_numbers(n_rows: int) -> list[Recipe]:
    first = Recipe(
        (64, 64, 64),
        _epochs(64, n_rows),
        bins=192,
        rate=0.22,
        first_layer_pace=0.5,
        weight_decay=0.012,
        dropout=0.03,
        underfitting=1.12 if n_rows < 20_000 else 1.3,  # a costlier sequel must promise more
    )
    longer = replace(first, dropout=0.0)
    return [
        first,
        replace(longer, hidden=(128, 128, 64), epochs=_epochs(160, n_rows)),
        replace(longer, hidden=(256, 256, 128), epochs=_epochs(400, n_rows)),
    ]


def _epochs(for_small_table: int, n_rows: int) -> int:
    return max(1, round(for_small_table * min(1, 3000 / n_rows) ** 0.36))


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
