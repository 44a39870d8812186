"""Saving a fit as it goes, so that one that was killed resumes to the same model."""

import copy
import json
import threading
import time
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from neurolet import checks, cluster
from neurolet.estimators.member import Member
from neurolet.estimators.problem import Problem
from neurolet.estimators.recipe import Recipe
from neurolet.estimators.settings import to_plain
from neurolet.files import PathLike
from neurolet.network.network import Network
from neurolet.storage import read_data, write_data
from neurolet.training.history import History

KIND = "checkpoint"
LEAST_SECONDS = 1.0  # between two saves
WORK_PER_SAVE = 100  # times as long as the last save took


class Checkpoint:
    """The members' states in one file. With no `path`, it keeps nothing and restores nothing."""

    def __init__(self, path: PathLike | None = None, settings: Mapping[str, Any] = {}) -> None:
        self.path = path
        self.random_state = settings.get("random_state")
        self._lock = threading.Lock()
        self._due = dict[int, float]()
        self._data: dict[str, Any] = {"members": {}}
        if path is None:
            return
        if Path(path).exists():
            kind, self._data = read_data(path)
            if kind != KIND:
                raise ValueError(f"{path} holds a {kind}, not a checkpoint; choose another name")
        elif not Path(path).parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {Path(path).parent}")
        for name, value in settings.items():
            if name not in ("n_jobs", "verbose"):
                self._match(name, json.dumps(to_plain(value), default=str))
        if to_plain(self.random_state) is None:
            drawn = int(checks.generator(self.random_state).integers(2**53))
            self.random_state = self._data.setdefault("seed", drawn)

    def cluster_client(self) -> Any:
        """The user's Dask client, if there is one; a fit cannot have both."""
        client = cluster.current_client()
        if client and self.path is not None:
            raise ValueError("a checkpoint is for a fit on this machine, not on a Dask cluster")
        return client

    def match_data(self, checksum: int) -> None:
        self._match("the data", checksum)

    def match_problem(self, problem: Problem) -> None:
        if self.path is not None:
            *arrays, matrix = problem.inputs
            arrays += [] if matrix is None else [matrix.data, matrix.indices, matrix.indptr]
            arrays += [problem.targets, problem.weights, problem.folds]
            self.match_data(checksum_of(array for array in arrays if array is not None))

    def restore(self, recipe: Recipe, index: int, n_jobs: int) -> Member | None:
        if (state := self._data["members"].get(_key(recipe, index))) is None:
            return None
        state = copy.deepcopy(state)
        member = Member(Network.from_data(state["net"]), recipe, n_jobs)
        member.history = History(**state["history"])
        vars(member).update(state["rest"])
        return member

    def offer(self, recipe: Recipe, members: Mapping[int, Member]) -> None:
        """Save these members, which are at rest, unless they were saved a moment ago."""
        started = time.monotonic()
        if self.path is None or started < self._due.get(min(members), 0):
            return
        with self._lock:
            self._data["members"] |= {_key(recipe, i): _state(m) for i, m in members.items()}
            write_data(KIND, self._data, self.path)
        now = time.monotonic()
        self._due[min(members)] = now + max(LEAST_SECONDS, WORK_PER_SAVE * (now - started))

    def _match(self, name: str, value: Any) -> None:
        if self._data.setdefault("fit", {}).setdefault(name, value) != value:
            raise ValueError(
                f"the checkpoint {self.path} is from another fit ({name} differs); "
                "delete it to start again, or choose another name"
            )


def checksum_of(arrays: Iterable[np.ndarray], earlier: int = 0) -> int:
    for array in arrays:
        earlier = zlib.crc32(np.ascontiguousarray(array).ravel().view(np.uint8).data, earlier)
    return earlier


def _key(recipe: Recipe, index: int) -> str:
    """A fit may train a second ensemble, by another recipe."""
    return f"{zlib.crc32(repr(recipe).encode())}-{index}"


def _state(member: Member) -> dict[str, Any]:
    rebuilt = ("net", "history", "engine", "descent")
    rest = {name: value for name, value in vars(member).items() if name not in rebuilt}
    state = {"net": member.net.to_data(), "history": asdict(member.history), "rest": rest}
    return copy.deepcopy(state)
