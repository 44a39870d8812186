"""`neurolet classics alvinn`: teach a network to steer, and watch it drive."""

import json
from pathlib import Path

import typer

from neurolet.cli.options import Model, NewModel, Seed, check_output, option

app = typer.Typer(help="ALVINN: a network that steers a car.", no_args_is_help=True)


@app.command()
def train(
    output: NewModel,
    faithful: bool = option("The published network, on 1,200 roads.", "--faithful", default=False),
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
    km: float = option("How far to drive.", default=10.0),
    gif: Path | None = option("Film the first 300 m into this file."),
    as_json: bool = option("Print the result as JSON.", "--json", default=False),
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
