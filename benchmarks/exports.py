"""Export each table's default and shrunk models, and run them as a user would.

    python benchmarks/exports.py FOLDER [--tables NAME ...] [--parameters 1000] [--rows N]

Differences are from Python, on the test rows and on a copy of them with missing values and unseen
categories. They are in probability, or relative to the target's spread. The integer model is
calibrated on the training rows and judged on the test rows. Needs gcc and what cortex_m.py needs.
"""

import argparse
import re
import subprocess
import tempfile
import warnings
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import cortex_m
import numpy as np
import onnxruntime
import pandas as pd
from common import print_table
from tables import Split, evaluate, load_tables

import neurolet as nl

MOST_DAMAGED = 1000
BATCH = 100  # rows given to ONNX Runtime at once
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "m.h"
static const char *text(void) {
    char *cell = 0;
    size_t size = 0;
    if (getdelim(&cell, &size, 0, stdin) < 0) exit(0);
    return cell;
}
int main(void) {
    for (m_input in;;) {
        READ
        ANSWER
    }
}
"""


def damaged(model, X):
    """Some rows again, with a fifth of their cells missing and some categories new."""
    X = X[:MOST_DAMAGED].astype(object)
    random = np.random.default_rng(0)
    for j in model.encoder_.code_columns:
        X.iloc[random.random(len(X)) < 0.2, j] = "never seen"
    return X.mask(random.random(X.shape) < 0.2).infer_objects()


def cells(model, X):
    """Each used column: a category's own text, or else numbers, such as a date's seconds."""
    encoder = model.encoder_
    names = np.array([column.name for column in encoder.columns])
    texts = {
        name: X[name].astype(object).fillna("").map(str) for name in names[encoder.code_columns]
    }
    numbers = zip(names[encoder.number_columns], encoder.parse(X).numbers.T, strict=True)
    return dict(numbers) | {name: text.to_numpy(object) for name, text in texts.items()}


def python_answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


def onnx_answers(model, X, folder):
    nl.export(model, folder / "m.onnx")
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    feed = cells(model, X)
    starts = range(0, len(X), BATCH)
    batches = ({name: x[i : i + BATCH, None] for name, x in feed.items()} for i in starts)
    return np.concatenate([session.run(None, batch)[-1] for batch in batches]).reshape(len(X), -1)


def c_answers(model, report, X, folder):
    """From the C that `report` describes, through its header alone."""
    header = (folder / "m.h").read_text()
    integer = report.loss is not None
    reads = []
    for field in report.names.values():
        kind = re.search(rf"^    (.*) {field};", header, re.MULTILINE)[1]
        if kind.startswith("enum "):
            reads.append(f"in.{field} = {kind.removeprefix('enum ')}_of(text());")
        elif "char" in kind:
            reads.append(f"in.{field} = text();")
        else:
            convert = f"M_{field.rstrip('_').upper()}" * integer
            reads.append(f"{{ double x = atof(text()); in.{field} = {convert}(x); }}")
    answer = f'printf("%.17g ", {"M_OUTPUT" * integer}(m_predict(&in)));'
    if hasattr(model, "classes_"):
        kind = re.search(r"(\w+) probabilities\[", header)[1]
        answer = f"""{kind} p[M_N_CLASSES]; m_predict(&in, p);
        for (int i = 0; i < M_N_CLASSES; i++)
            printf("%.17g ", {"M_PROBABILITY" * integer}(p[i]));"""
    source = DRIVER.replace("READ", "\n".join(reads)).replace("ANSWER", answer)
    (folder / "main.c").write_text(source)
    subprocess.run(["gcc", "-O2", "main.c", "m.c", "-lm"], cwd=folder, check=True)
    cells_in_order = map(cells(model, X).get, report.names)
    given = "".join(f"{cell}\0" for row in zip(*cells_in_order, strict=True) for cell in row)
    printed = subprocess.check_output(folder / "a.out", input=given.encode())
    return np.array(printed.split(), float).reshape(len(X), -1)


def differences(model, split, folder):
    X = pd.concat([split.X_test, damaged(model, split.X_test)], ignore_index=True)
    wanted = python_answers(model, X)
    y = split.y_train
    spread = 1 if hasattr(model, "classes_") else y.std()
    report = nl.export(model, folder / "m.c", self_test=True)
    found = onnx_answers(model, X, folder), c_answers(model, report, X, folder)
    return [f"{(abs(answers - wanted) / spread).max():.1e}" for answers in found]


def in_integers(model, split, folder):
    """Bits, flash, the share added to the test error, and the self-test's result."""
    report = nl.export(
        model, folder / "m.c", *split[:2], integer=True, self_test=True, from_text=True
    )
    found = c_answers(model, report, split.X_test, folder)
    chip = SimpleNamespace(predict=lambda _: found)
    if hasattr(model, "classes_"):
        chip = SimpleNamespace(predict_proba=lambda _: found, classes_=model.classes_)
    before, after = (evaluate(each, *split[2:])[0] for each in (model, chip))
    passed = cortex_m.passes_self_test(folder, cortex_m.M3)
    return report.loss.bits, report.flash_bytes, 100 * (after / before - 1), passed


def at_most(split, n_rows):
    """That many training rows, and as many test rows, spread through the table."""
    steps = (-(-len(part) // (n_rows or len(part))) for part in split)
    return Split(*(part[::step] for part, step in zip(split, steps, strict=True)))


def measure(table, options, folder):
    split = at_most(next(table.splits()), options.rows)
    kind = nl.NetRegressor if table.is_regression else nl.NetClassifier
    model = kind(random_state=0).fit(*split[:2])
    small = nl.shrink(model, *split[:2], max_parameters=options.parameters)
    found = differences(model, split, folder) + differences(small, split, folder)
    passed = cortex_m.passes_self_test(folder, cortex_m.M4)
    *integer, passed_too = in_integers(small, split, folder)
    verdict = "pass" if passed and passed_too else "FAIL"
    return table.name, *found, verdict, small.n_parameters_, *integer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--parameters", type=int, default=1000, help="of the shrunk model")
    parser.add_argument("--rows", type=int, help="the most to train on; default: all")
    options = parser.parse_args()
    warnings.simplefilter("ignore", nl.DataWarning)
    rows = []

    def measured(folder):
        for table in load_tables(options.folder, options.tables):
            rows.append(measure(table, options, folder))
            yield rows[-1]

    header = ["Table", "ONNX", "C", "Shrunk, ONNX", "Shrunk, C", "Cortex-M self-tests"]
    header += ["Parameters", "Bits", "Flash, bytes", "Added error, %"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, measured(Path(folder)))
    flash, added = ([row[i] for row in rows] for i in (-2, -1))
    print(f"Integers: at most {max(flash):,} bytes; median added error {median(added):.2f}%")


if __name__ == "__main__":
    main()
