import copy
import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPRegressor

import neurolet as nl
from neurolet.distill.pruning import pruned
from neurolet.distill.shrink import shrink
from neurolet.encoding.encoder import Encoder, Summary
from neurolet.encoding.numbers import Curve
from neurolet.heads.classification import Classification
from neurolet.heads.regression import Regression
from neurolet.model.ensemble import Ensemble, Member
from neurolet.network.examples import Examples

QUICK = {"max_iter": 20, "n_networks": 3, "random_state": 0, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("error")


def shop(n_rows, seed):
    """The answer needs `a`, `b` and `town`, and has noise of 0.5."""
    random = np.random.default_rng(seed)
    a, b, idle = random.normal(size=(3, n_rows))
    town = random.integers(12, size=n_rows)
    y = 100 + 2 * np.sin(2 * a) + b + (town < 4) + random.normal(0, 0.5, n_rows)
    idle[::9] = np.nan
    X = pd.DataFrame({"idle": idle, "a": a, "b": 1e6 + b, "town": [f"t{i}" for i in town]})
    return X.assign(plan=random.choice(["x", "y"], n_rows)), y


TRAIN = shop(1000, 0)
TEST = shop(3000, 1)


def rmse(model, X, y):
    return metrics.root_mean_squared_error(y, model.predict(X))


@functools.cache
def regressor():
    return nl.NetRegressor(**QUICK).fit(*TRAIN)


@functools.cache
def shrunk():
    return nl.shrink(regressor(), *TRAIN)


def test_the_result_is_far_smaller_and_as_good_on_new_rows():
    model = regressor()
    small = shrunk()
    assert len(small.networks_) == 1 and small.n_parameters_ < model.n_parameters_ / 100
    assert small.n_parameters_ == small.networks_[0].parameters.size
    assert rmse(small, *TEST) < 1.08 * rmse(model, *TEST)
    report = small.shrinkage_
    assert (report.parameters_before, report.parameters_after) == (
        model.n_parameters_,
        small.n_parameters_,
    )
    assert report.goal_met and report.basis == "fold" and "estimate" in str(report)
    assert report.error_after == pytest.approx(rmse(small, *TEST), rel=0.15)
    assert not hasattr(model, "shrinkage_")


def test_unread_columns_are_no_longer_asked_for():
    small = nl.shrink(regressor(), *TRAIN, max_parameters=50)
    X = TEST[0]
    assert small.left_out_["idle"] == "pruned" and not {"a", "b"} & set(small.left_out_)
    assert (small.predict(X.drop(columns=list(small.left_out_))) == small.predict(X)).all()


def test_it_is_a_whole_estimator(tmp_path):
    nl.save(shrunk(), tmp_path / "small.nlet")
    small = nl.load(tmp_path / "small.nlet")
    (X, y) = TEST
    assert (small.predict(X) == shrunk().predict(X)).all()
    assert small.shrinkage_ == shrunk().shrinkage_
    low, high = small.predict_interval(X, 0.9).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.06)
    assert next(iter(small.importance())) == "a"
    assert rmse(small.partial_fit(X[:200], y[:200]), X, y) < 0.7
    assert nl.shrink(small, *TRAIN, max_parameters=30).n_parameters_ <= 30


def test_a_seed_gives_one_result_and_the_model_is_untouched(tmp_path):
    nl.save(regressor(), tmp_path / "model.nlet")
    model = nl.load(tmp_path / "model.nlet").set_params(n_jobs=2)
    before = model.predict(TEST[0])
    assert (nl.shrink(model, *TRAIN).predict(TEST[0]) == shrunk().predict(TEST[0])).all()
    assert (model.predict(TEST[0]) == before).all()


def test_with_validation_the_errors_are_measured():
    small = nl.shrink(regressor(), *TRAIN, tolerance=0.02, validation=TEST)
    report = small.shrinkage_
    assert report.error_before == pytest.approx(rmse(regressor(), *TEST))
    assert report.error_after == pytest.approx(rmse(small, *TEST))
    assert report.error_after <= 1.02 * report.error_before and not report.is_estimate


@pytest.mark.parametrize("rows", [TEST, (TRAIN[0][::-1], TRAIN[1][::-1])])
def test_folds_are_trusted_only_for_the_training_table(rows):
    small = nl.shrink(regressor(), *rows, max_parameters=150)
    assert small.shrinkage_.basis == "seen rows" and rmse(small, *shop(1000, 2)) < 0.62


