"""What the floating-point and the integer C have in common: the order of the work.

A row's units lie side by side in `u`, the dense blocks' outputs first. Each member fills in the
rest in turn, and adds its last sums to `logits`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import chain
from typing import ClassVar

import numpy as np

from neurolet.encoding.blocks import FeatureBlock
from neurolet.encoding.categories import Embedding, OneHot
from neurolet.encoding.crosses import Cross
from neurolet.encoding.numbers import Curve, Product
from neurolet.encoding.tokens import PIECE, P, Q
from neurolet.encoding.words import Words
from neurolet.formats.c.code import Code, block, loop, plus, read_routines
from neurolet.formats.c.interface import Interface
from neurolet.formats.c.strings import add_level_finder
from neurolet.formats.c.text import c_type
from neurolet.formats.description import Layer, Samples, emitter
from neurolet.formats.outputs import Answers

LOOK_UPS = {"curve": "interpolate({}, positions[i], {})", "category": "embed({}, levels[i], {})"}


class Program(ABC):
    """A subclass gives the arithmetic, as C expressions of the loop counter `i`.

    `samples` are the rows to check on, and start with the made-up ones.
    """

    # Each gives a block's output i as an expression, or else statements that do all its work.
    blocks: ClassVar[dict[type, Callable[..., str | list[str]]]]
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
        types = interface.type, "uint16_t", "uint32_t", "uint64_t"
        common = [read_routines("common.c", total=self.total, type=t, P=P, Q=Q) for t in types]
        self.code = Code(chain(*zip(*common, strict=True), routines))
        self.n_units = max(member.layers[-1].reads.stop for member in self.description.members)
        self.declarations: list[str] = []  # for the header, after the prediction's
        self.n_written = 0  # units so far, of the dense blocks or of the member

    @abstractmethod
    def tables(self, kind: str, tables: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        """A member's curves or embeddings, as the C holds them."""

    @abstractmethod
    def bag(self, name: str, table: np.ndarray) -> tuple[np.ndarray, str, str]:
        """A member's table of words as the C holds it, the type of its `sums`, and unit i."""

    @abstractmethod
    def edges(self, place: int, edges: np.ndarray) -> np.ndarray:
        """Bins' edges, as the C compares one of the numbers with them."""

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
        n_curves = len(description.layout.curve_columns)
        n_levels = len(description.layout.embedded_columns)
        body = [*self.interface.gather(), *loop(n_logits, "logits[i] = 0;")]
        coded = [each for each in description.layout.blocks if each.reads == "codes"]
        for item in description.texts:
            if any(b.depends_on(description.layout.code_columns[item.start]).any() for b in coded):
                text = self.interface.field(item.part, item.start)
                body += [f"codes[{item.start}] = {add_level_finder(self.code, item)}({text});"]
        body += [f"{self.total} positions[{n_curves}];"] * bool(n_curves)
        body += [f"int32_t levels[{n_levels}];"] * bool(n_levels)
        for each in description.layout.blocks:
            body += self._block(each)
        for member, (tables, layers) in enumerate(description.members):
            body += [f"/* Network {member}: {'-'.join(str(len(x.biases)) for x in layers)} */"]
            self.n_written = description.n_dense
            for kind, own in tables.items():
                name = f"net{member}_{kind}"
                body += self._bag(name, *own) if kind == "words" else self._look_up(name, kind, own)
            for index in range(len(layers)):
                body += self.layer(f"net{member}_layer{index + 1}", member, index)
        signature = f"static void run({self.interface.parameters}, {self.total} *logits)"
        self.code.function(signature, [f"{self.unit} u[{self.n_units}];", *body])
        start = [f"{self.total} logits[{n_logits}];", f"run({self.interface.arguments}, logits);"]
        if description.output.pooled:
            start += [f"logits[0] = logits[largest(logits, {n_logits})];"]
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
            + len(layout.block(Words)) // 8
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

    def cross(self, block: Cross) -> list[str]:
        description = self.description
        table = self.code.table
        lines = []
        slots = description.layout.slots(block)
        for slot, (column, other, keys, edges) in zip(slots, block.each(), strict=True):
            place = description.places[other]
            second = f"codes[{place}]"
            n_seconds = len(edges) or len(description.layout.listed[other].levels)
            if len(edges):
                name = table(f"cross{slot}_edges", self.edges(place, edges), self.interface.number)
                second = f"at_most_{self.interface.type}(numbers[{place}], {name}, {len(edges)})"
            n_codes = len(description.layout.listed[column].levels) + 1
            dtype = np.promote_types(np.min_scalar_type(n_codes * (n_seconds + 1)), np.uint16)
            kind = c_type(dtype)
            key = f"({kind})codes[{description.places[column]}] + {n_codes}u * ({kind}){second}"
            name = table(f"cross{slot}_keys", keys, dtype)
            lines.append(f"levels[{slot}] = place_of_{kind}({key}, {name}, {len(keys)});")
        return lines

    def words(self, block: Words) -> list[str]:
        """A subclass adds the table token_weights."""
        self.code.table("alphabet", block.characters, np.uint32)
        self.code.table("alphabet_symbols", np.append(0, block.symbols))
        self.code.table("token_hashes", block.hashes, np.uint32)
        lines = [f"uint8_t seen[{len(block) // 8 + 1}] = {{0}};"]
        for item, span in zip(self.description.texts, block.spans().values(), strict=True):
            text = self.interface.field(item.part, item.start)
            pieces = int(PIECE in block.kinds[span])
            lines.append(f"mark_tokens({text}, {pieces}, {span.start}, {span.stop}, seen);")
        return lines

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
        outputs = {"dense": f"u[{plus(self.n_written)}]", "codes": "levels[i]"}
        self.n_written += len(block) * (block.writes == "dense")
        if isinstance(value, list):
            return value
        return loop(len(block), f"{outputs.get(block.writes, 'positions[i]')} = {value};")

    def _bag(self, name: str, real: np.ndarray) -> list[str]:
        table, kind, unit = self.bag(name, real)
        self.code.table(name, table, table.dtype)
        width = table.shape[1]
        spans = self.description.layout.block(Words).spans().values()
        calls = [f"add_tokens({name}, seen, {s.start}, {s.stop}, {width}, sums);" for s in spans]
        units = loop(width, f"u[{plus(self.n_written)}] = {unit};")
        return block("", [f"{kind} sums[{width}] = {{0}};", *calls, *units])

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
        out = output.name if output.n_decisions else "out"
        if output.flat and not output.n_decisions:
            return [f"return {self.value('logits[0]')};"]
        if output.link == "softmax":
            values = [f"softmax(logits, {n}, {out});"]
        else:
            logit = "i ? logits[0] : -logits[0]" if output.is_binary else "logits[i]"
            values = loop(n, f"{out}[i] = {self.value(logit)};")
        if output.labels is None:
            return values + loop(output.n_decisions, f"labels[i] = logits[i] > {self.threshold};")
        chosen = (
            f"logits[0] > {self.threshold}"
            if n == 1 or output.is_binary
            else f"largest(logits, {n})"
        )
        code = self.code.each("class", code=self.interface.class_codes)
        return [*block(f"if ({out})", values), f"const int i = {chosen};", f"return {code};"]
