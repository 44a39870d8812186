"""A model as C that uses only integers.

Units have 16 bits, each with its own step: the real amount that 1 stands for. As each statement is
written it is also run, in NumPy, on the samples. So a layer is rounded on the integer outputs of
those before it, and can make up for their errors.
"""

import numpy as np

from neurolet.encoding.blocks import FeatureBlock
from neurolet.encoding.categories import Embedding, OneHot
from neurolet.encoding.crosses import Cross
from neurolet.encoding.exposure import Exposure
from neurolet.encoding.numbers import Curve, MissingFlag, Periodic, Product, Scaled
from neurolet.encoding.words import Words
from neurolet.formats.c import calibration
from neurolet.formats.c import fixed_point as fixed
from neurolet.formats.c.calibration import STRAIGHT, THRESHOLDS, Units, peaks
from neurolet.formats.c.code import loop, plus
from neurolet.formats.c.fixed_point import ACTIVATIONS, FLAG, LIMIT, MISSING, MOST, ONE
from neurolet.formats.c.interface import Interface
from neurolet.formats.c.program import Program
from neurolet.formats.description import Description, ExportError, Samples
from neurolet.formats.outputs import Answers
from neurolet.model.rows import take

PEAK = 8192  # a unit's largest value on the rows given; four times that still fits

# With no floating-point constant in it, a whole number never becomes a float.
ROUNDING_MACRO = """\
/* Numbers go in and out as whole multiples of a step. These macros convert. */
#define {}(v) ((v) != (v) ? INT32_MIN : (v) >= INT32_MAX ? INT32_MAX : (v) <= -INT32_MAX \\
    ? -INT32_MAX : (int32_t)(v) + (int32_t)(((v) - (int32_t)(v)) * 2))"""


