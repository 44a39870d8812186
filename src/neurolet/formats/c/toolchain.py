"""Compiling an exported model: to run it here, and to measure it for a microcontroller.

The folder holds model.c and its header, so the user's file name stays off command lines.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

from neurolet.formats.c.code import block, loop
from neurolet.formats.c.program import Program
from neurolet.formats.c.strings import packed
from neurolet.formats.description import ExportError
from neurolet.formats.outputs import Answers

CORTEX_M4 = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os"


def _run(command: list[str], folder: Path) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise ExportError(f"{command[0]} failed, so nothing was written: {error}") from error
    if done.returncode:
        said = done.stderr[:2000].strip() or f"exit status {done.returncode}"
        raise ExportError(f"{command[0]} failed, so nothing was written: {said}")
    return done.stdout


def _build_and_run(compiler: list[str], folder: Path, main: list[str], *sources: str) -> None:
    (folder / "main.c").write_text("\n".join(["#include <stdio.h>", *main, ""]), "utf-8")
    _run([*compiler, "-std=c99", "-O2", "-o", "main.exe", "main.c", *sources, "-lm"], folder)
    _run([str(folder / "main.exe")], folder)


def find_compiler(folder: Path) -> list[str] | None:
    """$CC, or else the first of the usual compilers, if it makes programs that run here."""
    usual = next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    try:
        compiler = shlex.split(os.environ.get("CC", ""), posix=os.name != "nt") or [usual]
        _build_and_run(compiler, folder, ["int main(void) { return fflush(stdout); }"])
    except ValueError:
        return None
    return compiler


def run_here(
    compiler: list[str], folder: Path, program: Program, header: str, test: bool
) -> Answers:
    """The model's answers on its samples, called through its header. Classes are by their place."""
    description = program.description
    interface = program.interface
    output = description.output
    numbers = program.numbers.astype(interface.number, order="C")
    codes = np.ascontiguousarray(program.samples.codes)
    texts = packed(program.samples.texts.flat)[0]
    np.r_[texts, np.hstack([numbers.view(np.uint8), codes.view(np.uint8)]).flat].tofile(
        folder / "rows"
    )
    read_texts = [
        f"static char all[{len(texts)}];",
        "const char *texts = fread(all, sizeof all, 1, rows) ? all : 0;",
    ]
    read = f"fread(numbers, {numbers[0].nbytes}, 1, rows)" if numbers.size else "1"
    read += f" && fread(codes, {codes[0].nbytes}, 1, rows)" * bool(codes.size)
    row = [
        *interface.call(),
        "fwrite(values, sizeof values, 1, answers);",
        *loop(output.n_decisions, "int32_t d = decisions[i];", "fwrite(&d, 4, 1, answers);"),
    ]
    failed = ['fputs("its self-test failed", stderr);', "return 1;"]
    body = [
        'FILE *rows = fopen("rows", "rb"), *answers = fopen("answers", "wb");',
        *[f"static {interface.type} numbers[{description.n_numbers}];"] * bool(numbers.size),
        *[f"static int32_t codes[{description.n_codes}];"] * bool(codes.size),
        *read_texts * bool(len(texts)),
        *interface.before_calls(),
        *block(f"if ({interface.prefix}_self_test())", failed) * test,
        *block(f"while ({read})", row),
        "return fclose(answers);",
    ]
    main = [f'#include "{header}"', *block("int main(void)", body)]
    _build_and_run(compiler, folder, main, "model.c")
    shapes = [("v", interface.number, (output.n_values,)), ("d", np.int32, (output.n_decisions,))]
    found = np.fromfile(folder / "answers", shapes)
    places = np.searchsorted(interface.class_codes, found["d"])
    return Answers(found["v"].astype(float), places if interface.class_names else found["d"])


def size_on_cortex_m4(folder: Path, entry: str) -> tuple[int, int] | None:
    """Flash and RAM of the prediction, with the library code that it needs, if GCC for Arm is here.

    RAM counts every stack frame of the model's own at once, which is more than any call needs.
    """
    build = "-std=c99 -ffunction-sections -fdata-sections -fstack-usage -c model.c"
    link = f"-nostartfiles -Wl,--gc-sections -Wl,-e,{entry} --specs=nano.specs model.o -lm"
    try:
        _run(f"{CORTEX_M4} {build}".split(), folder)
        _run(f"{CORTEX_M4} {link}".split(), folder)
        sizes = _run(["arm-none-eabi-size", "a.out"], folder)
    except ExportError:
        return None
    frames = [line.split("\t") for line in (folder / "model.su").read_text().splitlines()]
    text, data, zeroed = map(int, sizes.splitlines()[1].split()[:3])
    stack = sum(int(size) for name, size, _ in frames if not name.endswith("_self_test"))
    return text + data, data + zeroed + stack
