"""The board, the rules, the features and the notation, against slow and plain versions."""

from itertools import product

import numpy as np
import pytest

from neurolet.classics.gammon import match
from neurolet.classics.gammon.board import START, board_from_id, points_won, position_id
from neurolet.classics.gammon.features import FEATURES
from neurolet.classics.gammon.games import best_moves, play_games, roll
from neurolet.classics.gammon.gnubg import equities, gnu_backgammon, pubeval
from neurolet.classics.gammon.inputs import RAW_MOVE_INPUTS, encode_moves, encode_positions
from neurolet.classics.gammon.notation import draw, read_move, write_move
from neurolet.classics.gammon.rules import legal_moves


def board(on_roll, waiting):
    """From {point: men}, each side counting its own points from 1, and 25 for the bar."""
    return np.array(
        [[side.get(point, 0) for point in range(1, 26)] for side in (waiting, on_roll)], np.int8
    )


def moves_of(position, dice):
    return legal_moves(position[None], np.array([dice]))[0]


def at_random(seed):
    rng = np.random.default_rng(seed)
    return lambda boards, dice: best_moves(lambda _, after: rng.random(len(after)), boards, dice)


def sample(first, second, games, count):
    rng = np.random.default_rng(0)
    turns = list(play_games(first, second, games, rng))
    _, boards, dice, after = (np.concatenate(column) for column in zip(*turns, strict=True))
    kept = rng.choice(len(boards), count, replace=False)
    return boards[kept], dice[kept], after[kept]


@pytest.fixture(scope="module")
def positions():
    return sample(at_random(1), at_random(2), 20, 600)


@pytest.fixture(scope="module")
def gnubg():
    return pytest.importorskip("gnubg_nn")


def plain_plays(own, enemy, dice):
    """Yield (dice used, own men, enemy men) for every start of a move. Men are sorted points."""
    yield (), own, enemy
    for point in set(own) if dice else ():
        target = point - dice[0]
        if (25 in own and point != 25) or (target > 0 and enemy.count(25 - target) > 1):
            continue
        if target <= 0 and (max(own) > 6 or (target < 0 and point < max(own))):
            continue
        men = [*own, target]
        men.remove(point)
        men = tuple(sorted(man for man in men if man > 0))
        rest = tuple(sorted(25 if target > 0 and man == 25 - target else man for man in enemy))
        for used, *result in plain_plays(men, rest, dice[1:]):
            yield (dice[0], *used), *result


def men_of(position):
    return [tuple(np.repeat(np.arange(1, 26), side).tolist()) for side in position]


def all_plays(position, dice):
    enemy, own = men_of(position)
    orders = [dice * 2] if dice[0] == dice[1] else [dice, dice[::-1]]
    return [play for order in orders for play in plain_plays(own, enemy, order)]


def test_legal_moves_are_those_of_the_rule_book(positions):
    boards, dice, _ = positions
    moves, starts = legal_moves(boards, dice)
    for position, rolled, ours in zip(boards, dice, np.split(moves, starts[1:-1]), strict=True):
        plays = all_plays(position, rolled.tolist())
        most = max(sum(used) for used, _, _ in plays)
        expected = {(own, enemy) for used, own, enemy in plays if sum(used) == most}
        assert sorted(tuple(men_of(move)) for move in ours) == sorted(expected)


def test_legal_moves_and_ids_are_those_of_gnubg_on_10000_positions(gnubg):
    wild, sound = sample(at_random(1), at_random(2), 70, 5000), sample(pubeval, pubeval, 120, 5000)
    boards, dice = np.concatenate([wild[0], sound[0]]), np.concatenate([wild[1], sound[1]])
    moves, starts = legal_moves(boards, dice)
    for position, rolled, ours in zip(boards, dice, np.split(moves, starts[1:-1]), strict=True):
        listed = position.tolist()
        keys = gnubg.moves(listed, *rolled.tolist()) or [gnubg.key_of_board(listed)]
        assert sorted(map(gnubg.key_of_board, ours[:, ::-1].tolist())) == sorted(keys)
        assert position_id(position) == gnubg.position_id(listed)


