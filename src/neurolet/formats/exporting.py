"""`export`: a whole model as ONNX or C, checked before anything is written."""

import importlib.util
import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from numpy.typing import ArrayLike

from neurolet.files import PathLike, replacing
from neurolet.forecasting.forecaster import FittedForecaster
from neurolet.formats import checking, onnx_model
from neurolet.formats.c import extras, integer_loss, toolchain
from neurolet.formats.c.float_program import FloatProgram
from neurolet.formats.c.forecaster import ForecasterProgram, describe
from neurolet.formats.c.integer_loss import IntegerLoss
from neurolet.formats.c.integer_program import IntegerProgram
from neurolet.formats.c.interface import BANNER
from neurolet.formats.c.program import Program
from neurolet.formats.c.text import word
from neurolet.formats.description import Description, Samples
from neurolet.model.rows import concatenate, refuse_other_order

MOST_ROWS_CHECKED = 2000
MOST_ROWS_CALIBRATED = 10_000


@dataclass(frozen=True)
class Export:
    """What `export` wrote and measured. Print it.

    Attributes:
        paths: The files.
        names: The ONNX input or the C field of each column.
        checked_with: What ran the result, or None if nothing did.
        difference: The largest, in probability or relative to the target's spread.
        n_rows_checked: How many rows that is over.
        flash_bytes, ram_bytes: What a prediction in C needs.
        linked: Whether those are measured for a Cortex-M4. If not, they leave out the code.
        loss: What the integer variant loses.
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
        lines = [f"wrote {' and '.join(map(str, self.paths))}", *[str(self.loss)] * bool(self.loss)]
        if self.checked_with is None:
            runner = "ONNX Runtime" if self.flash_bytes is None else "a working C compiler (set CC)"
            lines.append(f"NOT CHECKED: that needs {runner}, and checking left on")
        else:
            result = f"the largest difference is {self.difference:.2g}"
            checked = f"checked with {self.checked_with} on {self.n_rows_checked:,} rows"
            lines.append(f"{checked}: {'exactly as measured' if self.loss else result}")
        if self.flash_bytes is not None:
            basis = "on a Cortex-M4, code included" if self.linked else "besides a few KB of code"
            lines.append(
                f"flash {self.flash_bytes:,} bytes and RAM {self.ram_bytes:,} bytes, {basis}"
            )
        return "\n".join(lines)


def export(
    model: object,
    path: PathLike,
    X: object = None,
    y: ArrayLike | None = None,
    *,
    integer: bool = False,
    bits: int | None = None,
    tolerance: float | None = None,
    prefix: str | None = None,
    self_test: bool = False,
    from_text: bool | None = None,
    check: bool = True,
) -> Export:
    """Write a model as ONNX or C. The arguments from `integer` to `from_text` are for C only.

    Args:
        model: A fitted estimator or a `Network`.
        path: NAME.onnx, or NAME.c, beside which NAME.h is written.
        X: (rows, columns) to check on, besides made-up rows. Integers are calibrated on them.
        y: (rows,) or (rows, targets), to measure what integers add to the error.
        integer: Whether to use no floating point.
        bits: 8 or 16 for the integer weights, whatever they lose unless `tolerance` is given too.
            By default, the fewer that keep within the tolerance.
        tolerance: The most that integers may cost any output. With `y` it is a share of its error
            (0.02), and without it an RMS change, in probability or of the target's spread (0.005).
        prefix: What every public name starts with; by default the file's name.
        self_test: Whether to add PREFIX_self_test(), with made-up rows and their answers.
        from_text: Whether to add functions from a category's text to its enum. The texts take
            room, so by default the integer variant has none.
        check: Whether to run the result, by ONNX Runtime or a C compiler if there is one.

    Returns:
        What was written and measured.

    Raises:
        ExportError: If the result disagrees with the model, or loses too much. Nothing is written.
    """
    held = getattr(model, "model_", model)
    forecaster = held if isinstance(held, FittedForecaster) else None
    description = describe(forecaster) if forecaster else Description(model)
    path = Path(path)
    kind = path.suffix.lower()
    integer = integer or bits is not None or tolerance is not None
    if kind not in (".onnx", ".c"):
        raise ValueError(f"the path must end in .onnx or .c, but it is {str(path)!r}")
    if kind == ".onnx" and (integer or prefix is not None or self_test or from_text is not None):
        raise ValueError("integers, prefix, self_test and from_text are for C, not ONNX")
    if forecaster and (kind == ".onnx" or integer or self_test):
        raise ValueError("a forecaster exports only as floating-point C, with no self-test")
    if bits not in (None, 8, 16):
        raise ValueError(f"bits must be 8 or 16, not {bits!r}")
    if integer and X is None:
        raise ValueError("the integer variant is calibrated on data: give X, like the rows in use")
    samples = checking.made_up_samples(description)
    n_made_up = len(samples.numbers)
    perfect = None
    if X is not None:
        most = MOST_ROWS_CALIBRATED if integer else MOST_ROWS_CHECKED
        given, chosen, n_rows = description.read(X, most)
        samples = concatenate([samples, given])
        if integer and y is not None:
            refuse_other_order(X, y=y)
            perfect = integer_loss.perfect_values(description, y, n_rows)[chosen]
    paths = (path,) if kind == ".onnx" else (path, path.with_suffix(".h"))
    with ExitStack() as stack:
        drafts = [stack.enter_context(replacing(each)) for each in paths]
        loss = None
        if kind == ".onnx":
            contents, report = _onnx(description, samples, check)
        else:
            prefix = _prefix(path, prefix)
            program: Program
            if integer:
                build = partial(IntegerProgram, description, prefix, samples, n_made_up)
                program, loss = integer_loss.smallest(build, perfect, bits, tolerance)
            elif forecaster:
                program = ForecasterProgram(forecaster, description, prefix, samples)
            else:
                program = FloatProgram(description, prefix, samples)
            from_text = not integer if from_text is None else from_text
            contents, report = _c(program, paths[-1].name, n_made_up * self_test, from_text, check)
        for draft, content in zip(drafts, contents, strict=True):
            draft.write_bytes(content)
    return replace(report, paths=paths, loss=loss)


def _onnx(description: Description, samples: Samples, check: bool) -> tuple[list[bytes], Export]:
    graph = onnx_model.onnx_bytes(description)
    names = onnx_model.input_names(description)
    if not check or not importlib.util.find_spec("onnxruntime"):
        return [graph], Export((), names)
    found = onnx_model.run_onnx(description, graph, samples)
    checked = checking.compare(description, samples, found, "ONNX Runtime")
    return [graph], Export((), names, "ONNX Runtime", *checked)


def _prefix(path: Path, prefix: str | None) -> str:
    """Also refuses a file name that `#include` cannot hold."""
    if re.search(r"""["'\\?*]""", path.stem) or not path.stem.isprintable():
        raise ValueError(f"C cannot include a header named {path.stem + '.h'!r}: choose another")
    if prefix is None:
        name = word(path.stem, "model")
        return f"model_{name}" if name[0].isdigit() else name
    if not isinstance(prefix, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(f"prefix must be a letter and then letters, digits or _, not {prefix!r}")
    return prefix.rstrip("_")


def _c(
    program: Program, header_name: str, n_for_test: int, from_text: bool, check: bool
) -> tuple[list[bytes], Export]:
    """The source and the header. A self-test chooses among the first `n_for_test` samples."""
    interface = program.interface
    counted = program.code.table_bytes, program.working_bytes
    extras.add_class_names(program)
    if from_text:
        extras.add_level_finders(program)
    if n_for_test:
        extras.add_self_test(program, n_for_test)
    header = interface.header(program.missing, program.macros(), program.declarations).encode()
    opening = [BANNER, f'#include "{header_name}"', "", *program.opening, ""]
    source = program.code.text("\n".join(opening)).encode()
    report = Export((), interface.fields)
    size = None
    if check:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / header_name).write_bytes(header)
            (folder / "model.c").write_bytes(source)
            if compiler := toolchain.find_compiler(folder):
                found = toolchain.run_here(compiler, folder, program, header_name, bool(n_for_test))
                report = Export((), report.names, compiler[0], *program.check(found, compiler[0]))
            size = toolchain.size_on_cortex_m4(folder, f"{interface.prefix}_{interface.entry}")
    flash, ram = size or counted
    ram += program.state_bytes if isinstance(program, ForecasterProgram) else 0
    return [source, header], replace(report, flash_bytes=flash, ram_bytes=ram, linked=bool(size))
