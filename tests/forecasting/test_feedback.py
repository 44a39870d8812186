"""The unrolled kernel, against a plain loop and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neurolet as nl
from neurolet.forecasting.feedback import Feedback, FeedbackEngine
from neurolet.network.examples import Examples
from neurolet.training.descent import Descent


@pytest.mark.parametrize("hidden", [(), (7, 5)])
def test_runs_and_gradients_through_time(hidden):
    random = np.random.default_rng(0)
    stage = nl.InputStage(1 + 3 * 2, categories=((4, 2),))
    sources = [*range(len(hidden)), 0]
    net = nl.Network([stage, *hidden, 2], "tanh", shortcuts=sources, random_state=0)
    net.parameters[:] *= 0.5
    inputs = nl.Inputs(random.normal(size=(30, 7)), codes=random.integers(4, size=(30, 1)))
    y = random.normal(size=(30, 2))
    weights = random.random(30)
    taps = random.normal(0, 0.4, (3, 4))
    carry = random.normal(0, 0.3, 4)
    if hidden:  # with zeros, which the kernel skips
        taps *= [[0, 0, 1, 1], [0, 0, 0, 1], [1, 1, 0, 1]]
        carry[0] = 0
    starts = np.array([4, 11, 27])  # the last runs off the end

    def free_run(net, start):
        past = list(y[start - 4 : start])
        for row in range(start, min(start + 6, 30)):
            dense = np.r_[inputs.dense[row, 0], (taps @ past[-4:]).ravel()]
            past.append(
                carry @ past[-4:] + net.predict(nl.Inputs(dense, codes=inputs.codes[row]))[0]
            )
        return np.array(past[4:])

    def loss(parameters):
        exact.parameters[:] = parameters
        errors = [(free_run(exact, s) - y[s : s + 6]) ** 2 for s in starts]
        return sum(e.mean(1) @ weights[s : s + 6] for e, s in zip(errors, starts, strict=True))

    exact = net.copy("float64")
    limits = np.array([[-99, -99], [99, 99]])
    engine = FeedbackEngine(net, Feedback(taps, carry, limits, np.full(30, 29)))
    runs = engine.simulate(inputs, y, starts, 6)
    assert_allclose(runs[1], free_run(exact, 11), atol=1e-5)
    before = exact.parameters.copy()
    nudges = 1e-6 * np.eye(len(before))
    expected = [(loss(before + d) - loss(before - d)) / 2e-6 / weights.mean() for d in nudges]
    engine.n_steps = 6
    descent = Descent(engine, nl.SGD(1.0), {"seed": 0}, len(starts))
    descent.sweep(Examples(net, inputs, y, None, weights), starts)
    assert_allclose(before - net.parameters, expected, atol=2e-4)
