"""Strings in ONNX: the codes of categories, and the tokens of free text."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from neurolet.encoding.tokens import PIECE, P, Q
from neurolet.encoding.words import Words
from neurolet.formats.levels import Levels
from neurolet.formats.onnx_graph import Graph
from neurolet.io.column import Column

NOT_TEXT = re.compile("[\ud800-\udfff]")  # UTF-8, and so ONNX, cannot hold these
N_POWERS = 1024  # in each of two tables, which serve words of up to its square in characters


def look_up(g: Graph, value: str, table: Mapping, default: int = 0) -> str:
    """The keys are all strings or all integers."""
    kept = {key: code for key, code in table.items() if not NOT_TEXT.search(str(key))}
    keys = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
    pairs = {keys: list(kept), "values_int64s": list(kept.values())}
    return g("LabelEncoder", value, domain="ai.onnx.ml", default_int64=default, **pairs)


def codes_of(g: Graph, texts: Sequence[str], columns: Sequence[Column]) -> list[str]:
    """Each (rows, 1) input's codes, by the rule in levels.py."""
    # One more text keeps the shapes sound when all are empty, or there are no rows.
    flat = g("Concat", g("Reshape", g.side_by_side(texts), [-1]), np.array(["x"], "O"), axis=0)
    trimmed = _trimmed(g, flat)
    lower = g("StringNormalizer", trimmed, case_change_action="LOWER", locale="C")
    trimmed, lower = (
        g("Reshape", g("Slice", v, [0], [-1]), [-1, len(texts)]) for v in (trimmed, lower)
    )
    codes = []
    for j, (text, column) in enumerate(zip(texts, columns, strict=True)):
        exact, loose = Levels.of(column)
        code = look_up(g, g("Gather", lower, [j], axis=1), loose)
        for form in (g("Gather", trimmed, [j], axis=1), text) if exact else ():
            found = look_up(g, form, exact)
            code = g("Where", g("Greater", found, 0), found, code)
        codes.append(code)
    return codes


def _trimmed(g: Graph, texts: str) -> str:
    """StringSplit trims only spaces. Of a text that other padding splits, one piece is left."""
    for padding in "\n\r\t":
        pieces = g("StringSplit", texts, delimiter=padding)
        filled = g.cast(g("RegexFullMatch", pieces, pattern=r"(?s).*\S.*"), np.int64)
        piece = g("GatherElements", pieces, g("ArgMax", filled, axis=1), axis=1)
        is_only = g("Less", g("ReduceSum", filled, [1], keepdims=0), 2)
        texts = g("Where", is_only, g("Reshape", piece, [-1]), texts)
    return g("Reshape", g("StringSplit", texts, maxsplit=0), [-1])


def tokens_of(g: Graph, text: str, block: Words, span: slice) -> tuple[str, str]:
    """Outputs of the block, (rows, n), and their values, which are 0 for those that only pad."""
    table = dict(zip(block.hashes[span].tolist(), range(span.start, span.stop), strict=True))
    hashes = _hashes(g, text, block, PIECE in block.kinds[span])
    found = look_up(g, hashes, table, default=-1)
    found = g("TopK", found, g("Shape", found, start=1))
    is_new = g("Less", found, _shifted(g, found, 1, len(block)))
    weights = g("Gather", np.append(block.weights, 0), found)
    weights = g("Mul", weights, g.cast(is_new, float))
    norms = g("Sqrt", g("ReduceSum", g("Mul", weights, weights), [1]))
    return found, g("Div", weights, g("Max", norms, 1e-150))


def _hashes(g: Graph, text: str, block: Words, pieces: bool) -> str:
    """(rows, n): as in encoding/tokens.py, for every character at once; -1 where there is none."""
    # No standard operator splits a string into characters.
    spaced = g("StringConcat", g("Reshape", text, [-1]), np.array([" "], "O"))
    options = {"mark": 0, "mincharnum": 1, "pad_value": "", "separators": [""]}
    characters = g("Tokenizer", spaced, domain="com.microsoft", **options)
    alphabet = dict(zip(map(chr, block.characters.tolist()), block.symbols.tolist(), strict=True))
    symbols = look_up(g, characters, alphabet)

    def neighbours(step: int) -> str:
        others = _shifted(g, symbols, step)
        is_alone = g("BitwiseAnd", g("BitwiseOr", symbols, others), 1)
        return g("Mul", others, g("Sub", 1, is_alone))

    def mixed(first: str | int, factor: int, second: str) -> str:
        signed = (factor + 2**31) % 2**32 - 2**31  # so that the product has 63 bits at most
        return g("BitwiseAnd", g("Add", g("Mul", first, signed), second), 2**32 - 1)

    def by_word(values: str, reduction: str) -> str:
        return g("ScatterElements", g("Mul", symbols, 0), word, values, axis=1, reduction=reduction)

    before = neighbours(1)
    present = g("Min", symbols, 1)
    starts = g("Mul", present, g.cast(g("Equal", before, 0), np.int64))
    word = g("CumSum", starts, 1)  # counted from 1
    place = g("CumSum", present, 1)
    to_end = g("Sub", g("GatherElements", by_word(place, "max"), word, axis=1), place)
    low = np.array([pow(P, n, 2**32) for n in range(N_POWERS)])
    high = np.array([pow(P, n * N_POWERS, 2**32) for n in range(N_POWERS)]).astype(np.int32)
    power = g("Gather", high.astype(np.int64), g("Div", to_end, N_POWERS))
    power = g("Mul", power, g("Gather", low, g("Mod", to_end, N_POWERS)))
    power = g("BitwiseAnd", power, 2**32 - 1)
    # The hash starts at 1, which is as if P were added to the first symbol.
    terms = mixed(g("Mul", starts, power), P, g("Mul", symbols, power))
    words = g("BitwiseAnd", by_word(terms, "add"), 2**32 - 1)
    is_word = by_word(starts, "add")
    pairs = mixed(_shifted(g, words, 1), Q, words)
    tokens = [(words, is_word), (pairs, g("Mul", is_word, _shifted(g, is_word, 1)))]
    if pieces:
        tokens.append((mixed(mixed(mixed(3, P, before), P, symbols), P, neighbours(-1)), present))
    return g.side_by_side([g("Where", g.cast(is_one, bool), h, -1) for h, is_one in tokens])


def _shifted(g: Graph, values: str, step: int, fill: int = 0) -> str:
    """Each row moved one place to the right, or for a step of -1 to the left."""
    return g("Pad", values, [0, step, 0, -step], fill)
