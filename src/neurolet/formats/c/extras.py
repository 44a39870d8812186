"""The C functions beside the prediction: class names, levels from text, and the self-test.

Each adds its code to a program and its declarations to the header. Text is stored as numbered
bytes, which need no escaping and, unlike pointers, no relocation at start-up.
"""

import numpy as np

from neurolet.formats.c.code import block, loop
from neurolet.formats.c.program import Program
from neurolet.formats.c.text import c_type, narrowest
from neurolet.formats.description import spellings

N_TEST_CASES = 16


def _packed(texts: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    starts = np.cumsum([0, *(len(text) + 1 for text in texts[:-1])])
    return np.frombuffer(b"".join(text + b"\0" for text in texts), np.uint8), starts


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def add_class_names(program: Program) -> None:
    interface = program.interface
    code = program.code
    if interface.labels_are_codes:
        return
    texts, starts = _packed([_utf8(name) for name in interface.class_names])
    table = code.table("class_texts", texts, kept="const")
    name = f"(const char *){table} + {code.table('class_starts', starts)}[i]"
    signature = f"const char *{interface.prefix}_class_name(int i)"
    code.function(signature, [f'return i >= 0 && i < {len(starts)} ? {name} : "";'])
    program.declarations.append(f"/* A class's label, in UTF-8. */\n{signature};")


def add_level_finders(program: Program) -> None:
    code = program.code
    known = [
        {_utf8(text): level for text, level in spellings(column).items() if "\0" not in text}
        for column in program.description.categories
    ]
    if not known:
        return
    start = narrowest([sum(map(len, found)) + len(found) for found in known]).dtype
    program.opening.append(f"typedef {c_type(start)} text_start;")
    lines = ["/* A level from its UTF-8 text. Empty or null is missing. */"]
    for n, (enum, found) in enumerate(zip(program.interface.enums.values(), known, strict=True)):
        keys = sorted(found)
        texts, starts = _packed(keys)
        tables = f"{code.table(f'texts{n}', texts)}, {code.table(f'starts{n}', starts, start)}"
        levels = code.table(f"levels{n}", [found[key] for key in keys])
        signature = f"enum {enum} {enum}_of(const char *text)"
        search = f"const int32_t i = find(text, {tables}, {len(keys)});"
        code.function(signature, [search, f"return (enum {enum})(i < 0 ? 0 : {levels}[i]);"])
        lines.append(f"{signature};")
    program.declarations.append("\n".join(lines))


def add_self_test(program: Program, n_made_up: int) -> None:
    """Only made-up rows are used, since they are written into the source."""
    interface = program.interface
    output = program.description.output
    rows, expected, slack = program.test_cases(n_made_up, N_TEST_CASES)

    def row_of(name: str, matrix: np.ndarray, dtype: np.dtype | None = None) -> list[str]:
        if not matrix.size:
            return []
        table = program.code.table(f"test_{name}", matrix, dtype)
        kind = c_type(dtype or narrowest(matrix).dtype)
        return [f"TABLE {kind} *{name} = {table} + row * {matrix.shape[1]};"]

    numbers = program.numbers[rows]
    width = numbers.shape[1]
    decided = interface.class_codes[expected.decisions * 1] if interface.class_names else None
    close = "values[i] >= wanted[i] - slack[i] && values[i] <= wanted[i] + slack[i]"
    case = [
        # Some compilers' NAN is no constant, and so cannot be in a table.
        *row_of("present", np.nan_to_num(numbers), interface.number),
        *row_of("missing", np.isnan(numbers)),
        *[f"{interface.type} numbers[{width}];"] * bool(width),
        *loop(width, f"numbers[i] = missing[i] ? {program.missing} : present[i];"),
        *row_of("codes", program.samples.codes[rows]),
        *row_of("wanted", expected.values, interface.number),
        *row_of("slack", slack, interface.number),
        *row_of("decided", expected.decisions if decided is None else decided),
        *interface.call(),
        *loop(output.n_values, f"wrong += !({close});"),
        *loop(output.n_decisions, "wrong += decisions[i] != decided[i];"),
    ]
    signature = f"int {interface.prefix}_self_test(void)"
    cases = block(f"for (int row = 0; row < {len(rows)}; row++)", case)
    program.code.function(signature, ["int wrong = 0;", *cases, "return wrong;"])
    comment = f"/* Returns how many answers to {len(rows)} made-up rows are wrong. */"
    program.declarations.append(f"{comment}\n{signature};")
