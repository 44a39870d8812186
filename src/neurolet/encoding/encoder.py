"""The fitted encoder: from a user's table to a network's inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from numbers import Integral
from operator import add
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import DTypeLike

from neurolet.encoding import kernel
from neurolet.encoding.blocks import INTERCEPT, Encoded, FeatureBlock, Layout, Options, Seen, Term
from neurolet.encoding.categories import Embedding, OneHot
from neurolet.encoding.crosses import Cross
from neurolet.encoding.exposure import Exposure
from neurolet.encoding.lagged import Lagged
from neurolet.encoding.numbers import Curve, MissingFlag, Periodic, Product, Scaled
from neurolet.encoding.parsing import Parsed, Parser, positions_in
from neurolet.encoding.sources import side_by_side, source_of, sparse_rows
from neurolet.encoding.sparse import SparseBag
from neurolet.encoding.storage import column_data, column_from_data, require
from neurolet.encoding.summary import Summary
from neurolet.encoding.words import Words
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, NUMBER, Spelling
from neurolet.parallel import over_rows

__all__ = ["BLOCKS", "Encoded", "Encoder", "Parsed", "Summary"]

BLOCKS: list[type[FeatureBlock]] = [
    Scaled,
    Periodic,
    MissingFlag,
    OneHot,
    Product,
    Lagged,
    Curve,
    Embedding,
    Cross,
    SparseBag,
    Words,
    Exposure,
]


class Encoder(Layout):
    """Parses a table's columns, and runs blocks on them.

    Args:
        columns: The table's columns. Those of a sparse matrix come after, and are not listed.
        named: Whether the columns are found by name.
        blocks: At most one of each class.
    """

    def __init__(
        self, columns: Sequence[Column], named: bool, blocks: Iterable[FeatureBlock]
    ) -> None:
        super().__init__(columns, blocks)
        self.named = named
        self._parser = Parser(columns, named)
        self._n_unlisted = len(self.block(SparseBag))
        self._worded = list(self.block(Words).spans())
        self.n_columns = len(columns) + self._n_unlisted
        self.n_dense = len(self.dense_columns)
        self.n_knots = tuple(self.block(Curve).counts.tolist())
        counts = np.append(self.block(Embedding).counts, self.block(Cross).counts)
        self.n_levels = tuple(counts.tolist())  # with code 0
        self.n_sparse = len(self.sparse_columns)
        self.has_exposure = bool(self.block(Exposure))

    @classmethod
    def from_summary(
        cls,
        summary: Summary,
        *,
        bins: int = 32,
        one_hot_limit: int = 8,
        squash: bool = True,
        quadratic: bool = False,
        words: bool = False,
    ) -> Self:
        """The encoder that suits a table.

        Args:
            summary: What was seen of the table.
            bins: The most pieces that a curve has; 0 for no curves.
            one_hot_limit: A category with more levels is embedded.
            squash: Whether outliers are bounded. If not, numbers are just standardised.
            quadratic: Whether to add the numbers' squares and products.
            words: Whether text is read word by word. If not, it is a category or is left out.
        """
        for name, value in (("bins", bins), ("one_hot_limit", one_hot_limit)):
            if not isinstance(value, Integral) or value < 0:
                raise ValueError(f"{name} should be a whole number, 0 or more, not {value!r}")
        columns = summary.columns(words)
        seen = (
            Seen(j, column, np.empty(0), len(summary.counts(j)) > len(column.levels))
            if column.kind == CATEGORY
            else Seen(j, column, summary.sample(j))
            for j, column in enumerate(columns)
            if column.used
        )
        blocks = plan_blocks(seen, Options(bins, one_hot_limit, squash))
        if quadratic:
            blocks.append(Product.of_pairs(Layout(columns, blocks).block(Scaled)))
        if texts := {j: summary.counts(j) for j, column in enumerate(columns) if column.has_words}:
            blocks.append(Words.from_counts(texts))
        if summary.sparse:
            blocks.append(SparseBag.from_summary(summary.sparse, squash))
        return cls(columns, summary.named, blocks)

    @classmethod
    def standardising(
        cls,
        names: Sequence[str] | None,
        centre: np.ndarray,
        scale: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
    ) -> Self:
        """An encoder that gives (x - centre) / scale, for numbers known between low and high."""
        columns = [
            Column(f"x{j}" if names is None else str(names[j]), NUMBER, low=least, high=most)
            for j, (least, most) in enumerate(zip(low.tolist(), high.tolist(), strict=True))
        ]
        scaled = Scaled(np.arange(len(columns)), centre, scale, np.zeros(len(columns)))
        return cls(columns, names is not None, [scaled])

    @cached_property
    def columns(self) -> list[Column]:
        """Every input column, used or not."""
        gains = enumerate(self.block(SparseBag).gains.tolist(), len(self.listed))
        return self.listed + [Column(f"x{j}", NUMBER, None if g else "constant") for j, g in gains]

    @cached_property
    def table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `kernel.encode_rows` needs to compute the blocks that can be lowered."""
        parts = [np.empty(0, kernel.FEATURE)]
        constants = np.empty(0)
        for block in sorted(self.blocks, key=lambda block: block.rank):
            if lowered := block.lowered(self):
                if "constants" in lowered:
                    lowered["first"] = np.add(lowered["first"], len(constants))
                    constants = np.append(constants, lowered.pop("constants"))
                parts.append(np.zeros(len(block), kernel.FEATURE))
                places = {"source": self.sources(block), "slot": self.slots(block)}
                for name, values in (lowered | places).items():
                    parts[-1][name] = values
        features = np.concatenate(parts, dtype=kernel.FEATURE)
        return features, kernel.plain_run(features), constants

    @cached_property
    def uncompiled(self) -> list[FeatureBlock]:
        """The blocks of dense inputs that `table` leaves out."""
        return [b for b in self.blocks if b.writes == "dense" and not b.lowered(self)]

    def with_spellings(self, spellings: Mapping[str, Spelling]) -> "Encoder":
        """A copy that remembers how the training file wrote each column's numbers or dates."""
        columns = [replace(c, spelling=spellings.get(c.name, c.spelling)) for c in self.listed]
        return Encoder(columns, self.named, self.blocks)

    def parse(self, X: Any, allow_recoded: bool = False) -> Parsed:
        """Read the used columns: by name from frames and dicts, by position from arrays."""
        if self._worded:
            return self._parser.parse(X, allow_recoded)._replace(sparse=self._tokens(X))
        if not self._n_unlisted:
            return self._parser.parse(X, allow_recoded)
        source = source_of(X)
        rows = source.shape[0]
        matrix = source.matrix
        positions = positions_in(source, None, self.n_columns, range(self.n_columns))
        if matrix is None:
            cells = {f"x{j}": source.cells(j, f"x{j}") for j in positions}
            columns = [c.numbers(name, NUMBER, Spelling())[0] for name, c in cells.items()]
            matrix = side_by_side(columns, rows, np.float64)
        if split := len(self.listed):
            listed = self._parser.parse(matrix[:, :split])
            return listed._replace(sparse=sparse_rows(matrix)[:, split:])
        return Parsed(np.empty((rows, 0)), np.empty((rows, 0), np.int32), sparse_rows(matrix))

    def texts(self, X: object) -> dict[int, list[str]]:
        """The cells of each column that is read word by word, by its position; "" if missing."""
        return {j: [texts[i] for i in index.tolist()] for j, texts, index in self._indexed(X)}

    def _indexed(self, X: object) -> Iterator[tuple[int, list[str], np.ndarray]]:
        source = source_of(X)
        places = positions_in(source, self._parser.names, self.n_columns, self._worded)
        for j, place in zip(self._worded, places, strict=True):
            texts, index = source.cells(place, self.listed[j].name).indexed()
            yield j, [*texts, ""], index

    def _tokens(self, X: object) -> "scipy.sparse.csr_array":
        words = self.block(Words)
        columns = (
            words.presence(j, texts)[index]
            if len(texts) < len(index)  # some repeat, and are read once
            else words.presence(j, [texts[i] for i in index.tolist()])
            for j, texts, index in self._indexed(X)
        )
        return reduce(add, columns)

    def encode(self, parsed: Parsed, dtype: DTypeLike = np.float32) -> Encoded:
        """A network's inputs. `dtype` is that of the dense and sparse parts."""
        numbers = read_only_matrix(parsed.numbers, np.float64)
        codes = read_only_matrix(parsed.codes, np.int32)
        rows = len(numbers)
        expected = (rows, len(self.number_columns)), (rows, len(self.code_columns))
        if (numbers.shape, codes.shape) != expected:
            raise ValueError(f"expected shapes {expected}, not {numbers.shape, codes.shape}")
        encoded = self.allocate(rows, dtype)

        def fill(part: slice) -> None:
            outputs = (array[part] for array in encoded[:3])
            kernel.encode_rows(numbers[part], codes[part], len(codes[part]), *self.table, *outputs)

        over_rows(fill, rows, numbers.shape[1] + codes.shape[1])
        for block in self.uncompiled:
            encoded.dense[:, self.slots(block)] = block.encode(self, parsed)
        return encoded._replace(sparse=self.encode_sparse(parsed, dtype))

    def encode_sparse(self, parsed: Parsed, dtype: DTypeLike) -> "scipy.sparse.csr_array | None":
        """The sparse part of `encode`."""
        if not (bags := [b.encode(self, parsed) for b in self.blocks if b.writes == "sparse"]):
            return None
        matrix = bags[0] if len(bags) == 1 else scipy.sparse.hstack(bags, "csr")
        matrix.data = matrix.data.astype(dtype, copy=False)
        return matrix

    def exposures(self, numbers: np.ndarray) -> np.ndarray:
        """(rows, 1): the exposure among a `Parsed`'s numbers, or ones if there is none."""
        if not self.has_exposure:
            return np.ones((len(numbers), 1))
        return self.block(Exposure).values(self, numbers)

    def offsets(self, numbers: np.ndarray) -> np.ndarray:
        """(rows, 1): what the exposure adds to the networks' logits."""
        with np.errstate(divide="ignore"):
            return np.log(self.exposures(numbers))

    def allocate(self, rows: int, dtype: DTypeLike) -> Encoded:
        """Zeros with the shapes and types that `encode` gives, but for a sparse part."""
        return Encoded(
            np.zeros((rows, self.n_dense), dtype),
            np.zeros((rows, len(self.n_knots)), np.float32),
            np.zeros((rows, len(self.n_levels)), np.int32),
        )

    def transform(self, X: Any, dtype: DTypeLike = np.float32) -> Encoded:
        """`parse`, then `encode`."""
        return self.encode(self.parse(X), dtype)

    def redundant_inputs(self) -> np.ndarray:
        """A mask of the dense inputs that an intercept and the other inputs already cover."""
        mask = np.zeros(self.n_dense, bool)
        for block in self.blocks:
            mask[self.slots(block)[block.redundant(self)]] = True
        return mask

    def column_slopes(self, parsed: Parsed, by_input: np.ndarray) -> np.ndarray:
        """The chain rule through the blocks.

        Args:
            parsed: The rows.
            by_input: (rows, outputs, inputs) derivatives by the dense inputs, the curves'
                positions and the sparse inputs.

        Returns:
            (rows, outputs, columns), which is NaN for a category and for a missing value.
        """
        encoded = self.encode(parsed, np.float64)
        starts = {"positions": self.n_dense, "sparse": self.n_dense + len(self.n_knots)}
        result = np.zeros((*by_input.shape[:2], self.n_columns))
        for block in self.blocks:
            for columns, slopes in block.slopes(self, parsed, encoded):
                parts = by_input[..., starts.get(block.writes, 0) + self.slots(block)]
                parts = (parts * slopes[:, None]).reshape(-1, len(block))
                summing = np.ones(len(block)), columns, np.arange(len(block) + 1)
                summed = parts @ scipy.sparse.csr_array(summing, (len(block), self.n_columns))
                result += summed.reshape(result.shape)
        rows, sources = np.isnan(parsed.numbers).nonzero()
        result[rows, :, self.number_columns[sources]] = np.nan
        result[..., self.code_columns] = np.nan
        return result

    def terms(self, weights: np.ndarray) -> list[Term]:
        """A linear model in the user's units.

        Args:
            weights: (inputs, outputs): of the dense inputs, each embedded level, and the sparse
                inputs.

        Returns:
            What the weights add to the intercept, and then at least one term for each column.
        """
        sizes = np.cumsum([self.n_dense, sum(self.n_levels)])
        dense, levels, sparse = np.split(weights, sizes)
        zero = np.zeros(weights.shape[1])
        totals = {(INTERCEPT, ""): zero}
        for block in self.blocks:
            part = {"dense": dense, "sparse": sparse}.get(block.writes)
            own = levels if part is None else part[self.slots(block)]
            for order, name, values in block.terms(self, own):
                totals[order, name] = totals.get((order, name), zero) + values
        for j in set(range(len(self.listed))) - {order for order, _ in totals}:
            totals[j, self.listed[j].name] = zero
        return sorted((Term(*key, sums) for key, sums in totals.items()), key=lambda t: t.order)

    def narrowed(self, kept: np.ndarray, kept_knots: np.ndarray) -> "Encoder":
        """A copy with fewer outputs, which still parses the same columns.

        Args:
            kept: A mask of the dense inputs, then the curves, then the embeddings. If it goes on,
                one more entry says whether the sparse inputs stay.
            kept_knots: A mask of all the curves' knots.
        """
        sizes = np.cumsum([self.n_dense, len(self.n_knots), len(self.n_levels)])
        masks = dict(zip(Encoded._fields, np.split(kept, sizes), strict=True))
        blocks: list[FeatureBlock] = []
        for block in self.blocks:
            if isinstance(block, Curve):
                blocks.append(block.narrowed(masks["positions"], kept_knots))
            elif isinstance(block, Exposure):
                blocks.append(block)
            elif block.writes != "sparse":
                blocks.append(block.narrowed(masks[block.writes][self.slots(block)]))
            elif masks["sparse"].all():
                blocks.append(block)
        return Encoder(self.listed, self.named, blocks)

    def to_data(self) -> dict[str, Any]:
        """Lists, text and arrays, from which `from_data` makes the encoder again."""
        return {
            "named": self.named,
            "columns": [column_data(column) for column in self.listed],
            "blocks": {type(block).__name__: dict(vars(block)) for block in self.blocks},
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_data`. Anything inconsistent is a ValueError."""
        kinds = {kind.__name__: kind for kind in BLOCKS}
        try:
            columns = [column_from_data(**entry) for entry in data["columns"]]
            blocks = [kinds[name].from_data(arrays) for name, arrays in data["blocks"].items()]
            encoder = cls(columns, data["named"], blocks)
        except (KeyError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"the encoder is damaged: {type(error).__name__}: {error}") from None
        require(isinstance(encoder.named, bool), "'named' is not true or false")
        require(len({c.name for c in columns}) == len(columns), "two columns share a name")
        require(encoder.n_columns, "it has no columns")
        readable = {"numbers": encoder.number_columns, "codes": encoder.code_columns}
        for block in encoder.blocks:
            there = np.isin(block.columns, readable.get(block.reads, block.columns)).all()
            sound = there and (np.diff(block.columns) >= 0).all() and block.is_sound(encoder)
            require(sound, f"its {type(block).__name__} block is inconsistent")
        return encoder

    def __reduce__(self) -> tuple:
        # Going through plain data makes the arrays aligned and writable again.
        return Encoder.from_data, (self.to_data(),)

    def __repr__(self) -> str:
        return (
            f"Encoder({self.n_columns} columns -> {self.n_dense} dense, {len(self.n_knots)} curves,"
            f" {len(self.n_levels)} embedded, {self.n_sparse} sparse)"
        )


def plan_blocks(columns: Iterable[Seen], options: Options) -> list[FeatureBlock]:
    """The blocks that these columns get, asking each class of `BLOCKS` about each column."""
    outputs: dict[type[FeatureBlock], list[tuple]] = {kind: [] for kind in BLOCKS}
    for seen in columns:
        reads = "codes" if seen.column.kind == CATEGORY else "numbers"
        for kind, planned in outputs.items():
            if kind.reads == reads:
                planned += kind.plan(seen, options)
    return [kind.of(planned) for kind, planned in outputs.items()]


def read_only_matrix(array: np.ndarray, dtype: type) -> np.ndarray:
    """To Numba a writable array is another type, and would cost a second compile."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view
