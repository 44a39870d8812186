"""The encoder in ONNX. Its arithmetic is in double, as the encoder's own is."""

import math
import re
from collections.abc import Callable

import numpy as np

from neurolet.encoding.blocks import FeatureBlock
from neurolet.encoding.categories import Embedding, OneHot
from neurolet.encoding.kernel import LARGEST_Z
from neurolet.encoding.numbers import Curve, MissingFlag, Periodic, Product, Scaled
from neurolet.formats.description import Description, Input, emitter, spellings
from neurolet.formats.onnx_graph import Graph
from neurolet.io.column import Column

NOT_TEXT = re.compile("[\ud800-\udfff]")  # UTF-8, and so ONNX, cannot hold these


def input_type(description: Description, item: Input) -> np.dtype:
    if item.part == "codes":
        return np.dtype(object if item.column else np.int64)
    return np.dtype(float) if description.head else description.dtype


class EncoderGraph(Graph):
    """A graph with the inputs declared, each under `names[its name]`, and the blocks computed."""

    def __init__(self, description: Description, names: dict[str, str], outputs: list[str]) -> None:
        super().__init__([*names.values(), *outputs])
        self.description = description
        parts: dict[str, list[str]] = {}
        for item in description.inputs:
            value = self.input(names[item.name], input_type(description, item), item.width or 1)
            if item.column and item.part == "codes":
                value = _codes(self, value, item.column)
            parts.setdefault(item.part, []).append(value)
        self._parts = {part: self.side_by_side(values) for part, values in parts.items()}
        self.blocks: dict[type, str] = {}
        written: dict[str, list[str]] = {}
        for block in description.layout.blocks:
            value = emitter(BLOCKS, block, "ONNX")(self, block)
            value = self.cast(value, description.dtype) if block.writes == "dense" else value
            self.blocks[type(block)] = value
            written.setdefault(block.writes, []).append(value)
        self.encoded = {part: self.side_by_side(values) for part, values in written.items()}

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


def _codes(g: Graph, value: str, column: Column) -> str:
    codes = {text: code for text, code in spellings(column).items() if not NOT_TEXT.search(text)}
    table = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
    return g("LabelEncoder", value, domain="ai.onnx.ml", default_int64=0, **table)


def _scaled(g: EncoderGraph, block: Scaled) -> str:
    if g.description.head is None:
        return g.read(block)
    z = g("Div", g("Sub", g.filled(g.read(block), block.centres), block.centres), block.scales)
    z = g("Clip", z, -LARGEST_Z, LARGEST_Z)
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


BLOCKS: dict[type, Callable[..., str]] = {
    Scaled: _scaled,
    Periodic: _periodic,
    MissingFlag: lambda g, block: g("IsNaN", g.read(block)),
    OneHot: lambda g, block: g("Equal", g.read(block), block.codes),
    Product: _product,
    Curve: _curve,
    Embedding: _embedding,
}
