"""What a file's columns are called, by its header or by the model that reads it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from neurolet.io.kinds import option
from neurolet.io.spellings import tidy

Row = list[str]
UNNAMED = "Unnamed: "  # and the position, as in pandas


def name_key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def used_width(row: Row) -> int:
    return next((len(row) - k for k, cell in enumerate(reversed(row)) if cell), 0)


def padded_header(header: Row, body: list[Row], width: int, separator: str | None) -> Row:
    """Add blank names for separators that end each row, or for R's unnamed first column."""
    if len(header) >= width or not any(any(row[len(header) :]) for row in body):
        return header + [""] * (width - len(header))
    firsts = [row[0] for row in body]
    counted = firsts == [str(i + 1) for i in range(len(body))] and len(body) > 2
    labelled = separator != "," and len(set(firsts)) == len(body)
    return ["", *header] if len(header) == width - 1 and (counted or labelled) else header


def names_from_header(header: Row, known: list[str]) -> list[str]:
    """No two alike, and spelled as a model knows them: its "Age" is the file's "age "."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header):
        name = base = " ".join(tidy(cell).splitlines()) or f"{UNNAMED}{position}"
        while name in names:
            repeats[base] += 1
            name = f"{base}.{repeats[base]}"
        names[name] = None
    absent = [name for name in known if name not in names]
    if absent == [f"x{j}" for j in range(len(names))]:  # it was fitted on an array
        return absent
    spare = names.keys() - known if absent else set()
    repeats = Counter(map(name_key, [*spare, *absent]))
    wanted = {name_key(name): name for name in absent if repeats[name_key(name)] == 2}
    return [wanted.get(name_key(name), name) if name in spare else name for name in names]


def names_by_position(
    width: int, used: int, known: list[str], trained: Sequence[str], target: str | None
) -> list[str]:
    """`used` columns have something in them; the rest of `width` may be stray separators."""
    if not known:
        return [str(j) for j in range(width)]
    choices = [list(trained), [name for name in trained if name != target], known]
    if not trained and all(map(str.isdecimal, known)):
        choices.append([str(j) for j in range(max(len(known), *map(int, known)) + 1)])
    fitting = [names for names in choices if names and used <= len(names) <= width]
    if not fitting:
        expected = " or ".join(map(str, sorted({len(names) for names in choices if names})))
        raise ValueError(
            f"it has {used} columns and no header, but the model expects {expected}; "
            f"if the first row is a header, read it with {option('header', True)}"
        )
    names = max(fitting, key=len)
    return names + [f"{UNNAMED}{j}" for j in range(len(names), width)]
