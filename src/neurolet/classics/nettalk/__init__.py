"""NETtalk (Sejnowski and Rosenberg, 1987): a network that reads English aloud."""

from neurolet.classics.nettalk.faithful import train_faithful
from neurolet.classics.nettalk.feedback import train
from neurolet.classics.nettalk.lexicon import Lexicon, divide, load_cmudict, read_corpus, read_words
from neurolet.classics.nettalk.reader import Reader, Score

__all__ = [
    "Lexicon",
    "Reader",
    "Score",
    "divide",
    "load_cmudict",
    "read_corpus",
    "read_words",
    "train",
    "train_faithful",
]
