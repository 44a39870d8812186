"""The same jobs with other libraries. Imports are local, so that a script pays only for its own."""

import copy

import numpy as np
import polars as pl


def encoder(X):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, RobustScaler

    if not isinstance(X, pl.DataFrame):
        return MaxAbsScaler()
    return make_column_transformer(
        (make_pipeline(RobustScaler(), SimpleImputer()), X.select(pl.selectors.numeric()).columns),
        (OneHotEncoder(handle_unknown="ignore"), X.select(pl.selectors.string()).columns),
    )


def mlp(y, hidden, epochs, **settings):
    """It runs for all of its epochs."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    kind = MLPRegressor if y.dtype.kind == "f" else MLPClassifier
    settings |= {"max_iter": epochs, "tol": 0, "n_iter_no_change": epochs}
    return kind(hidden_layer_sizes=hidden, random_state=0, **settings)


def linear(y, **settings):
    from sklearn.linear_model import LogisticRegression, Ridge

    return (Ridge if y.dtype.kind == "f" else LogisticRegression)(**settings)


class Ensemble:
    def __init__(self, encoder, networks):
        self.encoder, self.networks = encoder, networks

    def predict(self, X):
        inputs = self.encoder.transform(X).astype(np.float32)
        answers = [getattr(net, "predict_proba", net.predict)(inputs) for net in self.networks]
        return np.mean(answers, axis=0)


def fit(X, y, hidden, epochs, n_networks=1, batch_size=256):
    scaler = encoder(X)
    inputs = scaler.fit_transform(X).astype(np.float32)
    networks = [mlp(y, hidden, epochs, batch_size=batch_size) for _ in range(n_networks)]
    return Ensemble(scaler, [net.fit(inputs, y) for net in networks])


def shuffle_each_column(model, X):
    return [model.predict(X.with_columns(X[name].shuffle(0))) for name in X.columns]


def cross_validate_linear(X, y, n_folds):
    from sklearn.model_selection import KFold, cross_val_predict

    return cross_val_predict(linear(y), encoder(X).fit_transform(X), y, cv=KFold(n_folds))


def report(model, X, y):
    """Predictions, a linear baseline, importance, six effects, and ten charts."""
    from matplotlib.figure import Figure

    answers = model.predict(X)
    cross_validate_linear(X, y, 5)
    shuffle_each_column(model, X[: max(16, 2**16 // X.width)])
    for name in X.columns[:6]:
        model.predict(pl.concat(X[:256].with_columns(**{name: pl.lit(v)}) for v in X[name][:24]))
    figure = Figure()
    for axes in figure.subplots(5, 2).flat:
        axes.plot(answers.ravel()[:200])
    figure.savefig("peer.svg")


def shrink(model, X, y):
    """Distil the model into networks of six widths, for 30 epochs each."""
    inputs, answers = model.encoder.transform(X).astype(np.float32), model.predict(X).astype(float)
    return [mlp(answers, (2**k, 2**k), 30).fit(inputs, answers) for k in range(1, 7)]


def to_onnx(model):
    """Convert the networks alone, and run them once."""
    import onnxruntime
    from skl2onnx import to_onnx

    for net in model.networks:
        rows = np.zeros((256, net.n_features_in_), np.float32)
        graph = to_onnx(net, rows[:1]).SerializeToString()
        onnxruntime.InferenceSession(graph).run(None, {"X": rows})


def retrain_after_cuts(net, X, y, n_rounds):
    """Zero the smallest 15% of the weights, and retrain; again and again."""
    net = copy.deepcopy(net).set_params(warm_start=True)
    for done in range(1, n_rounds + 1):
        for weights in net.coefs_:
            weights[abs(weights) < np.quantile(abs(weights), 1 - 0.85**done)] = 0
        net.fit(X, y)


def command(job, model_file, data_file):
    """What a script would do in place of one of neurolet's commands."""
    import warnings

    import joblib

    warnings.simplefilter("ignore")
    X = pl.read_csv(data_file)
    y = X.drop_in_place("y").to_numpy()
    if job == "fit":
        model = fit(X, y, (64, 64, 64), epochs=4, n_networks=2)
        cross_validate_linear(X, y, 2)
        return joblib.dump(model, "peer.out")
    model = joblib.load(model_file)
    if job == "predict":
        return pl.from_numpy(model.predict(X)).write_csv("peer.out")
    return {
        "evaluate": lambda: np.std(model.predict(X) - y),
        "importance": lambda: shuffle_each_column(model, X[:4096]),
        "threshold": lambda: joblib.dump(model, "peer.out"),
        "report": lambda: report(model, X, y),
        "shrink": lambda: shrink(model, X, y),
        "export": lambda: to_onnx(model),
    }[job]()
