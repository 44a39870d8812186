"""The block that reads a category together with another column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neurolet.encoding import kernel
from neurolet.encoding.blocks import FeatureBlock, Indices, Layout, Reals


class Pair(NamedTuple):
    """One output of a `Cross`."""

    column: int
    other: int
    keys: np.ndarray
    edges: np.ndarray


@dataclass(frozen=True, eq=False)
class Cross(FeatureBlock):
    """A code for each known combination: 1 + the place of its key among the pair's keys, or else 0.

    key = code + (1 + the column's levels) × the other's code. If the other is a number, the pair
    has edges, and its code is how many of them are at most x: 0 if it is missing. `keys` has each
    pair's `count - 1` rising keys, one pair after another, and `edges` likewise.
    """

    reads = "codes"
    writes = "codes"
    rank = 1

    others: Indices
    counts: Indices
    keys: Indices
    n_edges: Indices
    edges: Reals

    @classmethod
    def of(cls, outputs: Sequence[tuple] = ()) -> Self:
        """A block of these `Pair`s."""
        columns, others, keys, edges = ([output[i] for output in outputs] for i in range(4))
        counts = np.array([len(own) + 1 for own in keys])
        n_edges = np.array([len(own) for own in edges])
        keys_and_edges = np.concatenate([[], *keys]), n_edges, np.concatenate([[], *edges])
        return cls(np.array(columns), np.array(others), counts, *keys_and_edges)

    def each(self) -> Iterator[Pair]:
        keys = np.split(self.keys, np.cumsum(self.counts - 1))
        edges = np.split(self.edges, np.cumsum(self.n_edges))
        return map(Pair, self.columns.tolist(), self.others.tolist(), keys, edges)

    def is_sound(self, layout: Layout) -> bool:
        return bool(
            len(self) == len(self.others) == len(self.counts) == len(self.n_edges)
            and ((self.counts > 1) & (self.n_edges >= 0)).all()
            and sum(self.counts.tolist()) == len(self.keys) + len(self)
            and sum(self.n_edges.tolist()) == len(self.edges)
            and np.isin(self.others[self.n_edges > 0], layout.number_columns).all()
            and np.isin(self.others[self.n_edges == 0], layout.code_columns).all()
            and all((own[1:] > own[:-1]).all() for pair in self.each() for own in pair[2:])
        )

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        among_numbers = layout.number_columns.searchsorted(self.others)
        among_codes = layout.code_columns.searchsorted(self.others)
        sizes = self.counts - 1 + self.n_edges
        return {
            "operation": kernel.CROSS,
            "other": np.where(self.n_edges, among_numbers, among_codes),
            "scale": [len(column.levels) + 1 for column in layout.described(self)],
            "first": sizes.cumsum() - sizes,
            "count": self.counts - 1,
            "n_edges": self.n_edges,
            "constants": np.concatenate([own for pair in self.each() for own in pair[2:]]),
        }

    def narrowed(self, kept: np.ndarray) -> Self:
        return self.of([pair for pair, stays in zip(self.each(), kept, strict=True) if stays])
