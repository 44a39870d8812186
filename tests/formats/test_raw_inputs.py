"""Exports called on raw columns: levels in other spellings, text, exposures and series."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import QUICK, in_c, in_onnx, needs, run_c

import neurolet as nl
from neurolet.encoding.crosses import Cross
from neurolet.encoding.encoder import Encoder
from neurolet.encoding.words import Words
from neurolet.model.ensemble import Ensemble, Member

pytestmark = [needs("gcc"), pytest.mark.filterwarnings("ignore::neurolet.DataWarning")]

GOOD = ["great", "naïve", "Très bien", "好吃", "ОТЛИЧНО", "😀", "not bad"]
BAD = ["awful", "bad", "不好", "плохо", "😡!", "not great", "x" * 1100]


def agree(model, X, folder, *data, integer=0.005):
    """Each export gives Python's answers, relative to their spread."""
    wanted = model.head.decode(model.logits(X))
    for found, tolerance in [
        (in_onnx(model, X, folder)["prediction"], 1e-4),
        (in_c(model, X, folder, *data), 1e-4),
        (in_c(model, X, folder, *data, answer="M_OUTPUT(m_predict(&in))", bits=16), integer),
    ]:
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * wanted.std())


def test_levels_match_whatever_their_case_and_padding(tmp_path):
    levels = ["Plus", "basic ", "École", "МОСКВА", "yes", "Yes", "007", ""]
    X = pd.DataFrame({"plan": np.resize(levels, 400), "other": np.resize(["a", "B", "c"], 400)})
    model = nl.NetRegressor(**QUICK).fit(X, np.arange(400) % 8)
    asked = [*levels, " PLUS  ", "Basic", "ÉCOLE", " école", "Москва", "YES", " Yes ", "7", " "]
    asked += ["n/a", "plu", "plus s", "zzz"]
    asked += ["\tplus\r\n", " \n Yes\t\t", "plus\nbasic", "\n"]
    new = pd.DataFrame({"plan": asked, "other": "b "})
    assert model.predict(new)[8] == model.predict(new)[0] != model.predict(new)[-2]
    agree(model.model_, new, tmp_path, X)
    for few in (new[:0], new[:1].assign(plan="", other="")):
        assert len(in_onnx(model, few, tmp_path)["prediction"]) == len(few)


@functools.cache
def reviews(seed=0, n_rows=400):
    random = np.random.default_rng(seed)
    words = [*GOOD, *BAD[:-1], *(f"w{i}" for i in range(30))]
    X = pd.DataFrame({"price": random.normal(size=n_rows)})
    for name, most in {"review": 90, "title": 6}.items():
        X[name] = [" ".join(random.choice(words, random.integers(most))) for _ in range(n_rows)]
    X.loc[::9, "title"] += " " + BAD[-1]
    X.loc[::7, "title"] = "not bad"
    text = X.review + " " + X.title
    return X, X.price + sum(text.str.count(w) * (1 if w in GOOD else -1) for w in GOOD + BAD)


def test_free_text_goes_in_raw(tmp_path):
    model = nl.NetRegressor(**QUICK).fit(*reviews()).model_
    assert len(model.encoder.block(Words).spans()) == 2
    new = reviews(1, 40)[0].copy()
    odd = ["", None, "   ", "GREAT,great.Naive\tTRES\nbien", "отлично ⌘ ภาษา 好吃不好😀😀", "a"]
    new.loc[:5, "review"] = odd
    new.loc[3:8, "title"] = odd
    new.loc[10:12, "title"] = ["not bad", "Not Bad\n", "not  bad"]
    assert "not bad" in model.encoder.columns[2].levels
    agree(model, new, tmp_path, reviews()[0])
    blank = new[:1].assign(title="", review="")
    found = in_onnx(model, blank, tmp_path)["prediction"]
    assert found == pytest.approx(model.head.decode(model.logits(blank)), abs=1e-4)


def test_a_shrunk_model_of_text(tmp_path):
    X, y = reviews()
    X = X[["review"]]
    small = nl.shrink(nl.NetRegressor(**QUICK).fit(X, y), X, y, max_parameters=200)
    assert small.encoder_.block(Words)
    agree(small.model_, X[:40], tmp_path, X)


def test_broken_utf8_is_never_read_past_its_end(tmp_path):
    nl.export(nl.NetRegressor(**QUICK).fit(*reviews()), tmp_path / "m.c", check=False)
    body = r"""const char *texts[] = {0, "\xf0", "a\xe5\xa5", "\x80\xff\xff", "\xf7\xbf\xbf\xbf"};
        for (int i = 0; i < 5; i++) {
            m_input in = {0, texts[i], texts[i]}; printf("%f ", m_predict(&in)); }"""
    printed = run_c(tmp_path, body, "m", compiler=("gcc", "-fsanitize=address,undefined"))
    assert np.isfinite(np.array(printed.split(), float)).sum() == 5


