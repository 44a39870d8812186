"""Whether importance and contributions find known causes, on Friedman's first function.

python benchmarks/causes.py
"""

import numpy as np
from common import best_seconds, print_table
from sklearn.inspection import permutation_importance

import neurolet as nl

N_ROWS, N_COLUMNS, N_CAUSES = 5_000, 10, 5


def truth(X: np.ndarray) -> np.ndarray:
    a, b, c, d, e = X.T[:N_CAUSES]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def swapped(host: np.ndarray, donor: np.ndarray, j: int) -> np.ndarray:
    return truth(np.where(np.arange(N_COLUMNS) == j, donor, host))


def main() -> None:
    random = np.random.default_rng(0)
    X, X_test = random.random((2, N_ROWS, N_COLUMNS))
    y, y_test = (truth(rows) + random.normal(size=N_ROWS) for rows in (X, X_test))
    model = nl.NetRegressor(random_state=0).fit(X, y)
    importance, parts = model.importance(X_test, y_test), model.contributions(X_test).values
    base = np.tile(list(model.typical_row().values()), (N_ROWS, 1))

    def row(j: int) -> list[str]:
        rise = np.mean((swapped(X_test, X, j) - truth(X_test)) ** 2) / y.var()
        # Columns interact only in a pair, so Shapley's value is the mean of going first and last.
        first, last = (
            swapped(base, X_test, j) - truth(base),
            truth(X_test) - swapped(X_test, base, j),
        )
        exact = (first + last) / 2
        figures = rise, importance[f"x{j}"], abs(exact).mean(), abs(parts[:, j] - exact).mean()
        return [f"x{j}", *(f"{figure:z.3f}" for figure in figures)]

    header = ["Column", "True importance", "Found", "Mean true contribution", "Mean error"]
    print_table(header, map(row, range(N_COLUMNS)))
    ours = best_seconds(lambda: model.importance(X_test, y_test, n_rows=N_ROWS))
    theirs = best_seconds(lambda: permutation_importance(model, X_test, y_test, n_repeats=1))
    print(f"importance: {ours:.3f} s; scikit-learn's, with one shuffle: {theirs:.3f} s")
    seconds = best_seconds(lambda: model.contributions(X_test[:1000]))
    print(f"contributions: {1000 / seconds:,.0f} rows a second")


if __name__ == "__main__":
    main()
