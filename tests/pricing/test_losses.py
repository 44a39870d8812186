import functools

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import TweedieRegressor

import neurolet as nl
from neurolet.heads.regression import Regression
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples

QUICK = {"max_iter": 12, "n_networks": 2, "random_state": 0, "n_jobs": 1}
ORACLES = {
    nl.Loss("poisson"): metrics.mean_poisson_deviance,
    nl.Loss("gamma"): metrics.mean_gamma_deviance,
    nl.Loss("tweedie"): functools.partial(metrics.mean_tweedie_deviance, power=1.5),
    nl.Loss("tweedie", power=1.9): functools.partial(metrics.mean_tweedie_deviance, power=1.9),
    nl.Loss("squared_log_error"): metrics.root_mean_squared_log_error,
}
each_loss = pytest.mark.parametrize("loss", ORACLES, ids=lambda loss: f"{loss.name}{loss.power}")


def prices(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    mean = 300 * np.exp(0.8 * X[:, 0] - 0.5 * X[:, 1])
    return X, mean * random.gamma(4, 1 / 4, n_rows), mean


@each_loss
def test_the_engine_agrees_with_scikit_learn_and_with_finite_differences(loss):
    X, y, _ = prices(70, 0)
    y = y / 300 * (loss.needs_positive | (X[:, 2] > 0))
    net = nl.Network([3, 4, 1], "tanh", "exp", dtype="float64", random_state=0)
    expected = ORACLES[loss](y, net.predict(X)[:, 0])
    expected = expected**2 if loss.name == "squared_log_error" else expected / 2
    examples = Examples(net, X, y, loss)
    assert Engine(net).loss(examples) == pytest.approx(expected, rel=1e-9)
    _, gradient = Engine(net).gradient(examples)
    for i in range(len(gradient)):
        net.parameters[i] += 1e-6
        above = Engine(net).loss(examples)
        net.parameters[i] -= 1e-6
        assert (above - expected) / 1e-6 == pytest.approx(gradient[i], rel=1e-3, abs=1e-5)


@each_loss
@pytest.mark.parametrize("logit", [-80, 80])
def test_a_wild_logit_is_trained_away(loss, logit):
    net = nl.Network([1, 1], output="exp")
    net.parameters[:] = 0, logit
    before = Engine(net).loss(Examples(net, np.zeros((8, 1)), np.ones(8), loss))
    history = nl.train(net, np.zeros((8, 1)), np.ones(8), loss=loss, epochs=3)
    assert np.isfinite(before) and history.loss[-1] <= before and abs(net.biases[0]) <= 80


@each_loss
def test_the_head_agrees_with_scikit_learn(loss):
    X, y, _ = prices(100, 0)
    head = Regression.fit(y, loss)
    error = head.error(head.row_losses(X[:, :1], head.encode(y)).mean())
    assert error == pytest.approx(ORACLES[loss](y, head.decode(X[:, :1])))


@each_loss
def test_a_model_is_accurate_saved_and_has_intervals(loss, tmp_path):
    X, y, _ = prices(3000, 0)
    new, truth, mean = prices(3000, 1)
    nl.save(nl.NetRegressor(loss=loss, **QUICK).fit(X, y), tmp_path / "model.nlet")
    model = nl.load(tmp_path / "model.nlet")
    best = mean * (0.88 if loss.name == "squared_log_error" else 1)  # the geometric mean
    assert ORACLES[loss](truth, model.predict(new)) < 1.06 * ORACLES[loss](truth, best)
    if loss.name != "squared_log_error":
        assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)
    low, high = model.predict_interval(new, 0.9).T
    assert low.min() >= 0 and np.mean((low <= truth) & (truth <= high)) == pytest.approx(
        0.9, abs=0.04
    )
    small = nl.shrink(model, X, y, max_parameters=40)
    assert ORACLES[loss](truth, small.predict(new)) < 1.08 * ORACLES[loss](truth, best)


@pytest.mark.parametrize("power", [1.5, 2])
def test_without_hidden_layers_it_is_the_generalised_linear_model(power):
    X, y, _ = prices(500, 0)
    ours = nl.NetRegressor(hidden_layer_sizes=(), loss=nl.Loss("tweedie", power=power)).fit(X, y)
    theirs = TweedieRegressor(power=power, alpha=0, tol=1e-10, solver="newton-cholesky").fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-5)


@pytest.mark.parametrize(
    ("draw", "loss"),
    [
        (lambda random: random.poisson(0.1, 500), "poisson"),
        (lambda random: random.poisson(2, 500), "poisson"),
        (lambda random: random.lognormal(12, 0.5, 500), "poisson"),
        (lambda random: random.poisson(0.1, 500) * random.gamma(1, 900, 500), "tweedie"),
        (lambda random: random.uniform(0, 10, 500), "squared_error"),
        (lambda random: random.normal(4, 1, 500), "squared_error"),
        (lambda random: 100 + random.exponential(5, 500), "squared_error"),
        (lambda random: random.exponential(5, 500) - 0.1, "squared_error"),
        (lambda random: np.minimum(random.integers(-1, 12, 500), 10).clip(0), "squared_error"),
        (lambda random: np.zeros(500), "squared_error"),
    ],
)
def test_the_link_is_chosen_from_the_target(draw, loss):
    for seed in range(5):
        assert Regression.fit(draw(np.random.default_rng(seed)), "auto").loss.name == loss