def test_crossed_pairs(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: random.choice(list("abcdefghijkl"), 300) for name in ("shop", "item")})
    X["size"] = random.integers(-9, 9, 300)
    X["price"] = np.where(random.random(300) < 0.1, np.nan, random.normal(size=300).round(1))
    model = nl.NetRegressor(**QUICK).fit(X, X["size"]).model_
    edges = {1: [], 2: [-3.5, 0, 2.3], 3: [-0.7, 0.1, 0.55]}
    keys = np.arange(1, 52, 2)
    pairs = Cross.of([(0, other, keys, np.array(own)) for other, own in edges.items()])
    others = [block for block in model.encoder.blocks if not isinstance(block, Cross)]
    encoder = Encoder(model.encoder.listed, True, [*others, pairs])
    shapes = [[(n, 2) for n in counts] for counts in (encoder.n_knots, encoder.n_levels)]
    net = nl.Network([nl.InputStage(encoder.n_dense, *shapes), 5, 1], random_state=0)
    agree(replace(model, ensemble=Ensemble(encoder, [Member(net)])), X, tmp_path, X)


@functools.cache
def claims(shrunk=False):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.integers(18, 90, 1500), "power": random.lognormal(4, 1, 1500)})
    X["days"] = random.uniform(1, 365, 1500)
    X["zone"] = random.choice(list("abc"), 1500)
    y = random.poisson(X.days / 200 * np.exp(-X.age / 40) * np.log(X.power))
    signs = {"age": -1, "power": 1}
    options = QUICK | {"loss": "poisson", "exposure": "days", "monotonic_cst": signs}
    model = nl.NetRegressor(**options).fit(X, y)
    return nl.shrink(model, X, y, max_parameters=150) if shrunk else model, X, signs


def test_predictions_are_proportional_to_the_exposure(tmp_path):
    model, X, _ = claims()
    agree(model.model_, X[:100].assign(days=np.linspace(0, 700, 100)), tmp_path, X)
    bad = X[:2].assign(days=[np.nan, -1])
    assert np.isnan(in_onnx(model, bad, tmp_path)["prediction"]).all()
    assert np.isnan(in_c(model, bad, tmp_path)).all()
    assert (in_c(model, bad, tmp_path, X, bits=8) == -(2**31)).all()


@pytest.mark.parametrize(("name", "shrunk"), [("age", False), ("power", False), ("power", True)])
def test_monotonic_constraints_survive_every_export(name, shrunk, tmp_path):
    """Integers exactly, from one step to the next; floats to within their rounding."""
    model, X, signs = claims(shrunk)
    random = np.random.default_rng(0)
    near = X[name].median() + np.arange(-200, 200) * (1 if name == "age" else 1e-3)
    far = X[name].median() + random.standard_cauchy(200) * 10.0 ** random.integers(9, size=200)
    grid = np.sort(np.r_[near, far, -1e30, 1e30])
    rows = X.iloc[np.repeat(random.choice(len(X), 6), len(grid))].assign(**{name: np.tile(grid, 6)})
    for found, slack in [
        (in_onnx(model, rows, tmp_path)["prediction"], 1e-5),
        (in_c(model, rows, tmp_path), 1e-5),
        (in_c(model, rows, tmp_path, X, bits=8), 0),
        (in_c(model, rows, tmp_path, X, bits=16), 0),
    ]:
        found = found.reshape(6, -1)
        rises = np.diff(found) * signs[name]
        assert (rises >= -slack * found[:, 1:]).all() and rises.sum() > 0.1 * found.mean()


@pytest.mark.parametrize("time_ordered", [False, True])
def test_a_detector(time_ordered, tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(700, 3)).cumsum(axis=0) / 9, columns=list("abc"))
    X["mode"] = random.choice(["idle", "load"], 700)
    X["a"] += 9 * (X["mode"] == "load")
    model = nl.NetDetector(time_ordered=time_ordered, random_state=0).fit(X[:600])
    new = X[500:].copy()
    new.loc[[520, 560], "b"] = [7, np.nan]
    assert set(model.predict(new)) == {-1, 1}
    found = in_onnx(model, new, tmp_path)
    assert found["prediction"].tolist() == model.predict(new).tolist()
    np.testing.assert_allclose(found["score"], model.score_samples(new), rtol=1e-9)
    state = "static m_state state;" * time_ordered
    call = f"m_predict({'&state, ' * time_ordered}&in, "
    labels = in_c(model, new, tmp_path, X, answer=f"{call}0)", before=state)
    scores = in_c(model, new, tmp_path, answer=f"{call}&s) ? s : 0", before=state + "double s;")
    assert labels.tolist() == model.predict(new).tolist()
    np.testing.assert_allclose(scores, model.score_samples(new), rtol=1e-9)
    with pytest.raises(nl.ExportError, match="detector"):
        nl.export(model, tmp_path / "m.c", X, integer=True)
