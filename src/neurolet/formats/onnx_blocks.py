"""The encoder in ONNX. Its arithmetic is in double, as the encoder's own is."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from neurolet.encoding.blocks import FeatureBlock
from neurolet.encoding.categories import Embedding, OneHot
from neurolet.encoding.crosses import Cross
from neurolet.encoding.exposure import Exposure
from neurolet.encoding.kernel import LARGEST_Z
from neurolet.encoding.lagged import Lagged
from neurolet.encoding.numbers import Curve, MissingFlag, Periodic, Product, Scaled
from neurolet.encoding.words import Words
from neurolet.formats import onnx_text
from neurolet.formats.description import Description, Input, emitter
from neurolet.formats.onnx_graph import Graph


def input_type(description: Description, item: Input) -> np.dtype:
    if item.part == "codes":
        return np.dtype(object if item.column else np.int64)
    return np.dtype(float) if description.head else description.dtype


class EncoderGraph(Graph):
    """A graph with the inputs declared, each under `names[its name]`, and the blocks computed."""

    def __init__(self, description: Description, names: dict[str, str], outputs: list[str]) -> None:
        super().__init__([*names.values(), *outputs])
        self.description = description
        values = {
            item.name: self.input(names[item.name], input_type(description, item), item.width or 1)
            for item in description.inputs
        }
        self.texts = [values[item.name] for item in description.texts]
        if columns := [item.column for item in description.categories if item.column]:
            codes = onnx_text.codes_of(self, [values[c.name] for c in columns], columns)
            values |= {column.name: code for column, code in zip(columns, codes, strict=True)}
        self._parts = self._joined((item.part, values[item.name]) for item in description.inputs)
        self.tokens = ""  # (rows, n): the outputs of `Words` whose values it gives
        self.blocks: dict[type[FeatureBlock], str] = {}
        for block in description.layout.blocks:
            value = emitter(BLOCKS, block, "ONNX")(self, block)
            is_real = block.writes in ("dense", "sparse")
            self.blocks[type(block)] = self.cast(value, description.dtype) if is_real else value
        self.encoded = self._joined((kind.writes, value) for kind, value in self.blocks.items())

    def _joined(self, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
        """The values of each part, side by side."""
        parts: dict[str, list[str]] = {}
        for part, value in pairs:
            parts.setdefault(part, []).append(value)
        return {part: self.side_by_side(values) for part, values in parts.items()}

    def column(self, part: str, position: int) -> str:
        """(rows, 1): a column of the table, from among the numbers or the codes."""
        return self("Gather", self._parts[part], [self.description.places[position]], axis=1)

    def read(self, block: FeatureBlock) -> str:
        """(rows, outputs): the number or code that each of a block's outputs reads."""
        description = self.description
        width = description.n_codes if block.reads == "codes" else description.n_numbers
        return self.columns(self._parts[block.reads], width, description.sources(block))

    def filled(self, x: str, values: np.ndarray) -> str:
        return self("Where", self("IsNaN", x), values, x)

    def modulo(self, x: str, periods: np.ndarray) -> str:
        """A period of 0 changes nothing."""
        turns = self("Floor", self("Div", x, np.where(periods, periods, np.inf)))
        return self("Sub", x, self("Mul", turns, periods))


def _standardised(g: EncoderGraph, block: Scaled | Lagged) -> str:
    z = g("Div", g("Sub", g.filled(g.read(block), block.centres), block.centres), block.scales)
    return g("Clip", z, -LARGEST_Z, LARGEST_Z)


def _lagged(g: EncoderGraph, block: Lagged) -> str:
    z = _standardised(g, block)
    rows = g("Unsqueeze", g("Range", 0, g("Gather", g("Shape", z), 0), 1), [1])
    return g("GatherElements", z, g("Max", g("Sub", rows, block.lags), 0))


def _scaled(g: EncoderGraph, block: Scaled) -> str:
    if g.description.head is None:
        return g.read(block)
    z = _standardised(g, block)
    if not block.bends.any():
        return z
    bent = g("Mul", z, block.bends)
    return g("Div", z, g("Sqrt", g("Add", g("Mul", bent, bent), 1.0)))


def _periodic(g: EncoderGraph, block: Periodic) -> str:
    angle = g("Div", g("Sub", g.modulo(g.read(block), block.periods), block.phases), block.scales)
    wave = g("Sin", g("Add", angle, math.pi / 2))  # runtimes lack Cos for double
    return g.filled(wave, np.zeros(1))


def _product(g: EncoderGraph, block: Product) -> str:
    factors = block.factors(g.description.layout)
    return g("Mul", *(g("Gather", g.blocks[Scaled], which, axis=1) for which in factors))


def _curve(g: EncoderGraph, block: Curve) -> str:
    """Places among all the curves' knots, by a binary search of every curve at once."""
    x = g.cast(g.read(block), float)
    x = g.filled(g.modulo(x, block.periods) if block.periods.any() else x, block.centres)
    sizes = block.counts - 1
    low = g("Expand", block.firsts, g("Shape", x))
    knots = g("Identity", block.knots)
    while (halves := sizes // 2).any():
        middle = g("Add", low, halves)
        below = g.cast(g("Less", x, g("Gather", knots, middle)), np.int64)
        low = g("Sub", middle, g("Mul", below, halves))  # several times as fast as Where
        sizes = sizes - halves
    past = g("Sub", x, g("Gather", knots, low))
    fraction = g("Clip", g("Div", past, g("Gather", np.diff(block.knots), low)), 0.0, 1.0)
    return g("Add", g.cast(low, float), fraction)


def _embedding(g: EncoderGraph, block: Embedding) -> str:
    codes = g.read(block)
    if g.description.head is None:  # the caller's own integers
        codes = g("Where", g("Less", codes, block.counts), g("Max", codes, 0), 0)
    return codes


def _cross(g: EncoderGraph, block: Cross) -> str:
    codes = []
    for column, other, keys, edges in block.each():
        second = g.column("numbers" if len(edges) else "codes", other)
        if len(edges):
            second = g("ReduceSum", g.cast(g("GreaterOrEqual", second, edges), np.int64), [1])
        n_codes = len(g.description.layout.listed[column].levels) + 1
        key = g("Add", g.column("codes", column), g("Mul", second, n_codes))
        codes.append(onnx_text.look_up(g, key, {k: i for i, k in enumerate(keys.tolist(), 1)}))
    return g.side_by_side(codes)


def _words(g: EncoderGraph, block: Words) -> str:
    spans = zip(g.texts, block.spans().values(), strict=True)
    found = [onnx_text.tokens_of(g, text, block, span) for text, span in spans]
    g.tokens = g.side_by_side([tokens for tokens, _ in found])
    return g("Unsqueeze", g.side_by_side([values for _, values in found]), [1])


BLOCKS: dict[type, Callable[..., str]] = {
    Scaled: _scaled,
    Periodic: _periodic,
    MissingFlag: lambda g, block: g("IsNaN", g.read(block)),
    OneHot: lambda g, block: g("Equal", g.read(block), block.codes),
    Product: _product,
    Curve: _curve,
    Embedding: _embedding,
    Cross: _cross,
    Words: _words,
    Lagged: _lagged,
    Exposure: lambda g, block: g("Log", g.read(block)),
}
