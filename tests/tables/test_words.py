import re
import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurolet.encoding.crosses import Cross, Pair
from neurolet.encoding.encoder import Encoder, Summary
from neurolet.encoding.tokens import P, Q
from neurolet.encoding.words import Words

WORDS = ["good", "Bad", "café", "CAFE", "Ωμέγα", "x2", "好", "不", "!", "😀", "don't", "नमस्ते"]


def texts(n, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(WORDS, random.integers(2, 6))) for _ in range(n)]


def fitted(X, marks=None):
    return Encoder.from_summary(Summary.of(X, marks), words=True)


def hashes_of(text):
    """The manual's rule, by a regular expression and Python's integers."""

    def hashed(start, symbols):
        return sum(s * P**i for i, s in enumerate(reversed([start, *symbols]))) % 2**32

    plain = unicodedata.normalize("NFC", text.lower().replace("é", "e"))
    words = [
        [2 * ord(c) + (c in "好不!😀'") for c in word]
        for word in re.findall("[好不!😀']|[^ 好不!😀']+", plain)
    ]
    whole = [hashed(1, word) for word in words]
    pairs = [(a * Q + b) % 2**32 for a, b in zip(whole, whole[1:], strict=False)]
    pieces = [hashed(3, [0, *w, 0][i : i + 3]) for w in words for i in range(len(w))]
    return {*whole, *pairs, *pieces}


def test_tokens_and_weights_against_plain_python():
    training = texts(150)
    encoder = fitted({"t": training, "u": training[::-1]})
    block = encoder.block(Words)
    seen = [hashes_of(text) for text in training]
    counts = {h: sum(h in own for own in seen) for h in set().union(*seen)}
    vocabulary = sorted(h for h, n in counts.items() if n >= 3)
    assert block.hashes.tolist() == vocabulary * 2
    new = [*texts(20, 1), "", "GOOD好!不bad", "unheard of"]
    weights = np.sqrt(1 + np.log(150 / np.array([counts[h] for h in vocabulary])))
    expected = np.array([np.isin(vocabulary, list(hashes_of(text))) * weights for text in new])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True).clip(1e-9)
    found = encoder.transform({"t": new, "u": new[::-1]}).sparse.toarray()
    assert_allclose(found, np.hstack([expected, expected[::-1]]), rtol=1e-6)


def test_any_cell_can_be_read():
    encoder = fitted({"t": texts(100)})
    odd = [None, "", "\0", "\ud800 good", "good\0bad", 7, "好" * 5000]
    matrix = encoder.transform({"t": odd}).sparse
    assert np.diff(matrix.indptr).astype(bool).tolist() == [0, 0, 0, 1, 1, 0, 1]
    assert (encoder.transform({"t": odd[3]}).sparse != matrix[[3]]).nnz == 0


def test_what_only_two_rows_hold_is_not_kept():
    secret = "zqxjk ЖЩЮ"
    encoder = fitted({"t": texts(100) + [secret] * 2})
    assert secret not in encoder.columns[0].levels
    assert not encoder.parse({"t": secret}).sparse.nnz
    assert ord("ж") not in encoder.block(Words).characters
    assert fitted({"t": texts(100) + [secret] * 3}).parse({"t": secret}).sparse.nnz


def test_which_columns_have_words():
    random = np.random.default_rng(0)
    n = range(300)
    X = {
        "review": texts(300),
        "chinese": ["".join(random.choice([*"好不很坏我们的是"], 9)) for _ in n],
        "thai": ["".join(random.choice(["ดีมาก", "แย่", "อาหาร", "ร้าน"], 6)) for _ in n],
        "misspelt": [
            "".join(np.delete([*"administrator"], random.integers(13, size=2))) for _ in n
        ],
        "parts": [" ".join(f"w{k}" for k in random.integers(40, size=5)) for _ in n],
        "marked": texts(300),
        "few": [f"{['big', 'small'][i % 2]} shop" for i in n],
        "code": [f"{random.integers(2**60):x}" for _ in n],
        "numbered": [f"this was order number {i}" for i in n],
    }
    columns = fitted(X, ["marked"]).columns
    assert [column.has_words for column in columns] == [True] * 5 + [False] * 4
    assert [column.reason for column in columns[-2:]] == ["identifier", "free text"]


def test_whole_numbers_that_are_codes():
    random = np.random.default_rng(0)
    popularity = random.lognormal(size=800)
    ids = random.choice(800, 8000, p=popularity / popularity.sum())
    amounts = random.gamma(5, 200, 8000).astype(int)
    rounded = np.where(random.random(8000) < 0.4, amounts.round(-2), amounts)
    X = {"shop": ids.astype(str), "user_id": ids, "shop as a number": ids}
    X |= {
        "amount": amounts.astype(str),
        "rounded": rounded.astype(str),
        "age": (ids % 90).astype(str),
    }
    assert [column.kind for column in fitted(X).columns] == ["category"] * 2 + ["number"] * 4


def crossed():
    X = {"a": [*"aaabbc"], "x": [0, 1, 2, 3, 4, 5], "b": [*"ppppqq"]}
    plain = fitted(X)
    pairs = [Pair(0, 1, [1, 5, 10], [0, 2.5]), Pair(0, 2, [5, 11], [])]
    return Encoder(plain.columns, True, [*plain.blocks, Cross.of(pairs)])


def test_crosses_by_hand():
    X = {"a": [*"aaabbcz"], "x": [None, 0, 2.5, 2.5, 2.4, -1, 9], "b": [*"pqpqpqp"]}
    expected = [[1, 2, 0, 3, 0, 0, 0], [1, 0, 1, 0, 0, 2, 0]]
    assert_array_equal(Encoder.from_data(crossed().to_data()).transform(X).codes.T, expected)


@pytest.mark.parametrize("kind", ["Words", "Cross"])
def test_stored_blocks_are_checked(kind):
    data = (crossed() if kind == "Cross" else fitted({"t": texts(50)})).to_data()
    arrays = data["blocks"][kind]
    for name, array in arrays.items():
        for wrong in [array[1:]] + [-array - 1] * (name != "kinds"):
            with pytest.raises(ValueError, match="damaged"):
                Encoder.from_data(
                    data | {"blocks": data["blocks"] | {kind: arrays | {name: wrong}}}
                )
