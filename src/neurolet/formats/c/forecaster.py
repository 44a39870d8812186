"""A forecaster as C: a state struct, and a function that takes one step."""

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.forecasting.forecaster import FittedForecaster
from neurolet.forecasting.timeline import Grid
from neurolet.formats.c.code import block, loop, read_routines
from neurolet.formats.c.float_program import FloatProgram
from neurolet.formats.c.interface import Interface
from neurolet.formats.c.text import literal, quoted, word
from neurolet.formats.description import Description, ExportError, Samples, dense_layout, folded
from neurolet.formats.outputs import Answers
from neurolet.heads.regression import Regression
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.fitted import FittedModel
from neurolet.model.marginals import training_range
from neurolet.network.inputs import InputStage
from neurolet.network.losses import Loss
from neurolet.network.network import Network

TOLERANCE = 1e-3  # of the spread of a run, in which rounding errors are fed back too
CONTRACTS = {
    "start": "Go on from the end of training. `series` is 0, or one of the START macros.",
    "forget": "After start: begin another history. Then give up to N_LAGS measured steps.",
}
STEPS = """/* Each call of step predicts one step from its known inputs. Unless `measured` is
   null, it holds that step's true outputs (NAN if missing), which the state then goes on from.
   To look ahead without losing your place, step a copy of the state. */"""


def describe(model: FittedForecaster) -> Description:
    """The encoder in front of a stand-in network, which the true members then replace."""
    encoder = model.encoder
    order = np.r_[dense_layout(encoder)[1], encoder.n_dense : model.features.n_dense]
    if not encoder.blocks:  # nothing is known ahead, but C needs an input: one that is ignored
        encoder = Encoder.standardising(None, *np.array([[0], [1], [0], [1]]))
    curves, categories = (tuple((n, 1) for n in ns) for ns in (encoder.n_knots, encoder.n_levels))
    stage = InputStage(encoder.n_dense + encoder.n_sparse, curves, categories)
    history = model.history
    finest = np.argmax(abs(history.centres) / history.scales, axis=0), range(len(model.unit))
    head = Regression(history.centres[finest], history.scales[finest], Loss("huber"), False)
    stand_in = Member(Network([stage, head.n_outputs]))
    description = Description(FittedModel(Ensemble(encoder, [stand_in]), head))
    description.n_dense = len(order)
    description.members = [folded(Member(member.network), order) for member in model.members]
    return description


class StepInterface(Interface):
    """`members` are the lines of the state struct."""

    entry = "step"
    members: list[str]

    @property
    def signature(self) -> str:
        outputs = f"const {self.type} *measured, {self.type} out[{self.n_values}]"
        return f"void {self.prefix}_step({self.parameters}, {outputs})"

    def header(self, missing: str, macros: list[str], declarations: list[str]) -> str:
        state = [*block("typedef struct", self.members)[:-1], f"}} {self.prefix}_state;"]
        return super().header(missing, [*macros, *state], [*declarations, STEPS])

    def before_calls(self) -> list[str]:
        return [f"static {self.prefix}_state state;", f"{self.prefix}_start(&state, 0);"]

    def call(self) -> list[str]:
        *lines, call = super().call()
        return [*lines, call.replace("(", "(&state, ", 1).replace("values)", "0, values)")]


