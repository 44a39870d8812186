import itertools

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance

import neurolet as nl


@pytest.mark.parametrize("given", [0, 1, 2], ids=["nothing", "X", "X and y"])
def test_importance_recovers_known_causes(regressor, fresh, given):
    found = regressor.importance(*(fresh.X, fresh.y)[:given])
    assert list(found)[:4] == ["heat", "flow", "line", "alarm"]
    for name, term in fresh.terms.items():  # shuffling a term adds twice its variance to the error
        assert found[name] == pytest.approx(2 * term.var() / fresh.y.var(), rel=0.35)
    assert max(abs(found["idle"]), abs(found["wobble"])) < 0.004 and found["site"] == 0


def test_importance_of_classes_agrees_with_scikit_learn(grader, fresh):
    X, y = fresh.X[:1500].to_pandas(), fresh.grade[:1500]
    theirs = permutation_importance(
        grader, X, y, scoring="neg_log_loss", n_repeats=2, random_state=0
    )
    ours = grader.importance(X, y)
    assert [ours[name] for name in X] == pytest.approx(theirs.importances_mean, rel=0.2, abs=0.04)


def test_feature_importances_are_shares_in_the_columns_order(detector, train):
    shares = detector.feature_importances_
    assert shares.sum() == pytest.approx(1) and train.X.columns[shares.argmax()] == "heat"
    with pytest.raises(NotFittedError):
        nl.NetClassifier().importance()
    assert not hasattr(nl.NetClassifier(), "feature_importances_")


def test_contributions_recover_known_causes_and_add_up(regressor, fresh):
    X, typical = fresh.X[:500], regressor.typical_row()
    values, baseline, columns, _ = regressor.contributions(X)
    assert (typical["line"], typical["alarm"]) == ("a", False) and abs(typical["heat"]) < 0.1
    assert baseline == pytest.approx(regressor.predict(typical)[0], abs=1e-5)
    assert baseline + values.sum(axis=1) == pytest.approx(regressor.predict(X), abs=1e-4)
    for name, found in zip(columns, values.T, strict=True):
        truth = fresh.terms.get(name, np.zeros(500))[:500]
        assert abs(found - truth).mean() < 0.12, name


def test_contributions_approach_shapleys_formula(detector, fresh):
    row, base = fresh.X.row(int(fresh.mean.argmax()), named=True), detector.typical_row()
    subsets = list(itertools.product([False, True], repeat=len(base)))
    mixed = [{k: (row if on else base)[k] for k, on in zip(base, s, strict=True)} for s in subsets]
    worth = dict(zip(subsets, detector.predict_proba(mixed)[:, 1], strict=True))
    exact, orders = np.zeros(len(base)), list(itertools.permutations(range(len(base))))
    for order in orders:
        have = [False] * len(base)
        for j in order:
            before, have[j] = worth[tuple(have)], True
            exact[j] += (worth[tuple(have)] - before) / len(orders)
    assert detector.contributions(row, n_orders=720).values[0, 1:] == pytest.approx(exact, abs=1e-5)
    assert detector.contributions(row).values[0, 1:] == pytest.approx(exact, abs=0.06)


def test_a_rows_contributions_do_not_depend_on_its_neighbours(regressor, fresh, monkeypatch):
    together = regressor.contributions(fresh.X[:40]).values
    monkeypatch.setattr("neurolet.model.rows.CELLS_AT_ONCE", 100)
    assert regressor.contributions(fresh.X[7:40]).values == pytest.approx(together[7:], abs=1e-5)


