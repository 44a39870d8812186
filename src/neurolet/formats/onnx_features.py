"""The encoder's arithmetic in ONNX. It is done in double, as in tables/features.py."""

import math
import re
from typing import NamedTuple

import numpy as np

from neurolet.encoding import features as operations
from neurolet.formats.description import Description, Input
from neurolet.formats.onnx_graph import Graph

ZERO = np.float64(0)
ONE = np.float64(1)
NOT_TEXT = re.compile("[\ud800-\udfff]")  # UTF-8, and so ONNX, cannot hold these


class Encoded(NamedTuple):
    """Names of values, or "" for a part that the model lacks."""

    dense: str  # (rows, dense)
    knots: str  # (rows, curves): the place in `Description.knots` of the knot below
    fractions: str  # (rows, curves, 1): how far it is to the next
    levels: str  # (rows, categories): a place among all the categories' levels


def input_type(description: Description, item: Input) -> np.dtype:
    if item.is_code:
        return np.dtype(object if item.column else np.int64)
    return description.dtype if description.target is None else np.dtype(float)


def encode(g: Graph, description: Description, names: dict[str, str]) -> Encoded:
    """Declare the inputs, each under `names[its name]`, and compute the networks' inputs."""
    numbers = []
    codes = []
    for item in description.inputs:
        value = g.input(names[item.name], input_type(description, item), item.width or 1)
        if item.is_code:
            codes.append(_codes(g, value, item) if item.column else value)
        else:
            numbers.append(value)
    if description.target is None and not description.model.stage.tables:
        return Encoded(numbers[0], "", "", "")
    return _Features(g, description, numbers, codes).encoded()


def _codes(g: Graph, value: str, item: Input) -> str:
    codes = {text: code for text, code in item.spellings.items() if not NOT_TEXT.search(text)}
    return g(
        "LabelEncoder",
        value,
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=0,
    )


class _Features:
    def __init__(
        self, g: Graph, description: Description, numbers: list[str], codes: list[str]
    ) -> None:
        self.g = g
        self.description = description
        self.n_numbers = description.count(False)
        self.n_codes = description.count(True)
        self.numbers = g.cast(g.side_by_side(numbers), float) if numbers else ""
        self.codes = g.side_by_side(codes) if codes else ""
        if description.cycles:
            sources, periods = map(np.array, zip(*description.cycles, strict=True))
            x = g.columns(self.numbers, self.n_numbers, sources)
            phases = g("Sub", x, g("Mul", g("Floor", g("Div", x, periods)), periods))
            self.numbers = g.side_by_side([self.numbers, phases])
            self.n_numbers += len(sources)

    def encoded(self) -> Encoded:
        g = self.g
        select = self.description.select
        dtype = self.description.dtype
        steps = {
            operations.SCALED: self.scaled,
            operations.WAVE: self.waves,
            operations.GAP: lambda features: g("IsNaN", self.read(features)),
            operations.LEVEL: self.one_hot,
        }
        dense = [g.cast(step(select(op)), dtype) for op, step in steps.items() if len(select(op))]
        if len(products := select(operations.PRODUCT)):
            width = len(select(operations.SCALED))
            factors = (g.columns(dense[0], width, products[key]) for key in ("first", "count"))
            dense.append(g("Mul", *factors))
        curves = select(operations.CURVE)
        categories = select(operations.CODE)
        return Encoded(
            g.side_by_side(dense) if dense else "",
            *(self.places(curves) if len(curves) else ("", "")),
            self.levels(categories) if len(categories) else "",
        )

    def read(self, features: np.ndarray) -> str:
        return self.g.columns(self.numbers, self.n_numbers, features["source"])

    def filled(self, features: np.ndarray) -> str:
        x = self.read(features)
        return self.g("Where", self.g("IsNaN", x), features["centre"], x)

    def scaled(self, features: np.ndarray) -> str:
        g = self.g
        largest = np.float64(operations.LARGEST_Z)
        z = g("Div", g("Sub", self.filled(features), features["centre"]), features["scale"])
        z = g("Clip", z, -largest, largest)
        if not features["bend"].any():
            return z
        bent = g("Mul", z, features["bend"])
        return g("Div", z, g("Sqrt", g("Add", g("Mul", bent, bent), ONE)))

    def waves(self, features: np.ndarray) -> str:
        g = self.g
        x = self.read(features)
        angle = g("Div", g("Sub", x, features["centre"]), features["scale"])
        wave = g("Sin", g("Add", angle, np.float64(math.pi / 2)))  # runtimes lack Cos for double
        return g("Where", g("IsNaN", x), ZERO, wave)

    def one_hot(self, features: np.ndarray) -> str:
        codes = self.g.columns(self.codes, self.n_codes, features["source"])
        return self.g("Equal", codes, features["first"].astype(np.int64))

    def places(self, curves: np.ndarray) -> tuple[str, str]:
        """A binary search, of all curves at once."""
        g = self.g
        knots = self.description.knots
        x = self.filled(curves)
        first = curves["first"].astype(np.int64)
        sizes = curves["count"].astype(np.int64) - 1
        low = g("Expand", first, g("Shape", x))
        while (halves := sizes // 2).any():
            middle = g("Add", low, halves)
            below = g.cast(g("Less", x, g("Gather", knots, middle)), np.int64)
            low = g("Sub", middle, g("Mul", below, halves))  # several times as fast as Where
            sizes = sizes - halves
        past = g("Sub", x, g("Gather", knots, low))
        fraction = g("Clip", g("Div", past, g("Gather", np.diff(knots), low)), ZERO, ONE)
        return low, g("Unsqueeze", g.cast(fraction, self.description.dtype), np.array([2]))

    def levels(self, categories: np.ndarray) -> str:
        g = self.g
        counts = categories["count"].astype(np.int64)
        zero = np.int64(0)
        codes = g.columns(self.codes, self.n_codes, categories["source"])
        if self.description.target is None:  # the caller's own integers
            codes = g("Where", g("Less", codes, counts), g("Max", codes, zero), zero)
        return g("Add", codes, np.cumsum(counts) - counts)
