"""Compiling an exported model: to run it here, and to measure it for a microcontroller."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurolet.formats.c.code import block, function, loop
from neurolet.formats.c.program import Program
from neurolet.formats.checking import ExportError
from neurolet.formats.description import Answers, Rows

CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]


class Files(NamedTuple):
    stem: str
    header: str
    source: str


def find_compiler() -> list[str] | None:
    """The command in $CC, or else the first of the usual compilers."""
    if os.environ.get("CC"):
        return shlex.split(os.environ["CC"])
    return next(([name] for name in ("cc", "gcc", "clang") if shutil.which(name)), None)


@contextmanager
def _workshop(files: Files) -> Iterator[Path]:
    """A temporary folder with the model in it. The user's file name stays off command lines."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / f"{files.stem}.h").write_text(files.header, "utf-8")
        (folder / "model.c").write_text(files.source, "utf-8")
        yield folder


def _run(command: list[str], folder: Path, doing: str) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise ExportError(f"{doing} failed: {error}; nothing was written") from error
    if done.returncode:
        said = done.stderr[:2000].strip() or f"exit status {done.returncode}"
        raise ExportError(f"{doing} failed, so nothing was written: {said}")
    return done.stdout


def run_here(
    compiler: list[str], program: Program, files: Files, rows: Rows, self_test: bool
) -> Answers:
    """The compiled model's answers, with values as the C gives them and classes by their place."""
    description = program.description
    interface = program.interface
    given = _records(
        len(rows.numbers), interface.number, rows.numbers.shape[1], rows.codes.shape[1]
    )
    given["numbers"] = program.inputs(rows)
    given["integers"] = rows.codes
    with _workshop(files) as folder:
        (folder / "driver.c").write_text(_driver(program, files.stem, self_test), "utf-8")
        given.tofile(folder / "rows")
        build = [*compiler, "-std=c99", "-O2", "-o", "check.exe", "model.c", "driver.c", "-lm"]
        _run(build, folder, f"compiling with {compiler[0]} (set CC to choose another)")
        _run([str(folder / "check.exe")], folder, "running the compiled model")
        shape = _records(0, interface.number, description.n_values, description.n_decisions)
        found = np.fromfile(folder / "answers", shape.dtype)
    decisions = found["integers"]
    if interface.returns_class:
        decisions = np.searchsorted(interface.class_codes, decisions)
    return Answers(found["numbers"].astype(float), decisions)


def _records(n_rows: int, number: np.dtype, n_numbers: int, n_integers: int) -> np.ndarray:
    return np.zeros(
        n_rows, [("numbers", number, (n_numbers,)), ("integers", np.int32, (n_integers,))]
    )


def _driver(program: Program, stem: str, self_test: bool) -> str:
    """A program that calls the model through its header on each row of a file."""
    description = program.description
    interface = program.interface
    n_numbers = description.count(False)
    n_codes = description.count(True)
    read = f"fread(x, sizeof *x, {n_numbers}, rows) + fread(codes, 4, {n_codes}, rows)"
    row = [
        *interface.call(),
        "fwrite(values, sizeof values, 1, answers);",
        *loop(description.n_decisions, "int32_t d = decisions[i];", "fwrite(&d, 4, 1, answers);"),
    ]
    failed = ['fputs("its self-test failed", stderr);', "return 1;"]
    body = [
        'FILE *rows = fopen("rows", "rb"), *answers = fopen("answers", "wb");',
        f"static {interface.type} x[{n_numbers + 1}];",
        f"static int32_t codes[{n_codes + 1}];",
        *block(f"if ({interface.prefix}_self_test())", failed) * self_test,
        *block(f"while ({read})", row),
        "return fclose(answers);",
    ]
    return f'#include <stdio.h>\n#include "{stem}.h"\n' + function("int main(void)", body)


def size_on_cortex_m4(program: Program, files: Files) -> tuple[int, int] | None:
    """Flash and RAM of the prediction, with the library code that it needs, if GCC for Arm is here.

    RAM counts every stack frame of the model's own at once, which is more than any call needs.
    """
    if not shutil.which("arm-none-eabi-gcc"):
        return None
    gcc = ["arm-none-eabi-gcc", *CORTEX_M4, "-std=c99", "-Os"]
    split = ["-ffunction-sections", "-fdata-sections", "-fstack-usage"]
    only_predict = [
        "-nostartfiles",
        "-Wl,--gc-sections",
        f"-Wl,-e,{program.interface.prefix}_predict",
    ]
    with _workshop(files) as folder:
        try:
            _run([*gcc, *split, "-c", "model.c"], folder, "compiling")
            _run([*gcc, *only_predict, "--specs=nano.specs", "model.o", "-lm"], folder, "linking")
            sizes = _run(["arm-none-eabi-size", "a.out"], folder, "measuring")
        except ExportError:  # as when its C library is not installed
            return None
        frames = [line.split("\t") for line in (folder / "model.su").read_text().splitlines()]
    text, data, zeroed = map(int, sizes.splitlines()[1].split()[:3])
    stack = sum(int(size) for name, size, _ in frames if not name.endswith("_self_test"))
    return text + data, data + zeroed + stack
