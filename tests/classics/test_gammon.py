"""Training a backgammon player, and using it from Python and the command line."""

import json
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import neurolet as nl
from neurolet.classics import gammon
from neurolet.classics.gammon.board import START, board_from_id, position_id
from neurolet.classics.gammon.faithful import collect_moves, epoch_scores
from neurolet.classics.gammon.games import play_games
from neurolet.classics.gammon.rules import legal_moves
from neurolet.classics.gammon.self_play import lambda_returns
from neurolet.cli.gammon import app

OPENING = "4HPwATDgc/ABMA"


@pytest.fixture(scope="module")
def player():
    return gammon.train(2500, random_state=0)


@pytest.fixture(scope="module")
def model(player, tmp_path_factory):
    path = tmp_path_factory.mktemp("gammon") / "player.nlet"
    player.save(path)
    return path


@pytest.fixture
def gnubg():
    return pytest.importorskip("gnubg_nn")


def run(*arguments, typed=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_self_play_learns(player):
    assert gammon.match(player, gammon.train(1, random_state=0), 200, random_state=0).win_rate > 0.8


def test_self_play_repeats_on_any_number_of_threads(monkeypatch):
    both = gammon.train(135, random_state=3).network.parameters
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert np.array_equal(gammon.train(135, random_state=3).network.parameters, both)


@pytest.mark.parametrize("trace", [0, 0.6, 1])
def test_lambda_returns_follow_their_definition(player, trace):
    rng = np.random.default_rng(0)
    turns = list(play_games(player, player, 12, rng))
    games = np.concatenate([turn.games for turn in turns])
    boards = np.concatenate([turn.after for turn in turns])
    predictions = rng.random((len(games), 3), np.float32)
    targets = lambda_returns(turns, predictions, trace)
    for game in range(12):
        values = predictions[games == game]
        values[-1] = 1, boards[games == game][-1].sum() == 15, 0
        views = [values, np.column_stack([1 - values[:, 0], values[:, 2], values[:, 1]])]
        for now, target in enumerate(targets[games == game][:-1]):
            ahead = np.arange(1, len(values) - now)
            weights = trace ** (ahead - 1.0) * np.where(ahead == ahead[-1], 1, 1 - trace)
            assert target == pytest.approx(
                weights @ [views[n % 2][now + n] for n in ahead], abs=1e-5
            )
        assert np.array_equal(targets[games == game][-1], values[-1])


def test_a_loaded_player_plays_a_whole_legal_game_by_ids(player, model):
    loaded, position, rng = gammon.Player.load(model), OPENING, np.random.default_rng(0)
    while board_from_id(position)[0].any():
        dice = rng.integers(1, 7, 2)
        legal, _ = legal_moves(board_from_id(position)[None], dice[None])
        expected = player.move(position, dice)
        position = loaded.move(position, tuple(dice.tolist()))
        assert position == expected
        assert position in map(position_id, legal)
    with pytest.raises(ValueError, match="game is over"):
        loaded.move(position, (1, 2))


def test_the_turn_passes_when_no_move_is_legal(player):
    board = START.copy()
    board[1, 23:] = 1
    assert player.move(position_id(board), (6, 6)) == position_id(board[::-1])


@pytest.mark.parametrize("dice", [(0, 3), (7, 1), (1,), (1, 2, 3), (1.5, 2), "31", None])
def test_impossible_dice_are_refused(player, dice):
    with pytest.raises(ValueError, match="dice must be two whole numbers"):
        player.move(OPENING, dice)


def test_another_kind_of_network_is_refused(tmp_path):
    nl.save(nl.Network([3, 4, 1]), tmp_path / "other.nlet")
    with pytest.raises(ValueError, match="other.nlet is not a backgammon player"):
        gammon.Player.load(tmp_path / "other.nlet")


def test_noise_goes_only_to_unscored_moves_and_is_drawn_afresh(gnubg):
    rng = np.random.default_rng(0)
    moves = collect_moves(60, rng)
    scored = np.flatnonzero(np.isfinite(moves.scores))
    assert all(np.nanmax(moves.scores[moves.positions == p]) == 100 for p in range(60))
    assert np.array_equal(epoch_scores(moves, False, rng)[0], scored)
    rows, scores = epoch_scores(moves, True, rng)
    noisy = ~np.isin(rows, scored)
    assert np.array_equal(scores[~noisy], moves.scores[scored])
    assert -65 <= scores[noisy].min() < -50 < 20 < scores[noisy].max() <= 35
    assert not np.array_equal(epoch_scores(moves, True, rng)[0], rows)


def test_the_faithful_network_has_the_published_shape_and_learns(gnubg):
    faithful = gammon.train_faithful(400, random_state=0)
    assert faithful.network.sizes == (459, 24, 24, 1)
    assert gammon.match(faithful, gammon.pubeval, 300, random_state=0).win_rate > 0.2
    plain = gammon.train_faithful(5, features=False, noise=False)
    assert plain.network.sizes[0] == 419
    assert plain.move(OPENING, (3, 1)) != OPENING


def test_train_and_match_commands_need_no_gnubg(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gnubg_nn", None)
    novice = tmp_path / "novice.nlet"
    run("train", "-o", novice, "--games", 3)
    result = json.loads(run("match", model, "--games", 41, "--opponent", novice, "--json"))
    assert result["games"] == 41
    assert 0.5 < result["interval"][0] < result["win_rate"] == result["wins"] / 41
    for arguments in (["match", model], ["train", "--faithful", "-o", tmp_path / "none.nlet"]):
        with pytest.raises(ImportError, match="'gammon' extra"):
            run(*arguments)
    assert list(tmp_path.iterdir()) == [novice]


def test_match_command_plays_pubeval_by_default(gnubg, model):
    assert "pubeval" in run("match", model, "--games", 10)


def test_train_command_refuses_mistakes_before_it_trains(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        run("train", "-o", tmp_path / "absent" / "player.nlet")
    for options in (["--no-noise"], ["--faithful", "--games", 5]):
        with pytest.raises(ValueError, match="--faithful"):
            run("train", "-o", tmp_path / "player.nlet", *options)


def test_a_game_in_the_terminal_survives_mistakes_and_ends(model):
    shown = run("play", model, "--seed", 0, typed="nonsense\n24/1\nhint\n" + "1\n" * 500)
    assert "cannot read 'nonsense'" in shown
    assert "'24/1' is not a legal way" in shown
    mover = "X wins" if shown.splitlines()[-3].startswith("X rolls") else "You win"
    assert shown.splitlines()[-1].startswith(mover)


@pytest.mark.parametrize("typed", ["quit\n", ""])
def test_a_game_in_the_terminal_can_be_left(model, typed):
    assert run("play", model, "--seed", 0, typed=typed).endswith("left unfinished.\n")
