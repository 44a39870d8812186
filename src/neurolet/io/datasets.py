"""Formats of machine-learning datasets: ARFF, JSON, libsvm and FANN. Each is read whole."""

import io
import json
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl

from neurolet.io.column import MAX_COLUMNS

MAX_DENSE_CELLS = 2**28  # 2 GB, of a sparse file with its zeros filled in
_FLAT = {pl.Float64, pl.Int64, pl.String, pl.Boolean}
_OPENINGS = {
    "ARFF": r"(?i)(?:\s*+%.*\n)*+\s*+@relation\s",
    "JSON": r'(?:\s*+(?://|#|```).*\n)*+\s*+(?:\[\s*+)?\{\s*+(?:"(?:[^"\\\n]|\\.)*+"\s*+:|\})',
    "libsvm": r"(?:\s*+(?:#.*|[-+.\deE]++[ \t]*+)\n)*+\s*+[-+.\deE]++[ \t]++(?:qid|\d++):[-+.\d]",
    "FANN": r"\s*+(\d++)[ \t]++(\d++)[ \t]++(\d++)[ \t]*+\n(.*\n)(.*\n?)",
}


def dataset_format(head: str) -> str | None:
    """The format that a text file's first lines show, if it is one of these."""
    for name, pattern in _OPENINGS.items():
        if opening := re.match(pattern, head):
            checks = {"libsvm": _is_libsvm, "FANN": _is_fann}
            return name if name not in checks or checks[name](opening) else None
    return None


def read_dataset(name: str, text: str, known: list[str]) -> pl.DataFrame:
    """`name` is the format, and `known` are a model's column names."""
    if name == "libsvm":
        return _read_libsvm(text, known)
    readers: dict[str, Callable[[str], pl.DataFrame]]
    readers = {"ARFF": _read_arff, "JSON": _read_json, "FANN": _read_fann}
    return readers[name](text)


def _is_libsvm(opening: re.Match[str]) -> bool:
    """Not a table such as "1 12:30 5": all but the first word of each line are pairs."""
    lines = [line.partition("#")[0].split() for line in opening.string.splitlines()[:20]]
    pair = re.compile(r"(?:qid|0|[1-9]\d*):[-+]?(?!0\d)[.\d]+(?:[eE][-+]?\d+)?")
    return all(pair.fullmatch(word) for words in lines for word in words[1:])


def _is_fann(opening: re.Match[str]) -> bool:
    """Three counts, and then lines as long as they say. A table may start with 5 3 3 too."""
    pairs, inputs, outputs = map(int, opening.group(1, 2, 3))
    lengths = [len(line.split()) for line in opening.group(4, 5)]
    if lengths != [inputs, outputs] and lengths[0] != inputs + outputs:
        return False
    n_lines = len(opening.string.strip().splitlines())
    goes_on = len(opening.string) >= 2**17 and n_lines < 2 * pairs  # beyond the head
    return lengths != [3, 3] or (inputs == 3 and (n_lines == 1 + 2 * pairs or goes_on))


def _read_fann(text: str) -> pl.DataFrame:
    numbers = np.loadtxt([text.replace("\n", " ")], comments=None)
    pairs, inputs, outputs = map(int, numbers[:3])
    if len(numbers) - 3 != pairs * (inputs + outputs):
        raise ValueError(
            f"its first line promises {pairs} pairs of {inputs} inputs and {outputs} outputs, "
            f"but {len(numbers) - 3} numbers follow"
        )
    names = [f"x{j}" for j in range(inputs)] + [f"y{j}" for j in range(outputs)]
    return pl.DataFrame(numbers[3:].reshape(pairs, len(names)), names, orient="row")


