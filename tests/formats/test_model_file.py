import copy
import datetime
import json
import pickle
import warnings
import zlib
from decimal import Decimal
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from scipy import sparse

import neurolet as nl
from neurolet.storage import read_data, write_data
from neurolet.training.optimizers import OPTIMIZERS

TINY = {"hidden_layer_sizes": (3,), "curves": True, "n_networks": 2, "max_iter": 2}
VERSION_1 = sorted(Path(__file__).with_name("version_1").glob("*.nlet"))
KINDS = ["regressor", "binary", "multiclass", "multilabel", "sparse", "batches", "network"]


def table():
    i = np.arange(120)
    return pl.DataFrame(
        {
            "size": np.where(i % 17, np.sin(i), np.nan),
            "colour": np.array(["red", "grün", "=blue"])[i % 3],
            "shop": [f"shop {n}" for n in i % 11],
            "day": np.datetime64("2024-01-01") + 3 * i,
            "open": i % 2 == 0,
            "same": np.ones(120),
        }
    )


def fitted(kind):
    """A small model, and rows and answers for it."""
    X, y = table(), np.cos(np.arange(120))
    if kind == "network":
        net, X = nl.Network([2, 3, 1], "tanh", shortcuts=True, random_state=0), np.c_[y, y**2]
        net.cut([1])
        nl.train(net, X, y, epochs=1, random_state=0)
        return net, X, y
    X = sparse.csr_array(np.c_[y.clip(0), y.clip(max=0)]) if kind == "sparse" else X
    classes = {
        "binary": np.where(y > 0, "yes", "no"),
        "multiclass": np.digitize(y, [-0.5, 0.5]) * 10,
        "multilabel": np.c_[y > 0, y > 0.5].astype(int),
    }
    estimator = nl.NetClassifier if kind in classes else nl.NetRegressor
    model, y = estimator(**TINY, random_state=0), classes.get(kind, y)
    return model.partial_fit(X.drop("same"), y) if kind == "batches" else model.fit(X, y), X, y


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nlet"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_gives_the_same_bits_and_saves_the_same_contents(kind, path):
    model, X, _ = fitted(kind)
    nl.save(model, path)
    loaded = nl.load(path)
    for method in ("predict", "predict_proba", "predict_interval"):
        if hasattr(model, method) and (kind, method) != ("batches", "predict_interval"):
            np.testing.assert_array_equal(
                getattr(loaded, method)(X), getattr(model, method)(X), strict=True
            )
    before = read_data(path)
    nl.save(loaded, path)
    np.testing.assert_equal(read_data(path), before)


@pytest.mark.parametrize("old", VERSION_1, ids=lambda path: path.stem)
@pytest.mark.parametrize("saved_again", [False, True])
def test_files_of_format_version_1_still_give_their_answers(old, saved_again, path):
    """Never write these files again: users have others like them. Their data is made up.

    Each holds some rows, and what its methods returned for them on the day it was saved.
    """
    model = nl.load(old)
    if saved_again:
        nl.save(model, path)
        model = nl.load(path)
        assert b"footprint" not in path.read_bytes()
    then = model.metadata if old.stem == "network" else model.metadata_
    assert not {"file", "shrinkage"} & set(then)
    assert hasattr(model, "shrinkage_") == (old.stem == "shrunk")
    for method, answers in then["answers"].items():
        now = getattr(model, method)(then["rows"])
        assert now.ravel().tolist() == pytest.approx(answers, abs=1e-5), method
    assert "predict" in then["answers"]


@pytest.mark.parametrize("rule", OPTIMIZERS)
def test_every_rules_training_state_comes_back(rule, path):
    perceptron = rule in ("perceptron", "pocket", "thermal")
    net, X = nl.Network([2, 1], output="step" if perceptron else "linear"), np.eye(8, 2)
    nl.train(net, X, X[:, 0], optimizer=rule, epochs=2)
    nl.save(net, path)
    np.testing.assert_equal(nl.load(path).training_state, net.training_state)