def test_members_of_other_shapes():
    """The first and heaviest member is linear, and learned from every row."""
    model = regressor().model_
    linear = nl.Network([replace(model.members[0].network.stage, scaled=False), 1])
    linear.parameters[:] = 0
    deep = [replace(member, weight=2 * member.weight) for member in model.members]
    mixed = replace(model, ensemble=Ensemble(model.encoder, [Member(linear, 1.0), *deep]))
    for net in (mixed := copy.deepcopy(mixed)).ensemble.networks:
        net.weights[-1][...] /= 2
        net.biases[-1][...] /= 2
    small = shrink(mixed, *TRAIN, max_parameters=150)
    predicted = small.head.decode(small.logits(TEST[0]))
    assert small.shrinkage.basis == "fold" and small.n_parameters <= 150
    assert metrics.r2_score(regressor().predict(TEST[0]), predicted) > 0.98


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
def test_classifiers(kind):
    def labels(y):
        level = np.digitize(y, [99.5, 101])
        flags = np.column_stack([level > 0, level == 1]).astype(int)
        return {"binary": np.where(level, "yes", "no"), "multiclass": level}.get(kind, flags)

    (X, y), (new, truth) = ((X, labels(y)) for X, y in (TRAIN, TEST))
    model = nl.NetClassifier(**QUICK).fit(X, y)
    if kind == "binary":
        model.choose_threshold(recall=0.99)
    small = nl.shrink(model, X, y, max_parameters=200)
    assert 150 < small.n_parameters_ <= 200 and (small.classes_ == model.classes_).all()
    assert np.mean(abs(small.predict_proba(new) - model.predict_proba(new))) < 0.04
    assert np.mean(small.predict(new) == model.predict(new)) > 0.93
    if kind == "binary":
        assert small.threshold_ == model.threshold_ < 0.4
        with pytest.warns(nl.DataWarning, match="cases were held out"):
            small.choose_threshold(recall=0.8)
        caught = small.predict(new)[truth == "yes"] == "yes"
        assert caught.mean() == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("settings", "answers"),
    [
        (
            {"loss": "poisson", "learning_rate_init": 0.05},
            lambda y: np.round(np.exp((y - 100) / 2)),
        ),
        ({"loss": nl.Loss("quantile", quantile=0.9)}, lambda y: y),
        ({"dtype": "float64", "n_networks": 1}, lambda y: np.column_stack([y, -1e-3 * y])),
        ({"time_ordered": True, "quadratic": True}, lambda y: y),
        ({"solver": "lm", "hidden_layer_sizes": (8,), "max_iter": 200}, lambda y: y),
    ],
)
def test_other_regressors(settings, answers):
    X = TRAIN[0]
    y = answers(TRAIN[1])
    model = nl.NetRegressor(**QUICK | settings).fit(X, y)
    small = nl.shrink(model, X, y, max_parameters=150)
    theirs = model.predict(TEST[0])
    ours = small.predict(TEST[0])
    assert small.n_parameters_ <= 150 and ours.shape == theirs.shape
    assert metrics.r2_score(theirs, ours) > 0.95


@pytest.mark.parametrize("width", [40, 3000])
def test_sparse_columns(width):
    random = np.random.default_rng(0)
    useful = random.random((1500, 10)) < 0.2
    X = sparse.hstack([useful, sparse.random(1500, width, 4 / width, random_state=0)], "csr")
    y = useful[:, :5].sum(axis=1) > useful[:, 5:].sum(axis=1)
    model = nl.NetClassifier(**QUICK | {"max_iter": 6}).fit(X[:1000], y[:1000])
    small = nl.shrink(model, X[:1000], y[:1000], max_parameters=200)
    assert small.n_parameters_ <= 200
    assert small.score(X[1000:], y[1000:]) > model.score(X[1000:], y[1000:]) - 0.03


def test_a_long_table_keeps_the_levels_that_matter():
    random = np.random.default_rng(0)
    shop = random.integers(300, size=4000)
    X = pd.DataFrame({"shop": shop.astype(str).astype(object) + "s", "x": random.normal(size=4000)})
    y = 3 * (shop < 30) + X.x.to_numpy()
    model = nl.NetRegressor(**QUICK | {"max_iter": 6, "n_networks": 2}).fit(X[:3000], y[:3000])
    small = nl.shrink(model, X[:3000], y[:3000], max_parameters=150)
    assert small.n_parameters_ <= 150 and small.score(X[3000:], y[3000:]) > 0.9


def test_many_columns():
    X = np.random.default_rng(0).normal(size=(900, 200))
    y = X[:, 7] - X[:, 150]
    model = nl.NetRegressor(**QUICK | {"max_iter": 10, "n_networks": 2}).fit(X[:600], y[:600])
    small = nl.shrink(model, X[:600], y[:600], max_parameters=40)
    assert small.n_parameters_ <= 40 and small.score(X[600:], y[600:]) > 0.8


def test_an_imported_model_with_unscaled_inputs_and_outputs():
    X = np.random.default_rng(0).normal(size=(900, 3))
    y = abs(X[:, 0]) + X[:, 1]
    theirs = MLPRegressor(hidden_layer_sizes=64, learning_rate_init=0.03, random_state=0).fit(X, y)
    theirs.coefs_[0] /= 1e3
    theirs.coefs_[1] *= 1e4
    theirs.intercepts_[1] *= 1e4
    X = 1e3 * X
    y = 1e4 * y
    small = nl.shrink(nl.from_sklearn(theirs), X[:600], y[:600], max_parameters=40)
    assert small.n_parameters_ <= 40 and small.score(X[600:], y[600:]) > 0.98


