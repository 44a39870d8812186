"""The fitted encoder: from a user's table to a network's inputs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from neurolet.encoding import storage
from neurolet.encoding.features import CODE, CURVE, LARGEST_Z, encode_rows, plain_run
from neurolet.encoding.parsing import Parsed, Parser, positions_in
from neurolet.encoding.recipe import Recipe, sparse_scaling
from neurolet.encoding.sources import side_by_side, source_of, sparse_rows
from neurolet.encoding.summary import Summary
from neurolet.io.column import Column
from neurolet.io.kinds import NUMBER, Spelling

__all__ = ["Encoded", "Encoder", "Parsed", "Summary"]


class Encoded(NamedTuple):
    """A network's inputs."""

    dense: np.ndarray  # (rows, n_dense)
    positions: np.ndarray  # (rows, curves): knot index plus fraction, in [0, n_knots - 1]
    codes: np.ndarray  # int32 (rows, embedded categories), in [0, n_levels)
    sparse: Any = None  # CSR (rows, n_sparse)


class Encoder:
    """Plain data: the columns, a table of `features` (see features.py) and their `knots`.

    `number_columns` and `code_columns` say which of `columns` each column of a `Parsed` is, and
    `dense_columns`, `curve_columns` and `embedded_columns` do so for an `Encoded`. An encoder of
    sparse matrices has only `sparse_scaling`: (2, n_sparse), each column's gain and bend.
    """

    def __init__(
        self,
        columns: list[Column],
        named: bool,
        features: np.ndarray,
        knots: np.ndarray,
        sparse_scaling: np.ndarray,
    ) -> None:
        self._parser = Parser(columns, named)
        self.named = named
        self.features = features
        self.knots = knots
        self.sparse_scaling = sparse_scaling
        self.run = plain_run(features)
        self.number_columns = np.array(self._parser.number_positions, np.int64)
        self.code_columns = np.array(self._parser.code_positions, np.int64)
        operations = features["operation"]
        origins = self._origins()
        self.dense_columns = origins[operations < CURVE]
        self.curve_columns = origins[operations == CURVE]
        self.embedded_columns = origins[operations == CODE]
        self.n_dense = len(self.dense_columns)
        self.n_knots = tuple(features["count"][operations == CURVE].tolist())
        self.n_levels = tuple(features["count"][operations == CODE].tolist())  # with code 0
        self.n_sparse = sparse_scaling.shape[1]
        self.n_columns = self.n_sparse or len(columns)

    @classmethod
    def from_summary(
        cls,
        summary: Summary,
        *,
        bins: int = 32,
        one_hot_limit: int = 8,
        squash: bool = True,
        quadratic: bool = False,
    ) -> "Encoder":
        """Curves have up to `bins` pieces; without `squash`, numbers are just standardised.

        `quadratic` adds the numbers' squares and products.
        """
        for name, value in (("bins", bins), ("one_hot_limit", one_hot_limit)):
            if not isinstance(value, Integral) or value < 0:
                raise ValueError(f"{name} should be a whole number, 0 or more, not {value!r}")
        columns = summary.columns()
        recipe = Recipe(bins, one_hot_limit, squash)
        parser = Parser(columns, summary.named)
        for source, j in enumerate(parser.number_positions):
            recipe.add_number(source, columns[j], summary.sample(j))
        for source, j in enumerate(parser.code_positions):
            recipe.add_category(source, columns[j], len(summary.counts(j)) > len(columns[j].levels))
        if quadratic:
            recipe.add_products()
        scaling = sparse_scaling(summary.sparse, squash) if summary.sparse else np.empty((2, 0))
        return cls(columns, summary.named, *recipe.arrays(), scaling)

    @cached_property
    def columns(self) -> list[Column]:
        """Every input column, used or not."""
        gains = self.sparse_scaling[0].tolist()
        sparse = [Column(f"x{j}", NUMBER, None if g else "constant") for j, g in enumerate(gains)]
        return sparse or list(self._parser.columns)

    def with_spellings(self, spellings: Mapping[str, Spelling]) -> "Encoder":
        """A copy that remembers how the training file wrote each column's numbers or dates."""
        columns = [
            replace(column, spelling=spellings.get(column.name, column.spelling))
            for column in self._parser.columns
        ]
        return Encoder(columns, self.named, self.features, self.knots, self.sparse_scaling)

    def parse(self, X: Any) -> Parsed:
        """Read the used columns: by name from frames and dicts, by position from arrays."""
        if not self.n_sparse:
            return self._parser.parse(X)
        source = source_of(X)
        rows = source.shape[0]
        matrix = source.matrix
        positions = positions_in(source, None, self.n_sparse, range(self.n_sparse))
        if matrix is None:
            cells = {f"x{j}": source.cells(j, f"x{j}") for j in positions}
            columns = [c.numbers(name, NUMBER, Spelling())[0] for name, c in cells.items()]
            matrix = side_by_side(columns, rows, np.float64)
        return Parsed(np.empty((rows, 0)), np.empty((rows, 0), np.int32), sparse_rows(matrix))

    def encode(self, parsed: Parsed, dtype: Any = np.float32) -> Encoded:
        """`dtype` is that of the dense and sparse parts."""
        numbers = read_only_matrix(parsed.numbers, np.float64)
        codes = read_only_matrix(parsed.codes, np.int32)
        rows = len(numbers)
        expected = (rows, len(self.number_columns)), (rows, len(self.code_columns))
        if (numbers.shape, codes.shape) != expected:
            raise ValueError(f"expected shapes {expected}, not {numbers.shape, codes.shape}")
        outputs = self.allocate(rows, dtype)[:3]
        encode_rows(numbers, codes, rows, self.features, self.run, self.knots, *outputs)
        sparse = self._encode_sparse(parsed.sparse, rows, dtype) if self.n_sparse else None
        return Encoded(outputs[0], outputs[1], outputs[2], sparse)

    def allocate(self, rows: int, dtype: Any) -> Encoded:
        """Zeros with the shapes and types that `encode` gives, but for a sparse part."""
        return Encoded(
            np.zeros((rows, self.n_dense), dtype),
            np.zeros((rows, len(self.n_knots)), np.float32),
            np.zeros((rows, len(self.n_levels)), np.int32),
        )

    def transform(self, X: Any, dtype: Any = np.float32) -> Encoded:
        return self.encode(self.parse(X), dtype)

    def to_data(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Metadata that JSON can hold, and plain arrays."""
        return storage.pack(*self._parts())

    @classmethod
    def from_data(cls, meta: Any, arrays: Mapping[str, np.ndarray]) -> "Encoder":
        """The inverse of `to_data`. Anything inconsistent is a ValueError."""
        return cls(*storage.unpack(meta, arrays))

    def __reduce__(self) -> tuple:
        # Going through plain data makes the arrays aligned and writable again.
        return Encoder.from_data, self.to_data()

    def __repr__(self) -> str:
        return (
            f"Encoder({self.n_columns} columns -> {self.n_dense} dense, {len(self.n_knots)} curves,"
            f" {len(self.n_levels)} embedded, {self.n_sparse} sparse)"
        )

    def _parts(self) -> storage.Parts:
        columns = list(self._parser.columns)
        return columns, self.named, self.features, self.knots, self.sparse_scaling

    def _origins(self) -> np.ndarray:
        """The column that each feature comes from."""
        sources = np.append(self.number_columns, self.code_columns)
        offsets = storage.reads_codes(self.features) * len(self.number_columns)
        return sources[self.features["source"] + offsets]

    def _encode_sparse(self, matrix: Any, rows: int, dtype: Any) -> Any:
        if getattr(matrix, "shape", None) != (rows, self.n_sparse):
            raise ValueError(f"expected a sparse matrix of shape {rows, self.n_sparse}")
        matrix = matrix.tocsr()
        gain, bend = self.sparse_scaling[:, matrix.indices]
        z = np.clip(matrix.data * gain, -LARGEST_Z, LARGEST_Z)
        data = (z / np.sqrt(1 + (bend * z) ** 2)).astype(dtype)
        return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def read_only_matrix(array: np.ndarray, dtype: type) -> np.ndarray:
    """To Numba a writable array is another type, and would cost a second compile."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view
