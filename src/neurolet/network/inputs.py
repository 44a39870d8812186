"""A network's input stage, and the data that it takes."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neurolet import checks
from neurolet.kernels.layout import InputRows
from neurolet.network.memory import read_only
from neurolet.parallel import over_rows


@dataclass(frozen=True)
class InputStage:
    """Trainable inputs. Their outputs lie side by side, in the order of the arguments.

    Args:
        dense: How many plain numbers there are.
        curves: (knots, width) of each piecewise-linear function of a position in [0, knots - 1].
        categories: (levels, width) of each embedding of a code in range(levels).
        sparse: (columns, width) of a linear map from a sparse row.
        scaled: Whether each output is multiplied by a learned gain.
    """

    dense: int = 0
    curves: tuple[tuple[int, int], ...] = ()
    categories: tuple[tuple[int, int], ...] = ()
    sparse: tuple[int, int] | None = None
    scaled: bool = False

    def __post_init__(self) -> None:
        def shape(name: str, pair: tuple[int, int], least: int = 1) -> tuple[int, int]:
            n_rows, width = pair
            return checks.whole(name, n_rows, least), checks.whole("a look-up's width", width)

        vars(self).update(
            dense=checks.whole("the number of inputs", self.dense, 0),
            curves=tuple(shape("a curve's knots", pair, 2) for pair in self.curves),
            categories=tuple(shape("a category's levels", pair) for pair in self.categories),
            sparse=None if self.sparse is None else shape("sparse columns", self.sparse),
            scaled=bool(self.scaled),
        )

    @property
    def tables(self) -> list[tuple[str, int, tuple[int, int]]]:
        """Each look-up's kind, its number among its kind, and its table's shape."""
        kinds = {
            "curve": self.curves,
            "category": self.categories,
            "sparse": filter(None, [self.sparse]),
        }
        return [
            (kind, i, shape) for kind, shapes in kinds.items() for i, shape in enumerate(shapes)
        ]

    @property
    def width(self) -> int:
        """The number of its outputs."""
        return self.dense + sum(shape[1] for *_, shape in self.tables)


class Inputs(NamedTuple):
    """Data for an `InputStage`. A part that the stage lacks is None.

    Args:
        dense: Numbers, (rows, the stage's `dense`).
        positions: Places along the curves, (rows, curves).
        codes: Whole numbers, (rows, categories).
        sparse: A SciPy sparse matrix, (rows, columns).
    """

    dense: Any = None
    positions: Any = None
    codes: Any = None
    sparse: Any = None


Features = ArrayLike | Inputs  # what a network reads; a SciPy sparse matrix also serves


def take(X: Any, rows: np.ndarray) -> Features:
    """Some rows of anything that a network reads."""
    if hasattr(X, "_asdict"):
        parts = X._asdict().items()
        return Inputs(**{name: None if part is None else take(part, rows) for name, part in parts})
    return X.tocsr()[rows] if is_sparse(X) else np.asarray(X)[rows]


def is_sparse(X: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def check_inputs(X: Any, stage: InputStage, dtype: np.dtype) -> tuple[InputRows, int]:
    """Check everything that the kernels will trust. Returns their view, and the row count."""
    if hasattr(X, "_fields") and set(X._fields) == set(Inputs._fields):
        parts = Inputs(**X._asdict())
    else:
        parts = Inputs(sparse=X) if is_sparse(X) else Inputs(dense=X)
    as_dense = parts.sparse is not None and not stage.tables
    dense = _matrix("X", parts.dense, 0 if as_dense else stage.dense, dtype)
    positions = _matrix("positions", parts.positions, len(stage.curves), np.float32)
    codes = _matrix("codes", parts.codes, len(stage.categories), None)
    _check_range("positions", positions, stage.curves)
    _check_range("codes", codes, stage.categories)
    n_sparse = stage.dense if as_dense else stage.sparse[0] if stage.sparse else 0
    values, columns, starts = _csr(parts.sparse, n_sparse, dtype)
    counts = {len(part) for part in (dense, positions, codes, starts[1:]) if len(part)}
    counts |= {0 for part in (dense, positions, codes) if part.shape[1] and not len(part)}
    if len(counts | ({0} if len(starts) == 1 else set())) > 1:
        raise ValueError(f"the parts of X differ in their number of rows: {sorted(counts)}")
    codes = codes.astype(np.int32, order="C", copy=False)
    arrays = dense, positions, codes, values, columns, starts
    widths = (dense.shape[1], positions.shape[1], codes.shape[1])
    return InputRows._make((*map(read_only, arrays), *widths)), max(counts, default=0)


def _matrix(
    name: str, values: ArrayLike | None, n_columns: int, dtype: DTypeLike | None
) -> np.ndarray:
    if values is None and n_columns == 0:
        return np.empty((0, 0), dtype or np.int32)
    if values is None:
        raise ValueError(f"the network takes {n_columns} columns of {name}, but got none")
    if dtype:
        matrix = checks.finite(name, values, dtype)
    else:
        checks.refuse_masked(name, values)
        matrix = np.asarray(values)
        if matrix.size and matrix.dtype.kind not in "iu":
            raise ValueError(f"{name} must be integers, not {matrix.dtype}")
    if matrix.ndim == 1:
        matrix = matrix[:, None] if n_columns == 1 else matrix[None]
    if matrix.ndim != 2 or matrix.shape[1] != n_columns:
        raise ValueError(
            f"{name} has shape {np.shape(values)}, but the network takes {n_columns} columns"
        )
    return matrix


def _check_range(name: str, matrix: np.ndarray, shapes: tuple[tuple[int, int], ...]) -> None:
    if not shapes:
        return
    highest = np.array([n_rows - 1 for n_rows, _ in shapes], np.int32)

    def check(rows: slice) -> None:
        if (bad := (matrix[rows] < 0) | (matrix[rows] > highest)).any():
            row, column = np.argwhere(bad)[0] + (rows.start, 0)
            raise ValueError(
                f"{name} has {matrix[row, column]} in row {row}, column {column}, "
                f"outside 0 to {highest[column]}"
            )

    over_rows(check, *matrix.shape)


def _csr(matrix: Any, n_columns: int, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if matrix is None and n_columns == 0:
        return np.empty(0, dtype), np.empty(0, np.int32), np.empty(0, np.int64)
    if not is_sparse(matrix) or matrix.shape[1:] != (n_columns,):
        got = f"shape {matrix.shape}" if is_sparse(matrix) else type(matrix).__name__
        raise ValueError(f"the network takes {n_columns} sparse columns, but got {got}")
    matrix = matrix.tocsr()
    matrix.check_format()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = checks.finite("the list of X's stored values", matrix.data, dtype)
    return values, np.ascontiguousarray(matrix.indices, np.int32), matrix.indptr.astype(np.int64)
