"""The block that reads earlier rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurolet.encoding.blocks import FeatureBlock, Indices, Layout, Reals
from neurolet.encoding.numbers import Scaled
from neurolet.encoding.parsing import Parsed

MOST_LAGS = 8


@dataclass(frozen=True, eq=False)
class Lagged(FeatureBlock):
    """(x - centre) / scale for the x of `lag` rows before, or else of the first; 0 if missing."""

    rank = 3

    lags: Indices
    centres: Reals
    scales: Reals

    @classmethod
    def of_scaled(cls, scaled: Scaled, n_lags: int) -> Self:
        each = list(zip(scaled.columns, scaled.centres, scaled.scales, strict=True))
        return cls.of([(j, lag, *rest) for j, *rest in each for lag in range(1, n_lags + 1)])

    def is_sound(self, layout: Layout) -> bool:
        in_range = ((self.lags > 0) & (self.lags <= MOST_LAGS)).all() and (self.scales > 0).all()
        return super().is_sound(layout) and bool(in_range)

    def encode(self, layout: Layout, parsed: Parsed) -> np.ndarray:
        rows = (np.arange(len(parsed.numbers))[:, None] - self.lags).clip(0)
        z = (parsed.numbers[rows, layout.sources(self)] - self.centres) / self.scales
        return np.nan_to_num(z).clip(-1e18, 1e18)
