"""Neurogammon: backgammon played by a network, as published and as well as we can."""

from neurolet.classics.gammon.faithful import train_faithful
from neurolet.classics.gammon.games import MatchResult, match
from neurolet.classics.gammon.gnubg import gnu_backgammon, pubeval
from neurolet.classics.gammon.player import Player
from neurolet.classics.gammon.self_play import train
from neurolet.classics.gammon.terminal import play

__all__ = [
    "MatchResult",
    "Player",
    "gnu_backgammon",
    "match",
    "play",
    "pubeval",
    "train",
    "train_faithful",
]
