"""Fitting plain networks by a classical rule, on standardised inputs.

With no hidden layer that is linear or logistic regression, by maximum likelihood.
"""

import time
import warnings
from dataclasses import replace

import numpy as np

from neurolet.fitting import defaults
from neurolet.fitting.checkpoint import Run
from neurolet.fitting.mixing import Candidate
from neurolet.fitting.plain_networks import (
    Decay,
    as_likelihood,
    links,
    plain_network,
    solve_least_squares,
    threshold_units,
)
from neurolet.fitting.table import Table, TrainingData
from neurolet.model.config import Config
from neurolet.model.ensemble import Member
from neurolet.model.rows import DataWarning
from neurolet.network.network import Network
from neurolet.plain_data import Data
from neurolet.training.full_batch import LBFGS
from neurolet.training.history import History
from neurolet.training.levenberg_marquardt import LM
from neurolet.training.loop import train
from neurolet.training.optimizers import choose_optimizer
from neurolet.training.perceptron import Perceptron
from neurolet.training.run import Optimizer

LM_PARAMETERS = 500  # an epoch of Levenberg-Marquardt costs the square of their number
MOST_FOR_NEWTON = 300  # parameters; past that, L-BFGS gets a linear model there sooner
WEAK_DECAY = 0.01  # over the number of rows
SGD_RATE_FOR_CLASSES = 0.1  # cross-entropy's gradients are small, and cannot blow up
CONVERGED = 1e-4  # the fall in loss, over the last epochs, below which no warning is due


def train_classical(data: TrainingData, config: Config, run: Run) -> tuple[Candidate, Config]:
    table = data.table
    config = _affordable(config, table)
    members: list[Member] = []

    def should_stop(history: History) -> bool:
        run.report((len(members) + len(history.loss) / config.max_iter) / config.n_networks)
        return time.monotonic() > run.deadline

    for index in range(config.n_networks):
        fold = table.fold_for(index)
        options = {"callback": should_stop, "random_state": data.seed + index}
        net, history = _train_one(table, config, fold, options)
        members.append(Member(net, 1 / config.n_networks, history, fold))
    _warn_if_unconverged(members, config)
    return Candidate(members, table.held_out(members, config.n_jobs)), config


def one_more_epoch(
    data: TrainingData, config: Config, networks: list[Network]
) -> list[tuple[Network, History]]:
    """`networks`, or else new ones, after an epoch that resumes where the last ended."""
    table = data.table
    config = _affordable(config, table)
    rule = named_rule(config.chosen)
    assert rule is not None
    rows = np.arange(len(table.targets))
    X, y, weights = table.some(rows)
    seeds = range(data.seed, data.seed + (len(networks) or config.n_networks))
    networks = networks or [plain_network(table, config, rows, seed) for seed in seeds]
    options: Data = _rule_options(rule, config, table) | {
        "loss": table.head.loss,
        "sample_weight": weights,
    }
    trained = []
    for net, seed in zip(networks, seeds, strict=True):
        options["resume"] = net.training_state.get("rule") == type(rule).__name__
        history = train(net, X, y, epochs=1, frozen=links(net), random_state=seed, **options)
        trained.append((net, history))
    return trained


def named_rule(chosen: Data) -> Optimizer | None:
    return choose_optimizer(chosen.get("solver", "adam")) if defaults.names_a_rule(chosen) else None


