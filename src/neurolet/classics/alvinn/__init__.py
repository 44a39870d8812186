"""ALVINN (Pomerleau, 1989): a network that steers a car, and simulated roads for it to drive."""

from neurolet.classics.alvinn.driver import Driver
from neurolet.classics.alvinn.film import write_gif
from neurolet.classics.alvinn.journey import Journey, drive
from neurolet.classics.alvinn.training import imitate, train, train_faithful

__all__ = ["Driver", "Journey", "drive", "imitate", "train", "train_faithful", "write_gif"]