def test_rows_of_no_weight_have_no_say():
    X, y = TRAIN
    weights = np.arange(len(y)) % 2
    spoiled = np.where(np.arange(len(y)) % 2, y, 90)
    one, other = (
        nl.shrink(regressor(), X, t, max_parameters=60, sample_weight=weights, validation=TEST)
        for t in (y, spoiled)
    )
    assert (one.predict(X) == other.predict(X)).all()


def test_a_size_out_of_reach_gives_the_closest_with_a_warning():
    with pytest.warns(nl.ShrinkWarning, match="within 2 parameters"):
        small = nl.shrink(regressor(), *TRAIN, max_parameters=2)
    assert small.n_parameters_ < 20 and not small.shrinkage_.goal_met


def test_a_classifier_that_is_never_wrong_still_becomes_small():
    X = np.random.default_rng(0).integers(3, size=(900, 5)).astype(str)
    y = (X[:, 0] == X[:, 1]) | (X[:, 2] == "0")
    model = nl.NetClassifier(random_state=0).fit(X[:150], y[:150])
    with pytest.warns(nl.ShrinkWarning):
        small = nl.shrink(model, X[:150], y[:150])
    assert small.n_parameters_ < 300
    assert small.score(X[400:], y[400:]) > 0.99


def test_an_error_out_of_reach_gives_the_closest_with_a_warning():
    X = TEST[0]
    exact = regressor().predict(X) + np.resize([1e-4, -1e-4], len(X))
    with pytest.warns(nl.ShrinkWarning, match="within 5% of the model's RMSE"):
        small = nl.shrink(regressor(), *TRAIN, validation=(X, exact))
    assert not small.shrinkage_.goal_met and rmse(small, X, exact) < 0.1


def test_a_model_that_cannot_be_bettered_comes_back_as_a_copy():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = nl.NetRegressor(hidden_layer_sizes=()).fit(X, X.sum(axis=1))
    with pytest.warns(nl.ShrinkWarning, match="a copy of the model"):
        same = nl.shrink(model, X, X.sum(axis=1))
    assert same is not model and (same.predict(X) == model.predict(X)).all()


def test_pruning_takes_first_what_changes_nothing():
    """One curve bends at a single knot, and the other is flat."""
    random = np.random.default_rng(0)
    X = random.integers(9, size=(500, 2)) ** 2.0
    encoder = Encoder.from_summary(Summary.of(X, None))
    net = nl.Network([nl.InputStage(2, [(9, 1), (9, 1)]), 1], random_state=0)
    net.tables[0][:, 0] = abs(encoder.block(Curve).knots[:9] - 16) / 50
    net.tables[1][...] = 1
    inputs = nl.Inputs(*encoder.transform(X))
    examples = Examples(net, inputs, net.predict(inputs) + 1)
    narrow, small = pruned(encoder, net, examples, 8, random)
    assert small.n_parameters <= 8 and len(narrow.n_knots) == 1 and 16 in narrow.block(Curve).knots
    np.testing.assert_allclose(small.predict(narrow.transform(X)), net.predict(inputs), atol=1e-3)


@pytest.mark.parametrize(
    ("loss", "oracle"),
    [
        (nl.Loss("squared_error"), metrics.root_mean_squared_error),
        (nl.Loss("huber"), metrics.mean_absolute_error),
        (nl.Loss("poisson"), metrics.mean_poisson_deviance),
        (
            nl.Loss("quantile", quantile=0.8),
            functools.partial(metrics.mean_pinball_loss, alpha=0.8),
        ),
        (2, metrics.log_loss),
        (5, metrics.log_loss),
    ],
)
def test_errors_agree_with_scikit_learn(loss, oracle):
    random = np.random.default_rng(0)
    classes = isinstance(loss, int)
    y = random.integers(loss if classes else 30, size=100)
    head = Classification.fit(y) if classes else Regression.fit(y, loss)
    logits = random.normal(size=(100, head.n_outputs))
    expected = oracle(y, head.values(logits) if classes else head.decode(logits))
    assert head.error(head.row_losses(logits, head.encode(y)).mean()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"tolerance": 0.1, "max_parameters": 9}, ValueError, "not both"),
        ({"tolerance": -1}, ValueError, "tolerance"),
        ({"max_parameters": 0}, ValueError, "max_parameters"),
        ({"y": TRAIN[1][:50]}, ValueError, "y has 50"),
        ({"X": TRAIN[0][:5], "y": TRAIN[1][:5]}, ValueError, "10 rows"),
        ({"X": TRAIN[0].drop(columns="a")}, ValueError, "lacks the column 'a'"),
        ({"validation": TEST[0]}, ValueError, "validation must be"),
        ({"validation": TRAIN}, nl.DataWarning, "trained on the validation rows"),
        ({"model": nl.NetRegressor()}, NotFittedError, "not fitted"),
        ({"model": nl.Network([2, 1])}, TypeError, "as_estimator"),
    ],
)
def test_bad_arguments(changes, kind, message):
    with pytest.raises(kind, match=message):
        nl.shrink(**{"model": regressor(), "X": TRAIN[0], "y": TRAIN[1]} | changes)
