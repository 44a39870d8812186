"""The one owner of the split: which rows each member holds out."""

import zlib
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from neurolet.encoding.encoder import Parsed
from neurolet.heads.head import Head
from neurolet.io.cells import cells_of
from neurolet.model.config import Config
from neurolet.model.digest import Digest
from neurolet.model.fitted import FittedModel

NEVER = -1  # the fold of a row that every member learns from
MOST_PARTS = 1000
MOST_SORTED = 2**18  # rows of numbers; random folds of more are alike anyway
REMEMBERED_GROUPS = 10_000  # a stream's later groups get their fold from a hash instead


class Validation:
    """Gives the rows of a table their folds, in one piece or chunk by chunk.

    `counts` are the classes' sizes in the whole table, if it comes in chunks. A part of the table
    that begins at `first_row` gets its folds whatever came before, unless by groups.
    """

    def __init__(
        self,
        config: Config,
        head: Head,
        n_rows: int,
        counts: np.ndarray | None = None,
        first_row: int = 0,
    ) -> None:
        self.random = np.random.default_rng(config.random_state + (first_row << 64))
        self._config = config
        self._head = head
        self._n_rows = n_rows
        self._counts = counts
        self._n_done = first_row
        self._groups: dict[str, int] = {}
        self._is_full = False
        self._share = _simple_fraction(config.validation_fraction, n_rows)

    def assign(
        self,
        targets: np.ndarray,
        groups: ArrayLike | None = None,
        sampled: np.ndarray | None = None,
    ) -> np.ndarray:
        """The next rows' folds. A stream validates on its `sampled` rows, so others need none."""
        positions = self._n_done + np.arange(len(targets))
        self._n_done += len(targets)
        folds = np.full(len(targets), NEVER, np.int16)
        n_parts = self._share.denominator
        match self._config.split:
            case "given":
                folds[positions >= self._n_rows] = 0
            case "groups" if groups is not None:
                folds[:] = self._fold_of(self._group_numbers(groups, targets) % n_parts)
            case "stratified" | "time":  # the later rows are held out by a side model
                rows = slice(None) if sampled is None else sampled
                parts = deal_folds(self._head, targets[rows], n_parts, self.random, self._counts)
                folds[rows] = self._fold_of(parts)
        return folds

    def _fold_of(self, parts: np.ndarray) -> np.ndarray:
        """A fraction of 2/7 makes three folds of two parts each, and leaves one part over."""
        size = self._share.numerator
        return np.where(parts // size < self._share.denominator // size, parts // size, NEVER)

    def _group_numbers(self, groups: ArrayLike, targets: np.ndarray) -> np.ndarray:
        """New groups are numbered by their rarest class and then by size, so folds share both."""
        if np.shape(groups) != (len(targets),):
            raise ValueError(f"groups has shape {np.shape(groups)}, but X has {len(targets)} rows")
        names, index = cells_of("groups", np.asarray(groups)).indexed()
        if (missing := np.array([not name for name in names] + [True])[index]).any():
            raise ValueError(f"groups is missing in row {missing.argmax()}")
        sizes = np.bincount(index, minlength=len(names))
        rarest = np.full(len(names), np.inf)
        if (classes := self._head.strata(targets)) is not None:
            counts = np.bincount(classes) if self._counts is None else self._counts
            np.minimum.at(rarest, index, counts[classes] + classes / len(counts))
        is_last = self._n_done == self._n_rows
        self._is_full |= not is_last and len(self._groups) + len(names) > REMEMBERED_GROUPS
        if not self._is_full:
            for i in np.lexsort((self.random.random(len(names)) - sizes, rarest, sizes == 0)):
                self._groups.setdefault(names[i], len(self._groups))
            if is_last and len(self._groups) - np.count_nonzero(sizes == 0) < 2:
                raise ValueError("groups has only one group, so no rows could be held out")
        return np.array([self._groups.get(n, zlib.crc32(ascii(n).encode())) for n in names])[index]


def deal_folds(
    head: Head,
    targets: np.ndarray,
    n_folds: int,
    random: np.random.Generator,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """Deal the rows out in order of target. A class of one row is never held out."""
    n_rows = len(targets)
    classes = head.strata(targets)
    order = np.arange(n_rows)
    if classes is not None or n_rows <= MOST_SORTED:
        order = random.permutation(n_rows)
        keys = targets[:, 0] if classes is None else classes.astype(np.int16)  # sorted by radix
        order = order[np.argsort(keys[order], kind="stable")]
    hands = random.random((-(-n_rows // n_folds), n_folds)).argsort(axis=1)
    folds = np.empty(n_rows, np.int16)
    folds[order] = hands.ravel()[:n_rows]
    if classes is not None:
        folds[(np.bincount(classes) if counts is None else counts)[classes] == 1] = NEVER
    return folds


def training_folds(model: FittedModel, parsed: Parsed, targets: np.ndarray) -> np.ndarray | None:
    """The folds of the fit, if these are its rows in their order and the folds can be known."""
    config = model.config
    if config is None or model.digest != Digest().add(parsed, targets):
        return None
    if model.folds is not None or config.streamed or config.split == "groups":
        return model.folds
    return Validation(config, model.head, len(targets)).assign(targets)


def _simple_fraction(share: float, n_rows: int) -> Fraction:
    """The simplest within a twentieth of `share`, so that few folds cover all the rows."""
    most = int(np.clip(n_rows, 2, MOST_PARTS))
    for n_parts in range(2 if share else most, most + 1):
        size = min(max(round(share * n_parts), 1), n_parts - 1)
        if size == 1 and abs(1 / (n_parts + 1) - share) < abs(1 / n_parts - share):
            continue
        if abs(size / n_parts - share) <= share / 20:
            break
    return Fraction(size, n_parts)
