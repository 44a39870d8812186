"""The second pass over a stream: encoding its rows, giving them folds, and keeping a sample."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.explain.footprint import Footprint
from neurolet.estimators.folds import NEVER
from neurolet.estimators.problem import Problem, take
from neurolet.estimators.recipe import Recipe
from neurolet.estimators.scale.checkpoint import checksum_of
from neurolet.estimators.scale.spool import Spool
from neurolet.estimators.scale.survey import encoded_targets
from neurolet.estimators.targets import Target
from neurolet.estimators.tasks import Roles, Rows
from neurolet.io.cells import cells_of
from neurolet.io.streaming import TableFiles
from neurolet.network.inputs import Inputs

SAMPLE_ROWS = 150_000
SAMPLE_CELLS = 2**23
DEALT_GROUPS = 10_000  # later groups get their fold from a hash, which takes no memory


class Part(NamedTuple):
    """Some rows, parsed. `weights` are the user's, and `training_weights` add the classes'."""

    numbers: np.ndarray
    codes: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    training_weights: np.ndarray
    folds: np.ndarray

    @property
    def parsed(self) -> Parsed:
        return Parsed(self.numbers, self.codes)


class Seen(NamedTuple):
    """What is kept of a pass over all the rows."""

    sample: Part
    footprint: Footprint
    checksum: int


@dataclass
class Stream:
    """All that any process needs to turn the files into the same training rows."""

    files: TableFiles
    roles: Roles
    n_rows: int
    model: NetEstimator  # unfitted
    encoder: Encoder
    target: Target
    class_sizes: np.ndarray | None
    class_weights: np.ndarray | None
    recipe: Recipe
    seed: int

    def parts(self) -> Iterator[tuple[Part, np.ndarray]]:
        """Each chunk's rows, and which of them belong to the uniform sample."""
        random = np.random.default_rng([self.seed, 0, 1])
        done = 0
        groups = dict[str, int]()
        most = min(SAMPLE_ROWS, max(2000, SAMPLE_CELLS // self.encoder.n_columns))
        for chunk in self.files.chunks():
            rows = self.roles.split(chunk.frame)
            if not (n := len(rows.X)):
                continue
            with chunk.in_errors():
                parsed = self.encoder.parse(rows.X)
                targets = encoded_targets(self.model, self.target, rows)
                sampled = np.flatnonzero(random.random(n) * self.n_rows < most)
                folds = self._folds(rows, targets, sampled, done, groups, random)
                part = Part(*parsed[:2], targets, *self._weights(rows, targets), folds)
            yield part, sampled
            done += n
        if done != self.n_rows:
            raise ValueError(f"the files changed while being read: {self.n_rows} rows, then {done}")
        if len(groups) == 1:
            raise ValueError("groups has only one group, so no rows could be held out")

    def write(self, spool: Spool | None) -> Seen:
        """Go through the files, and fill the spool if there is one."""
        random = np.random.default_rng([self.seed, 0, 2])
        samples = []
        footprint = Footprint(self.n_rows)
        checksum = 0
        for part, sampled in self.parts():
            samples.append(take(part, sampled))
            footprint.add(part.parsed, part.targets)
            checksum = checksum_of([part.weights, part.folds], checksum)
            if spool:
                dense, positions, codes, _ = self.encoder.encode(part.parsed, self.recipe.dtype)
                arrays = {"dense": dense, "positions": positions, "codes": codes}
                arrays |= {"targets": part.targets.astype(dense.dtype), "folds": part.folds}
                if self._is_weighted:
                    arrays["weights"] = part.training_weights
                spool.append(arrays, random.permutation(np.flatnonzero(part.training_weights)))
        sample = Part._make(map(np.concatenate, zip(*samples, strict=True)))
        if not sample.training_weights.any():
            raise ValueError("the weight is zero in every row, or all but a few")
        return Seen(sample, footprint, checksum ^ footprint.chain)

    def problem(self, part: Part) -> Problem:
        inputs = Inputs(*self.encoder.encode(part.parsed, self.recipe.dtype))
        weights = part.training_weights if self._is_weighted else None
        return Problem(self.encoder, self.target, inputs, part.targets, weights, part.folds)

    def window(self, arrays: dict[str, np.ndarray]) -> Problem:
        """From what `write` put in the spool."""
        inputs = Inputs(arrays["dense"], arrays["positions"], arrays["codes"])
        rest = arrays["targets"], arrays.get("weights"), arrays["folds"]
        return Problem(self.encoder, self.target, inputs, *rest)

    @property
    def _is_weighted(self) -> bool:
        return self.roles.weight is not None or self.class_weights is not None

    def _weights(self, rows: Rows, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = np.ones(len(targets))
        if rows.weights is not None:  # the added 1 lets a chunk's weights all be zero
            weights = checks.sample_weights(np.append(rows.weights, 1), len(weights) + 1)[:-1]
        if self.class_weights is None:
            return weights, weights
        return weights, weights * self.class_weights[targets[:, 0].astype(int)]

    def _folds(
        self,
        rows: Rows,
        targets: np.ndarray,
        sampled: np.ndarray,
        done: int,
        groups: dict[str, int],
        random: np.random.Generator,
    ) -> np.ndarray:
        """Only the sample judges the networks, so other rows are held out only if they must be."""
        fraction = self.recipe.validation_fraction
        folds = np.full(len(targets), NEVER, np.int16)
        if not fraction:
            return folds
        n_folds = int(np.clip(round(1 / fraction), 2, min(self.n_rows, 1000)))
        if self.model.time_ordered:
            folds[max(0, self.n_rows - int(fraction * self.n_rows) - done) :] = 0
        elif rows.groups is not None:
            folds[:] = _group_numbers(rows.groups, groups) % n_folds
        else:
            shuffled = random.permutation(sampled)
            by_target = shuffled[np.argsort(targets[shuffled, 0], kind="stable")]
            hands = random.random((-(-len(sampled) // n_folds), n_folds)).argsort(axis=1)
            folds[by_target] = hands.ravel()[: len(sampled)]
            if self.class_sizes is not None:
                folds[self.class_sizes[targets[:, 0].astype(int)] == 1] = NEVER
        return folds


def _group_numbers(column: Any, known: dict[str, int]) -> np.ndarray:
    """A number for each row's group, the same in every chunk. `known` grows up to a limit."""
    names, index = cells_of("groups", column).indexed()
    if (gaps := np.array([not name for name in names] + [True])[index]).any():
        raise ValueError(f"groups is missing in row {gaps.argmax()}")
    for name in names:
        if len(known) < DEALT_GROUPS:
            known.setdefault(name, len(known))
    return np.array([known.get(name, zlib.crc32(name.encode())) for name in names])[index]
