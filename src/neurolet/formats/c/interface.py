"""The C header, and the code on each side of it that reads and fills the input struct."""

import numpy as np
from numpy.typing import DTypeLike

import neurolet
from neurolet.encoding.lagged import Lagged
from neurolet.formats.c.code import loop, plus
from neurolet.formats.c.text import Names, c_type, quoted, word
from neurolet.formats.description import Description, Input
from neurolet.io.column import Column
from neurolet.io.kinds import BOOLEAN, DATE

BANNER = f"/* A neural network, exported by neurolet {neurolet.__version__}. */"


def _note(column: Column) -> str:
    date = f": seconds since 1970 by the clock, in the zone {quoted(column.spelling.zone)}"
    return {BOOLEAN: ": 0 or 1", DATE: date}.get(column.kind, "")


class Interface:
    """Every public name. `number` is the type of the numbers that go in and come out."""

    entry = "predict"

    def __init__(self, description: Description, prefix: str, number: DTypeLike) -> None:
        self.description = description
        self.output = output = description.output
        self.prefix = prefix
        self.number = np.dtype(number)
        self.type = c_type(number)
        self._public = Names()
        self.guard = self.macro("model_h")
        self.n_values = self.macro("n_classes" if output.name == "probabilities" else "n_outputs")
        self.n_inputs = self.macro("n_inputs")
        self.fields: dict[str, str] = {}
        fields = Names()
        for position, item in enumerate(description.inputs):
            name = word(item.name, f"column_{position}")
            self.fields[item.name] = fields.take(f"column_{name}" if name[0].isdigit() else name)
        self.enums = {
            item.name: self._public.take(f"{prefix}_{self.stem(item.name)}_level")
            for item in description.categories
            if item.text is None
        }
        labels = np.empty(0) if output.labels is None else output.labels
        # Small whole labels stand for themselves, so that class 7 is 7 in C too.
        self.labels_are_codes = labels.dtype.kind in "biuf" and all(abs(labels * 1.0) < 2**15)
        self.class_codes = labels.astype(int) if self.labels_are_codes else np.arange(len(labels))
        self.class_names = [str(label) for label in labels.tolist()]
        array = f"const {self.type} in[{self.n_inputs}]"
        self.parameters = array if description.is_array else f"const {prefix}_input *in"
        self.arguments = "in"
        self.lags = description.layout.block(Lagged)
        if self.lags:
            self.parameters = f"{prefix}_state *state, {self.parameters}"
            self.arguments = "state, in"

    def macro(self, name: str) -> str:
        return self._public.take(f"{self.prefix}_{name}".upper())

    def stem(self, name: str) -> str:
        return self.fields[name].rstrip("_")

    @property
    def signature(self) -> str:
        start = f"{self.prefix}_{self.entry}({self.parameters}"
        size = f"[{self.n_values}]"
        if self.class_names:
            return f"int {start}, {self.type} {self.output.name}{size})"
        if self.output.flat:
            return f"{self.type} {start})"
        if self.output.n_decisions:
            return f"void {start}, {self.type} probabilities{size}, uint8_t labels{size})"
        return f"void {start}, {self.type} out{size})"

    def header(self, missing: str, macros: list[str], declarations: list[str]) -> str:
        """`missing` says how to give a missing number."""
        description = self.description
        contract = "The prediction for one row."
        if self.output.pooled:
            contract = "Returns -1 for an outlier, or else 1. `score` may be null."
        elif self.class_names:
            contract = "Returns the class. `probabilities`, unless null, gets each one's in order."
        elif self.output.n_decisions:
            contract = "Gives each label's probability, and a 1 where the label applies."
        n_inputs = f"#define {self.n_inputs} {description.n_numbers}"
        parts = [
            [BANNER, f"#ifndef {self.guard}", f"#define {self.guard}"],
            ["#include <stdint.h>"],
            ["#ifdef __cplusplus", 'extern "C" {', "#endif"],
            [f"#define {self.n_values} {self.output.n_values}", *[n_inputs] * description.is_array],
            macros,
            *(
                self._levels(i.column)
                for i in description.inputs
                if i.column and i.name in self.enums
            ),
            self._classes() if self.class_names and not self.output.pooled else [],
            [f"/* A missing number is {missing}. */"] * bool(description.head),
            [] if description.is_array else self._struct(),
            self._state() if self.lags else [],
            [f"/* {contract} */", f"{self.signature};"],
            *([text] for text in declarations),
            ["#ifdef __cplusplus", "}", "#endif"],
            ["#endif"],
        ]
        return "\n\n".join("\n".join(part) for part in parts if part) + "\n"

    def _levels(self, column: Column) -> list[str]:
        members = [("other", 0, "any other text"), ("missing", column.code_of(""), "no value")]
        levels = enumerate(column.levels, 1)
        members += [(word(t, f"level_{code}"), code, quoted(t)) for code, t in levels if t]
        return self._enum(self.enums[column.name], self.stem(column.name), members)

    def _classes(self) -> list[str]:
        members = [
            ("minus_" * (code < 0) + word(name.removesuffix(".0"), str(code)), code, quoted(name))
            for code, name in zip(self.class_codes.tolist(), self.class_names, strict=True)
        ]
        return self._enum(f"{self.prefix}_class", "class", members)

    def _enum(self, name: str, stem: str, members: list[tuple[str, int, str]]) -> list[str]:
        lines = [f"    {self.macro(f'{stem}_{m}')} = {n}, /* {note} */" for m, n, note in members]
        return [f"enum {name} {{", *lines[:-1], lines[-1].replace(", /*", " /*", 1), "};"]

    def _struct(self) -> list[str]:
        lines = []
        for item in self.description.inputs:
            field = self.fields[item.name] + f"[{item.width}]" * bool(item.width)
            note = quoted(item.name) + (_note(item.column) if item.column else "")
            note += ": UTF-8" * (item.text is not None)
            lines.append(f"    {self._type_of(item)} {field}; /* {note} */")
        return ["typedef struct {", *lines, f"}} {self.prefix}_input;"]

    def _state(self) -> list[str]:
        earlier = f"{self.type} earlier[{self.lags.lags.max()}][{self.description.n_numbers}];"
        comment = "/* The rows before. Set it to zeros at the start of each series. */"
        return [comment, f"typedef struct {{ int started; {earlier} }} {self.prefix}_state;"]

    def _type_of(self, item: Input) -> str:
        if item.text is not None:
            return "const char *"
        if item.name in self.enums:
            return f"enum {self.enums[item.name]}"
        return "int32_t" if item.part == "codes" else self.type

    def field(self, part: str, place: int) -> str:
        """One of the input's numbers or codes."""
        if self.description.is_array:
            return f"in[{place}]"
        name = next(i.name for i in self.description.inputs if (i.part, i.start) == (part, place))
        return f"in->{self.fields[name]}"

    def gather(self) -> list[str]:
        """Statements that put the input in the arrays `numbers` and `codes`."""
        description = self.description
        if description.is_array:
            return [f"const {self.type} *numbers = in;"]
        lines = [f"{self.type} numbers[{description.n_numbers}];"] * bool(description.n_numbers)
        lines += [f"int32_t codes[{description.n_codes}];"] * bool(description.n_codes)
        lines += ["(void)codes;"] * bool(description.texts)  # a shrunk model may read only words
        return lines + self._copies("{cell} = in->{field};", "/* {field} is read as text. */")

    def before_calls(self) -> list[str]:
        return [f"{self.prefix}_state state = {{0, {{{{0}}}}}};"] * bool(self.lags)

    def call(self) -> list[str]:
        """Statements that predict from `numbers` and `codes` into new `values` and `decisions`.

        Each text is taken from `texts`, which moves past its closing 0.
        """
        n_values = self.output.n_values
        lines = [f"{self.type} values[{n_values}];"]
        call = f"{self.prefix}_{self.entry}({'&state, ' * bool(self.lags)}"
        call += "numbers" if self.description.is_array else "&in"
        if not self.description.is_array:
            lines += [f"{self.prefix}_input in;"]
            text = "for (in.{field} = texts; *texts++;) {{}} (void)codes;"
            lines += self._copies("in.{field} = ({type}){cell};", text)
        if self.class_names:
            return [*lines, f"const int decisions[1] = {{{call}, values)}};"]
        if self.output.flat:
            return [*lines, f"values[0] = {call});"]
        if self.output.n_decisions:
            return [*lines, f"uint8_t decisions[{n_values}];", f"{call}, values, decisions);"]
        return [*lines, f"{call}, values);"]

    def _copies(self, statement: str, for_text: str) -> list[str]:
        lines = []
        for item in self.description.inputs:
            field = self.fields[item.name] + "[i]" * bool(item.width)
            cell = f"{item.part}[{plus(item.start) if item.width else item.start}]"
            form = statement if item.text is None else for_text
            line = form.format(cell=cell, field=field, type=self._type_of(item))
            lines += loop(item.width, line) if item.width else [line]
        return lines