def test_costs_on_defaults_are_never_negative_and_add_up():
    X, size, _ = prices(4000, 0)
    random = np.random.default_rng(0)
    y = size * random.poisson(0.1 * np.exp(X[:, 2]))
    weights = random.integers(3, size=len(y))
    model = nl.NetRegressor(random_state=0, n_jobs=1).fit(X, y, weights)
    assert (model.config_.loss, model.config_.link) == ("tweedie", "log")
    assert weights @ model.predict(X) == pytest.approx(weights @ y, rel=1e-4)
    far = np.vstack([X, 1e6 * X])
    assert model.predict(far).min() >= 0 and model.predict_interval(far).min() >= 0


def rare_claims(strength):
    random = np.random.default_rng(0)
    X = random.normal(size=(12000, 4))
    X[:, 3] = np.arange(len(X)) < 60  # a level that happens to have no claim
    mean = 0.04 * np.exp(strength * (np.sin(2 * X[:, 0]) + X[:, 1]))
    return X, random.poisson(mean) * (1 - X[:, 3]), mean


def test_rare_claims_are_priced_alike_by_each_seed_and_never_at_nothing():
    X, y, mean = rare_claims(0.4)
    one, other = (nl.NetRegressor(random_state=s, n_jobs=1).fit(X, y).predict(X) for s in (0, 1))
    assert np.mean(abs(np.log(one / other)) > 0.1) < 0.05
    assert np.corrcoef(np.log(one), np.log(mean))[0, 1] > 0.85
    assert np.min(one / mean) > 0.1


def test_rare_events_that_are_predictable_get_deep_networks():
    X, y, _ = rare_claims(2)
    model = nl.NetRegressor(effort="fast", random_state=0, n_jobs=1).fit(X, y)
    assert len(model.config_.hidden_layer_sizes) > 1


def test_a_target_that_happened_to_be_positive_goes_on_below_zero():
    X = np.random.default_rng(0).uniform(0, 10, (1000, 1))
    model = nl.NetRegressor(**QUICK).fit(X, 2 * X[:, 0])
    assert model.config_.link == "identity" and model.predict([[-4.0]]) < -1


def test_negative_targets_that_turn_up_later_are_taken(tmp_path):
    X, y, _ = prices(1000, 0)
    new, truth, _ = prices(500, 1)
    truth[::20] = -30
    model = nl.NetRegressor(**QUICK).fit(X, y, validation=(new, truth))
    weighted = nl.NetRegressor(**QUICK).fit(new, truth, truth > 0)
    assert model.config_.link == weighted.config_.link == "log"
    assert model.assess(new, truth).review_.outcomes.scores["rmse"] == pytest.approx(
        metrics.root_mean_squared_error(truth, model.predict(new))
    )
    assert next(iter(model.importance(new, truth))) == "x0"
    assert nl.shrink(model, new, truth, max_parameters=40).score(X, y) > 0.5
    nl.write_report(model, new, truth, tmp_path / "report.html")


def test_batches_with_negative_targets_end_an_automatic_log_link():
    X, y, mean = prices(2000, 0)
    model = nl.NetRegressor(random_state=0, n_jobs=1).fit(X, y)
    before = model.predict(X)
    assert model.partial_fit(X[:2], [-1, 300], [0, 1]).config_.link == "log"
    assert model.partial_fit(X[:2], [-1, 300]).config_.link == "identity"
    assert metrics.r2_score(before, model.predict(X)) > 0.99
    for _ in range(30):
        model.partial_fit(X, y - 300)
    assert metrics.r2_score(mean - 300, model.predict(X)) > 0.7 and model.predict(X).min() < -100


def test_a_linear_model_and_a_first_batch_keep_the_squared_error():
    X, y, _ = prices(500, 0)
    assert nl.NetRegressor(hidden_layer_sizes=()).fit(X, y).config_.link == "identity"
    assert nl.NetRegressor(n_jobs=1).partial_fit(X, y).partial_fit(X, -y).config_.link == "identity"


@pytest.mark.parametrize("curves", [False, True])
def test_nothing_overflows(curves):
    X, y, _ = prices(500, 0)
    model = nl.NetRegressor(hidden_layer_sizes=(), curves=curves, loss="poisson", n_jobs=1)
    predicted = model.fit(X, (y > 600) * 1.0).predict(1e12 * X)
    assert np.isfinite(predicted.astype(np.float32)).all()


def test_the_additive_model_finds_each_curve():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (8000, 3))
    mean = np.exp(np.sin(2 * X[:, 0]) - X[:, 1] ** 2 / 2)
    model = nl.NetRegressor(hidden_layer_sizes=(), curves=True, loss="poisson", **QUICK)
    assert np.std(np.log(model.fit(X, random.poisson(mean)).predict(X) / mean)) < 0.12
    a, b, c, d = np.log(model.predict([[0, 0, 0], [1, 0, 0], [0, 1, 1], [1, 1, 1]]))
    assert b - a == pytest.approx(d - c, abs=1e-5)


@pytest.mark.parametrize(
    ("loss", "value", "message"),
    [("gamma", 0, "y > 0, but row 3 is 0"), ("tweedie", -1, "y ≥ 0, but row 3 is negative")],
)
def test_impossible_targets_are_named(loss, value, message):
    X, y, _ = prices(50, 0)
    y[3] = value
    with pytest.raises(ValueError, match=message):
        nl.NetRegressor(loss=loss).fit(X, y)
    with pytest.raises(ValueError, match="power must be from 1 to 2"):
        nl.Loss("tweedie", power=0.5)
