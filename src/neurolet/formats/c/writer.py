"""Putting a program's source and header together, checking them and measuring them."""

import re
from pathlib import Path

import numpy as np

from neurolet.formats import checking
from neurolet.formats.c import extras, toolchain
from neurolet.formats.c.integer_program import IntegerProgram
from neurolet.formats.c.program import Program
from neurolet.formats.c.text import word
from neurolet.formats.c.toolchain import Files
from neurolet.formats.description import Rows


def choose_prefix(path: Path, prefix: str | None) -> str:
    """Also refuses a file name that `#include` cannot hold."""
    if re.search(r"""["'\\?*]""", path.stem) or not path.stem.isprintable():
        raise ValueError(
            f"C cannot include a header named {path.stem + '.h'!r}: choose another name"
        )
    if prefix is None:
        name = word(path.stem, "model")
        return f"model_{name}" if name[0].isdigit() else name
    if not isinstance(prefix, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(f"prefix must be a letter and then letters, digits or _, not {prefix!r}")
    return prefix.rstrip("_")


def assemble(
    program: Program, stem: str, test_rows: Rows | None, from_text: bool
) -> tuple[Files, int]:
    """The files, and the bytes of the constants that a prediction reads."""
    program.write()
    interface = program.interface
    constants = program.code.table_bytes
    prototypes = extras.add_class_names(program)
    prototypes += extras.add_level_finders(program) if from_text else []
    prototypes += [] if test_rows is None else extras.add_self_test(program, test_rows)
    header = interface.header(program.gap, program.macros(), prototypes)
    source = program.code.text(f'{interface.banner}#include "{stem}.h"\n\n{program.opening()}')
    return Files(stem, header, source), constants


def check(
    compiler: list[str], program: Program, files: Files, rows: Rows, self_test: bool
) -> tuple[float, int]:
    """The largest difference, and over how many rows. Integer C must match its twin exactly."""
    found = toolchain.run_here(compiler, program, files, rows, self_test)
    if not isinstance(program, IntegerProgram):
        return checking.compare(program.description, rows, found, compiler[0])
    if not all(map(np.array_equal, found, program.fixed.answers(rows))):
        raise checking.ExportError(
            f"under {compiler[0]} the integer C differs from the integer model whose loss was "
            "measured; nothing was written"
        )
    return 0.0, len(rows.numbers)