def test_parameters_and_metadata_come_back(path):
    settings = {"solver": nl.SGD(0.1), "class_weight": {0: 1, 10: 2.5, 20: 1}, "max_iter": 1}
    model = nl.NetClassifier(**settings, hidden_layer_sizes=(2,)).fit(*fitted("multiclass")[1:])
    model.metadata_["owner"] = {"name": "Zoë", "limits": [1.5, None]}
    nl.save(model, path)
    assert (nl.load(path).get_params(), nl.load(path).metadata_) == (
        model.get_params(),
        model.metadata_,
    )


@pytest.mark.parametrize(
    "note", [{"file": "a.csv", "shrinkage": 1}, {"$array": "0", "$array_": {"$array": []}}]
)
def test_any_key_of_the_metadata_is_the_users(note, path):
    model = fitted("regressor")[0]
    model.metadata_ = note | {"means": np.arange(3, dtype=">f8")}
    nl.save(model, path)
    np.testing.assert_equal(nl.load(path).metadata_, model.metadata_)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "b"], np.dtypes.StringDType()),
        np.array(["é".encode(), b"z"]),
        np.array([1, 2], "m8[D]"),
        np.array(["2020-01-01", "2020-01-02"], "M8[ns]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]),
        np.array([Decimal(1), Decimal(2)]),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_of_any_type_that_fits_come_back(labels, path):
    y = labels[np.arange(120) % 2]
    model = nl.NetClassifier(**TINY).fit(table(), y)
    nl.save(model, path)
    np.testing.assert_array_equal(nl.load(path).classes_, model.classes_, strict=True)


def test_labels_that_no_file_could_hold_are_refused_by_fit():
    with pytest.raises(ValueError, match="astype"):
        nl.NetClassifier(**TINY).fit(table(), np.array([datetime.time(1), datetime.time(2)] * 60))


def test_a_model_that_load_would_refuse_does_not_replace_a_good_file(path):
    model = fitted("regressor")[0]
    nl.save(model, path)
    before = path.read_bytes()
    model.networks_[0].parameters[0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        nl.save(model, path)
    assert path.read_bytes() == before


def test_the_file_holds_nothing_for_each_row(path):
    def size(n_rows):
        X = np.random.default_rng(0).integers(2, size=(n_rows, 12)) * 1.0
        nl.save(nl.NetClassifier(**TINY, random_state=0).fit(X, X[:, 0] > X[:, 1]), path)
        return len(zlib.compress(path.read_bytes()))

    assert size(30_000) - size(6000) < 300


def test_it_is_an_ordinary_safetensors_file(path):
    nl.save(net := nl.Network([2, 1]), path)
    with safetensors.safe_open(path, "numpy") as file:
        name = json.loads(file.get_tensor("data").tobytes())["parameters"]["$array"]
        assert file.metadata()["version"] == "2"
        assert file.get_tensor(name).tolist() == net.parameters.tolist()


def test_what_cannot_be_saved_leaves_the_old_file(path):
    nl.save(net := nl.Network([2, 1]), path)
    before, net.metadata["function"] = path.read_bytes(), print
    for unsavable in (net, nl.NetRegressor(), "text"):
        with pytest.raises((TypeError, ValueError), match="cannot save|not fitted|save takes"):
            nl.save(unsavable, path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_foreign_and_newer_files_are_named_as_such(path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (path.with_name("unpickled"),)

    arrays = {"w": np.zeros(3)}
    for content, said in [
        (b"", "not a neurolet model"),
        (b"a,b\n1,2\n" * 9, "not a neurolet model"),
        (pickle.dumps(Marker()), "not a neurolet model"),
        (safetensors.numpy.save(arrays), "safetensors file, but not a neurolet model"),
        (safetensors.numpy.save(arrays, {"format": "neurolet", "version": "3"}), "newer neurolet"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=said):
            nl.load(path)
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match="no model file"):
        nl.load(path.parent)


def test_a_cut_or_a_changed_byte_is_noticed(path):
    model, X, _ = fitted("binary")
    nl.save(model, path)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place in [*range(12), *random.integers(len(whole), size=300), len(whole) - 1]:
        changed = bytearray(whole)
        changed[place] ^= 1 << random.integers(8)
        for content in (whole[:place], changed):
            path.write_bytes(content)
            try:
                loaded = nl.load(path)
            except ValueError as error:
                assert str(path) in str(error)
            else:  # the change was to padding, or to the version's digit
                assert content is changed
                assert (loaded.predict_proba(X) == model.predict_proba(X)).all()


def places(node, trail=()):
    """The path to every part of nested data."""
    yield trail
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 6)):
            yield from places(node[key], (*trail, key))


def other_values(value):
    strange = [None, True, -1, 0, 2, 2**31, 10**30, 0.5, np.nan, "", "x", [], [[1]], {}]
    if isinstance(value, np.ndarray):
        ends = [value.copy() for _ in range(4)]
        for end, number in zip(ends, (-1, 3, 2**31 - 1, np.nan), strict=True):
            end.flat[-1:] = np.array(number).astype(value.dtype)
        shapes = [value[..., :-1], value[:0], value[None], value.T, np.r_[value, value]]
        types = [value.astype(kind) for kind in (np.float16, np.float64, np.int8, bool)]
        return [*ends, *shapes, *types, value[..., ::-1], value * 0, value.tolist(), None, 1]
    if isinstance(value, list):
        return [value[:-1], value + value, value[::-1], *strange]
    if isinstance(value, str):
        return ["softmax", "exp", "poisson", "category", "date", "<U99999999", "O", *strange]
    return [value + 1, value - 1, *strange] if isinstance(value, int) else [np.ones(2), *strange]


def inconsistencies(data):
    """Every (place, value) to try; `...` removes the part."""
    for trail in list(places(data))[1:]:
        with np.errstate(all="ignore"):
            values = other_values(reduce(getitem, trail, data))
        yield from ((trail, value) for value in [..., *values])


def changed(data, trail, value):
    data = copy.copy(data)
    if len(trail) > 1:
        data[trail[0]] = changed(data[trail[0]], trail[1:], value)
    elif value is ...:
        del data[trail[0]]
    else:
        data[trail[0]] = value
    return data


def uses(model, X, y):
    yield lambda: (model.predict(X), repr(model))
    if isinstance(model, nl.Network):
        yield lambda: nl.train(model, X, y, epochs=1, resume=True)
        return
    yield lambda: (model.loss_curve_, model.validation_curve_, model.importance(n_rows=4))
    yield lambda: (model.contributions(X[:2], n_orders=2), model.out_of_range(X))
    if isinstance(model, nl.NetRegressor):
        yield lambda: model.predict_interval(X, 0.5)
    else:
        yield lambda: model.choose_threshold(recall=0.5)
    # Parameters are checked when they are used, as if they had been given to the constructor.
    yield lambda: model.set_params(**type(model)(**TINY).get_params()).partial_fit(X, y)


@pytest.mark.parametrize("kind", KINDS)
def test_inconsistent_contents_under_a_true_checksum_are_refused_or_harmless(kind, path):
    model, X, y = fitted(kind)
    nl.save(model, path)
    name, data, _ = read_data(path)
    trials, refused = list(inconsistencies(data)), []
    for i in np.random.default_rng(0).permutation(len(trials))[:120]:
        write_data(name, changed(data, *trials[i]), path)
        try:
            loaded = nl.load(path)
        except ValueError as error:
            refused.append(str(error))
            continue
        for use in uses(loaded, X[:12], y[:12]):
            try:
                with warnings.catch_warnings(action="ignore"):
                    use()
            except ValueError:  # such as a column that is now missing from X
                pass
            except Exception as error:
                pytest.fail(f"{trials[i]} loaded, and then gave {error!r}")
    assert len(refused) > 40 and all(str(path) in said for said in refused)
