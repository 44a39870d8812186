"""What every `FeatureBlock` offers, and where blocks read and write."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurolet.encoding.parsing import Parsed
from neurolet.encoding.storage import require
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY

Indices = NDArray[np.int64]
Reals = NDArray[np.float64]
Slopes = Iterator[tuple[Indices, np.ndarray]]
Block = TypeVar("Block", bound="FeatureBlock")


class Encoded(NamedTuple):
    """A network's inputs."""

    dense: np.ndarray  # (rows, n_dense)
    positions: np.ndarray  # (rows, curves): knot index plus fraction, in [0, n_knots - 1]
    codes: np.ndarray  # int32 (rows, embedded categories), in [0, n_levels)
    sparse: Any = None  # CSR (rows, n_sparse)


class Options(NamedTuple):
    """What the user's settings ask of the blocks."""

    bins: int  # the most pieces that a curve has
    one_hot_limit: int  # a category with more levels is embedded
    squash: bool  # False: numbers are just standardised


class Seen(NamedTuple):
    """What training saw of one used column."""

    position: int
    column: Column
    sample: np.ndarray  # of a column of numbers: sorted, with no missing values
    pooled: bool = False  # of a category: whether some levels were too rare for a code


class Term(NamedTuple):
    """Part of a linear model in the user's units. Terms of one order and name add up."""

    order: int  # where it is listed: its column's position, or INTERCEPT
    name: str
    weights: np.ndarray  # (outputs,)


INTERCEPT = -1
NOT_LINEAR = "only a model fitted with hidden_layer_sizes=() has coefficients"


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """One way to turn columns into a network's inputs, for all the columns that get it.

    Every field is an array with an entry for each output, which is all that storing and narrowing
    a block need to know. A block defines either `lowered`, for the compiled routine, or `encode`.

    Args:
        columns: (outputs,) the position among the user's columns of each output's origin.
    """

    reads: ClassVar[str] = "numbers"  # a field of `Parsed`
    writes: ClassVar[str] = "dense"  # a field of `Encoded`
    rank: ClassVar[int] = 0  # outputs lie in order of this, then of column

    columns: Indices

    def __post_init__(self) -> None:
        for field in fields(self):
            dtype = np.int64 if field.type == Indices else np.float64
            vars(self)[field.name] = np.array(getattr(self, field.name), dtype)

    def __len__(self) -> int:
        return len(self.columns)

    @classmethod
    def plan(cls, seen: Seen, options: Options) -> Iterable[tuple]:
        """The outputs that a column should get, each as a tuple of the block's fields."""
        return ()

    @classmethod
    def of(cls, outputs: Sequence[tuple] = ()) -> Self:
        """A block of the outputs that `plan` gave."""
        arrays = [np.array([output[i] for output in outputs]) for i in range(len(fields(cls)))]
        return cls(*arrays)

    @classmethod
    def from_data(cls, data: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `vars(block)`."""
        for name, empty in vars(cls.of()).items():
            array = data[name]
            sound = array.ndim == 1 and array.dtype == empty.dtype and np.isfinite(array).all()
            require(sound, f"{cls.__name__}'s {name} have the wrong type, shape or values")
        return cls(**data)

    def is_sound(self, layout: "Layout") -> bool:
        """Whether it is safe to run. Its columns are known to be of the kind that it reads."""
        return all(len(array) == len(self) for array in vars(self).values())

    def lowered(self, layout: "Layout") -> dict[str, ArrayLike] | None:
        """Its fields of the table in kernel.py and any "constants"; None if it has `encode`."""
        return None

    def encode(self, layout: "Layout", parsed: Parsed) -> Any:
        """(rows, outputs): an array, or a CSR matrix if it writes sparse inputs."""
        raise NotImplementedError

    def slopes(self, layout: "Layout", parsed: Parsed, encoded: Encoded) -> Slopes:
        """Pairs of a column for each output, and the (rows, outputs) derivatives by those."""
        return iter(())

    def terms(self, layout: "Layout", weights: np.ndarray) -> Iterable[Term]:
        """What (outputs, model's outputs) weights mean. A table has a weight for each row."""
        raise AttributeError(NOT_LINEAR)

    def redundant(self, layout: "Layout") -> np.ndarray:
        """A mask of the outputs that an intercept and the other outputs already cover."""
        return np.zeros(len(self), bool)

    def depends_on(self, columns: ArrayLike) -> np.ndarray:
        """A mask of the outputs that read any of these columns. A pair's second is in `others`."""
        others = getattr(self, "others", self.columns)
        return np.isin(self.columns, columns) | np.isin(others, columns)

    def narrowed(self, kept: np.ndarray) -> Self:
        """Only the outputs that the mask `kept` marks."""
        return type(self)(**{name: array[kept] for name, array in vars(self).items()})


class Layout:
    """Columns and the blocks that read them.

    Args:
        columns: The table's columns. Those of a sparse matrix come after, and are not listed.
        blocks: At most one of each class. Empty ones are dropped.

    Attributes:
        number_columns, code_columns: The position of each column of a `Parsed`.
        dense_columns, curve_columns, embedded_columns, sparse_columns: The origin of each column
            of an `Encoded`.
    """

    def __init__(self, columns: Sequence[Column], blocks: Iterable[FeatureBlock]) -> None:
        self.listed = list(columns)
        self.blocks = tuple(block for block in blocks if len(block))
        used = np.array([column.used for column in columns], bool)
        coded = np.array([column.kind == CATEGORY for column in columns], bool)
        self.number_columns = np.flatnonzero(used & ~coded)
        self.code_columns = np.flatnonzero(used & coded)
        self._slots: dict[type, Indices] = {}
        self.dense_columns = self._arrange("dense")
        self.curve_columns = self._arrange("positions")
        self.embedded_columns = self._arrange("codes")
        self.sparse_columns = self._arrange("sparse")

    def block(self, kind: type[Block]) -> Block:
        """The block of a class, which is empty if no column gets it."""
        return next((block for block in self.blocks if type(block) is kind), None) or kind.of()

    def sources(self, block: FeatureBlock) -> Indices:
        """The column of a `Parsed`'s numbers or codes that each of a block's outputs reads."""
        among = self.code_columns if block.reads == "codes" else self.number_columns
        return np.searchsorted(among, block.columns)

    def slots(self, block: FeatureBlock) -> Indices:
        """The column of its part of an `Encoded` that each of a block's outputs writes."""
        return self._slots.get(type(block), block.columns[:0])

    def described(self, block: FeatureBlock) -> list[Column]:
        """The column that each of a block's outputs comes from."""
        return [self.listed[j] for j in block.columns.tolist()]

    def _arrange(self, part: str) -> Indices:
        """Give each output in one part of an `Encoded` its slot, and return their origins."""
        blocks = [block for block in self.blocks if block.writes == part]
        sizes = [len(block) for block in blocks]
        origins = np.concatenate([np.empty(0, np.int64), *(block.columns for block in blocks)])
        # Sparse outputs stay block by block, so that their matrices can be set side by side.
        ranks = range(len(blocks)) if part == "sparse" else [block.rank for block in blocks]
        order = np.lexsort((origins, np.repeat(ranks, sizes)))
        slots = np.split(np.argsort(order), np.cumsum(sizes, dtype=int))
        self._slots.update(zip(map(type, blocks), slots, strict=False))
        return origins[order]
