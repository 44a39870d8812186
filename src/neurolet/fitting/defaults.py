"""Every number that the user does not choose. The benchmarks page says how they were found."""

import math
from dataclasses import replace

import numpy as np

from neurolet.heads.head import Head
from neurolet.io.column import MAX_LEVELS
from neurolet.model.config import Config
from neurolet.plain_data import Data
from neurolet.training.descent import BatchRule
from neurolet.training.levenberg_marquardt import LM
from neurolet.training.optimizers import choose_optimizer
from neurolet.training.perceptron import Perceptron

TINY = 300  # rows
LONG = 100_000
ROWS_FOR_A_REPLICA = 200_000  # with fewer, the steps that replicas give up are missed
MOST_REPLICAS = 16
FULL_PENALTY_ROWS = 15_000  # more rows need less regularisation
CHANCE_GAIN = 1.2  # over the root of the number of rows
MANY_CLASSES = 5
MOST_SMOOTHED_CLASSES = 100  # smoothed targets take a number for each row and class
ALL_BINS = 2400  # each step updates every knot, so wide tables get fewer
FEWEST_BINS = 16
ADDITIVE_BINS = 48  # these curves are read by people, and finer ones wobble
BINS_FOR_RARE_EVENTS = 24  # few events cannot shape a finer curve
# Whoever sets one of these gets those networks, and no members of other kinds.
NETWORK_PARAMETERS = {
    "hidden_layer_sizes",
    "activation",
    "n_networks",
    "max_iter",
    "batch_size",
    "learning_rate_init",
    "weight_decay",
    "dropout",
    "input_noise",
    "monotonic_cst",
}
# Multiples of the regularisation and of the width, and other settings.
VARIANTS: tuple[tuple[float, float, Data], ...] = (
    (0.3, 1.5, {"activation": "relu"}),
    (3.0, 1.5, {"input_noise": 0.15, "activation": "silu"}),
    (1.0, 1.0, {"first_layer_rate": 0.15}),
)

EXPECTED_ROWS = 10_000  # the size of table whose defaults `partial_fit` follows
INCREMENTAL_BATCH_SIZE = 64

CLASSICAL_WIDTH = 30
CLASSICAL_ONE_HOT_LIMIT = 64  # a larger category's weights are looked up instead
FEW_ROWS = 50  # too few to hold any out, so a weak decay takes the place of stopping early


def ensemble(chosen: Data, head: Head, n_rows: int) -> list[Config]:
    """A short stage, which is all that a noisy table needs, and longer ones to go on with."""
    stages = STAGES[head.task](n_rows, head.n_outputs)
    # Averaging gains most where networks disagree: on small tables, and among many classes.
    disagree = n_rows < 5_000 or (head.output == "softmax" and n_rows < 100_000)
    shared: Data = {
        "n_networks": 8 if disagree else 4,
        "validation_fraction": 1 / 8 if n_rows < 500 else 0.1 if n_rows < 10_000 else 0.05,
        "batch_size": int(np.clip(2 ** round(math.log2(n_rows / 24)), 32, 256)),
        "curves": "hidden_layer_sizes" not in chosen,
        "mixed": not NETWORK_PARAMETERS & set(chosen),
        "n_centres": 500,
        "n_replicas": min(2 ** max(int(math.log2(n_rows / ROWS_FOR_A_REPLICA)), 0), MOST_REPLICAS),
    }
    rate = 0.3 if head.output == "exp" else 1  # there errors, and so steps, grow exponentially
    if n_rows < TINY:  # with a step or two an epoch, the usual rate would never settle
        shared["batch_size"] = 16
        rate *= (n_rows / TINY) ** 0.75
    if chosen.get("hidden_layer_sizes") == ():
        shared["bins"] = min(stages[0].bins, ADDITIVE_BINS)
    if head.rarity:  # the smoothing keeps a level without events from a prediction of zero
        shared |= {"bins": BINS_FOR_RARE_EVENTS, "label_smoothing": 0.005}
    if head.rarity and shared["mixed"]:  # a few large counts would pick the best epoch by chance
        shared |= {"keeps_best": False, "epsilon": 1e-3}
    if chosen.get("monotonic_cst") and head.task == "regression":
        shared["dropout"] = 0.0  # weights of one sign cannot cancel its noise
    # A stage is followed by the next if it gained more than chance would, and enough to pay.
    chance = CHANCE_GAIN / math.sqrt(n_rows)
    stages = [replace(stage, underfitting=max(stage.underfitting, 1 + chance)) for stage in stages]
    stages = [_regularised(stage, min(1, FULL_PENALTY_ROWS / n_rows) ** 0.75) for stage in stages]
    if chosen.get("effort") == "fast":
        stages = stages[:1]
        shared |= {"n_networks": 2 if n_rows < 5_000 else 1, "n_centres": 0}
    elif chosen.get("effort") == "best":
        shared |= {"n_networks": 8, "n_centres": 1500, "underfitting": 1 + chance / 4}
    elif n_rows >= LONG:
        stages = stages[:2]
    if "max_iter" in chosen and head.task == "classification":  # no stage will add width
        shared["hidden_layer_sizes"] = (96, 96)
    elif "monotonic_cst" in chosen:  # units keep their directions, so the networks cannot widen
        shared["hidden_layer_sizes"] = stages[:2][-1].hidden_layer_sizes
    if chosen.get("validation_fraction") == 0:  # nothing then says when to stop
        stages = [replace(stages[0], max_iter=3 * stages[0].max_iter)]
        shared["label_smoothing"] = 0.0  # undoing it takes held-out rows
    return [
        replace(stage, **shared, learning_rate_init=stage.learning_rate_init * rate)
        for stage in (stages[:1] if "max_iter" in chosen else stages)
    ]


