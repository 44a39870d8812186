"""Whatever a caller passes as X, checked and seen as columns."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neurolet.io import forks
from neurolet.io.cells import Cells, cells_of
from neurolet.parallel import over_rows

_NUMPY_FLOATS = {np.dtype(np.float32), np.dtype(np.float64)}


class Source(NamedTuple):
    shape: tuple[int, int]
    names: list[str] | None  # None for arrays
    column: Callable[[int], Any]
    matrix: Any = None  # the whole, if it is a NumPy array of numbers or a CSR matrix
    floats: Callable[[], Any] = lambda: None  # the whole as an array, if it is a frame of floats

    def cells(self, position: int, name: str) -> Cells:
        return cells_of(name, self.column(position))

    @property
    def is_sparse(self) -> bool:
        return self.matrix is not None and not isinstance(self.matrix, np.ndarray)


def source_of(X: Any) -> Source:
    """Take an array, a list of rows, a sparse matrix, a dataframe or a dict of columns."""
    source = _from_array(X) if type(X) is np.ndarray else _from_anything(X)
    rows, width = source.shape
    if not rows or not width:
        raise ValueError(
            f"X has no {'rows: 0 sample' if width else 'columns: 0 feature'}(s) "
            f"(shape={source.shape}) while a minimum of 1 is required."
        )
    if source.names is not None and len(set(source.names)) < width:
        raise ValueError(f"X has two columns named {Counter(source.names).most_common(1)[0][0]!r}")
    return source


def is_scalar(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", None) != 0
    return isinstance(value, str | bytes) or not sized


def refuse_infinity(numbers: np.ndarray, names: Sequence[str], first_row: int = 0) -> None:
    """`numbers` is (rows, len(names))."""
    step = 2**18 // (numbers.shape[1] + 1) + 1
    for start in range(0, len(numbers), step):
        infinite = np.isinf(numbers[start : start + step])
        if np.count_nonzero(infinite):
            row, column = np.argwhere(infinite)[0]
            raise infinity_error(names[column], first_row + start + row)


def infinity_error(name: str, row: int) -> ValueError:
    return ValueError(f"column {name!r} has an infinite value in row {row} (counting from 0)")


def sparse_rows(matrix: Any, first_row: int = 0) -> Any:
    """A checked float64 CSR copy of a matrix, in which missing values are zeros."""
    from scipy import sparse

    rows = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    rows.check_format()
    rows.sum_duplicates()
    for place in np.flatnonzero(np.isinf(rows.data))[:1]:
        row = int(np.searchsorted(rows.indptr, place, "right")) - 1
        raise infinity_error(f"x{rows.indices[place]}", first_row + row)
    rows.data[np.isnan(rows.data)] = 0
    rows.eliminate_zeros()
    return rows


def side_by_side(columns: Sequence[np.ndarray], rows: int, dtype: type) -> np.ndarray:
    """Columns as one row-major matrix, filled in blocks that stay in the cache."""
    matrix: np.ndarray = np.empty((rows, len(columns)), dtype)

    def fill(part: slice) -> None:
        block = matrix[part]
        for j, column in enumerate(columns):
            block[:, j] = column[part]

    over_rows(fill, rows, len(columns), 8192 * max(len(columns), 1))
    return matrix


def _from_anything(X: Any) -> Source:
    sparse = sys.modules.get("scipy.sparse")
    pandas = sys.modules.get("pandas")
    if sparse and sparse.issparse(X):
        _check_matrix(X)
        rows = X.tocsr()
        return Source(X.shape, None, lambda j: rows[:, [j]].toarray().ravel(), rows)
    if pandas and isinstance(X, pandas.DataFrame):
        labels = X.columns.tolist()
        floats = partial(_floats, X, _NUMPY_FLOATS)
        return Source(X.shape, [*map(str, labels)], lambda j: X[labels[j]], None, floats)
    if isinstance(X, Mapping):
        return _from_columns(X)
    if isinstance(X, list | tuple):
        return _from_rows(X)
    if type(X).__module__.startswith("pyarrow") and hasattr(X, "columns"):
        zoned = any(
            getattr(dtype, "tz", None) for dtype in X.schema.types
        )  # polars knows no +05:30
        if zoned or forks.inherited_polars:
            return Source(X.shape, X.column_names, X.column)
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        import polars as pl

        frame = X if isinstance(X, pl.DataFrame) else pl.DataFrame(X)
        dtypes = set() if forks.inherited_polars else {pl.Float32, pl.Float64}  # it uses threads
        floats = partial(_floats, frame, dtypes)
        return Source(frame.shape, frame.columns, frame.to_series, None, floats)
    if np.ma.isMaskedArray(X):
        return _from_array(X if X.dtype.names else _unmasked(X))
    if hasattr(X, "npartitions") and hasattr(X, "columns"):
        raise TypeError(
            "only predict and predict_proba take a Dask DataFrame: "
            "pass X.compute(), or learn from its files with fit_files"
        )
    if not hasattr(X, "__array__"):
        raise TypeError(f"X should be an array, a dataframe or a dict, not {type(X).__name__}")
    return _from_array(np.asarray(X))


def _unmasked(array: np.ma.MaskedArray) -> np.ndarray:
    missing = np.array(np.nan, array.dtype) if array.dtype.kind == "f" else np.array(None)
    return np.where(np.ma.getmaskarray(array), missing, array.data)


def _floats(frame: Any, dtypes: set[Any]) -> np.ndarray | None:
    return frame.to_numpy() if dtypes.issuperset(frame.dtypes) else None


def _from_columns(columns: Mapping[Any, Any]) -> Source:
    names = [str(name) for name in columns]
    values = list(columns.values())
    if all(map(is_scalar, values)):
        return Source((1, len(names)), names, lambda j: [values[j]])
    lengths = [None if is_scalar(column) else len(column) for column in values]
    for name, length in zip(names, lengths, strict=True):
        if length != lengths[0]:
            sizes = ["a single value" if n is None else f"{n} rows" for n in (length, lengths[0])]
            raise ValueError(f"column {name!r} has {sizes[0]}, but {names[0]!r} has {sizes[1]}")
    return Source((len(values[0]), len(names)), names, values.__getitem__)


def _from_rows(rows: Sequence[Any]) -> Source:
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _from_columns({name: [row.get(name) for row in rows] for name in names})
    if any(map(is_scalar, rows)):
        return _from_array(np.empty(len(rows)))
    for i, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {i} of X has {len(row)} values, but row 0 has {len(rows[0])}")
    rows = [
        row.tolist() if hasattr(row, "mask") and isinstance(row, np.ndarray) else row
        for row in rows
    ]
    array = np.array(rows)
    rounded = array.dtype.kind == "f" and (abs(array) >= 2**53).any()  # maybe from integers
    return _from_array(np.array(rows, object) if rounded or array.dtype.kind in "US" else array)


def _from_array(array: np.ndarray) -> Source:
    if array.dtype.names:
        return _from_columns({name: array[name] for name in array.dtype.names})
    _check_matrix(array)
    matrix = array if array.dtype.kind in "iuf" else None
    return Source((len(array), array.shape[1]), None, array.T.__getitem__, matrix)


def _check_matrix(matrix: Any) -> None:
    if matrix.ndim != 2:
        raise ValueError(
            f"X should be 2-D (rows, columns), but has shape {matrix.shape}. Reshape your data: "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported")
