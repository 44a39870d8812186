import copy

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import neurolet as nl
from neurolet.fitting.mixing import Candidate, calibrated, mix
from neurolet.fitting.table import Table
from neurolet.heads.classification import Multiclass
from neurolet.model.ensemble import Member
from neurolet.model.rows import HeldOut


@pytest.mark.parametrize("recall, caught", [(0.7, "fault"), (0.9, "fault"), (0.9, "clear")])
def test_a_threshold_gives_its_recall_on_new_rows(detector, fresh, reloaded, recall, caught):
    model = reloaded(copy.copy(detector).choose_threshold(recall=recall, positive=caught))
    answers = model.predict(fresh.X)
    assert (answers[fresh.fault == caught] == caught).mean() == pytest.approx(recall, abs=0.05)
    assert ((model.predict_proba(fresh.X)[:, 1] > model.threshold_) == (answers == "fault")).all()
    assert detector.threshold_ == 0.5


def test_a_threshold_for_costs_is_nearly_the_cheapest(detector, fresh):
    chances, faulty = detector.predict_proba(fresh.X)[:, 1], fresh.fault == "fault"

    def cost(threshold):
        return np.where(chances > threshold, 2 * ~faulty, 20 * faulty).sum()

    chosen = copy.copy(detector).choose_threshold(miss_cost=20, false_alarm_cost=2).threshold_
    assert cost(chosen) < 1.1 * min(map(cost, np.linspace(0, 1, 200))) < 0.7 * cost(0.5)


def test_the_saved_counts_are_those_of_the_held_out_rows_without_class_weights(train, small):
    model = nl.NetClassifier(**small, n_networks=2, class_weight="balanced")
    fitted = model.fit(train.X, train.fault).model_
    for chosen in (fitted, model.choose_threshold(recall=1).model_):
        rows, logits, *_ = fitted.held_out
        exact = confusion_matrix(train.fault[rows], chosen.head.decode(logits))
        assert chosen.diagnostics.outcomes.decisions(chosen.head.threshold) == pytest.approx(exact)
    assert exact[1, 0] == 0 and exact[0, 0] > 0


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({}, "either recall or miss_cost"),
        ({"recall": 0.9, "miss_cost": 3}, "either recall or miss_cost"),
        ({"recall": 90}, "recall must be at most 1"),
        ({"miss_cost": -1}, "miss_cost"),
        ({"recall": 0.9, "positive": "yes"}, "'clear', 'fault'"),
    ],
)
def test_bad_wishes_are_refused(detector, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        detector.choose_threshold(**arguments)


def test_three_classes_have_no_threshold(grader):
    with pytest.raises(ValueError, match="two classes, not 3"):
        grader.choose_threshold(recall=0.9)


@pytest.mark.filterwarnings("ignore::neurolet.DataWarning")
def test_the_stated_recall_holds_on_new_rows(detector, fresh):
    faulty = fresh.fault == "fault"
    held = []
    for start in range(0, 10_000, 250):
        some = slice(start, start + 250)
        model = copy.copy(detector).assess(fresh.X[some], fresh.fault[some])
        low, high = model.choose_threshold(recall=0.8).recall_intervals_["fault"]
        held.append(low < np.mean(model.predict(fresh.X)[faulty] == "fault") < high < low + 0.5)
    assert np.mean(held) >= 0.85


def test_a_rows_held_out_score_is_not_calibrated_on_its_own_label():
    random = np.random.default_rng(0)
    head = Multiclass(np.arange(3))
    encoder = nl.NetRegressor(max_iter=1).fit(np.eye(30), np.arange(30)).encoder_
    targets = random.integers(3, size=(200, 1)).astype(float)
    table = Table(encoder, head, nl.Inputs(), targets, None, np.zeros(200, int))
    members = [Member(nl.Network([30, 3], output="softmax"), fold=0)]
    logits = random.normal(size=(2, 200, 3))

    def mixed(first_weight):
        weights = np.r_[first_weight, np.ones(199)]
        rows = (HeldOut(np.arange(200), each, targets, weights) for each in logits)
        return mix(table, [calibrated(table, Candidate(members, some)) for some in rows])

    light = mixed(1)
    heavy = mixed(100)
    assert abs(light.members[0].network.biases[0] - heavy.members[0].network.biases[0]).max() > 0.1
    assert (light.held_out.logits[0] == heavy.held_out.logits[0]).all()
    assert (light.held_out.logits != heavy.held_out.logits).any(axis=1).sum() == 100
