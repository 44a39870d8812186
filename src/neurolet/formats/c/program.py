"""What the floating-point and the integer C have in common: the order of the work.

All of a row's units lie side by side in `u`, the dense features first. Each network fills in the
rest in turn, and adds its last sums to `raw`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurolet.encoding import features as operations
from neurolet.estimators.targets import Classes
from neurolet.formats.c.code import Code, block, loop, plus
from neurolet.formats.c.interface import Interface
from neurolet.formats.description import Answers, Description, Rows
from neurolet.network.network import Network


class Program(ABC):
    """A subclass gives the arithmetic, as C expressions of the loop counter `i`."""

    unit: str  # the C type of `u`
    unit_size: int
    total: str  # and of sums and curve positions
    one: str  # a unit's value for 1
    gap: str  # how the caller writes a missing number

    def __init__(
        self, description: Description, interface: Interface, routines: Mapping[str, str]
    ) -> None:
        self.description = description
        self.interface = interface
        self.code = Code(routines)
        self.n_units = 1  # how far `u` is written

    @abstractmethod
    def opening(self) -> str:
        """Includes and types."""

    def macros(self) -> list[str]:
        """For the header."""
        return []

    @abstractmethod
    def cycle(self, x: str) -> str: ...

    @abstractmethod
    def feature(self, operation: int, x: str) -> str:
        """A SCALED, WAVE, GAP or CURVE feature of the number `x`."""

    @abstractmethod
    def product(self, a: str, b: str) -> str: ...

    @abstractmethod
    def tables(self, member: int, kind: str) -> list[np.ndarray]:
        """A network's curves or embeddings."""

    @abstractmethod
    def layer(self, member: int, index: int) -> list[str]:
        """Statements that compute a hidden layer, or add the last one's sums to `raw`."""

    @abstractmethod
    def value(self, raw: str) -> str:
        """An answer from a raw output, for any output but softmax."""

    @abstractmethod
    def yes_above(self) -> str: ...

    @abstractmethod
    def inputs(self, rows: Rows) -> np.ndarray:
        """The numbers as the C takes them."""

    @abstractmethod
    def test_cases(self, rows: Rows, count: int) -> tuple[Rows, Answers, np.ndarray]:
        """Some of the rows, the answers as the C gives them, and how far each may miss."""

    def write(self) -> None:
        description = self.description
        n_outputs = self.description.n_outputs
        body = [*self.interface.gather(), *self._features(), *loop(n_outputs, "raw[i] = 0;")]
        for member, net in enumerate(description.networks):
            body += [f"/* Network {member}: {'-'.join(map(str, net.sizes))} */"]
            body += self._look_ups(member, net)
            self.n_units = max(self.n_units, net.structure.first_units[-2])
            for index in range(len(net.weights)):
                body += self.layer(member, index)
        signature = f"static void run({self.interface.parameter}, {self.total} *raw)"
        self.code.function(signature, [f"{self.unit} u[{self.n_units}];", *body])
        start = [f"{self.total} raw[{n_outputs}];", "run(in, raw);"]
        self.code.function(self.interface.signature, [*start, *self._answer()])

    @property
    def working_bytes(self) -> int:
        """The arrays on the stack during a prediction."""
        description = self.description
        interface = self.interface
        stage = description.networks[0].stage
        unit_size = self.unit_size
        n_totals = description.n_outputs + len(stage.curves)
        n_numbers = 0 if interface.is_array else description.count(False) + len(description.cycles)
        return (
            unit_size * self.n_units
            + max(unit_size, 4) * n_totals
            + interface.number.itemsize * n_numbers
            + 4 * (description.count(True) + len(stage.categories))
        )

    def knots(self, table: str) -> str:
        """The arguments that give curve i's knots."""
        curves = self.description.select(operations.CURVE)
        first, count = (self.code.each(f"curve_{key}", curves[key]) for key in ("first", "count"))
        return f"{table} + {first}, {count}"

    def _features(self) -> list[str]:
        description = self.description
        each = self.code.each
        lines = []
        select = description.select
        if cycles := description.cycles:
            x = f"x[{each('cycle_source', [source for source, _ in cycles])}]"
            lines += loop(len(cycles), f"x[{plus(description.count(False))}] = {self.cycle(x)};")
        names = {operations.SCALED: "scaled", operations.WAVE: "wave", operations.GAP: "gap"}
        for operation in range(operations.CURVE):
            if not len(features := select(operation)):
                continue
            if operation == operations.LEVEL:
                code = f"codes[{each('level_source', features['source'])}]"
                value = f"{code} == {each('level_code', features['first'])} ? {self.one} : 0"
            elif operation == operations.PRODUCT:
                factors = (
                    f"u[{each(f'product_{key}', features[key])}]" for key in ("first", "count")
                )
                value = self.product(*factors)
            else:
                source = each(f"{names[operation]}_source", features["source"])
                value = self.feature(operation, f"x[{source}]")
            lines += loop(len(features), f"u[{plus(int(features['slot'][0]))}] = {value};")
        if len(curves := select(operations.CURVE)):
            place = self.feature(operations.CURVE, f"x[{each('curve_source', curves['source'])}]")
            lines += [f"{self.total} places[{len(curves)}];"]
            lines += loop(len(curves), f"places[i] = {place};")
        if len(categories := select(operations.CODE)):
            code = f"codes[{each('category_source', categories['source'])}]"
            known = f"code > 0 && code < {each('category_count', categories['count'])}"
            lines += [f"int32_t levels[{len(categories)}];"]
            lines += loop(
                len(categories), f"const int32_t code = {code};", f"levels[i] = {known} ? code : 0;"
            )
        return lines

    def _look_ups(self, member: int, net: Network) -> list[str]:
        lines = []
        unit = net.stage.dense
        for kind, call in (
            ("curve", "interpolate({}, places[i], "),
            ("category", "embed({}, levels[i], "),
        ):
            if not (tables := self.tables(member, kind)):
                continue
            name = f"net{member}_{kind}"
            widths = [table.shape[1] for table in tables]
            flat = np.concatenate([table.ravel() for table in tables])
            start = self.code.each(f"{name}_start", _starts([table.size for table in tables]))
            table = f"{self.code.table(name, flat, flat.dtype)} + {start}"
            width = self.code.each(f"{name}_width", widths)
            out = f"u + {self.code.each(f'{name}_unit', unit + _starts(widths))}"
            lines += loop(len(tables), f"{call.format(table)}{width}, {out});")
            unit += sum(widths)
        return lines

    def _answer(self) -> list[str]:
        interface = self.interface
        target = self.description.target
        n = self.description.n_outputs
        out = "probabilities" if isinstance(target, Classes) else "out"
        if self.description.output == "softmax":
            values = [f"softmax(raw, {n}, {out});"]
        elif isinstance(target, Classes) and target.binary:
            values = loop(2, f"{out}[i] = {self.value('i ? raw[0] : -raw[0]')};")
        elif interface.returns_value:
            return [f"return {self.value('raw[0]')};"]
        else:
            values = loop(n, f"{out}[i] = {self.value('raw[i]')};")
        if not isinstance(target, Classes):
            return values
        if target.multilabel:
            return [*values, *loop(n, f"labels[i] = raw[i] > {self.yes_above()};")]
        chosen = f"raw[0] > {self.yes_above()}" if target.binary else f"largest(raw, {n})"
        code = self.code.each("class_code", interface.class_codes)
        return [*block("if (probabilities)", values), f"const int i = {chosen};", f"return {code};"]


