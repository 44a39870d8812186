"""The words and figures that the page and the terminal share."""

from collections import Counter

from neurolet.model.fitted import FittedModel

# Each score's name, and what it means.
SCORES = {
    "accuracy": ("accuracy", "the share of right answers"),
    "balanced_accuracy": ("balanced accuracy", "the classes' mean recall"),
    "auc": ("AUC", "1 ranks perfectly, 0.5 by chance"),
    "log_loss": ("log loss", "lower is better"),
    "rmse": ("RMSE", "root mean squared error"),
    "mae": ("MAE", "mean absolute error"),
    "r2": ("R²", "the share of variance explained"),
}
IN_UNITS = ("rmse", "mae")  # of the target, so they can be of any size


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def networks_text(model: FittedModel) -> str:
    shapes = Counter("-".join(map(str, net.sizes)) for net in model.ensemble.networks)
    kinds = ", ".join(f"{count(n, 'network')} of {shape} units" for shape, n in shapes.items())
    return f"{kinds}, {count(model.n_parameters, 'parameter')}"


def score_text(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key not in IN_UNITS:
        return f"{value:z.4f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.4g}"
