"""Export each table's default and shrunk models, and run them as a user would.

    python benchmarks/exports.py FOLDER [--tables NAME ...] [--parameters 1000]

Differences are from Python, in probability or relative to the target's spread, on the test rows
and on a copy of them with gaps and unseen categories. The integer model is calibrated on the
training rows and judged on the test rows. Needs gcc and what cortex_m.py needs.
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
from pandas.api.types import is_numeric_dtype
from tables import evaluate, load_tables

import neurolet as nl

MOST_DAMAGED = 1000
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "m.h"
static char line[1000];
static const char *text(void) {
    line[0] = 0;
    if (scanf("%999[^\n]", line) == EOF) exit(0);
    getchar();
    return line;
}
int main(void) {
    for (m_input in;;) {
        READ
        ANSWER
    }
}
"""


def damaged(X):
    """Some rows again, with a fifth of their cells missing and some categories new."""
    X, random = X[:MOST_DAMAGED].astype(object), np.random.default_rng(0)
    for name in X:
        if isinstance(X[name].dropna().iloc[0], str):
            X.loc[random.random(len(X)) < 0.2, name] = "never seen"
    return X.mask(random.random(X.shape) < 0.2).infer_objects()


def cells(column):
    return column.astype(float) if is_numeric_dtype(column) else column.astype(object).fillna("")


def python_answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


def onnx_answers(model, X, folder):
    nl.export(model, folder / "m.onnx")
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    feed = {item.name: cells(X[item.name]).to_numpy()[:, None] for item in session.get_inputs()}
    return session.run(None, feed)[-1].reshape(len(X), -1)


def c_answers(model, report, X, folder):
    """From the C that `report` describes, through its header alone."""
    reads, integer = [], report.loss is not None
    for name, field in report.names.items():
        if is_numeric_dtype(X[name]):
            convert = f"M_{field.rstrip('_').upper()}" * integer
            reads.append(f"{{ double x = atof(text()); in.{field} = {convert}(x); }}")
        else:
            reads.append(f"in.{field} = m_{field.rstrip('_')}_level_of(text());")
    answer = f'printf("%.17g ", {"M_OUTPUT" * integer}(m_predict(&in)));'
    if hasattr(model, "classes_"):
        kind = re.search(r"(\w+) probabilities\[", (folder / "m.h").read_text())[1]
        answer = f"""{kind} p[M_N_CLASSES]; m_predict(&in, p);
        for (int i = 0; i < M_N_CLASSES; i++)
            printf("%.17g ", {"M_PROBABILITY" * integer}(p[i]));"""
    source = DRIVER.replace("READ", "\n".join(reads)).replace("ANSWER", answer)
    (folder / "main.c").write_text(source)
    subprocess.run(["gcc", "-O2", "main.c", "m.c", "-lm"], cwd=folder, check=True)
    rows = np.column_stack([cells(X[name]).astype(object) for name in report.names])
    lines = "".join(f"{cell}\n" for cell in rows.flat)
    printed = subprocess.check_output(folder / "a.out", input=lines, text=True)
    return np.array(printed.split(), float).reshape(len(X), -1)


def differences(model, split, folder):
    X = pd.concat([split.X_test, damaged(split.X_test)], ignore_index=True)
    wanted = python_answers(model, X)
    spread = 1 if hasattr(model, "classes_") else split.y_train.std()
    report = nl.export(model, folder / "m.c", self_test=True)
    found = onnx_answers(model, X, folder), c_answers(model, report, X, folder)
    return [f"{abs(answers - wanted).max() / spread:.1e}" for answers in found]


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


def measure(table, n_parameters, folder):
    split = next(table.splits())
    kind = nl.NetRegressor if table.is_regression else nl.NetClassifier
    model = kind(random_state=0).fit(*split[:2])
    small = nl.shrink(model, *split[:2], max_parameters=n_parameters)
    gaps = differences(model, split, folder) + differences(small, split, folder)
    passed = cortex_m.passes_self_test(folder, cortex_m.M4)
    *integer, passed_too = in_integers(small, split, folder)
    verdict = "pass" if passed and passed_too else "FAIL"
    return table.name, *gaps, verdict, small.n_parameters_, *integer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--parameters", type=int, default=1000, help="of the shrunk model")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", nl.DataWarning)

    def measured(folder):
        for table in load_tables(options.folder, options.tables):
            rows.append(measure(table, options.parameters, folder))
            yield rows[-1]

    header = ["Table", "ONNX", "C", "Shrunk, ONNX", "Shrunk, C", "Cortex-M self-tests"]
    header += ["Parameters", "Bits", "Flash, bytes", "Added error, %"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, measured(Path(folder)))
    flash, added = ([row[i] for row in rows] for i in (-2, -1))
    print(f"Integers: at most {max(flash):,} bytes; median added error {median(added):.2f}%")


if __name__ == "__main__":
    main()
