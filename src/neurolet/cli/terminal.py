"""Writing to a terminal, where a column's name or a label must stay plain text."""

import sys
from collections.abc import Sequence


def printable(text: str) -> str:
    """The text with control characters spelled out, as in \\x1b."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(*lines: str) -> None:
    """Lines of a command's result, on standard output."""
    print(*map(printable, lines), sep="\n", flush=True)


def tell(line: str) -> None:
    """One line about the work, on standard error."""
    print(f"neurolet: {printable(' '.join(line.splitlines()))}", file=sys.stderr, flush=True)


def say_table(rows: Sequence[Sequence[str]], numbers: bool = False) -> None:
    """Aligned columns; with `numbers`, all but the first are aligned to the right."""
    from rich.cells import cell_len

    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [pads[j] + c if numbers and j else c + pads[j] for j, c in enumerate(row)]
        say("  ".join(["", *cells]).rstrip())


def listed(names: Sequence[object], most: int = 6) -> str:
    return ", ".join(str(name)[:40] for name in names[:most]) + ", ..." * (len(names) > most)
