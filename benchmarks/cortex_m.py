"""Running C on an emulated Cortex-M. Needs gcc-arm-none-eabi, newlib and qemu-system-arm."""

import subprocess
from pathlib import Path

GCC = "arm-none-eabi-gcc"
M3 = ["-mcpu=cortex-m3", "-mthumb"]  # no floating-point unit
M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
START = """
void _start(void);
static void reset(void) {
#ifdef __ARM_FP
    *(volatile unsigned *)0xE000ED88 |= 0xF << 20; /* turn the floating-point unit on */
#endif
    _start();
}
__attribute__((section(".vectors")))
void (*const vectors[])(void) = {(void (*)(void))0x20100000, reset};
"""


def run(folder: Path, chip: list[str], *build: str) -> str:
    """What the program prints. It may use files in `folder`; an instruction takes a nanosecond."""
    (folder / "start.c").write_text(START)
    link = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm", "-o", "a.elf"]
    subprocess.run([GCC, *chip, "start.c", *build, *link], cwd=folder, check=True)
    board = ["-machine", "mps2-an386" if chip == M4 else "mps2-an385", "-icount", "shift=0"]
    bare = ["-display", "none", "-monitor", "none", "-serial", "none", "-semihosting"]
    qemu = ["qemu-system-arm", *board, *bare, "-kernel", "a.elf"]
    return subprocess.check_output(qemu, cwd=folder, text=True, timeout=300)


def passes_self_test(folder: Path, chip: list[str], name: str = "m") -> bool:
    main = f'int main(void) {{ printf("%d wrong", {name}_self_test()); return 0; }}\n'
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "{name}.h"\n{main}')
    strict = ["-std=c99", "-Os", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    return run(folder, chip, *strict, "main.c", f"{name}.c") == "0 wrong"
