"""The C functions beside the prediction: class names, levels from text, and the self-test.

Each adds its code to a program and returns its lines for the header. Text is stored as numbered
bytes, which need no escaping and, unlike pointers, no relocation at start-up.
"""

import numpy as np

from neurolet.formats.c.code import block, loop
from neurolet.formats.c.program import Program
from neurolet.formats.c.text import c_type, narrowest
from neurolet.formats.description import Rows

N_TEST_CASES = 16

_FIND = """
/* A binary search of sorted texts that each end in 0: the place of `text`, or -1. */
static int32_t find(const char *text, TABLE uint8_t *texts, TABLE START *starts, int32_t n)
{
    text = text ? text : "";
    int32_t low = 0, high = n;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        TABLE uint8_t *known = texts + starts[middle];
        const char *given = text;
        for (; *known && *known == (uint8_t)*given; known++)
            given++;
        if (*known == (uint8_t)*given)
            return middle;
        if (*known < (uint8_t)*given)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}
"""


def _packed(texts: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    starts = np.cumsum([0, *(len(text) + 1 for text in texts[:-1])])
    return np.frombuffer(b"".join(text + b"\0" for text in texts), np.uint8), starts


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def add_class_names(program: Program) -> list[str]:
    interface = program.interface
    code = program.code
    if not interface.returns_class or interface.labels_are_codes:
        return []
    texts, starts = _packed([_utf8(name) for name in interface.class_names])
    texts_name = code.table("class_texts", texts, qualifier="const")
    name = f"(const char *){texts_name} + {code.table('class_starts', starts)}[i]"
    signature = f"const char *{interface.prefix}_class_name(int i)"
    code.function(signature, [f'return i >= 0 && i < {len(starts)} ? {name} : "";'])
    return [f"/* A class's label, in UTF-8. */\n{signature};"]


def add_level_finders(program: Program) -> list[str]:
    interface = program.interface
    code = program.code
    prototypes = []
    spellings = [
        {_utf8(text): level for text, level in item.spellings.items() if "\0" not in text}
        for item in interface.categories
    ]
    start = narrowest([0, *(sum(map(len, found)) + len(found) for found in spellings)]).dtype
    code.routines["find"] = _FIND.replace("START", c_type(start))
    for n, (item, found) in enumerate(zip(interface.categories, spellings, strict=True)):
        keys = sorted(found)
        texts, starts = _packed(keys)
        tables = f"{code.table(f'texts{n}', texts)}, {code.table(f'starts{n}', starts, start)}"
        levels = code.table(f"levels{n}", [found[key] for key in keys])
        enum = interface.enums[item.name]
        signature = f"enum {enum} {enum}_of(const char *text)"
        search = f"const int32_t i = find(text, {tables}, {len(keys)});"
        code.function(signature, [search, f"return (enum {enum})(i < 0 ? 0 : {levels}[i]);"])
        prototypes.append(f"{signature};")
    comment = "/* A level from its UTF-8 text. Empty or null is missing. */"
    return ["\n".join([comment, *prototypes])] if prototypes else []


def add_self_test(program: Program, rows: Rows) -> list[str]:
    """`rows` should be made up: they are written into the source."""
    interface = program.interface
    code = program.code
    description = program.description
    rows, expected, slack = program.test_cases(rows, N_TEST_CASES)

    def row_of(name: str, matrix: np.ndarray, dtype: np.dtype | None = None) -> list[str]:
        if not matrix.size:
            return []
        table = code.table(f"test_{name}", matrix, dtype)
        kind = c_type(dtype or narrowest(matrix).dtype)
        return [f"TABLE {kind} *{name} = {table} + row * {matrix.shape[1]};"]

    decisions = (
        interface.class_codes[expected.decisions] if interface.returns_class else expected.decisions
    )
    close = "values[i] >= wanted[i] - slack[i] && values[i] <= wanted[i] + slack[i]"
    case = [
        *row_of("x", program.inputs(rows), interface.number),
        *row_of("codes", rows.codes),
        *row_of("wanted", expected.values, interface.number),
        *row_of("slack", slack, interface.number),
        *row_of("decided", decisions),
        *interface.call(),
        *loop(description.n_values, f"wrong += !({close});"),
        *loop(description.n_decisions, "wrong += decisions[i] != decided[i];"),
    ]
    signature = f"int {interface.prefix}_self_test(void)"
    cases = block(f"for (int row = 0; row < {len(slack)}; row++)", case)
    code.function(signature, ["int wrong = 0;", *cases, "return wrong;"])
    return [f"/* Returns how many answers to {len(slack)} made-up rows are wrong. */\n{signature};"]
