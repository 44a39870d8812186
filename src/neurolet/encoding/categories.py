"""The blocks that read categories. Code 0 stands for every rare or unseen level."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurolet.encoding import kernel
from neurolet.encoding.blocks import FeatureBlock, Indices, Layout, Options, Seen, Term
from neurolet.io.column import Column


@dataclass(frozen=True, eq=False)
class OneHot(FeatureBlock):
    """1 if the column has the code, else 0."""

    reads = "codes"
    rank = 1

    codes: Indices

    @classmethod
    def plan(cls, seen: Seen, options: Options) -> Iterator[tuple]:
        if not _is_embedded(seen.column, options):
            for code in range(0 if seen.pooled else 1, len(seen.column.levels) + 1):
                yield seen.position, code

    def is_sound(self, layout: Layout) -> bool:
        most = [len(column.levels) for column in layout.described(self)]
        return super().is_sound(layout) and bool(((self.codes >= 0) & (self.codes <= most)).all())

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        return {"operation": kernel.LEVEL, "first": self.codes}

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        for j, code, weight in zip(self.columns.tolist(), self.codes, weights, strict=True):
            yield Term(j, level_name(layout.listed[j], code), weight)

    def redundant(self, layout: Layout) -> np.ndarray:
        return self.codes == 1  # the commonest level


@dataclass(frozen=True, eq=False)
class Embedding(FeatureBlock):
    """The code itself, which picks one of `count` rows of a table in the network."""

    reads = "codes"
    writes = "codes"

    counts: Indices

    @classmethod
    def plan(cls, seen: Seen, options: Options) -> Iterator[tuple]:
        if _is_embedded(seen.column, options):
            yield seen.position, len(seen.column.levels) + 1

    def is_sound(self, layout: Layout) -> bool:
        return self.counts.tolist() == [len(c.levels) + 1 for c in layout.described(self)]

    def lowered(self, layout: Layout) -> dict[str, ArrayLike]:
        return {"operation": kernel.CODE, "count": self.counts}

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        rows = iter(weights)
        for j, count in zip(self.columns.tolist(), self.counts, strict=True):
            for code in range(count):
                yield Term(j, level_name(layout.listed[j], code), next(rows))


def _is_embedded(column: Column, options: Options) -> bool:
    return len(column.levels) > options.one_hot_limit or column.has_words


def level_name(column: Column, code: int) -> str:
    if code == 0:
        return f"{column.name} is another level"
    level = column.levels[code - 1]
    return f"{column.name}={level}" if level else f"{column.name} is missing"
