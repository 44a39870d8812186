"""A model as floating-point C."""

from functools import reduce
from itertools import pairwise

import numpy as np

from neurolet.encoding.categories import Embedding, OneHot
from neurolet.encoding.crosses import Cross
from neurolet.encoding.exposure import Exposure
from neurolet.encoding.kernel import LARGEST_Z
from neurolet.encoding.lagged import Lagged
from neurolet.encoding.numbers import Curve, MissingFlag, Periodic, Product, Scaled
from neurolet.encoding.words import Words
from neurolet.formats import checking
from neurolet.formats.c.code import loop, plus, read_routines, unit_routines
from neurolet.formats.c.interface import Interface
from neurolet.formats.c.program import Program
from neurolet.formats.c.text import c_type, literal
from neurolet.formats.description import STEPWISE_EDGE, STEPWISE_LINES, Description, Layer, Samples
from neurolet.formats.outputs import Answers
from neurolet.kernels.layout import LEAK
from neurolet.model.rows import take

WIDTHS = (16, 8, 4)  # how many units' sums a routine computes at once

# A float is good to 1e-5 of a step that is FINE times smaller than it, and to 1e-3 for COARSE.
FINE = 200
COARSE = 20_000
NEEDS_DOUBLE = """#if defined(__SIZEOF_DOUBLE__) && __SIZEOF_DOUBLE__ < 8
#error "This model has dates or large offsets, which need a 64-bit double. Export it as integers."
#endif"""


def activations(real: np.dtype) -> dict[str, str]:
    """Each as an expression of z."""
    f = "f" * (real == np.float32)
    largest = 87 if f else 708
    return {
        "linear": "z",
        "relu": "z < 0 ? 0 : z",
        "leaky_relu": f"z > {LEAK}{f} * z ? z : {LEAK}{f} * z",
        "tanh": "rational_tanh(z)" if f else "tanh(z)",
        "sigmoid": "0.5f + 0.5f * rational_tanh(0.5f * z)" if f else "1 / (1 + exp(-z))",
        "silu": "z * unit_sigmoid(z)",
        "gained_silu": "z + gain * (unit_silu(z) - z)",
        "exp": f"exp{f}(z > {largest} ? {largest} : z)",
        "square": "z * z",
        "gaussian": f"exp{f}(-z * z)",
        "sine": f"sin{f}(z)",
        "cosine": f"cos{f}(z)",
        "softsign": f"z / (1 + fabs{f}(z))",
        "step": "z < 0 ? 0 : 1",
        "sign": "z < 0 ? -1 : 1",
        "stepwise_tanh": "stepwise(z)",
        "stepwise_sigmoid": "0.5f + 0.5f * stepwise(0.5f * z)",
    }


def _routines(real: np.dtype, number: np.dtype) -> list[str]:
    lines = [f"{literal(a)} * size + {literal(b)}" for a, b in np.array(STEPWISE_LINES, real)]
    constants = {
        "f": "f" * (real == np.float32),
        "g": "f" * (number == np.float32),
        "largest_z": literal(number.type(LARGEST_Z)),
        "edge": literal(real.type(STEPWISE_EDGE)),
        "least_line": reduce("least({},\n        {})".format, lines),
    }
    paragraphs = [text for n in WIDTHS for text in read_routines("float.c", n=n, **constants)]
    return paragraphs + unit_routines("real", activations(real))


def fits_float(description: Description, finest: int) -> bool:
    """Whether a float can tell apart the values of every column, and of the target."""
    scaled = description.layout.block(Scaled)
    curves = description.layout.block(Curve)
    output = description.output
    pieces = np.delete(np.arange(len(curves.knots)), curves.firsts)
    size = abs(np.r_[scaled.centres, curves.knots[pieces], output.centre])
    widths = curves.knots[pieces] - curves.knots[pieces - 1]
    step = np.r_[scaled.scales, widths, 1 if output.scale is None else output.scale]
    fits = (size / finest <= step) & (step > 1e-25) & (step < 1e25)
    return bool(fits.all()) and not (curves.periods.any() or description.layout.block(Periodic))


