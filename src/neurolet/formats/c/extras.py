"""The C functions beside the prediction: class names, levels from text, and the self-test."""

import numpy as np

from neurolet.formats.c.code import block, loop
from neurolet.formats.c.program import Program
from neurolet.formats.c.strings import add_level_finder, packed
from neurolet.formats.c.text import c_type, narrowest

N_TEST_CASES = 16


def add_class_names(program: Program) -> None:
    interface = program.interface
    code = program.code
    if interface.labels_are_codes:
        return
    texts, starts = packed(interface.class_names)
    table = code.table("class_texts", texts, kept="const")
    name = f"(const char *){table} + {code.table('class_starts', starts)}[i]"
    signature = f"const char *{interface.prefix}_class_name(int i)"
    code.function(signature, [f'return i >= 0 && i < {len(starts)} ? {name} : "";'])
    program.declarations.append(f"/* A class's label, in UTF-8. */\n{signature};")


def add_level_finders(program: Program) -> None:
    lines = []
    for item in program.description.categories:
        if enum := program.interface.enums.get(item.name):
            finder = add_level_finder(program.code, item)
            signature = f"enum {enum} {enum}_of(const char *text)"
            program.code.function(signature, [f"return (enum {enum}){finder}(text);"])
            lines.append(f"{signature};")
    comment = "/* A level from its UTF-8 text. Empty or null is missing. */"
    program.declarations += ["\n".join([comment, *lines])] * bool(lines)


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
    start = ["int wrong = 0;", *interface.before_calls()]
    if len(texts := packed(program.samples.texts[rows].flat)[0]):
        table = program.code.table("test_texts", texts, kept="const")
        start.append(f"const char *texts = (const char *){table};")
    program.code.function(signature, [*start, *cases, "return wrong;"])
    comment = f"/* Returns how many answers to {len(rows)} made-up rows are wrong. */"
    program.declarations.append(f"{comment}\n{signature};")