def _train_one(table: Table, config: Config, fold: int, options: Data) -> tuple[Network, History]:
    rule = named_rule(config.chosen)
    hidden = config.hidden_layer_sizes
    rows, held_out = table.split(fold)
    X, y, weights = table.some(rows)
    options |= {"epochs": config.max_iter, "sample_weight": weights}
    if isinstance(rule, Perceptron):
        net, steps = threshold_units(table, config, y, options["random_state"])
        history = train(net, X, steps, **options, **_rule_options(rule, config, table))
        return as_likelihood(net, table, X, y, weights), history
    net = plain_network(table, config, rows, options["random_state"])
    ordinary = table.head.loss.name == "squared_error" and not config.weight_decay
    if rule is None and ordinary and not net.tables and X.sparse is None:
        solve_least_squares(net, X.dense, y, weights)
        rule = LBFGS(tolerance=1e-9)  # which is left only the loss to record
    rule = rule or _likelihood_rule(table, net.n_parameters)
    options |= _rule_options(rule, config, table)
    regularised = {"weight_decay", "validation_fraction"} & set(config.given)
    if len(held_out):
        options["validation"] = table.some(held_out)
        options["patience"] = defaults.epochs_for(rule) // 7 if hidden else None
    elif hidden and not regularised and not (isinstance(rule, LM) and rule.bayesian):
        options["penalty"] = Decay(strength=WEAK_DECAY / len(rows))
    history = train(net, X, y, loss=table.head.loss, frozen=links(net), **options)
    if table.head.task == "classification" and not hidden and history.loss[-1] < 1e-6:
        warnings.warn(
            "the classes can be separated perfectly, so the likelihood has no maximum and the "
            "coefficients' size means nothing: set weight_decay for finite ones",
            DataWarning,
            8,
        )
    return net, history


def _likelihood_rule(table: Table, n_parameters: int) -> Optimizer:
    """On a linear model, Levenberg-Marquardt is Newton's method."""
    if table.head.estimates_mean and n_parameters <= MOST_FOR_NEWTON and table.head.n_outputs <= 4:
        return LM(damping=1e-6, corrections=0, tolerance=1e-10)
    return LBFGS(tolerance=1e-9)


def _rule_options(rule: Optimizer, config: Config, table: Table) -> Data:
    """The user's parameters as arguments of `train`, which refuses what a rule cannot use."""
    passed_on = ("batch_size", "dropout", "input_noise", "n_jobs")
    options = {name: value for name, value in config.chosen.items() if name in passed_on}
    changes = {}
    if "learning_rate_init" in config.given:
        if not hasattr(rule, "learning_rate"):
            raise ValueError(
                f"solver={config.solver!r} chooses its own steps: leave out learning_rate_init"
            )
        changes["learning_rate"] = config.learning_rate_init
    elif config.solver == "sgd" and table.head.task == "classification":
        changes["learning_rate"] = SGD_RATE_FOR_CLASSES
    if config.weight_decay and hasattr(rule, "weight_decay"):
        changes["weight_decay"] = config.weight_decay
    elif config.weight_decay:
        options["penalty"] = Decay(strength=config.weight_decay)
    return options | {"optimizer": replace(rule, **changes)}  # type: ignore[type-var]


def _affordable(config: Config, table: Table) -> Config:
    """With a width that Levenberg-Marquardt can afford, if that is the rule and none was given."""
    if not isinstance(named_rule(config.chosen), LM) or "hidden_layer_sizes" in config.given:
        return config
    encoder = table.encoder
    n_inputs = encoder.n_dense + encoder.n_sparse + sum(encoder.n_levels) + sum(encoder.n_knots)
    width = LM_PARAMETERS // (n_inputs + 1 + table.head.n_outputs)
    return replace(config, hidden_layer_sizes=(min(max(width, 5), defaults.CLASSICAL_WIDTH),))


def _warn_if_unconverged(members: list[Member], config: Config) -> None:
    for member in members:
        losses = member.history.validation_loss or member.history.loss
        earlier = min(losses[: -min(10, len(losses) // 2)], default=np.inf)
        if len(losses) >= config.max_iter and min(losses) < earlier - CONVERGED:
            from sklearn.exceptions import ConvergenceWarning

            message = (
                f"the loss was still falling after max_iter={config.max_iter} epochs; raise it"
            )
            warnings.warn(message, ConvergenceWarning, 7)
            return
