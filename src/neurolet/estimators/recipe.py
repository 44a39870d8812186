"""The default recipe: every number that the user does not choose."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.estimators.targets import Classes, Target

EFFORTS = ("fast", "default", "best")
TINY = 300  # rows
MANY_CLASSES = 5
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
    effort = checks.one_of("effort", settings["effort"], EFFORTS)
    chosen = chosen_by_user(settings)
    is_classes = isinstance(target, Classes)
    ladder = _for_classes(n_rows, target.n_outputs) if is_classes else _for_numbers(n_rows)
    # Averaging gains most where networks disagree: on small tables, and among many classes.
    disagree = n_rows < 5_000 or (target.output == "softmax" and n_rows < 100_000)
    shared: dict[str, Any] = {
        "n_networks": 8 if disagree else 4,
        "validation_fraction": 1 / 8 if n_rows < 500 else 0.1 if n_rows < 10_000 else 0.05,
        "batch_size": int(np.clip(2 ** round(math.log2(n_rows / 24)), 32, 256)),
    }
    if n_rows < TINY:  # with a step or two an epoch, the usual rate would never settle
        shared["batch_size"] = 16
        ladder = [replace(rung, rate=rung.rate * (n_rows / TINY) ** 0.75) for rung in ladder]
    if target.output == "exp":  # errors, and so steps, grow exponentially
        ladder = [replace(rung, rate=0.3 * rung.rate) for rung in ladder]
    if effort == "fast":
        ladder = [replace(ladder[0], epochs=-(-ladder[0].epochs * 2 // 3))]
        shared["n_networks"] = 2
    elif effort == "best":
        shared |= {"n_networks": 3 * shared["n_networks"], "underfitting": 1.0}
    if chosen.get("validation_fraction") == 0:
        shared["smoothing"] = 0.0  # undoing it takes held-out rows
    recipe = None
    for rung in reversed(ladder[:1] if "epochs" in chosen else ladder):
        recipe = replace(rung, **shared | chosen, sequel=recipe)
    assert recipe is not None
    return recipe


def _for_classes(n_rows: int, n_outputs: int) -> list[Recipe]:
    """A first try, which is all that a noisy table needs, and a longer one."""
    first = Recipe(
        (96, 96),
        _epochs(30, n_rows),
        bins=24,
        rate=0.14,
        weight_decay=0.022,
        dropout=0.15,
        input_noise=0.05,
        smoothing=0.05 if n_outputs <= MOST_SMOOTHED_CLASSES else 0.0,
        overfitting=1.015,
        underfitting=1.02,
    )
    longer = replace(
        first, rate=0.1, weight_decay=0.045, dropout=0.1, input_noise=0.0, overfitting=1.04
    )
    if n_outputs >= MANY_CLASSES:  # these gain from width, and few classes from depth
        return [first, replace(longer, hidden=(256, 128), epochs=min(45, _epochs(80, n_rows)))]
    return [first, replace(longer, hidden=(128, 128, 96), epochs=_epochs(100, n_rows))]


def _for_numbers(n_rows: int) -> list[Recipe]:
    first = Recipe(
        (64, 64, 64),
        _epochs(48, n_rows),
        bins=192,
        rate=0.2,
        first_layer_pace=0.5,
        weight_decay=0.012,
        dropout=0.03,
        underfitting=1.16 if n_rows < 20_000 else 1.35,  # a costlier sequel must promise more
    )
    return [first, replace(first, hidden=(128, 96, 64), epochs=_epochs(140, n_rows), dropout=0.0)]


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
        "dtype": ("dtype", checks.precision),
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
