"""The plots show the right numbers, and users' text as typed."""

import numpy as np
import polars as pl
import pytest

import neurolet as nl

Figure = pytest.importorskip("matplotlib.figure").Figure
NOT_A_FORMULA = r"$\nosuch$"


@pytest.fixture
def ax():
    axes = Figure((4, 3), dpi=50).subplots()
    yield axes
    axes.figure.draw_without_rendering()  # fails if text is taken for a formula


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_network_shows_the_weights_that_are_not_cut(ax):
    net = nl.Network([2, 1, 1], shortcuts=True)
    net.parameters[:] = 1, -2, 3, 4, 5, 6, 7
    net.cut(3)
    nl.plot.network(net, [NOT_A_FORMULA, "b"], ax=ax)
    assert {text.get_text() for text in ax.texts} == {*"13567by", "-2", NOT_A_FORMULA}
    ends = [line[:, 0].tolist() for lines in ax.collections[:2] for line in lines.get_segments()]
    assert ends == [[0, 1], [0, 1], [0, 2], [1, 2]]


def test_loss_curves(ax):
    nl.plot.loss({"_" + NOT_A_FORMULA: nl.History([3, 1], [4, 2]), "b": nl.History([5, 0])}, ax=ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[3, 1], [4, 2], [5, 0]]
    assert legend(ax) == ["_" + NOT_A_FORMULA, f"_{NOT_A_FORMULA} validation", "b"]


def test_the_boundary_is_where_the_log_odds_are_zero(ax):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(80, 2)), [NOT_A_FORMULA, "b"])
    y = np.where(X["b"] + random.normal(size=80) > 0.5, NOT_A_FORMULA, "no")
    model = nl.NetClassifier(hidden_layer_sizes=()).fit(X, y)
    nl.plot.boundary(model, X["b", NOT_A_FORMULA], y, ax=ax)
    line = ax.collections[0].get_paths()[0].vertices[:, ::-1]
    assert len(line) > 100 and abs(line @ model.coef_[0] + model.intercept_).max() < 1e-3
    assert legend(ax) == [NOT_A_FORMULA, "no"] and ax.get_ylabel() == NOT_A_FORMULA


def test_an_activation_for_each_weight_and_bias(ax):
    nl.plot.activation("tanh", [1, 3], [0, -2], ax=ax)
    x, y = ax.lines[3].get_data()
    np.testing.assert_allclose(y, np.tanh(3 * x - 2), atol=1e-12)


def test_a_descent_ends_at_the_minimum_and_leaves_the_network(ax):
    net, x = nl.Network([1, 1], random_state=0), np.linspace(-1, 1, 9)
    before = net.parameters.copy()
    nl.plot.descent(net, x, 2 * x + 3, starts=[[0, 0]], optimizer=nl.SGD(0.3), ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata()[[0, -1]], [[0, 0], [2, 3]], atol=1e-4)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("weights[0][0, 0]", "biases[0][0]")
    assert (net.parameters == before).all()


def test_what_cannot_be_drawn():
    net = nl.Network([3, 1])
    with pytest.raises(ValueError, match="2 columns"):
        nl.plot.boundary(net, np.eye(3))
    with pytest.raises(ValueError, match="0 to 3"):
        nl.plot.descent(net, np.eye(3), [1, 2, 3], (0, 4))
    with pytest.raises(ValueError, match="90,300"):
        nl.plot.network(nl.Network([300, 300, 1]))


def test_bias_units_and_named_hidden_units(ax):
    net = nl.Network([1, 2, 1], bias=[True, False])
    net.parameters[:] = 1, 2, 3, 4, 5, 6, 0
    nl.plot.network(net, {"h2": NOT_A_FORMULA}, bias_units=True, ax=ax)
    texts = sorted(text.get_text() for text in ax.texts)
    assert texts == sorted([*"123456y", "x1", "+1", NOT_A_FORMULA])
    assert sum(len(getattr(lines, "get_segments", list)()) for lines in ax.collections) == 6


def test_overlaid_plots_keep_their_legend_entries(ax):
    nl.plot.activation(["tanh", "relu"], ax=ax)
    nl.plot.activation("sigmoid", 2, ax=ax)
    assert legend(ax) == ["tanh, w = 1, b = 0", "relu, w = 1, b = 0", "sigmoid, w = 2, b = 0"]
    assert [key.get_color() for key in ax.get_legend().legend_handles] == [
        line.get_color() for line in ax.lines
    ]


def test_a_descent_over_one_parameter_lies_on_its_parabola(ax):
    net = nl.Network([1, 1], bias=False)
    nl.plot.descent(net, [-1, 1], [-2, 2], starts=[0], optimizer=nl.SGD(0.25), epochs=3, ax=ax)
    curve, path = (line.get_xydata() for line in ax.lines[:2])
    np.testing.assert_allclose(curve[:, 1], (curve[:, 0] - 2) ** 2, atol=1e-5)
    np.testing.assert_allclose(path, [[0, 4], [1, 1], [1.5, 0.25], [1.75, 0.0625]])