def test_the_higher_die_is_played_when_only_one_can_be():
    (move,) = moves_of(board({24: 1}, {12: 2}), (5, 6))
    assert men_of(move) == [(18,), (12, 12)]


def test_a_closed_board_passes_the_turn():
    closed = board({25: 1, 6: 14}, dict.fromkeys(range(1, 7), 2))
    assert np.array_equal(moves_of(closed, (3, 3)), [closed[::-1]])


def test_the_position_with_the_most_moves_fits_many_times_over():
    spread = board(dict.fromkeys([24, 22, 20, 18, 16, 14, 13, 11, 10, 8, 7, 5, 4, 3, 2], 1), {})
    spread[0, 24] = 1
    moves, starts = legal_moves(np.repeat(spread[None], 9, axis=0), np.ones((9, 2), int))
    distinct = {own for used, own, _ in all_plays(spread, [1, 1]) if len(used) == 4}
    assert np.diff(starts).tolist() == [len(distinct)] * 9
    assert len(moves) > 15_000


def test_position_ids_round_trip(positions):
    assert position_id(START) == "4HPwATDgc/ABMA"
    for position in positions[0]:
        assert np.array_equal(board_from_id(position_id(position)), position)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4HPwATDgc/ABM", "14 characters"),
        ("4HPwATDgc/AB!A", "14 characters"),
        ("//////////////", "more than 15"),
        ("AAAAAAAAAAAAgA", "more than 15"),
        (position_id(board({6: 16}, {6: 2})), "more than 15"),
        (position_id(board({20: 1}, {5: 2})), "both sides on point 20"),
    ],
)
def test_impossible_position_ids_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        board_from_id(text)


def test_gammons_and_backgammons_count_double_and_triple():
    losers = [{20: 14}, {18: 15}, {6: 14, 19: 1}, {6: 14, 25: 1}]
    assert points_won(np.array([board(men, {}) for men in losers])).tolist() == [1, 2, 3, 3]


def features_of(position):
    inputs = encode_moves(position[None], position[None, ::-1])[0]
    return dict(zip(FEATURES, inputs[-len(FEATURES) :].tolist(), strict=True))


def test_features_of_a_position_worked_by_hand():
    found = features_of(board({24: 1, 21: 2, 8: 2, 7: 2, 6: 3, 5: 2}, {7: 2, 12: 1, 22: 2}))
    assert found == pytest.approx(
        {
            "pip count": 124 / 167,
            "rearmost man": 24 / 25,
            "contact": (22 + 2 * 19 + 2 * 6 + 2 * 5 + 3 * 4 + 2 * 3) / 167,
            "home points": 2 / 6,
            "anchors": 1 / 2,
            "men in the enemy home": 3 / 4,
            "prime": 4 / 6,
            "shots": 8 / 36,  # 6-5, 6-2, 5-3, 4-4 and 2-2
            "pips gained by shots": 8 * 13 / (36 * 12),
            "blockade": 6 / 36,  # 6-6, 5-1, 4-2 and 3-3
        }
    )


def test_shots_are_the_rolls_that_can_hit(positions):
    for position in positions[0][:40]:
        on_bar = position[0, 24]
        hits = sum(
            any(enemy.count(25) > on_bar for _, _, enemy in all_plays(position, list(dice)))
            for dice in product(range(1, 7), repeat=2)
        )
        assert features_of(position)["shots"] == pytest.approx(hits / 36)


def test_inputs_tell_the_opening_moves_apart():
    for dice in product(range(1, 7), repeat=2):
        moves = moves_of(START, dice)
        inputs = encode_moves(np.repeat(START[None], len(moves), axis=0), moves)
        assert inputs.shape == (len(moves), 459)
        assert len(np.unique(encode_positions(moves), axis=0)) == len(moves)
        if dice[0] != dice[1]:
            assert len(np.unique(inputs[:, :RAW_MOVE_INPUTS], axis=0)) == len(moves)


