"""The block that makes a prediction proportional to one column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neurolet.encoding.blocks import FeatureBlock, Layout, Term


@dataclass(frozen=True, eq=False)
class Exposure(FeatureBlock):
    """log(x), which is added to the logits. No network reads it, so they learn a rate."""

    writes = "offset"

    def is_sound(self, layout: Layout) -> bool:
        return len(self) == 1

    def values(self, layout: Layout, numbers: np.ndarray) -> np.ndarray:
        """(rows, 1): the column, checked."""
        values = numbers[:, layout.sources(self)].astype(float)
        if (bad := ~(values >= 0)).any():
            row = bad.argmax()
            found = "missing" if np.isnan(values[row, 0]) else "negative"
            name = layout.described(self)[0].name
            raise ValueError(f"the exposure {name!r} is {found} in row {row} (counting from 0)")
        return values

    def redundant(self, layout: Layout) -> np.ndarray:
        return np.zeros(0, bool)  # it has no inputs

    def terms(self, layout: Layout, weights: np.ndarray) -> Iterator[Term]:
        name = layout.described(self)[0].name
        yield Term(int(self.columns[0]), f"log({name})", np.ones(weights.shape[1]))
