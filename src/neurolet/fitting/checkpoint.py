"""Saving a fit as it goes, so that one that was killed resumes to the same model."""

import copy
import json
import threading
import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from neurolet import cluster
from neurolet.files import PathLike
from neurolet.fitting.parameters import CHECKS
from neurolet.fitting.trainer import Trainer
from neurolet.model.config import Config
from neurolet.plain_data import Data, to_plain
from neurolet.storage import read_data, write_data

KIND = "checkpoint"
LEAST_SECONDS = 1.0  # between two saves
WORK_PER_SAVE = 100  # times as long as the last save took


class Checkpoint:
    """The trainers' states in one file. With no `path`, it keeps nothing and restores nothing.

    `config` is the one given, but with the first attempt's seed if that was drawn at random.
    """

    def __init__(self, path: PathLike | None, config: Config, loss: object = None) -> None:
        self.path = path
        self.config = config
        self._lock = threading.Lock()
        self._due: dict[int, float] = {}
        self._data: Data = {"trainers": {}, "fit": {}, "seed": config.random_state}
        if path is None:
            return
        if config.classical:
            raise ValueError("only the default solver, with hidden layers, keeps a checkpoint")
        if cluster.current_client():
            raise ValueError("a checkpoint is for a fit on this machine, not on a Dask cluster")
        if Path(path).exists():
            kind, self._data, _ = read_data(path)
            if kind != KIND or "trainers" not in self._data:
                raise ValueError(f"{path} holds a {kind}, not a checkpoint of this release")
        elif not Path(path).parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {Path(path).parent}")
        self.match("loss", loss)
        for name in [*CHECKS, "random_state"]:
            if name not in ("n_jobs", "verbose"):
                self.match(name, config.chosen.get(name))
        self.config = replace(config, random_state=self._data["seed"])

    def match(self, name: str, value: object) -> None:
        text = json.dumps(to_plain(value), default=str)
        if self._data["fit"].setdefault(name, text) != text:
            raise ValueError(
                f"the checkpoint {self.path} is from another fit ({name} differs); "
                "delete it to start again, or choose another name"
            )

    def restore(self, config: Config, index: int, n_jobs: int) -> Trainer | None:
        state = self._data["trainers"].get(_key(config, index))
        return Trainer.from_data(copy.deepcopy(state), config, n_jobs) if state else None

    def offer(self, trainer: Trainer, index: int) -> None:
        """Save this trainer, which is between windows, unless it was saved a moment ago."""
        started = time.monotonic()
        if self.path is None or started < self._due.get(index, 0):
            return
        with self._lock:
            self._data["trainers"][_key(trainer.config, index)] = copy.deepcopy(trainer.to_data())
            try:
                write_data(KIND, self._data, self.path)
            except PermissionError as error:  # as on Windows, while a reader has the file open
                if not Path(self.path).exists():
                    raise
                started = time.monotonic()  # the wait is not the cost of a save
                warnings.warn(f"the checkpoint keeps its earlier state: {error}", stacklevel=2)
        now = time.monotonic()
        self._due[index] = now + max(LEAST_SECONDS, WORK_PER_SAVE * (now - started))


class Run(NamedTuple):
    """How a fit goes, apart from its data and its configuration."""

    n_threads: int
    deadline: float  # by `time.monotonic`
    report: Callable[[float], None]  # takes the share of the work that is done
    checkpoint: Checkpoint

    def part(self, share: float) -> "Run":
        """The same, with only this share of the time that is left."""
        now = time.monotonic()
        return self._replace(deadline=now + share * (self.deadline - now))


def _key(config: Config, index: int) -> str:
    """Each stage has trainers of its own."""
    stage = replace(config, n_jobs=None, verbose=False, random_state=0, next_stage=None, given=())
    return f"{zlib.crc32(repr(stage).encode())}-{index}"