def variants(config: Config) -> list[Config]:
    """The further deep networks of effort="best", which err in other ways than the usual ones."""

    def varied(stage: Config | None, penalty: float, width: float, settings: Data) -> Config | None:
        return stage and replace(
            _regularised(stage, penalty),
            hidden_layer_sizes=tuple(round(width * size) for size in stage.hidden_layer_sizes),
            next_stage=varied(stage.next_stage, penalty, width, settings),
            **settings,
        )

    tried = VARIANTS if config.mixed and config.effort == "best" else ()
    return [variant for changes in tried if (variant := varied(config, *changes))]


def _regularised(stage: Config, factor: float) -> Config:
    names = "weight_decay", "dropout", "input_noise", "label_smoothing"
    return replace(stage, **{name: factor * getattr(stage, name) for name in names})


def _classification(n_rows: int, n_outputs: int) -> list[Config]:
    many = n_outputs >= MANY_CLASSES  # these gain from width, and few classes from depth
    first = Config(
        hidden_layer_sizes=(96, 96) if many else (64, 64, 64),
        max_iter=_epochs(10, n_rows),
        bins=24,
        learning_rate_init=0.14,
        weight_decay=0.022,
        dropout=0.15,
        input_noise=0.05,
        label_smoothing=0.05 if n_outputs <= MOST_SMOOTHED_CLASSES else 0.0,
        overfitting=1.015,
        underfitting=1.015,
    )
    second = replace(
        first,
        hidden_layer_sizes=(128, 96) if many else (96, 96, 64),
        max_iter=_epochs(20, n_rows),
        learning_rate_init=0.1,
        weight_decay=0.045,
        dropout=0.1,
        input_noise=0.0,
        overfitting=1.04,
        underfitting=1.02,
    )
    third = replace(
        _regularised(second, 0.6),  # a table that gets this far has little noise
        hidden_layer_sizes=(256, 128) if many else (128, 128, 96),
        max_iter=_epochs(50, n_rows),
    )
    return [first, second, third]


def _regression(n_rows: int, n_outputs: int) -> list[Config]:
    first = Config(
        hidden_layer_sizes=(64, 64, 64),
        max_iter=_epochs(16, n_rows),
        bins=192,
        learning_rate_init=0.2,
        first_layer_rate=0.5,
        weight_decay=0.012,
        dropout=0.03,
        underfitting=1.012,
    )
    second = replace(first, max_iter=_epochs(32, n_rows))
    epochs = _epochs(80, n_rows)
    return [
        first,
        second,
        replace(first, hidden_layer_sizes=(128, 96, 64), max_iter=epochs, dropout=0.0),
    ]


STAGES = {"classification": _classification, "regression": _regression}


def _epochs(for_small_table: int, n_rows: int) -> int:
    return max(1, round(for_small_table * min(1, 3000 / n_rows) ** 0.36))


def incremental(chosen: Data, head: Head) -> Config:
    first = ensemble(chosen, head, EXPECTED_ROWS)[0]
    return replace(first, dropout=0.0, label_smoothing=0.0, batch_size=INCREMENTAL_BATCH_SIZE)


def classical(chosen: Data, n_rows: int) -> Config:
    """One plain network, on standardised inputs."""
    rule = choose_optimizer(chosen.get("solver", "adam")) if names_a_rule(chosen) else None
    perceptron = isinstance(rule, Perceptron)
    hidden = chosen.get("hidden_layer_sizes", () if perceptron else (CLASSICAL_WIDTH,))
    bayesian = isinstance(rule, LM) and rule.bayesian
    return Config(
        classical=True,
        hidden_layer_sizes=hidden,
        activation="tanh",
        n_networks=1,
        curves=False,
        one_hot_limit=MAX_LEVELS if perceptron else CLASSICAL_ONE_HOT_LIMIT,
        max_iter=epochs_for(rule),
        batch_size=0,
        learning_rate_init=0.0,
        validation_fraction=0.15 if hidden and n_rows >= FEW_ROWS and not bayesian else 0,
        dtype="float64",
    )


def names_a_rule(chosen: Data) -> bool:
    """False for a linear model whose parameters say nothing of how it is to be fitted."""
    stepwise = any(map(chosen.get, ("batch_size", "learning_rate_init", "input_noise")))
    return stepwise or chosen.get("solver", "adam") != "adam"


def epochs_for(rule: object) -> int:
    return 200 if isinstance(rule, LM | BatchRule | Perceptron) else 2000
