"""The words and figures that the page and the terminal share."""

from collections import Counter

from neurolet.heads.metrics import Scores
from neurolet.model.fitted import FittedModel

# Each score's name, and what it means.
SCORES = {
    "average_precision": ("average precision", "the mean precision over all recalls"),
    "lift": ("lift", "how much commoner the class is in the top tenth"),
    "deviance": ("deviance", "the model's own loss; lower is better"),
    "pinball_loss": ("pinball loss", "the model's own loss; lower is better"),
    "rmsle": ("RMSLE", "the RMSE of log(1 + y)"),
    "accuracy": ("accuracy", "the share of right answers"),
    "balanced_accuracy": ("balanced accuracy", "the classes' mean recall"),
    "auc": ("AUC", "1 ranks perfectly, 0.5 by chance"),
    "log_loss": ("log loss", "lower is better"),
    "rmse": ("RMSE", "root mean squared error"),
    "mae": ("MAE", "mean absolute error"),
    "r2": ("R²", "the share of variance explained"),
}
IN_UNITS = ("rmse", "mae", "deviance", "pinball_loss")  # of the target, so they can be of any size


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def networks_text(model: FittedModel) -> str:
    shapes = Counter("-".join(map(str, net.sizes)) for net in model.ensemble.networks)
    kinds = ", ".join(f"{count(n, 'network')} of {shape} units" for shape, n in shapes.items())
    return f"{kinds}, {count(model.n_parameters, 'parameter')}"


def about_scores(model: FittedModel, scores: Scores) -> list[str]:
    """What the scores' names leave unsaid."""
    power = f", of power {model.head.loss.power:g}" * (model.head.loss.name == "tweedie")
    notes = [f"The loss is the {model.head.metric}{power}."] * ("deviance" in scores)
    if "lift" in scores:
        notes.append(
            "Average precision and lift are for the second class, unless the first is rare."
        )
    if model.encoder.has_exposure:
        notes.append("Scores are of the target per unit of exposure, weighted by the exposure.")
    return notes


def score_text(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key not in IN_UNITS:
        return f"{value:z.4f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.4g}"