class IntegerProgram(Program):
    """It is calibrated on the samples after the made-up ones."""

    unit = "int16_t"
    unit_size = 2
    total = "int32_t"
    one = str(FLAG)
    missing = "INT32_MIN"

    def __init__(
        self, description: Description, prefix: str, samples: Samples, n_made_up: int, bits: int
    ) -> None:
        super().__init__(Interface(description, prefix, np.int32), fixed.routines(bits), samples)
        if description.output.pooled:  # an outlier is just what the calibration never sees
            raise ExportError("a detector cannot be calibrated to integers: export it as floats")
        self.given = slice(n_made_up, None)
        self.bits = bits
        rows = take(samples, self.given)
        self.real = description.answers(rows)
        self.encoded = description.ensemble.encode(description.parsed(rows))
        self.input_units, self.fraction_bits = calibration.input_units(description, rows.numbers)
        self.output_units, self.logit_units = calibration.output_units(
            description, self.real.values
        )
        self.numbers = self.input_units.to_integers(samples.numbers)
        self.u = np.zeros((len(self.numbers), self.n_units), np.int16)
        self.steps = np.ones(self.n_units)
        self.logits = np.zeros((len(self.numbers), description.ensemble.n_outputs), np.int64)
        self.threshold = str(round(description.output.threshold_logit * ONE))
        self.levels: list[np.ndarray] = []
        self.exposures: tuple[str, str, np.ndarray] | None = None
        self.reach = 0  # of any unit's sum
        self.write()
        self.opening = [
            f"typedef int{bits}_t weight;",
            f"typedef int{32 if self.reach <= MOST else 64}_t accumulator; /* no sum overflows */",
        ]

    def macros(self) -> list[str]:
        """From the user's units to integers and back. On constants, compilers work them out."""
        interface = self.interface
        output = self.description.output
        rounded = interface.macro("fixed")
        lines = [ROUNDING_MACRO.format(rounded)]
        for item in self.description.inputs:
            for i in range((item.width or 1) * (item.part == "numbers")):
                name = interface.macro(interface.stem(item.name) + str(i) * bool(item.width))
                scale, offset = (part[item.start + i] for part in self.input_units)
                factor = f"* {_constant(scale)}" if scale >= 1 else f"/ {_constant(1 / scale)}"
                value = f"((value) - {_constant(offset)})" + f" {factor}" * bool(scale != 1)
                lines.append(f"#define {name}(value) {rounded}({value})")
        if output.n_decisions:
            return [*lines, f"#define {interface.macro('probability')}(p) ((p) / {float(ONE)})"]
        for i, (scale, offset) in enumerate(np.transpose(self.output_units).tolist()):
            name = interface.macro("output" + str(i) * (output.n_values > 1))
            lines.append(f"#define {name}(out) ((out) / {scale}{f' + {offset}' * bool(offset)})")
        return lines

    def _store(self, start: int, values: np.ndarray, steps: np.ndarray | float) -> None:
        self.u[:, start : start + values.shape[1]] = fixed.narrow(values)
        self.steps[start : start + values.shape[1]] = steps

    def _read(self, block: FeatureBlock) -> tuple[str, np.ndarray, Units]:
        """The number that each of a block's outputs reads: as C, on the samples, and its units."""
        stem = type(block).__name__.lower()
        sources = self.description.sources(block)
        text = self.source(block)
        x = self.numbers[:, sources]
        missing = x == MISSING
        scale, offset = take(self.input_units, sources)
        if (bits := self.fraction_bits[sources]).any():
            text = f"finer({text}, {self.code.each(stem, bits=bits)})"
            x = np.clip(x, -(MOST >> bits), MOST >> bits) << bits
            scale = scale * 2.0**bits
        if np.any(periods := getattr(block, "periods", 0)):
            period = np.rint(periods * scale).astype(np.int64)
            phase = np.rint(offset % np.where(periods, periods, 1) * scale).astype(np.int64)
            text = f"cycle({text}, {self.code.each(stem, period=period, phase=phase)})"
            x = np.where(period, (x + phase) % np.maximum(period, 1), x)
            offset = np.where(period, 0, offset)
        return text, np.where(missing, MISSING, x), Units(scale, offset)

    def _standardised(
        self, block: FeatureBlock, centres: np.ndarray, scales: np.ndarray
    ) -> tuple[str, np.ndarray]:
        """The arguments of `standardised` for (x - centre) / scale, and its values."""
        text, x, units = self._read(block)
        centre = units.to_integers(centres)
        ratio = fixed.ratio(1 / (units.scale * scales))
        arguments = self.code.each(type(block).__name__.lower(), None, centre=centre, **ratio)
        return f"{text}, {arguments}", fixed.rescale(x - centre, **ratio) * (x != MISSING)

    def scaled(self, block: Scaled) -> str:
        numbers = self.samples.numbers[self.given][:, self.description.sources(block)]
        # A bare network's inputs may lie far from 0. The biases will make up for moving them.
        centres = block.centres if self.description.head else np.median(numbers, axis=0)
        with np.errstate(over="ignore"):
            peak = peaks(np.nan_to_num((numbers - centres) / block.scales).clip(-1e18, 1e18))
        limits = np.divide(1, block.bends, where=block.bends > 0, out=0 * peak)
        steps = np.maximum(peak / np.hypot(1, block.bends * peak) / PEAK, limits / 65535)
        limits = np.rint(limits / steps).astype(np.int64)
        arguments, z = self._standardised(block, centres, block.scales * steps)
        self._store(self.n_written, fixed.squashed(z, limits), steps)
        if not limits.any():
            return f"narrow(standardised({arguments}))"
        limit = self.code.each("scaled", limit=limits)
        return f"narrow(squashed(standardised({arguments}), {limit}))"

    def periodic(self, block: Periodic) -> str:
        arguments, turns = self._standardised(block, block.phases, block.periods / ONE)
        self._store(self.n_written, fixed.cosine(turns) * ~self._missing(block), 1 / FLAG)
        return f"wave({arguments})"

    def _missing(self, block: FeatureBlock) -> np.ndarray:
        return self.numbers[:, self.description.sources(block)] == MISSING

    def missing_flag(self, block: MissingFlag) -> str:
        self._store(self.n_written, self._missing(block) * FLAG, 1 / FLAG)
        return f"{self.source(block)} == INT32_MIN ? {FLAG} : 0"

    def one_hot(self, block: OneHot) -> str:
        codes = self.samples.codes[:, self.description.sources(block)]
        self._store(self.n_written, (codes == block.codes) * FLAG, 1 / FLAG)
        return super().one_hot(block)

    def product(self, block: Product) -> str:
        factors = block.factors(self.description.layout)
        products = self.u[:, factors].prod(axis=1, dtype=np.int64)
        peak = peaks(products[self.given])
        ratio = fixed.ratio(PEAK / peak)
        steps = self.steps[factors].prod(axis=0) * peak / PEAK
        self._store(self.n_written, fixed.rescale(products, **ratio), steps)
        arguments = self.code.each("product", None, **ratio)
        return f"narrow(rescale((int32_t){self.factors(block)}, {arguments}))"

    def curve(self, block: Curve) -> str:
        text, x, units = self._read(block)
        centres = units.to_integers(block.centres)
        knots = take(units, np.repeat(range(len(block)), block.counts)).to_integers(block.knots)
        curves = [fixed.round_knots(own) for own in np.split(knots, block.firsts[1:])]
        self.positions = list(map(fixed.place, np.where(x == MISSING, centres, x).T, curves))
        widths = fixed.pack_widths(np.concatenate([np.diff(k, append=k[-1]) for k in curves]))
        arguments = self.code.each("curve", centre=centres, least=[k[0] for k in curves])
        return f"place({text}, {arguments}, {self.knots(block, widths)})"

    def embedding(self, block: Embedding) -> str:
        self.levels += list(self.samples.codes[:, self.description.sources(block)].T)
        return super().embedding(block)

    def cross(self, block: Cross) -> list[str]:
        places = self.description.places
        for column, other, keys, edges in block.each():
            second = (self.numbers if len(edges) else self.samples.codes)[:, places[other]]
            if len(edges):
                second = self.edges(places[other], edges).searchsorted(second, "right")
            n_codes = np.int64(len(self.description.layout.listed[column].levels) + 1)
            key = self.samples.codes[:, places[column]] + n_codes * second
            self.levels.append(np.isin(key, keys) * (keys.searchsorted(key) + 1))
        return super().cross(block)

    def edges(self, place: int, edges: np.ndarray) -> np.ndarray:
        edges = np.ceil(edges) if self.fraction_bits[place] else edges
        return take(self.input_units, slice(place, place + 1)).to_integers(edges)

    def words(self, block: Words) -> list[str]:
        weights = np.ceil(block.weights / block.weights.max() * 65535).astype(np.int64)
        self.code.table("token_weights", weights, np.uint16)
        self.tokens = found = self.description.parsed(self.samples).sparse.tocoo()
        texts = np.unique([found.row, block.columns[found.col]], axis=1, return_inverse=True)[1]
        norms = np.sqrt(np.bincount(texts, weights[found.col] ** 2)).astype(np.int64)[texts]
        found.data = ((weights[found.col] << 15) + norms // 2) // norms
        return super().words(block)

    def bag(self, name: str, table: np.ndarray) -> tuple[np.ndarray, str, str]:
        steps = peaks(table) / (2 ** (self.bits - 1) - 1)
        rounded = np.rint(table / steps).astype(f"int{self.bits}")
        sums = self.tokens.tocsr() @ rounded.astype(np.int64)
        # One token fits, although the rows given may have none as strong.
        peak = np.maximum(peaks(sums[self.given]), 2.0 ** (self.bits + 12))
        ratio = fixed.ratio(PEAK / peak)
        self._store(self.n_written, fixed.rescale(sums, **ratio), steps * peak / PEAK / 2**15)
        return (
            rounded,
            "int64_t",
            f"narrow(rescale(sums[i], {self.code.each(name, None, **ratio)}))",
        )

    def exposure(self, block: Exposure) -> list[str]:
        """It multiplies the answers, whose units become those of a usual exposure."""
        place = int(self.description.sources(block)[0])
        units = take(self.input_units, slice(place, place + 1))
        usual = 10.0 ** np.rint(np.log10(self.samples.numbers[self.given, place].mean() or 1))
        self.output_units = Units(self.output_units.scale / usual, self.output_units.offset)
        zero = units.to_integers(np.zeros(1))
        ratio = fixed.ratio(2**20 / usual / units.scale)
        x = self.interface.field("numbers", place)
        text = f"standardised({x}, {self.code.each('exposure', None, zero=zero, **ratio)})"
        factors = fixed.rescale(self.numbers[:, [place]] - zero, **ratio)
        self.exposures = f"{x} < {zero[0]}", text, factors
        return []

    def value(self, logit: str) -> str:
        if not self.exposures:
            return super().value(logit)
        is_bad, factor, _ = self.exposures
        return f"{is_bad} ? INT32_MIN : rescale({super().value(logit)}, {factor}, 20)"

    blocks = {
        Scaled: scaled,
        Periodic: periodic,
        MissingFlag: missing_flag,
        OneHot: one_hot,
        Product: product,
        Curve: curve,
        Embedding: embedding,
        Cross: cross,
        Words: words,
        Exposure: exposure,
    }

    def tables(self, kind: str, tables: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        up = fixed.TABLE_SHIFTS[self.bits]
        start = self.n_written
        rounded = []
        for i, real in enumerate(tables):
            steps = peaks(real) / ((PEAK >> up) - 1)
            table = np.rint(real / steps).astype(np.int64)
            if kind == "curve":
                low, above = np.divmod(self.positions[i], 4096)
                values = table[low] * 4096 + np.diff(table, axis=0)[low] * above[:, None] >> 12 - up
            else:
                values = table[self.levels[i]] << up
            self._store(start, values, steps / 2**up)
            start += len(steps)
            rounded.append(table.astype(f"int{self.bits}"))
        return rounded

    def layer(self, name: str, member: int, index: int) -> list[str]:
        layers = self.description.members[member].layers
        layer = layers[index]
        u = self.u[:, layer.reads].astype(float)  # these sums fit a double, and BLAS is quick
        scale, wanted = self._wanted(member, index)
        weights = layer.weights * self.steps[layer.reads, None] * scale
        top = 2 ** (self.bits - 1) - 1
        ratio = fixed.ratio(peaks(weights) / top)
        weights /= np.maximum(ratio["multiplier"], 1) / 2.0 ** ratio["shift"]
        weights = calibration.round_together(weights, u[self.given], top)
        self.reach = max(self.reach, abs(weights).sum(axis=0).max() * 32767)
        products = fixed.rescale((u @ weights).astype(np.int64), **ratio)
        biases = calibration.biases_for(products[self.given], wanted, layer.activation)
        biases = biases.clip(-LIMIT, LIMIT).astype(np.int64)
        z = np.clip(products + biases, -LIMIT, LIMIT)

        layer = layer._replace(weights=weights.astype(f"int{self.bits}"))
        if terms := self.sparse_sum(name, layer, "(int32_t)"):
            lines = ["accumulator sum = 0;", *terms]
        else:
            table = self.code.table(name, layer.weights.T, layer.weights.dtype)
            dot = f"dot({table} + i * {len(weights)}, u + {layer.reads.start}, {len(weights)})"
            lines = [f"const accumulator sum = {dot};"]
        product = f"rescale(sum, {self.code.each(name, None, **ratio)})"
        lines += [f"int32_t z = clamp({product} + {self.code.each(name, biases=biases)}, {LIMIT});"]
        if index + 1 == len(layers):
            self.logits = np.clip(self.logits + z, -LIMIT, LIMIT)
            return loop(len(biases), *lines, f"logits[i] = clamp(logits[i] + z, {LIMIT});")

        gains = {}
        if layer.gains is not None:
            gains["gain"] = np.rint(np.clip(layer.gains, -500, 500) * 4096).astype(np.int64)
        outputs = ACTIVATIONS[layer.activation].twin(z, **gains)
        drop = 0  # bits, of a curved activation's outputs
        if layer.activation not in STRAIGHT:
            drop = int(np.ceil(np.log2(peaks(outputs[self.given]).max() / PEAK)).clip(0, 30))
            is_square = layer.activation == "square"
            drop += 2 * is_square  # so that its sum, too, can be four times the largest seen
            scale = (scale**2 / ONE if is_square else ONE) / 2.0**drop
        self._store(layer.reads.stop, outputs >> drop, 1 / scale)
        gain = f", {self.code.each(name, None, **gains)}" * bool(gains)
        output = f"unit_{layer.activation}(z{gain})" + f" >> {drop}" * bool(drop)
        return loop(len(biases), *lines, f"u[{plus(layer.reads.stop)}] = narrow({output});")

    def _wanted(self, member: int, index: int) -> tuple[np.ndarray | float, np.ndarray]:
        """The integer that stands for 1 in each unit's sum, and the real sums in those terms."""
        members = self.description.ensemble.members
        net = members[member].network
        if index == 0:
            self._real_units = net.units(self.encoded).astype(float)
        sums = self._real_units[:, net.structure.reads(index)] @ net.weights[index]
        sums += net.biases[index]
        activation = net.activations[index]
        scale: np.ndarray | float = ONE
        if activation in THRESHOLDS:
            scale = 2**20 / peaks(sums)
        elif index + 1 == len(net.weights):
            scale = self.logit_units.scale
            sums = sums * members[member].weight - self.logit_units.offset / len(members)
        elif activation in STRAIGHT:
            scale = PEAK / peaks(sums)
        elif activation == "square":
            scale = ONE / peaks(sums)
        return scale, sums * scale

    @property
    def answers(self) -> Answers:
        """On the samples, in integers, as the C gives them."""
        output = self.description.output
        link = fixed.softmax if output.link == "softmax" else ACTIVATIONS[output.link].twin
        values = link(self.logits * [-1, 1] if output.is_binary else self.logits)
        if self.exposures:
            values = fixed.rescale(values, self.exposures[-1], 20)
        if output.threshold is not None:
            return Answers(values, self.logits > int(self.threshold))
        return Answers(values, self.logits.argmax(axis=1)[:, None][:, : output.n_decisions])

    def check(self, found: Answers, runner: str) -> tuple[float, int]:
        if not all(map(np.array_equal, found, self.answers)):
            raise ExportError(
                f"under {runner} the integer C differs from the integer model whose loss was "
                "measured; nothing was written"
            )
        return 0.0, len(self.numbers)

    def test_cases(self, n_made_up: int, count: int) -> tuple[np.ndarray, Answers, np.ndarray]:
        answers = take(self.answers, slice(count))
        return np.arange(count), answers, 0 * answers.values


def _constant(value: float) -> str:
    """A whole number as an integer, so that it turns no other into a float."""
    is_whole = abs(value - round(value)) <= 1e-15 * abs(value) and abs(value) < 2**32
    return f"{round(value)}LL" if is_whole else repr(float(value))