def test_classes_and_baselines_can_be_chosen(grader, detector, fresh):
    X, others = fresh.X[:50], fresh.X[50:55]
    likeliest = grader.contributions(X)
    assert (likeliest.output == grader.predict(X)).all()
    total = likeliest.baseline + likeliest.values.sum(axis=1)
    assert total == pytest.approx(grader.predict_proba(X).max(axis=1), abs=1e-5)

    low = grader.contributions(X, output="low", baseline=others)
    assert low.baseline == pytest.approx(grader.predict_proba(others)[:, 0].mean(), abs=1e-5)
    assert low.baseline + low.values.sum(1) == pytest.approx(
        grader.predict_proba(X)[:, 0], abs=1e-5
    )

    odds, chances = detector.contributions(X, log_odds=True), detector.predict_proba(X)
    assert odds.baseline + odds.values.sum(1) == pytest.approx(
        np.diff(np.log(chances))[:, 0], abs=1e-4
    )
    with pytest.raises(ValueError, match="'low', 'mid', 'top'.*'best'"):
        grader.contributions(X, output="best")


def test_effects_trace_the_true_curves(regressor):
    flow, answers = regressor.effect("flow")
    assert np.std(answers[:, 0] - 3 * np.square(flow)) < 0.12
    lines, answers = regressor.effect("line")
    assert lines == ["a", "b", "c"]
    assert answers[:, 0] - answers[0] == pytest.approx([0, 1.2, 0], abs=0.15)
    with pytest.raises(ValueError, match="'site' is not a column that the model uses"):
        regressor.effect("site")


def test_sparse_rows_are_explained_by_their_stored_cells(small, reloaded):
    X = sparse.random_array((2000, 300), density=0.03, rng=np.random.default_rng(0)).tocsr()
    y = X[:, [7, 200]] @ [4.0, -2.0]
    model = reloaded(nl.NetRegressor(**small, n_networks=1).fit(X, y))
    assert list(model.importance(X, y))[:2] == ["x7", "x200"]
    assert set(list(model.importance())[:2]) == {"x7", "x200"}  # a few drawn cells set their order
    values, baseline, *_ = model.contributions(X[:100])
    assert sparse.issparse(values) and values.nnz <= X[:100].nnz
    assert baseline + values.sum(axis=1) == pytest.approx(model.predict(X[:100]), abs=1e-4)
    assert not model.out_of_range(X).any() and model.out_of_range(-X[:5]).all()


def test_a_text_is_one_column_beside_the_others(small):
    random = np.random.default_rng(0)
    words = np.array([f"w{a}{b}" for a in "abcdefghij" for b in "klmnopqrst"])
    chosen = random.choice(words, (1500, 8))
    X = pl.DataFrame({"note": list(map(" ".join, chosen)), "a": random.normal(size=1500)})
    y = 4.0 * np.isin(chosen, words[:5]).any(axis=1) + X["a"].to_numpy()
    model = nl.NetRegressor(**small).fit(X[:1000], y[:1000])
    assert list(model.importance(X[1000:], y[1000:])) == ["note", "a"]
    values, baseline, *_ = model.contributions(X[1000:])
    assert baseline == pytest.approx(model.predict(model.typical_row())[0], abs=1e-4)
    assert baseline + values.sum(axis=1) == pytest.approx(model.predict(X[1000:]), abs=1e-4)
    assert np.corrcoef(values[:, 1], X["a"][1000:])[0, 1] > 0.95
    assert not any(found.drifted for found in model.drift(X[1000:]).values())
    assert model.drift(X[1000:].with_columns(note=pl.lit("wak wbl")))["note"].drifted
    with pytest.raises(ValueError, match="as a number or a category"):
        model.effect("note", X)


def test_the_flag_names_what_training_never_showed(regressor, train):
    assert not regressor.out_of_range(train.X).any()
    odd = train.X[:5].with_columns(
        heat=pl.Series([0.0, 1.5, 0.0, 0.0, -1.01]),
        line=pl.Series(["a", "a", "z", "a", "a"]),
        flow=pl.Series([0.0, 0.0, 0.0, None, 0.0]),
    )
    assert regressor.out_of_range(odd).tolist() == [False, True, True, True, True]
    cells = np.argwhere(regressor.out_of_range(odd, by_column=True))
    assert [odd.columns[j] for _, j in cells] == ["heat", "line", "flow", "heat"]
