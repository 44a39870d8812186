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
    levels = X.select(pl.selectors.string().exclude("review")).columns
    return make_column_transformer(
        (make_pipeline(RobustScaler(), SimpleImputer()), X.select(pl.selectors.numeric()).columns),
        (OneHotEncoder(handle_unknown="ignore"), levels),
        *[(tokens(), "review")] if "review" in X else [],
    )


def tokens():
    """Words, their pairs and their pieces, as neurolet reads them."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=3),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), min_df=3),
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


def tuned_on_tokens(X, y):
    from sklearn.linear_model import LogisticRegressionCV

    return LogisticRegressionCV(Cs=5).fit(encoder(X).fit_transform(X), y)


def detector(X):
    from sklearn.ensemble import IsolationForest
    from sklearn.pipeline import make_pipeline

    return make_pipeline(encoder(X), IsolationForest(contamination=0.01, random_state=0)).fit(X)


def forecaster(past):
    """Ridge regression and an MLP on 14 lags, of (series, steps) values."""
    from sklearn.linear_model import RidgeCV
    from sklearn.neural_network import MLPRegressor

    centred = past - past.mean(axis=1, keepdims=True)
    windows = np.lib.stride_tricks.sliding_window_view(centred, 15, axis=1).reshape(-1, 15)
    models = RidgeCV(), MLPRegressor(early_stopping=True, random_state=0)
    return [model.fit(windows[:, :-1], windows[:, -1]) for model in models]


def forecast(models, past, n_steps):
    means = past.mean(axis=1, keepdims=True)
    values = past[:, -14:] - means
    for _ in range(n_steps):
        step = np.mean([model.predict(values[:, -14:]) for model in models], axis=0)
        values = np.column_stack([values, step])
    return values[:, 14:] + means


def backtested_forecaster(past):
    """Three backtests, whose errors would give the intervals, and a fit on all of the past."""
    for end in -42, -28, -14:
        forecast(forecaster(past[:, :end]), past[:, :end], 14)
    return forecaster(past)


def drift(model, reference, X):
    """SciPy's two-sample test of each column, and of the predictions."""
    from scipy.stats import ks_2samp

    both = pl.concat([reference, X]).with_columns(pl.selectors.string().rank("dense")).to_numpy()
    answers = np.vstack([model.predict(part).reshape(len(part), -1) for part in (reference, X)])
    both = np.hstack([both, answers])
    return ks_2samp(both[: len(reference)], both[len(reference) :], method="asymp")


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
    if job == "forecast":
        past = y.reshape(X["shop"].n_unique(), -1)
        answers = forecast(backtested_forecaster(past), past, 14)
        return pl.from_numpy(answers).write_csv("peer.out")
    if job == "detect":
        return joblib.dump(detector(X), "peer.out")
    if job == "fit --cv":
        for fold in range(3):
            learned = np.arange(len(y)) % 3 != fold
            model = fit(X.filter(learned), y[learned], (64, 64, 64), epochs=4, n_networks=2)
            model.predict(X.filter(~learned))
    if job.startswith("fit"):
        model = fit(X, y, (64, 64, 64), epochs=4, n_networks=2)
        cross_validate_linear(X, y, 2)
        return joblib.dump(model, "peer.out")
    model = joblib.load(model_file)
    if job == "predict":
        return pl.from_numpy(model.predict(X)).write_csv("peer.out")
    return {
        "evaluate": lambda: np.std(model.predict(X) - y),
        "importance": lambda: shuffle_each_column(model, X[:4096]),
        "drift": lambda: drift(model, X[:2000], X),
        "threshold": lambda: joblib.dump(model, "peer.out"),
        "report": lambda: report(model, X, y),
        "shrink": lambda: shrink(model, X, y),
        "export": lambda: to_onnx(model),
    }[job]()
