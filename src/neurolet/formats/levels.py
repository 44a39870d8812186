"""How an export finds a category's level: by its text, else trimmed, else in lower case too."""

import string
from typing import NamedTuple

from neurolet.io.column import Column

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def folded(text: str) -> str:
    """Only ASCII is changed, which needs no locale."""
    return text.strip(string.whitespace).translate(_LOWER)


class Levels(NamedTuple):
    """Codes by text. All other text has code 0."""

    exact: dict[str, int]  # only those that `loose` would get wrong
    loose: dict[str, int]  # by `folded` text

    @classmethod
    def of(cls, column: Column) -> "Levels":
        # Other scripts' letters are not folded, so each usual case is listed.
        cases = str.strip, str.lower, str.upper, str.title, str.capitalize
        keys = {folded(case(text)) for text in column.codes for case in cases}
        keys |= {key.lstrip("0") or "0" for key in keys if key.isdecimal()}
        keys |= {f"{key}.0" for key in keys if key.lstrip("-").isdecimal()}
        loose = {key: column.loose_code(key) for key in sorted(keys)} | {"": column.code_of("")}
        exact = {
            text: code
            for text, code in column.codes.items()
            if code and (text != text.strip() or loose.get(folded(text)) != code)
        }
        return cls(exact, {key: code for key, code in loose.items() if code or not key})
