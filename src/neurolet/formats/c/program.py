"""What the floating-point and the integer C have in common: the order of the work.

A row's units lie side by side in `u`, the dense blocks' outputs first. Each member fills in the
rest in turn, and adds its last sums to `logits`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from neurolet.encoding.blocks import FeatureBlock
from neurolet.encoding.categories import Embedding, OneHot
from neurolet.encoding.numbers import Curve, Product
from neurolet.formats.c.code import Code, block, loop, plus, read_routines
from neurolet.formats.c.interface import Interface
from neurolet.formats.description import Layer, Samples, emitter
from neurolet.formats.outputs import Answers

LOOK_UPS = {"curve": "interpolate({}, positions[i], {})", "category": "embed({}, levels[i], {})"}


class Program(ABC):
    """A subclass gives the arithmetic, as C expressions of the loop counter `i`.

    `samples` are the rows to check on, and start with the made-up ones.
    """

    blocks: ClassVar[dict[type, Callable[..., str]]]  # each gives a block's output i
    unit: str  # the C type of `u`
    unit_size: int
    total: str  # and of sums and curve positions
    one: str  # a unit's value for 1
    missing: str  # how the caller writes a missing number
    opening: list[str]  # includes and types
    numbers: np.ndarray  # the samples', as the C takes them
    threshold: str  # the logit above which the answer is yes

    def __init__(self, interface: Interface, routines: list[str], samples: Samples) -> None:
        self.interface = interface
        self.description = interface.description
        self.samples = samples
        self.code = Code(read_routines("common.c", total=self.total) + routines)
        self.n_units = max(layers[-1].reads.stop for layers in self.description.layers)
        self.declarations: list[str] = []  # for the header, after the prediction's
        self.n_written = 0  # units so far, of the dense blocks or of the member

    @abstractmethod
    def tables(self, kind: str, tables: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        """A member's curves or embeddings, as the C holds them."""

    @abstractmethod
    def layer(self, name: str, member: int, index: int) -> list[str]:
        """Statements that compute a hidden layer, or add the last one's sums to `logits`."""

    @abstractmethod
    def check(self, found: Answers, runner: str) -> tuple[float, int]:
        """The largest difference from what is expected, and over how many rows."""

    @abstractmethod
    def test_cases(self, n_made_up: int, count: int) -> tuple[np.ndarray, Answers, np.ndarray]:
        """Some made-up rows, their answers as the C gives them, and how far each may miss."""

    def value(self, logit: str) -> str:
        """An answer from a logit, for any link but softmax."""
        return f"unit_{self.description.output.link}({logit})"

    def macros(self) -> list[str]:
        """For the header."""
        return []

    def write(self) -> None:
        """Add `run`, from an input to the logits, and PREFIX_predict."""
        description = self.description
        n_logits = description.ensemble.n_outputs
        body = self.interface.gather()
        for each in description.layout.blocks:
            body += self._block(each)
        body += loop(n_logits, "logits[i] = 0;")
        for member, net in enumerate(description.ensemble.networks):
            body += [f"/* Network {member}: {'-'.join(map(str, net.sizes))} */"]
            self.n_written = description.n_dense
            for kind in filter(net.views, LOOK_UPS):
                body += self._look_up(f"net{member}_{kind}", kind, net.views(kind))
            for index in range(len(net.weights)):
                body += self.layer(f"net{member}_layer{index + 1}", member, index)
        signature = f"static void run({self.interface.parameter}, {self.total} *logits)"
        self.code.function(signature, [f"{self.unit} u[{self.n_units}];", *body])
        start = [f"{self.total} logits[{n_logits}];", "run(in, logits);"]
        self.code.function(self.interface.signature, [*start, *self._answer()])

    @property
    def working_bytes(self) -> int:
        """The arrays on the stack during a prediction."""
        description = self.description
        layout = description.layout
        n_totals = description.ensemble.n_outputs + len(layout.curve_columns)
        return (
            self.unit_size * self.n_units
            + max(self.unit_size, 4) * n_totals
            + self.interface.number.itemsize * description.n_numbers * (not description.is_array)
            + 4 * (description.n_codes + len(layout.embedded_columns))
        )

    def source(self, block: FeatureBlock) -> str:
        sources = self.description.sources(block)
        return f"{block.reads}[{self.code.each(type(block).__name__.lower(), source=sources)}]"

    def one_hot(self, block: OneHot) -> str:
        code = self.code.each("onehot", code=block.codes)
        return f"{self.source(block)} == {code} ? {self.one} : 0"

    def embedding(self, block: Embedding) -> str:
        code = self.source(block)
        return f"(uint32_t){code} < {self.code.each('embedding', count=block.counts)} ? {code} : 0"

    def factors(self, block: Product) -> str:
        first, second = block.factors(self.description.layout)
        each = self.code.each
        return f"u[{each('product', first=first)}] * u[{each('product', second=second)}]"

    def knots(self, block: Curve, table: np.ndarray) -> str:
        """The arguments that give curve i's part of a table with an entry for each knot."""
        name = self.code.table("curve_knots", table, table.dtype)
        return f"{name} + {self.code.each('curve', first=block.firsts, count=block.counts)}"

    def sparse_sum(self, name: str, layer: Layer, cast: str = "") -> list[str]:
        """Statements that add unit i's non-zero weights times their inputs to `sum`.

        There are none unless listing those, each with its source, takes clearly less room.
        """
        weights = layer.weights
        units, sources = np.nonzero(weights.T)
        size = len(units) * (weights.itemsize + 1 + (len(weights) > 256)) + 2 * len(weights.T) + 32
        if not len(units) or size >= weights.nbytes * (0.3 if weights.dtype.kind == "f" else 1):
            return []
        table = self.code.table
        starts = table(f"{name}_starts", np.searchsorted(units, range(len(weights.T) + 1)))
        weight = table(f"{name}_weights", weights[sources, units], weights.dtype)
        source = plus(layer.reads.start, table(f"{name}_sources", sources) + "[k]")
        head = f"for (int k = {starts}[i]; k < {starts}[i + 1]; k++)"
        return block(head, [f"sum += {cast}{weight}[k] * u[{source}];"])

    def _block(self, block: FeatureBlock) -> list[str]:
        value = emitter(self.blocks, block, f"C in {self.interface.type}")(self, block)
        if block.writes == "dense":
            self.n_written += len(block)
            return loop(len(block), f"u[{plus(self.n_written - len(block))}] = {value};")
        kind, name = ("int32_t", "levels") if block.writes == "codes" else (self.total, "positions")
        return [f"{kind} {name}[{len(block)}];", *loop(len(block), f"{name}[i] = {value};")]

    def _look_up(self, name: str, kind: str, real: tuple[np.ndarray, ...]) -> list[str]:
        tables = self.tables(kind, real)
        each = self.code.each
        widths = [table.shape[1] for table in tables]
        flat = np.concatenate([table.ravel() for table in tables])
        start = each(name, start=np.cumsum([0, *(table.size for table in tables[:-1])]))
        out = f"u + {each(name, unit=np.cumsum([self.n_written, *widths[:-1]]))}"
        self.n_written += sum(widths)
        table = f"{self.code.table(name, flat, flat.dtype)} + {start}"
        call = LOOK_UPS[kind].format(table, f"{each(name, width=widths)}, {out}")
        return loop(len(tables), f"{call};")

    def _answer(self) -> list[str]:
        output = self.description.output
        n = output.n_values
        out = "probabilities" if output.n_decisions else "out"
        if output.flat:
            return [f"return {self.value('logits[0]')};"]
        if output.link == "softmax":
            values = [f"softmax(logits, {n}, {out});"]
        else:
            logit = "i ? logits[0] : -logits[0]" if output.is_binary else "logits[i]"
            values = loop(n, f"{out}[i] = {self.value(logit)};")
        if output.labels is None:
            return values + loop(output.n_decisions, f"labels[i] = logits[i] > {self.threshold};")
        chosen = f"logits[0] > {self.threshold}" if output.is_binary else f"largest(logits, {n})"
        code = self.code.each("class", code=self.interface.class_codes)
        return [*block("if (probabilities)", values), f"const int i = {chosen};", f"return {code};"]
