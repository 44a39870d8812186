"""Users' text as C names and comments, and numbers as C literals. Text never becomes code."""

import re
import unicodedata

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

LONGEST_NAME = 40

# C's and C++'s keywords, and the macros and types of common compilers and headers.
RESERVED = """
    alignas alignof and and_eq asm auto bitand bitor bool boolean break byte case catch char class
    co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit
    continue contract_assert decltype default delete do double dynamic_cast else enum errno explicit
    export extern false far float for fortran friend goto i386 if imaginary inline int interface
    linux long math_errhandling mips mutable namespace near new noexcept noreturn not not_eq nullptr
    operator or or_eq pascal pixel private protected public register reinterpret_cast requires
    restrict return short signed sizeof small sparc static static_assert static_cast stderr stdin
    stdout struct sun switch template this thread_local throw true try typedef typeid typename
    typeof typeof_unqual union unix unsigned using vector virtual void volatile while word xor
    xor_eq M_E M_LN2 M_LN10 M_LOG2E M_LOG10E M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_SQRT2
    M_SQRT1_2 FP_FAST_FMA FP_INT_UPWARD
""".split()  # noqa: SIM905


def word(text: str, fallback: str) -> str:
    """Lower-case ASCII letters, digits and single underscores, or `fallback` if there are none."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    words = re.findall("[a-z0-9]+", "".join(letters).lower())
    return "_".join(words)[:LONGEST_NAME].rstrip("_") or fallback


class Names:
    """Hands out the identifiers of one scope, each once."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name = wanted + "_" * (wanted in RESERVED or wanted.endswith("_t"))
        while name in self._uses:
            self._uses[wanted] = self._uses.get(wanted, 1) + 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 1
        return name


def quoted(text: str) -> str:
    """Text for the inside of a comment. What could end it or splice a line is written as U+."""

    def safe(c: str) -> bool:
        return c not in '*?\\"' if " " <= c <= "~" else c.isalnum()

    shown = "".join(c if safe(c) else f"<U+{ord(c):04X}>" for c in text[:200])
    return f'"{shown}"' + "..." * (len(text) > 200)


def c_type(dtype: DTypeLike) -> str:
    name = np.dtype(dtype).name
    return {"float32": "float", "float64": "double"}.get(name, f"{name}_t")


def literals(values: np.ndarray) -> list[str]:
    """The shortest text that C reads back as exactly each value. NaN is no constant in C."""
    texts = values.ravel().astype(str).tolist()
    if values.dtype.kind != "f":
        return ["INT32_MIN" if text == "-2147483648" else text for text in texts]
    suffix = "f" * (values.dtype == np.float32)
    return [text.replace("inf", "INFINITY") if "inf" in text else text + suffix for text in texts]


def literal(value: ArrayLike) -> str:
    return literals(np.asarray(value))[0]


def narrowest(values: ArrayLike) -> np.ndarray:
    """Whole numbers in the smallest type that holds them; other numbers as they are."""
    values = np.asarray(values)
    if values.dtype.kind == "f":
        return values
    for dtype in (np.uint8, np.int8, np.uint16, np.int16):
        if np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max:
            return values.astype(dtype)
    return values.astype(np.int32)
