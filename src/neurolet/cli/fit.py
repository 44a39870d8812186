"""`neurolet fit`."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from neurolet.cli.options import Data, Jobs, Reading, check_output, reads_tables
from neurolet.cli.terminal import say


def _column(help: str) -> object:
    return typer.Option(metavar="COLUMN", help=help)


@reads_tables
def fit(
    data: Data,
    target: Annotated[
        list[str], _column("What to predict: a name, or a number from 0. Repeatable.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The model file to write.")
    ] = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        typer.Option(help="Overrides what the target's values suggest."),
    ] = None,
    drop: Annotated[list[str] | None, _column("A column to leave out. Repeatable.")] = None,
    weight: Annotated[str | None, _column("A column of row weights.")] = None,
    groups: Annotated[
        str | None, _column("Rows that share its value are held out together.")
    ] = None,
    time_ordered: Annotated[
        bool, typer.Option("--time-ordered", help="Hold out the last rows, not random ones.")
    ] = False,
    validation_fraction: Annotated[
        float | None, typer.Option(help="The share of rows that each network holds out.")
    ] = None,
    effort: Annotated[
        Literal["fast", "default", "best"], typer.Option(help="Time spent for accuracy.")
    ] = "default",
    time_limit: Annotated[float | None, typer.Option(help="Seconds to train, at most.")] = None,
    hidden: Annotated[
        str | None,
        typer.Option(
            "--hidden", "--hidden-layer-sizes", metavar="64,32", help="Units in each hidden layer."
        ),
    ] = None,
    activation: Annotated[str | None, typer.Option(help="Such as relu, tanh or sigmoid.")] = None,
    solver: Annotated[str | None, typer.Option(help="Such as adam, rprop or lbfgs.")] = None,
    networks: Annotated[
        int | None, typer.Option("--networks", "--n-networks", help="The ensemble's size.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option("--epochs", "--max-iter", help="Passes over the rows, at most.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="Rows in a step.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    weight_decay: Annotated[float | None, typer.Option(help="Decoupled weight decay.")] = None,
    dropout: Annotated[float | None, typer.Option(help="The share of units dropped.")] = None,
    class_weight: Annotated[
        Literal["balanced"] | None, typer.Option(help="Make every class count the same.")
    ] = None,
    loss: Annotated[
        str | None, typer.Option(help="squared_error, absolute_error, huber or poisson.")
    ] = None,
    seed: Annotated[int, typer.Option("--seed", "--random-state", help="Seeds the fit.")] = 0,
    jobs: Jobs = None,
    stream: Annotated[
        bool | None,
        typer.Option(help="Work in bounded memory.", show_default="for a table above 256 MB"),
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="A file from which a killed fit resumes.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, to do the work.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Train on a table as it is, and say how good the model is."""
    started = time.perf_counter()
    from neurolet.cli.summary import say_model, say_scores
    from neurolet.cluster import connected
    from neurolet.explain.baselines import baseline_scores
    from neurolet.fitting.files import fit_table_files
    from neurolet.io.streaming import TableFiles
    from neurolet.model.file import save
    from neurolet.report.words import count

    settings = {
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
        "loss": loss,
        "random_state": seed,
        "n_jobs": jobs,
        "verbose": sys.stderr.isatty(),
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    columns = {"target": target, "drop": drop or (), "weight": weight, "groups": groups}
    files = TableFiles(data, **reading)
    if output:
        check_output(output, files.paths)
    with connected(scheduler):
        fitted = fit_table_files(files, columns, task, settings, checkpoint, stream)
    model = fitted.model
    if output:
        save(replace(model, parameters=model.parameters | {"verbose": False}), output)
    skipped = f"; skipped {count(fitted.skipped, 'row')} with no target" * bool(fitted.skipped)
    say(f"Learned from {count(fitted.n_rows, 'row')}{', streamed' * fitted.streamed}{skipped}")
    say_model(model, inferred=not task)
    if model.held_out and (outcomes := model.diagnostics.outcomes):
        baselines = baseline_scores(model, fitted.rows, fitted.folds, model.held_out.rows)
        say("", f"Scores on {count(outcomes.rows, 'held-out row')}")
        say_scores({"network": outcomes.scores} | baselines)
    else:
        say("", "No rows were held out, so there is no score")
    saved = f"Saved {output}" if output else "Not saved (add -o MODEL to keep it)"
    say("", f"{saved}; took {time.perf_counter() - started:.1f} s")


def _sizes(text: str) -> tuple[int, ...]:
    sizes = [] if text.strip() == "0" else text.replace(",", " ").split()
    if not all(map(str.isdecimal, sizes)):
        raise ValueError(f"--hidden takes whole numbers such as 64,32 (0 for none), not {text!r}")
    return tuple(map(int, sizes))