def _starts(sizes: Any) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def sparse_sum(code: Code, name: str, weights: np.ndarray, term: str) -> list[str]:
    """Statements that add unit i's non-zero weights times their inputs to `sum`.

    `term` is C for one product, with {weight} and {source} in it.
    """
    units, sources = np.nonzero(weights.T)
    starts = code.table(f"{name}_starts", np.searchsorted(units, range(weights.shape[1] + 1)))
    weight = code.table(f"{name}_weights", weights[sources, units], weights.dtype) + "[k]"
    source = code.table(f"{name}_sources", sources) + "[k]"
    head = f"for (int k = {starts}[i]; k < {starts}[i + 1]; k++)"
    return [head, f"    sum += {term.format(weight=weight, source=source)};"]


def is_worth_packing(weights: np.ndarray) -> bool:
    """Whether listing the non-zero weights, each with its source, takes clearly less room."""
    n_kept = np.count_nonzero(weights)
    size = weights.itemsize
    packed = n_kept * (size + (1 if len(weights) <= 256 else 2)) + 2 * weights.shape[1] + 32
    return bool(n_kept) and packed < weights.nbytes * (0.3 if weights.dtype.kind == "f" else 1)


LARGEST = """
static int largest(const {total} *values, int n)
{{
    int best = 0;
    for (int i = 1; i < n; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}}
"""
