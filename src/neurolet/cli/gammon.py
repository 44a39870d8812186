"""`neurolet classics gammon`: train a backgammon player, measure it and play it."""

import json
from dataclasses import asdict
from functools import partial

import typer

from neurolet.cli.options import Model, NewModel, Seed, option

app = typer.Typer(help="Neurogammon: a network that plays backgammon.", no_args_is_help=True)


@app.command()
def train(
    output: NewModel,
    games: int | None = option("Games of self-play.", min=1, show_default="200,000"),
    faithful: bool = option(
        "The published network, taught by GNU Backgammon.", "--faithful", default=False
    ),
    features: bool = option("With --faithful: precomputed features.", default=True),
    noise: bool = option("With --faithful: low scores for other moves.", default=True),
    seed: Seed = 0,
) -> None:
    """Train a player from nothing: by self-play, or as published."""
    from rich.console import Console
    from rich.progress import Progress

    from neurolet.classics import gammon
    from neurolet.files import replacing

    if faithful and games:
        raise ValueError("--games sets the amount of self-play, which --faithful does not use")
    if not faithful and not (features and noise):
        raise ValueError("--no-features and --no-noise need --faithful")
    if faithful:
        total = gammon.faithful.EPOCHS
        learn = partial(gammon.train_faithful, features=features, noise=noise)
    else:
        total = games or gammon.self_play.GAMES
        learn = partial(gammon.train, total)
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with replacing(output) as draft, bar:
        draft.touch()  # find out before training whether the model can be written
        advance = partial(bar.advance, bar.add_task("Training", total=total))
        learn(random_state=seed, progress=advance).save(draft)
    typer.echo(f"Wrote {output}")


@app.command()
def match(
    model: Model,
    games: int = option("How many games to play.", min=1, default=1000),
    opponent: str = option("pubeval, gnubg or another model.", default="pubeval"),
    as_json: bool = option("Print the result as JSON.", "--json", default=False),
    seed: Seed = 0,
) -> None:
    """Play cubeless games without look-ahead, and report the share won."""
    from neurolet.classics import gammon

    named = {"pubeval": gammon.pubeval, "gnubg": gammon.gnu_backgammon}
    player = gammon.Player.load(model)
    rival = named.get(opponent) or gammon.Player.load(opponent)
    result = gammon.match(player, rival, games, random_state=seed)
    if as_json:
        typer.echo(json.dumps({"opponent": opponent, **asdict(result)}))
    else:
        typer.echo(f"Against {opponent}, {model} {result}")


@app.command()
def play(
    model: Model,
    seed: int | None = option("Seed, to repeat the dice.", min=0),
) -> None:
    """Play a game against the model in the terminal."""
    from neurolet.classics import gammon

    gammon.play(gammon.Player.load(model), random_state=seed)