def test_a_written_move_reads_back(positions):
    for position, dice, after in zip(*positions, strict=True):
        text = write_move(position, dice, after)
        assert np.array_equal(read_move(position, dice, text), after), text


def test_moves_are_read_as_players_write_them():
    def read(position, dice, text):
        return write_move(position, np.array(dice), read_move(position, np.array(dice), text))

    assert read(START, (6, 5), "24/13") == "24/18 18/13"
    assert read(START, (3, 3), "8/5(2), 6/3(2)") == "8/5 8/5 6/3 6/3"
    one_blot, two_blots = board({13: 1}, {14: 1}), board({13: 1}, {14: 1, 13: 1})
    assert read(one_blot, (2, 1), "13/10") == "13/12 12/10"
    assert read(one_blot, (2, 1), "13/11*/10") == "13/11* 11/10"
    assert read(board({25: 1}, {2: 1, 1: 2}), (2, 1), "Bar/22") == "bar/23* 23/22"
    with pytest.raises(ValueError, match="two ways"):
        read(two_blots, (2, 1), "13/10")
    for text in ("24/18", "13/8 13/8", "20/9", ""):
        with pytest.raises(ValueError, match="not a legal way to play 6-5"):
            read(START, (6, 5), text)
    for text in ("26/20", "13/24", "off/3", "8-2", "24/18(9)"):
        with pytest.raises(ValueError, match="cannot read"):
            read(START, (6, 5), text)


def test_the_drawing_shows_each_man_under_its_number():
    lines = draw(board({24: 2, 1: 7, 25: 1}, {12: 1})).splitlines()
    column = lines[0].index("24") + 1
    assert "".join(line.ljust(41)[column] for line in lines) == "4-OO    7OOOO-1"
    assert lines[2][lines[0].index("13") + 1] == "X"
    assert lines[-3].endswith("O: 80 pips, 1 on the bar, 5 off")


def test_opening_rolls_are_the_thirty_that_are_not_doubles():
    rolls, counts = np.unique(
        roll(30_000, np.random.default_rng(0), opening=True), axis=0, return_counts=True
    )
    assert rolls.tolist() == [[a, b] for a, b in product(range(1, 7), repeat=2) if a != b]
    assert counts.min() > 880


def test_a_move_that_ends_the_game_is_taken_whatever_its_score():
    position = board({6: 1, 1: 1}, {6: 1})[None]
    after = best_moves(lambda _, moves: moves[:, 0].sum(axis=1), position, np.array([[6, 1]]))
    assert men_of(after[0]) == [(), (6,)]


def test_a_match_credits_the_right_side():
    def safe(boards, dice):
        return best_moves(lambda _, after: -np.sum(after[:, 0] == 1, axis=1), boards, dice)

    won, lost = (
        match(*pair, 301, random_state=0) for pair in [(safe, at_random(0))[::s] for s in (1, -1)]
    )
    assert won.games == 301
    assert lost.interval[1] < 0.4 < 0.6 < won.interval[0] < won.wins / 301 < won.interval[1]
    assert lost.points_per_game < 0 < won.points_per_game


def test_pubeval_plays_legal_moves_that_it_scores_highest(gnubg):
    boards, dice, after = sample(pubeval, pubeval, 20, 600)
    agreed = 0
    for position, rolled, played in zip(boards, dice, after, strict=True):
        moves = moves_of(position, rolled).tolist()
        assert played.tolist() in moves
        agreed += gnubg.pub_eval_score(played.tolist()) == max(map(gnubg.pub_eval_score, moves))
    assert agreed > 570  # the two calls differ on the move that breaks contact


def test_the_teacher_knows_the_opening_and_the_end(gnubg):
    dice = np.array([3, 1])
    assert write_move(START, dice, gnu_backgammon(START[None], dice[None])[0]) == "8/5 6/5"
    assert equities(np.array([board({6: 14}, {}), board({6: 15}, {})])).tolist() == [1, 2]
