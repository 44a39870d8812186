"""How an estimator fits by a classical rule: one plain network, on standardised inputs.

With no hidden layer that is linear or logistic regression, by maximum likelihood.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from neurolet.estimators.plain_networks import (
    Decay,
    as_likelihood,
    links,
    plain_network,
    solve_least_squares,
    threshold_units,
)
from neurolet.estimators.preparation import DataWarning
from neurolet.estimators.problem import Problem, Trained, take
from neurolet.estimators.recipe import Recipe, chosen_by_user
from neurolet.estimators.targets import Classes
from neurolet.io.column import MAX_LEVELS
from neurolet.network.network import Network
from neurolet.training.descent import BatchRule
from neurolet.training.full_batch import LBFGS
from neurolet.training.history import History
from neurolet.training.levenberg_marquardt import LM
from neurolet.training.loop import train
from neurolet.training.optimizers import choose_optimizer
from neurolet.training.perceptron import Perceptron
from neurolet.training.run import Optimizer

Settings = dict[str, Any]
WIDTH = 30
LM_PARAMETERS = 500
FEW_ROWS = 50  # too few to hold any out, so a weak decay takes the place of stopping early
WEAK_DECAY = 0.01  # over the number of rows
SGD_RATE_FOR_CLASSES = 0.1  # cross-entropy's gradients are small, and cannot blow up
ONE_HOT_LIMIT = 64  # a larger category's weights are looked up instead
MOST_FOR_NEWTON = 300  # parameters; past that, L-BFGS gets a linear model there sooner


def is_plain(settings: Settings) -> bool:
    return settings["solver"] not in (None, "adam") or chosen_by_user(settings).get("hidden") == ()


def plain_recipe(settings: Settings, n_rows: int) -> Recipe:
    rule = _named_rule(settings)
    chosen = chosen_by_user(settings)
    perceptron = isinstance(rule, Perceptron)
    hidden = chosen.get("hidden", () if perceptron else (WIDTH,))
    recipe = Recipe(
        hidden=hidden,
        activation="tanh",
        n_networks=1,
        bins=Recipe.bins if settings["curves"] else 0,
        one_hot_limit=MAX_LEVELS if perceptron else ONE_HOT_LIMIT,
        epochs=_budget(rule),
        validation_fraction=0.15 if hidden and n_rows >= FEW_ROWS and not _is_bayesian(rule) else 0,
        dtype="float64",
    )
    return replace(recipe, **chosen)


def fit_plain(
    problem: Problem,
    recipe: Recipe,
    settings: Settings,
    seed: int,
    n_threads: int,
    deadline: float,
    report: Callable[[float], None],
) -> Trained:
    trained = Trained([], [])

    def should_stop(history: History) -> bool:
        report((len(trained.networks) + len(history.loss) / recipe.epochs) / recipe.n_networks)
        return time.monotonic() > deadline

    for index in range(recipe.n_networks):
        net, history = _fit_one(
            problem,
            recipe,
            settings,
            index,
            callback=should_stop,
            n_jobs=n_threads,
            random_state=seed + index,
        )
        trained.networks.append(net)
        trained.histories.append(history)
    return trained


def learns_by_epochs(settings: Settings) -> bool:
    """Not so a perceptron, whose units are replaced when it ends, or a maximum-likelihood fit."""
    rule = _named_rule(settings)
    return rule is not None and not isinstance(rule, Perceptron)


def one_more_epoch(
    problem: Problem, recipe: Recipe, settings: Settings, networks: list[Network], seed: int
) -> Trained:
    """Copies of `networks`, or else new ones, after an epoch that resumes where the last ended."""
    rule = _named_rule(settings)
    trained = Trained([], [])
    assert rule is not None
    rows = np.arange(len(problem.targets))
    X, y, weights = _some(problem, rows)
    options = _rule_options(rule, settings, problem) | {
        "sample_weight": weights,
        "n_jobs": settings["n_jobs"],
    }
    for index in range(len(networks) or recipe.n_networks):
        net = (
            networks[index].copy()
            if networks
            else _new(problem, recipe, settings, rows, seed + index)
        )
        options["resume"] = net.training_state.get("rule") == type(rule).__name__
        options |= {"loss": problem.target.loss, "frozen": links(net), "random_state": seed + index}
        trained.histories.append(train(net, X, y, epochs=1, **options))
        trained.networks.append(net)
    return trained


def _new(
    problem: Problem, recipe: Recipe, settings: Settings, rows: np.ndarray, seed: int
) -> Network:
    if isinstance(_named_rule(settings), LM) and settings["hidden_layer_sizes"] is None:
        recipe = replace(recipe, hidden=(_affordable_width(problem),))
    return plain_network(problem, recipe, rows, seed)


def _fit_one(
    problem: Problem, recipe: Recipe, settings: Settings, index: int, **options: Any
) -> tuple[Network, History]:
    rule = _named_rule(settings)
    seed = options["random_state"]
    rows, held_out = problem.split(index)
    X, y, weights = _some(problem, rows)
    options |= {"epochs": recipe.epochs, "sample_weight": weights}
    if isinstance(rule, Perceptron):
        net, y = threshold_units(problem, recipe, y, seed)
        history = train(net, X, y, **options, **_rule_options(rule, settings, problem))
        return as_likelihood(net, problem, X, problem.targets[rows], weights), history
    net = _new(problem, recipe, settings, rows, seed)
    ordinary = problem.target.loss.name == "squared_error" and not settings["weight_decay"]
    if rule is None and ordinary and not net.tables and X.sparse is None:
        solve_least_squares(net, X.dense, y, weights)
        rule = LBFGS(tolerance=1e-9)  # which is left only the loss to record
    rule = rule or _likelihood_rule(problem, net.n_parameters)
    options |= _rule_options(rule, settings, problem)
    if len(held_out):
        options["validation"] = _some(problem, held_out)
        if recipe.hidden:
            options["patience"] = _budget(rule) // 7
    elif recipe.hidden and not _is_bayesian(rule) and _leaves_regularising_to_us(settings):
        options["penalty"] = Decay(strength=WEAK_DECAY / len(rows))
    history = train(net, X, y, loss=problem.target.loss, frozen=links(net), **options)
    if isinstance(problem.target, Classes) and not recipe.hidden and history.loss[-1] < 1e-6:
        warnings.warn(
            "the classes can be separated perfectly, so the likelihood has no maximum and the "
            "coefficients' size means nothing: set weight_decay for finite ones",
            DataWarning,
            4,
        )
    return net, history


def _some(problem: Problem, rows: np.ndarray) -> tuple[Any, ...]:
    weights = None if problem.weights is None else problem.weights[rows]
    if weights is not None and not weights.any():
        weights = None
    return take(problem.inputs, rows), problem.targets[rows], weights


def _named_rule(settings: Settings) -> Optimizer | None:
    """None for a linear model whose settings say nothing of how it is to be fitted."""
    stepwise = any(settings[name] for name in ("batch_size", "learning_rate_init", "input_noise"))
    if settings["solver"] in (None, "adam") and not stepwise:
        return None
    return choose_optimizer(settings["solver"] or "adam", "solver")


def _likelihood_rule(problem: Problem, n_parameters: int) -> Optimizer:
    """On a linear model, Levenberg-Marquardt is Newton's method."""
    smooth = problem.target.loss.name in ("squared_error", "cross_entropy", "poisson")
    if smooth and n_parameters <= MOST_FOR_NEWTON and problem.target.n_outputs <= 4:
        return LM(damping=1e-6, corrections=0, tolerance=1e-10)
    return LBFGS(tolerance=1e-9)


