import copy

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import neurolet as nl
from neurolet.encoding.encoder import Parsed
from neurolet.estimators.explain.footprint import Footprint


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
    held_out = model.fit(train.X, train.fault).choose_threshold(recall=1).held_out_
    exact = confusion_matrix(train.fault[held_out.rows], model.target_.decode(held_out.raw))
    assert model.review_.outcomes.decisions(model.threshold_).tolist() == exact.tolist()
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


@pytest.mark.parametrize("n_rows", [200, 5000, 60_000])
def test_a_footprint_tells_training_rows_from_new_ones(n_rows):
    cells = np.random.default_rng(0).normal(size=(2 * n_rows, 3))

    def rows(which):
        return Parsed(cells[which, :2], np.empty((len(which), 0), np.int32)), cells[which, 2:]

    old, new = np.split(np.arange(len(cells)), 2)
    chunked = Footprint(n_rows).add(*rows(old[:70])).add(*rows(old[70:]))
    footprint = Footprint.from_data(chunked.to_data())
    assert footprint.in_order(*rows(old)) and not footprint.in_order(*rows(old[::-1]))
    assert footprint.share_seen(*rows(old[::-1])) == footprint.share_seen(*rows(old[::3])) == 1
    assert footprint.share_seen(*rows(np.r_[old, new])) == pytest.approx(0.5, abs=0.06)
    assert footprint.share_seen(*rows(new)) == 0


def test_new_rows_that_repeat_old_ones_by_chance_are_not_called_training_data():
    codes = np.random.default_rng(0).integers(6, size=(2, 1000, 3), dtype=np.int32)
    old, new = ((Parsed(np.empty((1000, 0)), c), np.zeros((1000, 1))) for c in codes)
    footprint = Footprint(1000).add(*old)
    assert (footprint.share_seen(*old), footprint.share_seen(*new)) == (1, 0)
