"""A model as floating-point C."""

import numpy as np

from neurolet.encoding.features import CURVE, GAP, SCALED, WAVE
from neurolet.estimators.targets import Numbers
from neurolet.formats import checking
from neurolet.formats.c.code import loop, plus
from neurolet.formats.c.float_routines import BLOCKS, routines
from neurolet.formats.c.interface import Interface
from neurolet.formats.c.program import Program, is_worth_packing, sparse_sum
from neurolet.formats.c.text import c_type, literal
from neurolet.formats.description import Answers, Description, Rows

# A float is good to 1e-5 of a step that is FINE times smaller than it, and to 1e-3 for COARSE.
FINE = 200
COARSE = 20_000
NEEDS_DOUBLE = """
#if defined(__SIZEOF_DOUBLE__) && __SIZEOF_DOUBLE__ < 8
#error "This model has dates or large offsets, which need a 64-bit double. Export it as integers."
#endif
"""


def fits_float(description: Description, finest: int) -> bool:
    """Whether a float can tell apart the values of every column, and of the target."""
    scaled = description.select(SCALED)
    knots = description.knots
    pieces = np.delete(np.arange(len(knots)), description.select(CURVE)["first"])
    sizes = [scaled["centre"], knots[pieces]]
    steps = [scaled["scale"], knots[pieces] - knots[pieces - 1]]
    if isinstance(description.target, Numbers):
        sizes.append(description.target.centre)
        steps.append(description.target.scale)
    size = abs(np.concatenate(sizes))
    step = np.concatenate(steps)
    fits = (size / finest <= step) & (step > 1e-25) & (step < 1e25)
    return bool(fits.all()) and not description.cycles


def number_type(description: Description) -> np.dtype:
    """float, which is far cheaper on small chips, unless a column or the target needs double."""
    if description.target is None or fits_float(description, FINE):
        return description.dtype
    return np.dtype(np.float64)


class FloatProgram(Program):
    unit = total = "real"
    one = "1"
    gap = "NAN"

    def __init__(self, description: Description, prefix: str) -> None:
        self.real = description.dtype
        self.number = number_type(description)
        self.unit_size = self.real.itemsize
        interface = Interface(description, prefix, self.number)
        super().__init__(description, interface, routines(self.real, self.number))

    def opening(self) -> str:
        return (
            "#include <math.h>\n\n"
            f"typedef {c_type(self.real)} real; /* inside the network */\n"
            f"typedef {c_type(self.number)} number; /* in the caller's units */\n"
        ) + NEEDS_DOUBLE * (not fits_float(self.description, COARSE))

    def cycle(self, x: str) -> str:
        periods = [period for _, period in self.description.cycles]
        return f"cycle({x}, {self.code.each('cycle_period', periods, self.number)})"

    def feature(self, operation: int, x: str) -> str:
        features = self.description.select(operation)
        code = self.code

        def each(stem: str, *fields: str) -> str:
            return ", ".join(
                code.each(f"{stem}_{key}", features[key], self.number) for key in fields
            )

        if operation == GAP:
            return f"isnan({x}) ? 1 : 0"
        if operation == WAVE:
            return f"wave({x}, {each('wave', 'centre', 'scale')})"
        if operation == CURVE:
            knots = self.knots(code.table("curve_knots", self.description.knots, self.number))
            return f"place({x}, {each('curve', 'centre')}, {knots})"
        if self.description.target is None:
            return x
        z = f"standardised({x}, {each('scaled', 'centre', 'scale')})"
        if not features["bend"].any():
            return z
        return f"squashed({z}, {code.each('scaled_bend', features['bend'], self.real)})"

    def product(self, a: str, b: str) -> str:
        return f"{a} * {b}"

    def tables(self, member: int, kind: str) -> list[np.ndarray]:
        return list(self.description.networks[member].views(kind))

    def layer(self, member: int, index: int) -> list[str]:
        net = self.description.networks[member]
        name = f"net{member}_layer{index + 1}"
        weights = net.weights[index]
        biases = net.biases[index]
        reads = net.structure.reads(index)
        first = reads.stop
        n_units = len(biases)
        if is_worth_packing(weights):
            start = f"real sum = {self.code.each(f'{name}_biases', biases, self.real)};"
            terms = sparse_sum(
                self.code, name, weights, f"{{weight}} * u[{plus(reads.start, '{source}')}]"
            )
            lines = loop(n_units, start, *terms, f"u[{plus(first)}] = sum;")
            written = n_units
        else:
            lines, written = self._dense(name, np.vstack([biases, weights]), reads)
        self.n_units = max(self.n_units, first + written)
        z = f"u[{plus(first)}]"
        activation = net.activations[index]
        if index + 1 == len(net.weights):
            return lines + loop(n_units, f"raw[i] += {z};")
        arguments = z
        if activation == "gained_silu":
            gains = np.pad(net.gains[index + 1], (0, written - n_units), "edge")
            arguments += f", {self.code.each(f'{name}_gains', gains, self.real)}"
        return lines + loop(
            written * (activation != "linear"), f"{z} = unit_{activation}({arguments});"
        )

    def _dense(self, name: str, matrix: np.ndarray, reads: slice) -> tuple[list[str], int]:
        """Statements for a layer's sums, and how many they write: a whole number of vectors.

        `matrix` is (1 + fan_in, units), the biases first.
        """
        height, n_units = matrix.shape
        if n_units > 2:
            matrix = np.pad(matrix, [(0, 0), (0, -n_units % BLOCKS[-1])])
        lines = []
        blocks = []
        done = 0
        for width in (*BLOCKS, 1):
            count = (matrix.shape[1] - done) // width
            w = f"{name} + {done * height}"
            out = f"u + {reads.stop + done}"
            if count > 1:
                w = f"{w} + i * {width * height}"
                out = f"{out} + i * {width}"
            call = f"sums{width}({w}, u + {reads.start}, {height - 1}, {out});"
            lines += [call] if count == 1 else loop(count, call)
            blocks += [matrix[:, done + i * width :][:, :width].ravel() for i in range(count)]
            done += count * width
        self.code.table(name, np.concatenate(blocks))
        return lines, done

    def value(self, raw: str) -> str:
        target = self.description.target
        output = self.description.output
        if output == "sigmoid":
            return f"probability({raw})"
        if not isinstance(target, Numbers):
            return f"unit_{output}({raw})"
        scale, centre = (
            self.code.each(f"target_{key}", getattr(target, key), self.number)
            for key in ("scale", "centre")
        )
        y = f"exp{'f' * (self.number == np.float32)}({raw})" if output == "exp" else raw
        return f"{y} * {scale} + {centre}"

    def yes_above(self) -> str:
        return literal(self.real.type(self.description.yes_above))

    def inputs(self, rows: Rows) -> np.ndarray:
        with np.errstate(over="ignore"):
            return rows.numbers.astype(self.number)

    def test_cases(self, rows: Rows, count: int) -> tuple[Rows, Answers, np.ndarray]:
        """Those whose answers do not hang on rounding, so that they hold on any chip."""
        description = self.description
        expected = description.answers(rows)
        risk = checking.unsteadiness(description, rows, expected) > checking.TOLERANCE / 4
        risk |= checking.near_ties(description, expected)
        best = np.argsort(risk, kind="stable")[:count]
        slack = checking.TOLERANCE * checking.yardstick(description, expected.values)
        return (
            rows.take(best),
            Answers(expected.values[best], expected.decisions[best]),
            slack[best],
        )
