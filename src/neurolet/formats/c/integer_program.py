"""A model as C that uses only integers."""

import numpy as np

from neurolet.encoding.features import CURVE, GAP, PRODUCT, SCALED, WAVE
from neurolet.estimators.targets import Classes
from neurolet.formats.c.code import loop, plus
from neurolet.formats.c.fixed_point import (
    FLAG,
    LIMIT,
    ONE,
    TABLE_SHIFTS,
    FixedModel,
    Ratio,
    pack_widths,
)
from neurolet.formats.c.integer_routines import ROUTINES
from neurolet.formats.c.interface import Interface
from neurolet.formats.c.program import Program, is_worth_packing, sparse_sum
from neurolet.formats.description import Answers, Rows


class IntegerProgram(Program):
    unit = "int16_t"
    unit_size = 2
    total = "int32_t"
    one = str(FLAG)
    gap = "INT32_MIN"

    def __init__(self, fixed: FixedModel, prefix: str) -> None:
        description = fixed.encoder.description
        super().__init__(description, Interface(description, prefix, np.int32), ROUTINES)
        self.fixed = fixed
        self.encoder = fixed.encoder

    def opening(self) -> str:
        layers = [layer for net in self.fixed.networks for layer in net.layers]
        reach = max(abs(layer.weights.astype(int)).sum(axis=0).max() for layer in layers) * 32767
        return (
            f"typedef int{self.fixed.bits}_t weight;\n"
            f"typedef int{32 if reach < 2**31 else 64}_t accumulator; /* no sum overflows it */\n"
            f"#define UP {TABLE_SHIFTS[self.fixed.bits]} /* the shift from a look-up to a unit */\n"
        )

    def macros(self) -> list[str]:
        """From the user's units to integers and back. On constants, compilers work them out."""
        interface = self.interface
        units = self.encoder.units
        fixed = interface.macro("fixed")
        lines = [
            "/* Numbers go in and out as whole multiples of a step. These macros convert. */",
            f"#define {fixed}(v) ((v) != (v) ? INT32_MIN : (v) > 2147483646 ? INT32_MAX \\",
            "    : (v) < -2147483646 ? -INT32_MAX : (int32_t)((v) + ((v) < 0 ? -0.5 : 0.5)))",
        ]
        for item, start in self.description.places(codes=False):
            for i in range(item.width or 1):
                name = interface.fields[item.name].rstrip("_") + str(i) * bool(item.width)
                scale, offset = (float(part[start + i]) for part in units)
                value = f"((value) - {offset!r})" if offset else "(value)"
                lines.append(f"#define {interface.macro(name)}(value) {fixed}({value} * {scale!r})")
        if isinstance(self.description.target, Classes):
            return [*lines, f"#define {interface.macro('probability')}(p) ((p) / {float(ONE)})"]
        for i, (scale, offset) in enumerate(np.transpose(self.fixed.units).tolist()):
            name = interface.macro("output" + str(i) * (self.description.n_values > 1))
            lines.append(
                f"#define {name}(out) ((out) / {scale!r}{f' + {offset!r}' * bool(offset)})"
            )
        return lines

    def _ratio(self, stem: str, ratio: Ratio) -> str:
        return ", ".join(
            self.code.each(f"{stem}_{key}", part) for key, part in ratio._asdict().items()
        )

    def cycle(self, x: str) -> str:
        each = self.code.each
        encoder = self.encoder
        period = each("cycle_period", encoder.periods)
        phase = each("cycle_phase", encoder.phases)
        return f"cycle({x}, {period}, {phase})"

    def feature(self, operation: int, x: str) -> str:
        code = self.code
        encoder = self.encoder
        if operation == GAP:
            return f"{x} == INT32_MIN ? {FLAG} : 0"
        stem = {SCALED: "scaled", WAVE: "wave", CURVE: "curve"}[operation]
        centre = code.each(f"{stem}_centre", encoder.centres[operation])
        if operation == CURVE:
            firsts = self.description.select(CURVE)["first"]
            widths = [np.diff(own, append=own[-1]) for own in np.split(encoder.knots, firsts[1:])]
            table = code.table("curve_widths", pack_widths(np.concatenate(widths)), np.uint16)
            first = code.each("curve_least", encoder.knots[firsts])
            return f"place({x}, {centre}, {first}, {self.knots(table)})"
        arguments = f"{x}, {centre}, {self._ratio(stem, encoder.ratios[operation])}"
        if operation == WAVE:
            return f"wave({arguments})"
        if not encoder.bends.any():
            return f"narrow(standardised({arguments}))"
        bend = code.each("scaled_bend", encoder.bends)
        return f"narrow(squashed(standardised({arguments}), {bend}))"

    def product(self, a: str, b: str) -> str:
        ratio = self._ratio("product", self.encoder.ratios[PRODUCT])
        return f"narrow(rescale((int32_t){a} * {b}, {ratio}))"

    def tables(self, member: int, kind: str) -> list[np.ndarray]:
        return self.fixed.networks[member].tables[kind]

    def layer(self, member: int, index: int) -> list[str]:
        net = self.description.networks[member]
        name = f"net{member}_layer{index + 1}"
        layer = self.fixed.networks[member].layers[index]
        reads = net.structure.reads(index)
        code = self.code
        fan_in, n_units = layer.weights.shape
        if is_worth_packing(layer.weights):
            term = f"(int32_t){{weight}} * u[{plus(reads.start, '{source}')}]"
            lines = ["accumulator sum = 0;", *sparse_sum(code, name, layer.weights, term)]
        else:
            weights = code.table(name, layer.weights.T, layer.weights.dtype)
            dot = f"dot({weights} + i * {fan_in}, u + {reads.start}, {fan_in})"
            lines = [f"const accumulator sum = {dot};"]
        bias = code.each(f"{name}_biases", layer.biases)
        z = f"rescale(sum, {self._ratio(name, layer.ratio)}) + {bias}"
        lines.append(f"const int32_t z = clamp({z}, {LIMIT});")
        if index + 1 == len(net.weights):
            return loop(n_units, *lines, f"raw[i] = clamp(raw[i] + z, {LIMIT});")
        gain = "" if layer.gains is None else f", {code.each(f'{name}_gains', layer.gains)}"
        output = f"unit_{layer.activation}(z{gain})" + f" >> {layer.drop}" * bool(layer.drop)
        return loop(n_units, *lines, f"u[{plus(reads.stop)}] = narrow({output});")

    def value(self, raw: str) -> str:
        return f"unit_{self.description.output}({raw})"

    def yes_above(self) -> str:
        return str(self.fixed.yes_above)

    def inputs(self, rows: Rows) -> np.ndarray:
        return self.encoder.units.to_integers(rows.numbers)

    def test_cases(self, rows: Rows, count: int) -> tuple[Rows, Answers, np.ndarray]:
        rows = rows.take(slice(count))
        answers = self.fixed.answers(rows)
        return rows, answers, np.zeros_like(answers.values)
