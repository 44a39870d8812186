"""`export`: a whole model as ONNX or C, checked before anything is written."""

import importlib.util
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurolet.files import PathLike, replacing
from neurolet.formats import checking, onnx_model
from neurolet.formats.c import toolchain, writer
from neurolet.formats.c.float_program import FloatProgram
from neurolet.formats.c.integer_loss import IntegerLoss, to_integers
from neurolet.formats.c.integer_program import IntegerProgram
from neurolet.formats.c.program import Program
from neurolet.formats.description import Description, Rows, describe

MOST_ROWS_CHECKED = 2000


@dataclass(frozen=True)
class Export:
    """What `export` wrote and measured. Print it.

    names: the ONNX input or the C field of each column.
    checked_with: what ran the result, or None if nothing did.
    difference: the largest, in probability or relative to the target's spread.
    flash_bytes, ram_bytes: what a prediction in C needs. They are for a Cortex-M4 if `linked`;
        otherwise they count the constants and the working arrays, but no code.
    loss: what the integer variant loses.
    """

    paths: tuple[Path, ...]
    names: dict[str, str] = field(repr=False)
    checked_with: str | None = None
    difference: float | None = None
    n_rows_checked: int = 0
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    linked: bool = False
    loss: IntegerLoss | None = None

    def __str__(self) -> str:
        lines = [f"wrote {' and '.join(map(str, self.paths))}"]
        lines += [str(self.loss)] if self.loss else []
        if self.checked_with is None:
            runner = "ONNX Runtime" if self.flash_bytes is None else "a C compiler"
            lines.append(f"NOT CHECKED: that needs {runner}, and checking left on")
        else:
            result = (
                "exactly as measured"
                if self.loss
                else f"the largest difference is {self.difference:.2g}"
            )
            lines.append(
                f"checked with {self.checked_with} on {self.n_rows_checked:,} rows: {result}"
            )
        if self.flash_bytes is not None:
            basis = "on a Cortex-M4, code included" if self.linked else "besides a few KB of code"
            lines.append(
                f"flash {self.flash_bytes:,} bytes and RAM {self.ram_bytes:,} bytes, {basis}"
            )
        return "\n".join(lines)


def export(
    model: Any,
    path: PathLike,
    X: Any = None,
    y: Any = None,
    *,
    integer: bool = False,
    bits: int | None = None,
    prefix: str | None = None,
    self_test: bool = False,
    from_text: bool | None = None,
    check: bool = True,
) -> Export:
    """Write a `Network` or a fitted estimator as `path`: NAME.onnx, or NAME.c with NAME.h.

    The result is run, by ONNX Runtime or a C compiler if there is one, on made-up rows and on
    rows of `X`. If it disagrees with the model, `ExportError` is raised and nothing is written.

    For C only:
    integer: use no floating point. It is calibrated on `X`; with `y`, its error is measured too.
    bits: 8 or 16 for the integer weights; by default 8, unless that loses too much.
    prefix: what every public name starts with; by default the file's name.
    self_test: add PREFIX_self_test(), with made-up rows and their answers.
    from_text: add functions from a category's text to its enum. The texts take room, so by default
        the integer variant has none.
    """
    description = describe(model)
    path = Path(path)
    kind = path.suffix.lower()
    integer = integer or bits is not None
    if kind not in (".onnx", ".c"):
        raise ValueError(f"the path must end in .onnx or .c, but it is {str(path)!r}")
    if kind == ".onnx" and (integer or prefix is not None or self_test or from_text is not None):
        raise ValueError("integer, bits, prefix, self_test and from_text are for C, not ONNX")
    if bits not in (None, 8, 16):
        raise ValueError(f"bits must be 8 or 16, not {bits!r}")
    if integer and X is None:
        raise ValueError(
            "the integer variant is calibrated on data: give X, rows like those in use"
        )
    rows = _rows_to_check(description, X) if check else None
    paths = (path,) if kind == ".onnx" else (path, path.with_suffix(".h"))
    with ExitStack() as stack:
        drafts = [stack.enter_context(replacing(each)) for each in paths]
        if kind == ".onnx":
            contents, report = _onnx(description, rows)
        else:
            prefix = writer.choose_prefix(path, prefix)
            fixed, loss = (
                to_integers(description, X, y, bits and int(bits)) if integer else (None, None)
            )
            program = IntegerProgram(fixed, prefix) if fixed else FloatProgram(description, prefix)
            from_text = not integer if from_text is None else from_text
            contents, report = _c(program, path.stem, rows, self_test, from_text)
            report = replace(report, loss=loss)
        for draft, content in zip(drafts, contents, strict=True):
            draft.write_bytes(content)
    return replace(report, paths=paths)


def _rows_to_check(description: Description, X: Any) -> Rows:
    parts = [checking.made_up_rows(description)]
    if X is not None:
        parts.append(description.read(X, checking.affordable(description, MOST_ROWS_CHECKED))[0])
    return Rows(*map(np.vstack, zip(*parts, strict=True)))


def _onnx(description: Description, rows: Rows | None) -> tuple[list[bytes], Export]:
    graph = onnx_model.onnx_bytes(description)
    names = onnx_model.input_names(description)
    if rows is None or not importlib.util.find_spec("onnxruntime"):
        return [graph], Export((), names)
    found = onnx_model.run_onnx(description, graph, rows)
    return [graph], Export(
        (), names, "ONNX Runtime", *checking.compare(description, rows, found, "ONNX Runtime")
    )


def _c(
    program: Program, stem: str, rows: Rows | None, self_test: bool, from_text: bool
) -> tuple[list[bytes], Export]:
    test_rows = checking.made_up_rows(program.description) if self_test else None
    files, constants = writer.assemble(program, stem, test_rows, from_text)
    report = Export((), program.interface.fields)
    size = None
    if rows is not None:
        if compiler := toolchain.find_compiler():
            checked = writer.check(compiler, program, files, rows, self_test)
            report = Export((), report.names, compiler[0], *checked)
        size = toolchain.size_on_cortex_m4(program, files)
    flash, ram = size or (constants, program.working_bytes)
    report = replace(report, flash_bytes=flash, ram_bytes=ram, linked=size is not None)
    return [files.source.encode(), files.header.encode()], report