class ForecasterProgram(FloatProgram):
    """`run` leaves each member's next outputs in the state, and the step function mixes them."""

    def __init__(
        self, model: FittedForecaster, description: Description, prefix: str, samples: Samples
    ) -> None:
        self.model = model
        # Rows far out of range would drive the run to its limits, where rounding decides.
        numbers = samples.numbers.copy()
        encoder = description.ensemble.encoder
        used = description.places[encoder.number_columns]
        numbers[:, used] = numbers[:, used].clip(*training_range(encoder))
        super().__init__(description, prefix, samples._replace(numbers=numbers))

    def write(self) -> None:
        model = self.model
        features = model.features
        lags = features.lags
        history = model.history
        prefix = self.interface.prefix
        self.interface = interface = StepInterface(self.description, prefix, self.number)
        interface.parameters = f"{prefix}_state *state, {interface.parameters}"
        interface.arguments = "state, in"
        n_members = len(model.members)
        k = len(model.unit)
        m = len(features.lagged)
        interface.members = [
            f"float outputs[{n_members}][{lags.count * k}]; /* each member's own, newest first */",
            f"float inputs[{lags.count * m or 1}];",
            f"float next[{n_members}][{k}];",
            "int32_t series, ahead, empty;",
        ]
        self.code.routines += read_routines(
            "forecaster.c",
            n_lags=lags.count,
            n_windows=len(lags.windows),
            n_outputs=k,
            n_horizons=len(model.mixing),
            season=(*lags.seasons, 1)[0],
            spread=literal(np.float32(lags.spread)),
        )
        table = self.code.table
        table("edges", lags.edges, np.int32)
        table("carries", np.ravel([member.carry[::-1] for member in model.members]), self.real)
        table("mixing", model.mixing.T.ravel(), self.real)
        table("centres", history.centres.ravel(), self.number)
        table("scales", history.scales.ravel(), self.number)
        super().write()
        start = ["state->series = series;", "state->ahead = state->empty = 0;"]
        for past, copies in ((history.outputs, n_members), (history.inputs, 0)):
            if size := past[0].size:
                name = "outputs" if copies else "inputs"
                table(f"last_{name}", past[:, ::-1].ravel(), self.real)
                value = f"last_{name}[series * {size} + i]"
                own = [
                    f"for (int j = 0; j < {copies}; j++)",
                    f"    state->outputs[j][i] = {value};",
                ]
                start += loop(size, *own if copies else [f"state->inputs[i] = {value};"])
        self._declare("start", ", int32_t series", start)
        self._declare("forget", "", ["state->empty = 1;"])

    def _declare(self, name: str, parameters: str, body: list[str]) -> None:
        prefix = self.interface.prefix
        signature = f"void {prefix}_{name}({prefix}_state *state{parameters})"
        self.code.function(signature, body)
        self.declarations.append(f"/* {CONTRACTS[name]} */\n{signature};")

    def macros(self) -> list[str]:
        macro = self.interface.macro
        lines = [f"#define {macro('n_lags')} {self.model.features.lags.count}"]
        for i, name in enumerate(filter(None, self.model.history.names)):
            lines += [f"#define {macro('start_' + word(name, str(i)))} {i} /* {quoted(name)} */"]
        return lines

    @property
    def state_bytes(self) -> int:
        history = self.model.history
        n_kept = len(self.model.members) * history.outputs[0].size + history.inputs[0].size
        return 4 * (n_kept + self.model.mixing.shape[1] * len(self.model.unit) + 3)

    def layer(self, name: str, member: int, index: int) -> list[str]:
        features = self.model.features
        k = len(features.floors)
        before = self._read_inputs() if member == index == 0 else []
        if index == 0:
            taps = f"u + {features.n_dense - len(features.lags.edges) * k} + i"
            past = f"state->outputs[{member}] + i, edges, carries + {member * features.lags.count}"
            before += loop(k, f"logits[i] = read_past({past}, {taps});")
        lines = before + super().layer(name, member, index)
        if index + 1 == len(self.description.members[member].layers):
            limits = self.code.each(
                "limit", self.number, low=features.limits[0], high=features.limits[1]
            )
            lines += loop(k, f"state->next[{member}][i] = (real)within(logits[i], {limits});")
        return lines

    def _read_inputs(self) -> list[str]:
        features = self.model.features
        encoder = self.model.encoder
        slots = np.argsort(dense_layout(encoder)[1])
        lines = ["(void)positions;"] * bool(encoder.n_knots) + ["(void)levels;"] * bool(
            encoder.n_levels
        )
        for slot, ceiling in zip(slots[features.trends], features.ceilings, strict=True):
            lines += [f"u[{slot}] = least(u[{slot}], {literal(ceiling)});"]
        if not (m := len(features.lagged)):
            return lines
        now = f"u[{self.code.each('lagged', slot=slots[features.lagged])}]"
        window = f"window(state->inputs + i, {m}, edges[j], edges[j + 1])"
        return lines + loop(
            m,
            f"if (state->empty) push(state->inputs + i, {m}, {now}, 1);",
            f"for (int j = 0; j < {features.lags.n_input_windows}; j++)",
            f"    u[{encoder.n_dense} + j * {m} + i] = {window};",
            f"push(state->inputs + i, {m}, {now}, 0);",
        )

    def _answer(self) -> list[str]:
        model = self.model
        k = len(model.unit)
        f = "f" * (self.number == np.float32)
        floor = self.code.each("output", self.number, floor=model.features.floors)
        low, high = model.bounds.clip(np.finfo(self.number).min, np.finfo(self.number).max)
        each_member = f"for (int j = 0; j < {len(model.members)}; j++)"
        step = loop(
            k,
            f"const number centre = centres[state->series * {k} + i];",
            f"const number scale = scales[state->series * {k} + i];",
            f"const number smallest = {floor}; /* above 0 if logarithms are taken */",
            "number y = 0;",
            each_member,
            "    y += weight_at(mixing, j, state->ahead) * state->next[j][i];",
            f"y = smallest > 0 ? exp{f}(y * scale + centre) : y * scale + centre;",
            f"out[i] = within(y, {self.code.each('output', self.number, low=low, high=high)});",
            "y = measured ? measured[i] : NAN;",
            f"y = smallest > 0 ? log{f}(y < smallest ? smallest : y) : y;",
            "known &= !isnan(y);",
            each_member,
            f"    push(state->outputs[j] + i, {k},",
            "         isnan(y) ? state->next[j][i] : (real)((y - centre) / scale), state->empty);",
        )
        ahead = "state->ahead += state->ahead < INT32_MAX;"
        return ["int known = 1;", ahead, *step, "state->ahead *= !known;", "state->empty = 0;"]

    def check(self, found: Answers, runner: str) -> tuple[float, int]:
        """The samples are one free run, from the end of the first series."""
        model = self.model
        n_lags = model.features.lags.count
        rows = np.arange(len(found.values))
        ends = np.array([[n_lags], [n_lags + rows[-1]]])
        grid = Grid(n_lags + rows, np.r_[[0] * n_lags, rows], np.zeros(ends[1] + 1, int), *ends)
        parsed = self.description.parsed(self.samples)
        if not model.encoder.blocks:
            parsed = model.encoder.parse(np.zeros((len(rows), model.encoder.n_columns)))
        z = model.run(parsed, grid, model.history, np.zeros(1, int))
        expected = model.in_units(z, model.history, 0 * rows)
        spread = expected.std(axis=0) + 0.01 * abs(expected).max(axis=0) + 1e-30
        difference = float((abs(found.values - expected) / spread).max())
        if not difference <= TOLERANCE:
            raise ExportError(
                f"under {runner} a free run differs from the model's by {difference:.2g} of its "
                "spread, as a chaotic one may; nothing was written (check=False skips this)"
            )
        return difference, len(rows)
