"""Free text and many-level codes, through everything that a model does."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import neurolet as nl
from neurolet.encoding.crosses import Cross
from neurolet.fitting import ridge

QUICK = {"effort": "fast", "random_state": 0, "n_jobs": 1}
FILLERS = [a + b + c for a in "bdfgkl" for b in "aeiou" for c in ("mp", "nt", "sk", "rd")]
NOISE = 0.5


def table(n, seed=0):
    """y adds a review's verdict, a user's and an item's own effects, and each user's taste."""
    truth = np.random.default_rng(99)
    users, items, tastes = (
        truth.normal(size=250),
        truth.normal(size=120),
        truth.normal(size=(250, 2)),
    )
    random = np.random.default_rng(seed)
    user, item, shop, verdict = (random.integers(k, size=n) for k in (250, 120, 2, 4))
    phrases = np.array(["good", "not good", "bad", "not bad"])[verdict]
    reviews = [
        " ".join([*random.choice(FILLERS, 3), p, *random.choice(FILLERS, 2)]) for p in phrases
    ]
    x = random.normal(size=n)
    y = np.array([1, -1, -1, 1])[verdict] + users[user] + items[item] + tastes[user, shop] + x
    columns = {"review": reviews, "x": x, "user": [f"u{i}" for i in user]}
    columns |= {"item": [f"i{i}" for i in item], "shop": np.array(["north", "south"])[shop]}
    return pl.DataFrame(columns), y + NOISE * random.normal(size=n)


X, Y = table(5000)
NEW_X, NEW_Y = table(1000, 1)


def rmse(model):
    return np.sqrt(np.mean((model.predict(NEW_X) - NEW_Y) ** 2))


@pytest.fixture(scope="module")
def model():
    return nl.NetRegressor(**QUICK).fit(X, Y)


def test_words_levels_and_pairs_are_learned(model):
    assert rmse(model) < 1.3 * NOISE
    assert [pair[:2] for pair in model.encoder_.block(Cross).each()] == [(2, 4)]
    rows = [model.predict(row)[0] for row in NEW_X[:5].to_dicts()]
    assert_allclose(rows, model.predict(NEW_X[:5]), rtol=1e-5)


def test_a_members_effects_lack_its_own_fold(model):
    fitted = model.model_
    held_out = fitted.held_out
    member = fitted.members[0]
    errors = member.network.predict(fitted.encoder.transform(X), raw=True) - fitted.head.encode(Y)
    own = fitted.folds == member.fold
    judged = (held_out.logits - held_out.targets)[own[held_out.rows]]
    assert errors[own].std() == pytest.approx(judged.std(), rel=0.05)
    assert errors[~own].std() < 0.93 * errors[own].std()


def test_noise_is_not_learned_by_heart():
    random = np.random.default_rng(0)
    codes = {name: [f"k{i}" for i in random.integers(900, size=len(X))] for name in "ab"}
    frame = X.with_columns(**{name: pl.Series(values) for name, values in codes.items()})
    model = nl.NetClassifier(**QUICK).fit(frame, random.random(len(X)) < 0.5)
    assert model.predict_proba(frame)[:, 1].std() < 0.05


def test_validation_rows_teach_nothing():
    shifted = NEW_X.with_columns(user=pl.col("user") + "x"), NEW_Y
    both = pl.concat([X, shifted[0]])
    weights = np.arange(len(both)) < len(X)
    model = nl.NetRegressor(**QUICK).fit(both, np.append(Y, NEW_Y), weights, validation=shifted)
    unknown = NEW_X.with_columns(user=pl.lit("nobody"))
    assert_allclose(model.predict(shifted[0]), model.predict(unknown), atol=0.02)


@pytest.mark.parametrize("n_classes", [2, 4, 30])
def test_classes_from_text_alone(n_classes):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=900)
    texts = [" ".join([*random.choice(FILLERS[30:], 4), FILLERS[label]]) for label in y]
    model = nl.NetClassifier(**QUICK).fit({"text": texts[:700]}, y[:700])
    assert model.score({"text": texts[700:]}, y[700:]) > 0.95


def test_saving(model, tmp_path):
    nl.save(model, tmp_path / "m.nlet")
    for copy in nl.load(tmp_path / "m.nlet"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(NEW_X), model.predict(NEW_X))


def test_explanations_count_a_column_once(model):
    for importance in model.importance(NEW_X, NEW_Y), model.importance():
        assert sorted(importance) == sorted(X.columns) and importance["review"] > 0.1
    values, baseline, columns, _ = model.contributions(NEW_X[:20])[:4]
    assert columns == X.columns
    assert_allclose(baseline + values.sum(axis=1), model.predict(NEW_X[:20]), atol=1e-4)
    assert not model.out_of_range(NEW_X, by_column=True)[:, 0].any()
    assert np.isnan(model.jacobian(NEW_X[:3])[:, 0]).all()
    low, high = model.predict_interval(NEW_X, 0.9).T
    assert 0.85 < np.mean((low <= NEW_Y) & (high >= NEW_Y)) < 0.96


def test_contributions_name_the_words(model):
    reviews = ["bamp kesk Good lont", "bamp kesk bad lont", "bamp not good unheard", None]
    rows = NEW_X[:4].with_columns(review=pl.Series(reviews))
    values, baseline, columns, _ = model.contributions(rows, words=True)
    assert_allclose(baseline + values.sum(axis=1), model.predict(rows), atol=1e-4)
    assert_array_equal(values[:, 1:5].toarray(), model.contributions(rows).values[:, 1:])
    good, bad, negated, empty = (
        {name: value for name, value in zip(columns[5:], row[5:], strict=True) if value}
        for row in values.toarray()
    )
    assert max(good, key=good.get) == "review: good" and min(bad, key=bad.get) == "review: bad"
    assert negated["review: not"] < 0 and negated["review: good"] < good["review: good"] - 0.5
    assert not empty


def test_a_dirty_category_has_an_effect_for_each_common_level():
    random = np.random.default_rng(0)
    jobs = random.choice(["cook", "senior cook", "driver", "senior driver"], 600).astype(object)
    jobs[:100] += [f" at {name}" for name in random.choice(FILLERS, 100)]
    model = nl.NetRegressor(**QUICK).fit({"job": jobs}, [10.0 * ("senior" in job) for job in jobs])
    assert model.encoder_.n_sparse
    values, answers = model.effect("job")
    known = {job: answer for job, (answer,) in zip(values, answers, strict=True) if job in jobs}
    assert len(known) >= 4
    assert_allclose(list(known.values()), model.predict({"job": list(known)}), atol=1e-4)


def test_a_stream_learns_as_much(model, tmp_path):
    paths = [tmp_path / f"{i}.csv" for i in range(3)]
    for path, part in zip(paths, X.with_columns(y=Y).iter_slices(1700), strict=True):
        part.write_csv(path)
    streamed = nl.NetRegressor(**QUICK).fit_files(paths, target="y")
    assert streamed.config_.streamed and rmse(streamed) < 1.05 * rmse(model)


def test_batches_learn_words_and_go_on_from_a_fit(model):
    verdict = X["review"].str.contains("not good") | X["review"].str.contains("[^t] bad|nt bad")
    learner = nl.NetClassifier(**QUICK)
    for _ in range(8):
        learner.partial_fit(X[:2000, :2], verdict[:2000], classes=[False, True])
    assert learner.score(X[2000:, :2], verdict[2000:]) > 0.95
    assert rmse(pickle.loads(pickle.dumps(model)).partial_fit(X, Y)) < 1.1 * rmse(model)


def test_constraints_hold_beside_effects():
    model = nl.NetRegressor(monotonic_cst=[0, 1, 0, 0, 0], **QUICK).fit(X, Y)
    sweep = [model.predict(NEW_X[:50].with_columns(x=x)) for x in np.linspace(-4, 4, 30)]
    assert (np.diff(sweep, axis=0) >= 0).all() and rmse(model) < 1.4 * NOISE


def test_shrinking(model):
    small = nl.shrink(model, X, Y, tolerance=0.1)
    assert small.model_.n_parameters < model.model_.n_parameters / 10
    assert rmse(small) < 1.15 * rmse(model)


def test_classical_solvers_leave_free_text_out():
    with pytest.warns(nl.DataWarning, match="'review' \\(free text\\)"):
        nl.NetRegressor(hidden_layer_sizes=()).fit(X[:, :2], Y)


def problem(n=600):
    random = np.random.default_rng(0)
    codes = random.integers(100, size=(2, n))
    matrix = sparse.hstack([sparse.eye_array(100, format="csr")[own] for own in codes], "csr")
    y = matrix @ (random.normal(size=(200, 2)) * np.repeat([[2], [0.5]], 100, 0))
    arrays = matrix, y + random.normal(size=y.shape), np.ones(n)
    return ridge.Problem(*(a.astype(np.float32) for a in arrays), random.integers(10, size=n))


def test_each_fold_against_a_direct_solution():
    whole = problem()._replace(weights=np.random.default_rng(1).random(600, np.float32))
    halves = [
        ridge.Problem(*(part[rows] for part in whole)) for rows in (slice(250), slice(250, None))
    ]
    penalties = np.linspace(0.5, 3, 200)
    coefficients, _ = ridge.fit_folds(halves, penalties)
    A = whole.matrix.toarray()
    for fold in range(10):
        weighted = A.T * whole.weights * (whole.folds != fold)
        expected = np.linalg.solve(weighted @ A + np.diag(penalties), weighted @ whole.targets)
        assert_allclose(coefficients[:, fold], expected, atol=1e-3)


def test_penalties_find_each_groups_variance():
    penalties, _ = ridge.tune(problem(3000), np.repeat([0, 1], 100), np.array([10.0, 10.0]))
    assert_allclose(penalties, [1 / 2**2, 1 / 0.5**2], rtol=0.35)
