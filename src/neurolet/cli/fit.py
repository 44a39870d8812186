"""`neurolet fit`."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Literal

from neurolet.cli.options import Data, Jobs, Reading, Weight, check_output, option, reads_tables
from neurolet.cli.terminal import say


@reads_tables
def fit(
    data: Data,
    target: list[str] = option("What to predict. Repeatable.", metavar="COLUMN", default=...),
    output: Path | None = option("The model file to write.", "--output", "-o"),
    task: Literal["classification", "regression"] | None = option(
        "Overrides what the target's values suggest."
    ),
    drop: list[str] | None = option("A column to leave out. Repeatable.", metavar="COLUMN"),
    weight: Weight = None,
    exposure: str | None = option("The prediction is proportional to it.", metavar="COLUMN"),
    monotonic: list[str] | None = option(
        "The prediction may only rise, or fall, with it. Repeatable.", metavar="COLUMN=+|-"
    ),
    groups: str | None = option(
        "Rows that share its value are held out together.", metavar="COLUMN"
    ),
    time_column: str | None = option("Validate on its later values.", "--time", metavar="COLUMN"),
    time_ordered: bool = option(
        "Validate on later rows, by date or order.", "--time-ordered", default=False
    ),
    validation_fraction: float | None = option("The share of rows that each network holds out."),
    cv: int | None = option("Also score the whole fit on K folds.", metavar="K", min=2),
    effort: Literal["fast", "default", "best"] = option(
        "Time spent for accuracy.", default="default"
    ),
    time_limit: float | None = option("Seconds to train, at most."),
    hidden: str | None = option(
        "Units in each hidden layer.", "--hidden", "--hidden-layer-sizes", metavar="64,32"
    ),
    activation: str | None = option("Such as relu, tanh or sigmoid."),
    solver: str | None = option("Such as adam, rprop or lbfgs."),
    networks: int | None = option("The ensemble's size.", "--networks", "--n-networks"),
    epochs: int | None = option("Passes over the rows, at most.", "--epochs", "--max-iter"),
    batch_size: int | None = option("Rows in a step."),
    learning_rate: float | None = option("The peak learning rate."),
    weight_decay: float | None = option("Decoupled weight decay."),
    dropout: float | None = option("The share of units dropped."),
    class_weight: Literal["balanced"] | None = option("Make every class count the same."),
    loss: str | None = option("Such as squared_error, huber, poisson, tweedie or gamma."),
    power: float | None = option("Of the Tweedie loss.", show_default="1.5"),
    seed: int = option("Seeds the fit.", "--seed", "--random-state", default=0),
    jobs: Jobs = None,
    stream: bool | None = option(
        "Work in bounded memory.", show_default="for a table above 256 MB"
    ),
    checkpoint: Path | None = option("A file from which a killed fit resumes."),
    scheduler: str | None = option("A Dask scheduler, to do the work.", metavar="ADDRESS"),
    *,
    reading: Reading,
) -> None:
    """Train on a table as it is, and say how good the model is."""
    started = time.perf_counter()
    from neurolet.cli.summary import say_folds, say_model, say_scores
    from neurolet.cluster import connected
    from neurolet.explain.baselines import baseline_scores
    from neurolet.fitting.cross_validation import cross_validate
    from neurolet.fitting.files import fit_table_files
    from neurolet.io.roles import Roles, find_column
    from neurolet.io.streaming import TableFiles
    from neurolet.model.file import save
    from neurolet.network.losses import Loss
    from neurolet.report.words import count

    if power is not None and loss != "tweedie":
        raise ValueError("--power goes with --loss tweedie")
    if cv and stream:
        raise ValueError("--cv needs the table in memory, so it cannot go with --stream")
    files = TableFiles(data, **reading)

    def named(column: str | None) -> str | None:
        """Positions count the file's columns, and not only the inputs."""
        if column is None or not column.removeprefix("-").isdecimal():
            return column
        return find_column(files.first().names, column, "an option")

    settings = {
        "exposure": named(exposure),
        "monotonic_cst": {named(c): sign for c, sign in map(_direction, monotonic or ())} or None,
        "time_column": named(time_column),
        "time_ordered": time_ordered,
        "validation_fraction": validation_fraction,
        "effort": effort,
        "time_limit": time_limit,
        "hidden_layer_sizes": None if hidden is None else _sizes(hidden),
        "activation": activation,
        "solver": solver,
        "n_networks": networks,
        "max_iter": epochs,
        "batch_size": batch_size,
        "learning_rate_init": learning_rate,
        "weight_decay": weight_decay,
        "dropout": dropout,
        "class_weight": class_weight,
        "loss": loss if power is None else Loss("tweedie", power=power),
        "random_state": seed,
        "n_jobs": jobs,
        "verbose": sys.stderr.isatty(),
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    columns: dict = {"target": target, "drop": drop or (), "weight": weight, "groups": groups}
    if output:
        check_output(output, files.paths)
    with connected(scheduler):
        fitted = fit_table_files(
            files, columns, task, settings, checkpoint, False if cv else stream
        )
    model = fitted.model
    if output:
        save(replace(model, parameters=model.parameters | {"verbose": False}), output)
    skipped = f"; skipped {count(fitted.skipped, 'row')} with no target" * bool(fitted.skipped)
    for plan in files.plans.values():
        if plan.skipped or plan.dropped or plan.path == str(files.paths[0]):
            say(*f"Read {plan}".splitlines())
    say(f"Learned from {count(fitted.n_rows, 'row')}{', streamed' * fitted.streamed}{skipped}")
    say_model(model, inferred=not task)
    if model.held_out and (outcomes := model.diagnostics.outcomes):
        baselines = baseline_scores(model, fitted.rows, fitted.folds, model.held_out.rows)
        say("", f"Scores on {count(outcomes.rows, 'held-out row')}")
        say_scores(model, {"network": outcomes.scores} | baselines)
    else:
        say("", "No rows were held out, so there is no score")
    if cv:
        table = files.read()
        with connected(scheduler):
            folds = cross_validate(model, Roles.among(table.columns, **columns).split(table), cv)
        kind = "later spans of time" if time_ordered or time_column else "folds"
        say("", f"Cross-validation on {cv} {kind}" + f", keeping {groups} together" * bool(groups))
        say_folds(model, folds)
    saved = f"Saved {output}" if output else "Not saved (add -o MODEL to keep it)"
    say("", f"{saved}; took {time.perf_counter() - started:.1f} s")


def _direction(text: str) -> tuple[str, int]:
    column, _, sign = text.rpartition("=")
    if not column or sign not in ("+", "-", "+1", "1", "-1"):
        raise ValueError(f"--monotonic takes COLUMN=+ or COLUMN=-, not {text!r}")
    return column, -1 if "-" in sign else 1


def _sizes(text: str) -> tuple[int, ...]:
    sizes = [] if text.strip() == "0" else text.replace(",", " ").split()
    if not all(map(str.isdecimal, sizes)):
        raise ValueError(f"--hidden takes whole numbers such as 64,32 (0 for none), not {text!r}")
    return tuple(map(int, sizes))