class FloatProgram(Program):
    """The caller's numbers are floats, far cheaper on small chips, unless some need doubles."""

    unit = total = "real"
    one = "1"
    missing = "NAN"

    def __init__(self, description: Description, prefix: str, samples: Samples) -> None:
        self.real = description.dtype
        is_enough = description.head is None or fits_float(description, FINE)
        self.number = self.real if is_enough else np.dtype(np.float64)
        interface = Interface(description, prefix, self.number)
        super().__init__(interface, _routines(self.real, self.number), samples)
        self.unit_size = self.real.itemsize
        self.threshold = literal(self.real.type(description.output.threshold_logit))
        with np.errstate(over="ignore"):
            self.numbers = samples.numbers.astype(self.number)
        self.opening = [
            "#include <math.h>\n",
            f"typedef {c_type(self.real)} real; /* inside the network */",
            f"typedef {c_type(self.number)} number; /* in the caller's units */",
            *[NEEDS_DOUBLE] * (not fits_float(description, COARSE)),
        ]
        self.write()

    def scaled(self, block: Scaled) -> str:
        if self.description.head is None:
            return self.source(block)
        scaling = self.code.each("scaled", self.number, centre=block.centres, scale=block.scales)
        z = f"standardised({self.source(block)}, {scaling})"
        bend = self.code.each("scaled", self.real, bend=block.bends)
        return f"squashed({z}, {bend})" if block.bends.any() else z

    def cycle(self, block: Periodic | Curve) -> str:
        period = self.code.each(type(block).__name__.lower(), self.number, period=block.periods)
        return (
            f"cycle({self.source(block)}, {period})" if any(block.periods) else self.source(block)
        )

    def periodic(self, block: Periodic) -> str:
        scaling = self.code.each("periodic", self.number, phase=block.phases, scale=block.scales)
        return f"wave({self.cycle(block)}, {scaling})"

    def curve(self, block: Curve) -> str:
        centre = self.code.each("curve", self.number, centre=block.centres)
        knots = self.knots(block, block.knots.astype(self.number))
        return f"place({self.cycle(block)}, {centre}, {knots})"

    def lagged(self, block: Lagged) -> list[str]:
        """The first row stands for those before it."""
        n_lags = block.lags.max()
        n_numbers = self.description.n_numbers
        scaling = self.code.each("lagged", self.number, centre=block.centres, scale=block.scales)
        lag = self.code.each("lagged", lag=block.lags - 1)
        earlier = self.source(block).replace("numbers", f"state->earlier[{lag}]", 1)
        rows = [*(f"state->earlier[{lag}][i]" for lag in reversed(range(n_lags))), "numbers[i]"]
        return [
            "if (!state->started)",
            *loop(n_numbers, f"{' = '.join(rows)};"),
            "state->started = 1;",
            *loop(len(block), f"u[{plus(self.n_written)}] = standardised({earlier}, {scaling});"),
            *loop(n_numbers, *(f"{older} = {newer};" for older, newer in pairwise(rows))),
        ]

    def words(self, block: Words) -> list[str]:
        self.code.table("token_weights", block.weights, self.real)
        return super().words(block)

    def exposure(self, block: Exposure) -> list[str]:
        offset = f"(real)log{'f' * (self.number == np.float32)}({self.source(block)})"
        return loop(self.description.ensemble.n_outputs, f"logits[i] = {offset};")

    blocks = {
        Scaled: scaled,
        Periodic: periodic,
        MissingFlag: lambda self, block: f"isnan({self.source(block)}) ? 1 : 0",
        OneHot: Program.one_hot,
        Product: Program.factors,
        Curve: curve,
        Embedding: Program.embedding,
        Cross: Program.cross,
        Words: words,
        Lagged: lagged,
        Exposure: exposure,
    }

    def tables(self, kind: str, tables: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        return list(tables)

    def bag(self, name: str, table: np.ndarray) -> tuple[np.ndarray, str, str]:
        return table, "real", "sums[i]"

    def edges(self, place: int, edges: np.ndarray) -> np.ndarray:
        return edges

    def layer(self, name: str, member: int, index: int) -> list[str]:
        layers = self.description.members[member].layers
        layer = layers[index]
        n_units = n_written = len(layer.biases)
        z = f"u[{plus(layer.reads.stop)}]"
        if terms := self.sparse_sum(name, layer):
            start = f"real sum = {self.code.each(name, self.real, biases=layer.biases)};"
            lines = loop(n_units, start, *terms, f"{z} = sum;")
        else:
            n_written += -n_units % WIDTHS[-1] if n_units > 2 else 0  # a whole number of vectors
            lines = self._dense(name, layer, n_written)
        self.n_units = max(self.n_units, layer.reads.stop + n_written)
        if layer is layers[-1]:
            return lines + loop(n_units, f"logits[i] += {z};")
        arguments = z
        if layer.gains is not None:
            gains = np.pad(layer.gains, (0, n_written - n_units), "edge")
            arguments += f", {self.code.each(name, self.real, gains=gains)}"
        n_curved = n_written * (layer.activation != "linear")
        return lines + loop(n_curved, f"{z} = unit_{layer.activation}({arguments});")

    def _dense(self, name: str, layer: Layer, n_units: int) -> list[str]:
        """Statements for a layer's sums, the widest routine first."""
        matrix = np.vstack([layer.biases, layer.weights])
        matrix = np.pad(matrix, [(0, 0), (0, n_units - len(layer.biases))])
        lines = []
        parts = []
        done = 0
        for width in (*WIDTHS, 1):
            count = (n_units - done) // width
            w = f"{name} + {done * len(matrix)}" + f" + i * {width * len(matrix)}" * (count > 1)
            out = f"u + {layer.reads.stop + done}" + f" + i * {width}" * (count > 1)
            call = f"sums{width}({w}, u + {layer.reads.start}, {len(layer.weights)}, {out});"
            lines += [call] if count == 1 else loop(count, call)
            parts += [matrix[:, done + i * width :][:, :width].ravel() for i in range(count)]
            done += count * width
        self.code.table(name, np.concatenate(parts))
        return lines

    def value(self, logit: str) -> str:
        output = self.description.output
        if output.largest_logit < np.inf:
            logit = f"least({literal(self.real.type(output.largest_logit))}, {logit})"
        y = f"probability({logit})" if output.link == "sigmoid" else super().value(logit)
        if output.scale is None:
            return y
        scale = self.code.each("target", self.number, scale=output.scale)
        return f"{y} * {scale} + {self.code.each('target', self.number, centre=output.centre)}"

    def check(self, found: Answers, runner: str) -> tuple[float, int]:
        return checking.compare(self.description, self.samples, found, runner)

    def test_cases(self, n_made_up: int, count: int) -> tuple[np.ndarray, Answers, np.ndarray]:
        """Those whose answers do not hang on rounding, so that they hold on any chip."""
        description = self.description
        samples = take(self.samples, slice(n_made_up))
        expected = description.answers(samples)
        risk = checking.unsteadiness(description, samples, expected) > checking.TOLERANCE / 4
        risk |= checking.near_ties(description.output, expected.values)
        best = np.argsort(risk & (not self.interface.lags), kind="stable")[:count]
        slack = checking.TOLERANCE * checking.yardstick(description.output, expected.values)
        return best, take(expected, best), slack[best]
