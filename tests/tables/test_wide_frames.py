import numpy as np
import pandas as pd
import polars as pl
import pytest

from neurolet.encoding.encoder import Encoder, Summary


@pytest.mark.parametrize("library", [pd, pl])
def test_a_wide_frame_of_floats_is_read_by_name_with_its_gaps(library):
    values = np.random.default_rng(0).normal(size=(20, 50))
    values[3, 7] = np.nan
    columns = {f"c{j}": [None if x != x else x for x in values[:, j].tolist()] for j in range(50)}
    encoder = Encoder.from_summary(Summary.of(library.DataFrame(columns)))
    shuffled = {"extra": [0.5] * 20} | dict(reversed(columns.items()))
    np.testing.assert_array_equal(encoder.parse(library.DataFrame(shuffled)).numbers, values)
    shuffled["c9"][4] = np.inf
    with pytest.raises(ValueError, match="'c9' has an infinite value in row 4"):
        encoder.parse(library.DataFrame(shuffled))
