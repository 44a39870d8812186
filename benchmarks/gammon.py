"""Backgammon players against pubeval, and the speed of the rules. Needs the `gammon` extra."""

import argparse
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gnubg_nn
import numpy as np
from common import print_table
from scipy import stats

from neurolet.classics import gammon
from neurolet.classics.gammon.games import play_games
from neurolet.classics.gammon.rules import legal_moves

# Each variant's options, and the share of games that it is reported to have won from Gammontool.
FAITHFUL = {
    "faithful": ({}, 59),
    "faithful, no features": ({"features": False}, 41),
    "faithful, no noise": ({"noise": False}, 45),
}


class Row(NamedTuple):
    player: str
    won: float
    low: float
    high: float
    points: float
    seconds: float = np.nan


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def one_match(name, strategy, games, seconds=np.nan) -> Row:
    result = gammon.match(strategy, gammon.pubeval, games, random_state=0)
    low, high = (100 * end for end in result.interval)
    return Row(name, 100 * result.win_rate, low, high, result.points_per_game, seconds)


def faithful_row(name, options, games, seeds) -> Row:
    """The interval is Student's over separately trained networks, so it covers training luck."""
    runs = []
    for seed in range(seeds):
        player, seconds = timed(partial(gammon.train_faithful, random_state=seed, **options))
        result = gammon.match(player, gammon.pubeval, games, random_state=seeds + seed)
        runs.append((100 * result.win_rate, result.points_per_game, seconds))
    won, points, seconds = np.transpose(runs)
    low, high = stats.ttest_1samp(won, 0).confidence_interval()
    return Row(name, won.mean(), low, high, points.mean(), np.median(seconds))


def strength(model: Path | None, games: int, seeds: int) -> Iterator[Row]:
    for name, (options, _) in FAITHFUL.items():
        yield faithful_row(name, options, games // 10, seeds)
    quick, seconds = timed(partial(gammon.train, 20_000, random_state=0))
    yield one_match("self-play, 20,000 games", quick, games, seconds)
    if model:
        best, seconds = gammon.Player.load(model), np.nan
    else:
        best, seconds = timed(partial(gammon.train, random_state=0))
    yield one_match("self-play, default", best, games, seconds)
    yield one_match("GNU Backgammon", gammon.gnu_backgammon, games)


def speed() -> Iterator[tuple[str, float, float]]:
    """Microseconds a position, over the positions of 200 games."""
    turns = list(play_games(gammon.pubeval, gammon.pubeval, 200, np.random.default_rng(0)))
    player = gammon.train(1, random_state=0)  # strength does not change its speed
    listed = [
        (board, *dice)
        for turn in turns
        for board, dice in zip(turn.before.tolist(), turn.dice.tolist(), strict=True)
    ]
    for name, ours, theirs in (
        ("list the legal moves", legal_moves, gnubg_nn.moves),
        ("choose a move", player, gnubg_nn.best_move),
    ):
        _, our_time = timed(lambda f=ours: [f(turn.before, turn.dice) for turn in turns])
        _, their_time = timed(lambda f=theirs: [f(*position) for position in listed])
        yield name, 1e6 * our_time / len(listed), 1e6 * their_time / len(listed)


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes = figure.subplots()
    names, won, low, high = map(np.array, list(zip(*rows, strict=True))[:4])
    axes.errorbar(won, names, xerr=[won - low, high - won], fmt="o", label="against pubeval")
    published = [share for _, share in FAITHFUL.values()]
    axes.plot(published, list(FAITHFUL), "x", label="published, against Gammontool")
    axes.axvline(50, color="0.8", zorder=0)
    axes.set_xlabel("games won (%), with 95% intervals")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a default player, to save training one")
    parser.add_argument("--games", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=10, help="networks of each faithful variant")
    parser.add_argument("--picture", type=Path)
    parser.add_argument("--speed", action="store_true", help="time the moves, and play no match")
    arguments = parser.parse_args()
    if arguments.speed:
        print_table(["µs a position", "neurolet", "gnubg-nn"], speed())
        return
    rows = list(strength(arguments.model, arguments.games, arguments.seeds))
    print_table(["Player", "Won, %", "From", "To", "Points a game", "Training, CPU s"], rows)
    if arguments.picture:
        draw(rows, arguments.picture)


if __name__ == "__main__":
    main()
