"""A game in the terminal between a person and a network."""

from functools import partial

import numpy as np

from neurolet import checks
from neurolet.classics.gammon.board import points_won, position_id
from neurolet.classics.gammon.games import play_games
from neurolet.classics.gammon.notation import draw, read_move, write_move
from neurolet.classics.gammon.player import Player
from neurolet.classics.gammon.rules import legal_moves

_HELP = (
    "You are O and move from 24 down to 1. Write a move like 24/18 13/11, bar/22 or 6/off(2).\n"
    "'hint' ranks the legal moves, a number then plays that one, and 'quit' ends the game."
)
_WINS = {1: "the game", 2: "a gammon", 3: "a backgammon"}


def play(player: Player, *, random_state: checks.RandomState = None) -> None:
    """Play one cubeless game against `player` in the terminal. `random_state` seeds the dice."""
    rng = checks.generator(random_state)
    sides = [
        ("You win", partial(_persons_turn, player)),
        ("X wins", partial(_networks_turn, player)),
    ]
    if rng.random() < 0.5:
        sides.reverse()
    print(_HELP)
    try:
        turns = list(play_games(sides[0][1], sides[1][1], 1, rng))
    except EOFError:
        print("\nThe game is left unfinished.")
        return
    winner, _ = sides[(len(turns) - 1) % 2]
    print(f"\n{winner} {_WINS[points_won(turns[-1].after)[0]]}.")


def _networks_turn(player: Player, boards: np.ndarray, dice: np.ndarray) -> np.ndarray:
    after = player(boards, dice)
    move = write_move(boards[0], dice[0], after[0])
    outcome = f"plays {move} (counting from its own side)" if move else "cannot move"
    print(f"\nX rolls {dice[0, 0]}-{dice[0, 1]} and {outcome}.")
    return after


def _persons_turn(player: Player, boards: np.ndarray, dice: np.ndarray) -> np.ndarray:
    board = boards[0]
    roll = dice[0]
    moves, _ = legal_moves(boards, dice)
    print(f"\n{draw(board)}\nPosition {position_id(board)}. You roll {roll[0]}-{roll[1]}.")
    if len(moves) == 1:
        move = write_move(board, roll, moves[0])
        print(f"Your only move is {move}." if move else "You cannot move.")
        return moves
    scores = player.scores(np.repeat(boards, len(moves), axis=0), moves)
    ranking = np.argsort(-scores, kind="stable")
    numbered = {str(rank): index for rank, index in enumerate(ranking, 1)}
    while (answer := input("Your move: ").strip().lower()) not in numbered:
        if answer in ("quit", "q"):
            raise EOFError
        if answer in ("hint", "?"):
            for rank, index in numbered.items():
                print(f"{rank:>4}  {scores[index]:+8.3f}  {write_move(board, roll, moves[index])}")
            continue
        try:
            return read_move(board, roll, answer)[None]
        except ValueError as error:
            print(f"{error}. Type 'hint' for the legal moves.")
    return moves[[numbered[answer]]]