def _rule_options(rule: Optimizer, settings: Settings, problem: Problem) -> dict[str, Any]:
    """The estimator's parameters as arguments of `train`, which refuses what a rule cannot use."""
    options = {name: settings[name] for name in ("batch_size", "dropout", "input_noise")}
    own = {field.name for field in fields(rule)}
    changes = {}  # type: ignore[arg-type]
    if settings["learning_rate_init"] is not None:
        if "learning_rate" not in own:
            raise ValueError(
                f"solver={settings['solver']!r} chooses its own steps: leave out learning_rate_init"
            )
        changes["learning_rate"] = settings["learning_rate_init"]
    elif settings["solver"] == "sgd" and isinstance(problem.target, Classes):
        changes["learning_rate"] = SGD_RATE_FOR_CLASSES
    if settings["weight_decay"] and "weight_decay" in own:
        changes["weight_decay"] = settings["weight_decay"]
    elif settings["weight_decay"]:
        options["penalty"] = Decay(strength=settings["weight_decay"])
    options["optimizer"] = replace(rule, **changes)  # type: ignore[type-var]
    return {name: value for name, value in options.items() if value is not None}


def _budget(rule: Optimizer | None) -> int:
    """The default number of epochs."""
    return 200 if isinstance(rule, LM | BatchRule | Perceptron) else 2000


def _affordable_width(problem: Problem) -> int:
    """An epoch of Levenberg-Marquardt costs the square of the number of parameters."""
    encoder = problem.encoder
    n_inputs = encoder.n_dense + encoder.n_sparse + sum(encoder.n_levels) + sum(encoder.n_knots)
    return int(np.clip(LM_PARAMETERS // (n_inputs + 1 + problem.target.n_outputs), 5, WIDTH))


def _is_bayesian(rule: Optimizer | None) -> bool:
    return isinstance(rule, LM) and rule.bayesian


def _leaves_regularising_to_us(settings: Settings) -> bool:
    return settings["weight_decay"] is None and settings["validation_fraction"] is None
