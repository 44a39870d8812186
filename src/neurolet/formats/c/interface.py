"""The C header, and the code on each side of it that reads and fills the input struct."""

from typing import Any

import numpy as np

import neurolet
from neurolet.estimators.targets import Classes, Numbers
from neurolet.formats.c.code import block, loop, plus
from neurolet.formats.c.text import Names, c_type, quoted, word
from neurolet.formats.description import Description, Input
from neurolet.io.kinds import BOOLEAN, DATE


class Interface:
    """Every public name. `number` is the type of the numbers that go in and come out."""

    def __init__(self, description: Description, prefix: str, number: Any) -> None:
        self.description = description
        self.prefix = prefix
        self.number = np.dtype(number)
        self.type = c_type(number)
        self.target = description.target
        self._public = Names()
        fields = Names()
        self.guard = self.macro("model_h")
        self.n_values = self.macro(f"n_{self._values_are}")
        self.is_array = len(description.inputs) == 1 and description.inputs[0].name == "X"
        self.is_array &= description.inputs[0].width is not None
        self.n_inputs = self.macro("n_inputs")
        self.fields = {}
        for position, item in enumerate(description.inputs):
            name = word(item.name, f"column_{position}")
            self.fields[item.name] = fields.take(f"column_{name}" if name[0].isdigit() else name)
        self.categories = [item for item in description.inputs if item.is_code and item.column]
        self.enums = {item.name: self._enum_name(item) for item in self.categories}
        self.returns_class = isinstance(self.target, Classes) and not self.target.multilabel
        self.returns_value = isinstance(self.target, Numbers) and self.target.flat

    def macro(self, name: str) -> str:
        return self._public.take(f"{self.prefix}_{name}".upper())

    def _enum_name(self, item: Input) -> str:
        return self._public.take(f"{self.prefix}_{self.fields[item.name].rstrip('_')}_level")

    @property
    def _values_are(self) -> str:
        return "classes" if isinstance(self.target, Classes) else "outputs"

    @property
    def labels_are_codes(self) -> bool:
        """Small whole labels stand for themselves, so that class 7 is 7 in C too."""
        assert isinstance(self.target, Classes)
        labels = self.target.labels
        return labels.dtype.kind in "biuf" and bool((abs(labels.astype(float)) < 2**15).all())

    @property
    def class_codes(self) -> np.ndarray:
        """What the function returns for each class."""
        assert isinstance(self.target, Classes)
        labels = self.target.labels
        return labels.astype(int) if self.labels_are_codes else np.arange(len(labels))

    @property
    def class_names(self) -> list[str]:
        assert isinstance(self.target, Classes)
        return [str(label) for label in self.target.labels.tolist()]

    @property
    def parameter(self) -> str:
        if self.is_array:
            return f"const {self.type} in[{self.n_inputs}]"
        return f"const {self.prefix}_input *in"

    @property
    def signature(self) -> str:
        start = f"{self.prefix}_predict({self.parameter}"
        values = f"[{self.n_values}]"
        if self.returns_value:
            return f"{self.type} {start})"
        if self.returns_class:
            return f"int {start}, {self.type} probabilities{values})"
        if isinstance(self.target, Classes):
            return f"void {start}, {self.type} probabilities{values}, uint8_t labels{values})"
        return f"void {start}, {self.type} out{values})"

    @property
    def banner(self) -> str:
        return f"/* A neural network, exported by neurolet {neurolet.__version__}. */\n"

    def header(self, gap: str, macros: list[str], prototypes: list[str]) -> str:
        """`gap` says how to give a missing number."""
        counts = [f"#define {self.n_values} {self.description.n_values}"]
        counts += [f"#define {self.n_inputs} {self.description.inputs[0].width}"] * self.is_array
        gaps = [f"/* A missing number is {gap}. */"] * (self.target is not None)
        parts = [
            [self.banner + f"#ifndef {self.guard}", f"#define {self.guard}"],
            ["#include <stdint.h>"],
            ["#ifdef __cplusplus", 'extern "C" {', "#endif"],
            counts,
            macros,
            *map(self._levels, self.categories),
            self._classes() if self.returns_class else [],
            gaps + ([] if self.is_array else self._struct()),
            [f"/* {self._contract} */", f"{self.signature};"],
            *([prototype] for prototype in prototypes),
            ["#ifdef __cplusplus", "}", "#endif"],
            ["#endif"],
        ]
        return "\n\n".join("\n".join(part) for part in parts if part) + "\n"

    @property
    def _contract(self) -> str:
        if self.returns_class:
            return (
                "Returns the class. Unless it is null, `probabilities` gets each one's, in order."
            )
        if isinstance(self.target, Classes):
            return "Gives each label's probability, and a 1 where the label applies."
        return "The prediction for one row."

    def _levels(self, item: Input) -> list[str]:
        assert item.column is not None
        stem = self.fields[item.name].rstrip("_")
        levels = item.column.levels
        other = self.macro(f"{stem}_other")
        gap = self.macro(f"{stem}_missing")
        members = [(other, 0, "any other text"), (gap, item.column.code_of(""), "no value")]
        members += [
            (self.macro(f"{stem}_{word(level, f'level_{code}')}"), code, quoted(level))
            for code, level in enumerate(levels, 1)
            if level
        ]
        return _enum(self.enums[item.name], members)

    def _classes(self) -> list[str]:
        members = []
        for code, name in zip(self.class_codes.tolist(), self.class_names, strict=True):
            stem = "minus_" * (code < 0) + word(name.removesuffix(".0"), str(code))
            members.append((self.macro(f"class_{stem}"), code, quoted(name)))
        return _enum(f"{self.prefix}_class", members)

    def _struct(self) -> list[str]:
        notes = {BOOLEAN: ": 0 or 1", DATE: ": seconds since 1970, UTC"}
        lines = []
        for item in self.description.inputs:
            field = self.fields[item.name] + (f"[{item.width}]" if item.width else "")
            note = quoted(item.name) + notes.get(item.kind, "")
            lines.append(f"    {self._type_of(item)} {field}; /* {note} */")
        return ["typedef struct {", *lines, f"}} {self.prefix}_input;"]

    def _type_of(self, item: Input) -> str:
        if item.name in self.enums:
            return f"enum {self.enums[item.name]}"
        return "int32_t" if item.is_code else self.type

    def gather(self) -> list[str]:
        """Statements that put the input's numbers in `x`, with room for cycles, and `codes`."""
        if self.is_array:
            return [f"const {self.type} *x = in;"]
        n_numbers = self.description.count(False) + len(self.description.cycles)
        n_codes = self.description.count(True)
        lines = [f"{self.type} x[{n_numbers}];"] * bool(n_numbers)
        lines += [f"int32_t codes[{n_codes}];"] * bool(n_codes)
        return lines + self._copies("{array}[{place}] = in->{field};")

    def call(self) -> list[str]:
        """Statements that predict from `x` and `codes` into new `values` and `decisions`."""
        n_values = self.description.n_values
        name = f"{self.prefix}_predict"
        lines = [f"{self.type} values[{n_values}];"]
        if self.is_array:
            lines += [f"{self.type} in[{self.n_inputs}];", *self._copies("in[i] = x[{place}];")]
        else:
            lines += [f"{self.prefix}_input in;"]
            lines += self._copies("in.{field} = ({type}){array}[{place}];")
        row = "in" if self.is_array else "&in"
        if self.returns_value:
            return [*lines, f"values[0] = {name}({row});"]
        if self.returns_class:
            return [*lines, "int decisions[1];", f"decisions[0] = {name}({row}, values);"]
        if isinstance(self.target, Classes):
            return [*lines, f"uint8_t decisions[{n_values}];", f"{name}({row}, values, decisions);"]
        return [*lines, f"{name}({row}, values);"]

    def _copies(self, statement: str) -> list[str]:
        lines = []
        for array in ("x", "codes"):
            for item, start in self.description.places(codes=array == "codes"):
                field = self.fields[item.name] + "[i]" * bool(item.width)
                place = plus(start) if item.width else start
                line = statement.format(
                    array=array, place=place, field=field, type=self._type_of(item)
                )
                lines += loop(item.width, line) if item.width else [line]
        return lines


def _enum(name: str, members: list[tuple[str, int, str]]) -> list[str]:
    *lines, _ = block(f"enum {name}", (f"{m} = {code}, /* {note} */" for m, code, note in members))
    return [*lines[:-1], lines[-1].replace(", /*", " /*", 1), "};"]
