"""The block that reads a sparse matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neurolet.encoding.blocks import NOT_LINEAR, Encoded, FeatureBlock, Layout, Reals, Slopes, Term
from neurolet.encoding.kernel import LARGEST_Z
from neurolet.encoding.numbers import HUGE, bend_for, squash_slope
from neurolet.encoding.parsing import Parsed
from neurolet.encoding.summary import SparseSummary


@dataclass(frozen=True, eq=False)
class SparseBag(FeatureBlock):
    """z / sqrt(1 + (bend × z)²), with z = gain × x kept within ±1e18, so that zeros stay zeros.

    It has an output for each column that follows the listed ones. A gain of 0 leaves one out.
    """

    reads = "sparse"
    writes = "sparse"

    gains: Reals
    bends: Reals

    @classmethod
    def from_summary(cls, summary: SparseSummary, squash: bool) -> Self:
        typical = np.exp(summary.log_sum / np.maximum(summary.count, 1))
        scales = np.minimum(summary.peak, 4 * typical) if squash else summary.peak
        gains = (summary.count > 0) / np.maximum(scales, 1 / HUGE)
        return cls(np.arange(len(gains)), gains, squash * bend_for(summary.peak * gains))

    def is_sound(self, layout: Layout) -> bool:
        return bool(
            super().is_sound(layout)
            and (self.columns == len(layout.listed) + np.arange(len(self))).all()
            and ((self.gains >= 0) & (self.bends >= 0) & (self.bends <= 1)).all()
        )

    def encode(self, layout: Layout, parsed: Parsed) -> Any:
        if getattr(parsed.sparse, "shape", None) != (shape := (len(parsed.numbers), len(self))):
            raise ValueError(f"expected a sparse matrix of shape {shape}")
        matrix = parsed.sparse.tocsr()
        z = np.clip(matrix.data * self.gains[matrix.indices], -LARGEST_Z, LARGEST_Z)
        values = z / np.sqrt(1 + (self.bends[matrix.indices] * z) ** 2)
        return type(matrix)((values, matrix.indices, matrix.indptr), shape)

    def slopes(self, layout: Layout, parsed: Parsed, encoded: Encoded) -> Slopes:
        z = parsed.sparse.toarray() * self.gains
        yield self.columns, squash_slope(z, self.bends) * self.gains

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        if self.bends.any():
            raise AttributeError(NOT_LINEAR)
        for j, weight in zip(self.columns.tolist(), weights * self.gains[:, None], strict=True):
            yield Term(j, f"x{j}", weight)
