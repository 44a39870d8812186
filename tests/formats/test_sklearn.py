import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import neurolet as nl

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

Z = np.random.default_rng(0).normal(size=(200, 3))
X = pd.DataFrame(Z * [1, 5, 0.01] + [0, 20, 1], columns=["a", "b", "c"]).assign(d=7.0)
Y = Z[:, 0] + Z[:, 1] * Z[:, 2]
SMALL = {"hidden_layer_sizes": (8, 5), "max_iter": 10, "random_state": 0}


@pytest.mark.parametrize("with_rows", [False, True])
@pytest.mark.parametrize(
    ("scalers", "activation", "y"),
    [
        ([], "relu", Y > 0),
        ([StandardScaler()], "tanh", np.array(["x", "y", "z"])[np.digitize(Y, [-1, 1])]),
        ([StandardScaler(with_mean=False)], "logistic", (Z > 0).astype(int)),
        ([MinMaxScaler((-2, 1)), "passthrough", RobustScaler()], "identity", np.sign(Y) * 3),
        ([MaxAbsScaler(), StandardScaler(with_std=False)], "relu", Y > 0),
    ],
)
def test_classifiers_predict_the_same(scalers, activation, y, with_rows):
    theirs = make_pipeline(*scalers, MLPClassifier(activation=activation, **SMALL)).fit(X, y)
    ours = nl.from_sklearn(theirs, X if with_rows else None)
    np.testing.assert_allclose(
        ours.predict_proba(X.iloc[:, ::-1]), theirs.predict_proba(X), atol=1e-10
    )
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("theirs", "y", "dtype"),
    [
        (MLPRegressor(**SMALL), Y, "float32"),
        (MLPRegressor(loss="poisson", **SMALL), abs(Y), "float64"),
        (
            TransformedTargetRegressor(
                make_pipeline(StandardScaler(), MLPRegressor(**SMALL)), transformer=MinMaxScaler()
            ),
            Z[:, :2] + 1e6,
            "float64",
        ),
    ],
)
def test_regressors_predict_the_same_after_saving(theirs, y, dtype, tmp_path):
    rows = X.to_numpy(dtype)
    nl.save(nl.from_sklearn(theirs.fit(rows, y.astype(dtype))), tmp_path / "m.nlet")
    np.testing.assert_allclose(
        nl.load(tmp_path / "m.nlet").predict(rows), theirs.predict(rows), rtol=0, atol=1e-5
    )


def test_an_imported_model_trains_further_shrinks_and_exports(tmp_path):
    theirs = make_pipeline(StandardScaler(), MLPRegressor(**SMALL)).fit(X, Y)
    ours = nl.from_sklearn(theirs)
    ours.set_params(solver="lm")
    for _ in range(10):
        ours.partial_fit(X, Y)
    assert ours.score(X, Y) > theirs.score(X, Y) + 0.3
    small = nl.shrink(ours, X, Y, max_parameters=25)
    assert small.n_parameters_ <= 25 and small.score(X, Y) > theirs.score(X, Y)
    assert list(nl.export(ours, tmp_path / "m.c", X).names) == list(X)


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (Ridge(), "not Ridge"),
        (make_pipeline(PCA(), MLPRegressor(**SMALL)), "cannot import a PCA"),
        (make_pipeline(MinMaxScaler(clip=True), MLPRegressor(**SMALL)), "clip=True"),
        (
            TransformedTargetRegressor(
                MLPRegressor(**SMALL), func=np.arcsinh, inverse_func=np.sinh
            ),
            "FunctionTransformer",
        ),
    ],
)
def test_what_cannot_be_imported_is_named(model, said):
    with pytest.raises((TypeError, ValueError), match=said):
        nl.from_sklearn(model.fit(X, Y))


def test_an_unfitted_model_is_refused():
    with pytest.raises(ValueError, match="not fitted"):
        nl.from_sklearn(MLPClassifier())
