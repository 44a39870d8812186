"""A C source file under construction: its constant tables, and the routines that it calls."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from neurolet.formats.c.text import c_type, literal, literals, narrowest

TABLE_MACRO = """\
/* On an AVR, constants would otherwise be copied to RAM. */
#if defined(__FLASH) && !defined(__cplusplus) && !defined(__STRICT_ANSI__)
#define TABLE const __flash
#else
#define TABLE const
#endif
"""


class Code:
    """`routines` maps a name to its definition; each may call only those before it."""

    def __init__(self, routines: Mapping[str, str]) -> None:
        self.routines = dict(routines)
        self.table_bytes = 0
        self._tables: list[str] = []
        self._functions: list[str] = []
        self._shared: dict[tuple[str, bytes], str] = {}

    def table(self, name: str, values: Any, dtype: Any = None, qualifier: str = "TABLE") -> str:
        values = narrowest(values) if dtype is None else np.asarray(values, dtype)
        texts = literals(values)
        step = 6 if values.dtype.kind == "f" else 12
        lines = [", ".join(texts[i : i + step]) for i in range(0, len(texts), step)]
        declaration = f"static {qualifier} {c_type(values.dtype)} {name}[{len(texts)}]"
        self._tables.append(declaration + " = {\n    " + ",\n    ".join(lines) + "\n};\n")
        self.table_bytes += values.nbytes
        return name

    def each(self, name: str, values: Any, dtype: Any = None) -> str:
        """An expression for `values[i]`, which has a table only if it needs one."""
        values = narrowest(values) if dtype is None else np.asarray(values, dtype)
        if (values == values[0]).all():
            return literal(values[0])
        if values.dtype.kind != "f" and (np.diff(values.astype(np.int64)) == 1).all():
            return f"({plus(int(values[0]))})" if values[0] else "i"
        key = values.dtype.str, values.tobytes()  # an ensemble's networks share their layout
        if key not in self._shared:
            self._shared[key] = self.table(name, values, values.dtype)
        return f"{self._shared[key]}[i]"

    def function(self, signature: str, body: Iterable[str]) -> None:
        self._functions.append(function(signature, body))

    def text(self, opening: str) -> str:
        used = "".join(self._functions)
        needed: list[str] = []
        for name, definition in reversed(self.routines.items()):
            if re.search(rf"\b{name}\(", used):
                needed.insert(0, definition.strip("\n") + "\n")
                used += definition
        return "\n".join([opening, TABLE_MACRO, *needed, *self._tables, *self._functions])


def function(signature: str, body: Iterable[str]) -> str:
    return "\n".join([signature, *block("", body)]) + "\n"


def block(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in body), "}"]


def loop(count: int, *statements: str) -> list[str]:
    """Statements for each `i` below `count`."""
    head = f"for (int i = 0; i < {count}; i++)"
    if count == 0:
        return []
    return block(head, statements) if len(statements) > 1 else [head, f"    {statements[0]}"]


def plus(offset: int, index: str = "i") -> str:
    return f"{offset} + {index}" if offset else index