def _read_libsvm(text: str, known: list[str]) -> pl.DataFrame:
    """Columns are named by the file's own indices, so that those of two files agree."""
    from sklearn.datasets import load_svmlight_file

    file = io.BytesIO(text.encode())
    matrix, labels, queries = load_svmlight_file(file, zero_based=True, query_id=True)
    wanted = [int(name[1:]) for name in known if re.fullmatch(r"f\d+", name)]
    first = min(1, matrix.indices.min(initial=1), *wanted)
    width = max([matrix.shape[1], *(j + 1 for j in wanted)])
    if width > MAX_COLUMNS or width * len(labels) > MAX_DENSE_CELLS:
        raise ValueError(
            f"its {len(labels):,} rows of {width:,} columns are too many for a dense table; read "
            "it with sklearn.datasets.load_svmlight_file, and pass the sparse matrix to fit"
        )
    matrix.resize(len(labels), width)
    names = [f"f{j}" for j in range(first, width)]
    inputs = pl.DataFrame(matrix[:, first:].toarray(), names, orient="row")
    return pl.DataFrame({"label": labels} | ({"qid": queries} if len(queries) else {})).hstack(
        inputs
    )


def _read_arff(text: str) -> pl.DataFrame:
    # The reader behind fetch_openml. SciPy's knows neither strings nor sparse rows.
    from sklearn.externals import _arff

    # It knows no dates, and would cut the fraction off a number that is declared an integer.
    declared = r"""(?im)^([ \t]*@attribute\s+(?:'[^'\n]*'|"[^"\n]*"|\S+)\s+)"""
    text = re.sub(declared + r"date\b.*", r"\1string", text)
    text = re.sub(declared + r"(?:integer|real|numeric)\b.*", r"\1real", text)
    text = re.sub(r"(?im)^[ \t]*(@\w+)[ \t]+", r"\1 ", text)
    try:
        found = _arff.loads(text)
    except _arff.ArffException as error:
        raise ValueError(f"it is not readable as ARFF: {error}") from None
    columns = []
    for j, (name, kind) in enumerate(found["attributes"]):
        dtype = pl.Float64 if kind == "REAL" else pl.String
        column = pl.Series(name, [row[j] for row in found["data"]], dtype)
        columns.append(column.cast(pl.Categorical) if isinstance(kind, list) else column)
    return pl.DataFrame(columns)


def _read_json(text: str) -> pl.DataFrame:
    """An object a line, or an array of objects. Nested objects become columns such as "a.b"."""
    with suppress(pl.exceptions.PolarsError):  # the quick way, for a flat object on each line
        if text.startswith("{"):
            frame = pl.read_ndjson(text.encode(), infer_schema_length=None)
            if frame.width and _FLAT.issuperset(frame.dtypes):
                return frame
    values = []
    decode = json.JSONDecoder().raw_decode
    next_value = re.compile(r"[^\s,]").search
    end = 0
    while start := next_value(text, end):
        try:
            value, end = decode(text, start.start())
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"it is not valid JSON: {error}") from None
        values.append(value)
    records = _records_in(values[0]) if len(values) == 1 else values
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("it is JSON, but not all of its records are objects")
    return pl.DataFrame(_columns_of(records, ""))


def _records_in(document: dict | list) -> list:
    if isinstance(document, list):
        return document
    arrays = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(arrays) == 1:  # {"data": [...]}
        return arrays[0]
    if arrays or all(isinstance(value, list | dict) for value in document.values()):
        raise ValueError('it is JSON, but not records; pandas writes those with orient="records"')
    return [document]


def _columns_of(records: list[dict], prefix: str) -> list[pl.Series]:
    columns = []
    for key in {key: None for record in records for key in record}:
        cells = [record.get(key) for record in records]
        types = set(map(type, cells)) - {type(None)}
        if types == {dict}:
            columns += _columns_of([cell or {} for cell in cells], f"{prefix}{key}.")
        elif float in types and types <= {int, float}:
            columns.append(pl.Series(prefix + key, cells, pl.Float64))
        else:  # as text, which is then typed as that of any file
            texts = [c if c is None or isinstance(c, str) else json.dumps(c) for c in cells]
            columns.append(pl.Series(prefix + key, texts, pl.String))
    return columns
