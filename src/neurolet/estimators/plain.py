"""How an estimator fits by a classical rule: one plain network, on standardised inputs."""

import time
from dataclasses import replace
from typing import Any

from neurolet.estimators.ensemble import Report
from neurolet.estimators.problem import Problem, Trained, take
from neurolet.estimators.recipe import Recipe, chosen_by_user
from neurolet.network.network import Network
from neurolet.tables.column import MAX_LEVELS
from neurolet.training.history import History
from neurolet.training.loop import train
from neurolet.training.optimizers import choose_optimizer

PLAIN = Recipe(
    hidden=(30,),
    activation="tanh",
    n_networks=1,
    bins=0,
    one_hot_limit=MAX_LEVELS,
    epochs=200,
    batch_size=32,
    dropout=0,
)


def is_plain(settings: dict[str, Any]) -> bool:
    return (
        settings["solver"] is not None
        and settings["solver"] != "adam"
        or chosen_by_user(settings).get("hidden") == ()
    )


def plain_recipe(settings: dict[str, Any]) -> Recipe:
    return replace(PLAIN, **chosen_by_user(settings))


def fit_plain(
    problem: Problem,
    recipe: Recipe,
    settings: dict[str, Any],
    seed: int,
    n_threads: int,
    deadline: float,
    report: Report,
) -> Trained:
    optimizer, trained = choose_optimizer(settings["solver"], "solver"), Trained([], [])

    def should_stop(history: History) -> bool:
        report((len(trained.networks) + len(history.loss) / recipe.epochs) / recipe.n_networks)
        return time.monotonic() > deadline

    def data(rows: Any) -> tuple[Any, ...]:
        return (
            take(problem.inputs, rows),
            problem.targets[rows],
            None if problem.weights is None else problem.weights[rows],
        )

    for index in range(recipe.n_networks):
        sizes = [
            problem.encoder.n_dense + problem.encoder.n_sparse,
            *recipe.hidden,
            problem.target.n_outputs,
        ]
        net = Network(
            sizes,
            recipe.activation,
            problem.target.output,
            dtype=recipe.dtype,
            random_state=seed + index,
        )
        rows, held_out = problem.split(index)
        X, y, weights = data(rows)
        history = train(
            net,
            X,
            y,
            loss=problem.target.loss,
            optimizer=optimizer,
            epochs=recipe.epochs,
            sample_weight=weights,
            validation=data(held_out) if len(held_out) else None,
            patience=recipe.epochs if len(held_out) else None,
            callback=should_stop,
            n_jobs=n_threads,
            random_state=seed + index,
        )
        net.training_state = {}
        trained.networks.append(net)
        trained.histories.append(history)
    return trained
