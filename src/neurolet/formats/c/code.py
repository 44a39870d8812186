"""A C source file under construction: its constant tables, and the routines that it calls."""

import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from string import Template

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neurolet.formats.c.text import c_type, literal, literals, narrowest

DEFINED = re.compile(r"^static .*?(\w+\()|^#define (\w+)", re.MULTILINE)


def read_routines(file: str, **constants: object) -> list[str]:
    """The paragraphs of a C file of this package, with each $name filled in."""
    text = files("neurolet.formats.c").joinpath(file).read_text("utf-8")
    return Template(text).substitute(constants).split("\n\n")


class Code:
    """Only the `routines` that are used get written. Each may use only those before it."""

    def __init__(self, routines: Iterable[str]) -> None:
        self.routines = list(dict.fromkeys(routines))
        self.table_bytes = 0
        self._tables: list[str] = []
        self._functions: list[str] = []
        self._shared: dict[tuple[str, bytes], str] = {}

    def table(
        self, name: str, values: ArrayLike, dtype: DTypeLike | None = None, kept: str = "TABLE"
    ) -> str:
        """With no `dtype`, whole numbers get the smallest that holds them."""
        values = narrowest(values) if dtype is None else np.asarray(values, dtype)
        texts = literals(values)
        step = 6 if values.dtype.kind == "f" else 12
        lines = [", ".join(texts[i : i + step]) for i in range(0, len(texts), step)]
        declaration = f"static {kept} {c_type(values.dtype)} {name}[{len(texts)}]"
        self._tables.append(declaration + " = {\n    " + ",\n    ".join(lines) + "\n};\n")
        self.table_bytes += values.nbytes
        return name

    def each(self, stem: str, dtype: DTypeLike | None = None, **arrays: ArrayLike) -> str:
        """Entry i of each array, as arguments. An array has a table only if it needs one."""
        return ", ".join(self._entry(f"{stem}_{k}", v, dtype) for k, v in arrays.items())

    def _entry(self, name: str, values: ArrayLike, dtype: DTypeLike | None) -> str:
        values = narrowest(values) if dtype is None else np.asarray(values, dtype)
        if (values == values[0]).all():
            return literal(values[0])
        if values.dtype.kind != "f" and (np.diff(values.astype(np.int64)) == 1).all():
            return f"({plus(int(values[0]))})" if values[0] else "i"
        key = values.dtype.str, values.tobytes()  # members often share their layout
        if key not in self._shared:
            self._shared[key] = self.table(name, values, values.dtype)
        return f"{self._shared[key]}[i]"

    def function(self, signature: str, body: Iterable[str]) -> None:
        self._functions.append("\n".join(block(signature, body)) + "\n")

    def text(self, opening: str) -> str:
        """The first routine defines TABLE, and the others may read tables."""
        first, *others = self.routines
        used = "".join(self._functions)
        needed: list[str] = []
        for routine in reversed(others):
            names = [re.escape(function or macro) for function, macro in DEFINED.findall(routine)]
            if re.search(rf"\b({'|'.join(names)})", used):
                needed.insert(0, routine.strip("\n") + "\n")
                used += routine
        return "\n".join([opening, first + "\n", *self._tables, *needed, *self._functions])


def unit_routines(kind: str, expressions: Mapping[str, str]) -> list[str]:
    """A function unit_NAME for each activation, of z and, if its expression has one, a gain."""
    return [
        f"static inline {kind} unit_{name}({kind} z{f', {kind} gain' * ('gain' in value)})"
        f" {{ return {value}; }}"
        for name, value in expressions.items()
    ]


def block(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in body), "}"]


def loop(count: int, *statements: str) -> list[str]:
    """Statements for each `i` below `count`."""
    return block(f"for (int i = 0; i < {count}; i++)", statements) if count else []


def plus(offset: int, index: str = "i") -> str:
    return f"{offset} + {index}" if offset else index
