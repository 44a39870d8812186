"""Text as C data. Numbered bytes need no escaping and, unlike pointers, no relocation."""

from collections.abc import Iterable

import numpy as np

from neurolet.formats.c.code import Code
from neurolet.formats.c.text import c_type
from neurolet.formats.description import Input
from neurolet.formats.levels import Levels


def packed(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """The texts' UTF-8, each closed by a 0, and where each starts."""
    closed = [_utf8(text) + b"\0" for text in texts]
    starts = np.cumsum([0, *map(len, closed[:-1])])
    return np.frombuffer(b"".join(closed), np.uint8), starts


def add_level_finder(code: Code, item: Input) -> str:
    """Add a function from a category's text to its code, and return its name."""
    assert item.column is not None
    name = f"level{item.start}"
    body = ["int32_t i;"]
    for kind, codes in Levels.of(item.column)._asdict().items():
        if not (keys := sorted((key for key in codes if "\0" not in key), key=_utf8)):
            continue
        texts, starts = packed(keys)
        dtype = np.promote_types(np.min_scalar_type(len(texts)), np.uint16)
        tables = (
            code.table(f"{name}_{kind}", texts),
            code.table(f"{name}_{kind}_starts", starts, dtype),
        )
        levels = code.table(f"{name}_{kind}_codes", [codes[key] for key in keys])
        for looseness in (0, 1) if kind == "exact" else (2,):
            found = f"find_{c_type(dtype)}(text, {looseness}, {', '.join(tables)}, {len(keys)})"
            body += [f"if ((i = {found}) > 0)", f"    return {levels}[i - 1];"]
    code.function(f"static int32_t {name}(const char *text)", [*body, "return 0;"])
    return name


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
