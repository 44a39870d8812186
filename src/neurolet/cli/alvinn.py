"""`neurolet classics alvinn`: teach a network to steer, and watch it drive."""

import json
from pathlib import Path
from typing import Annotated

import typer

from neurolet.cli.options import Model, check_output

app = typer.Typer(help="ALVINN: a network that steers a car.", no_args_is_help=True)

Seed = Annotated[int, typer.Option(min=0, help="Seed for the random numbers.")]


@app.command()
def train(
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    faithful: Annotated[
        bool, typer.Option("--faithful", help="The published network, on 1,200 roads.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Train a driver on simulated roads, and score it on new ones."""
    from neurolet.classics import alvinn

    check_output(output, [])
    learn = alvinn.train_faithful if faithful else alvinn.train
    driver = alvinn.Driver(learn(random_state=seed))
    driver.save(output)
    typer.echo(f"{driver.score(random_state=seed):.1%} of new images steered within two units")
    typer.echo(f"Wrote {output}")


@app.command()
def drive(
    model: Model,
    km: Annotated[float, typer.Option(help="How far to drive.")] = 10.0,
    gif: Annotated[Path | None, typer.Option(help="Film the first 300 m into this file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    seed: Seed = 0,
) -> None:
    """Drive an unseen road in closed loop, and count the times that a wheel leaves it."""
    from neurolet.classics import alvinn

    if gif:
        check_output(gif, [model])
    driver = alvinn.Driver.load(model)
    journey = alvinn.drive(driver, km, random_state=seed)
    if gif:
        alvinn.write_gif(driver, journey, gif)
    typer.echo(json.dumps(journey.summary()) if as_json else journey)
