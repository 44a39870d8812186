"""The estimators' ways to learn from more rows than memory holds."""

from contextlib import suppress
from typing import Any, Self, cast

from sklearn.utils.metaestimators import available_if

from neurolet.estimators.plain import is_plain, learns_by_epochs
from neurolet.estimators.scale.incremental import learn_batch
from neurolet.files import PathLike


class FileFitting:
    def fit_files(
        self,
        paths: Any,
        target: Any,
        *,
        drop: Any = (),
        weight: Any = None,
        groups: Any = None,
        checkpoint: PathLike | None = None,
        **reading: Any,
    ) -> Self:
        """Learn in bounded memory from a file, a folder, a glob or a list of them.

        target, drop, weight, groups: columns, by name or by number from 0.
        checkpoint: a file from which the same call resumes, if this one is killed.
        reading: options of `read_table`.

        Rows with no target are skipped. The encoded rows wait in a temporary file.
        """
        from neurolet.estimators.scale.streaming import check_streamable, fit_surveyed
        from neurolet.estimators.scale.survey import Survey
        from neurolet.io.streaming import TableFiles

        model: Any = self
        check_streamable(model.get_params(deep=False), groups)
        columns = {"target": target, "drop": drop, "weight": weight, "groups": groups}
        survey = Survey(TableFiles(paths, **reading), model.categorical_features, **columns)
        fit_surveyed(model, survey, checkpoint)
        return self


def _learns_by_batches(model: Any) -> bool:
    settings = model.get_params(deep=False)
    with suppress(ValueError, TypeError):  # a bad setting is for the call to report
        if is_plain(settings) and not learns_by_epochs(settings):
            raise AttributeError("partial_fit needs a gradient rule, such as solver='sgd'")
    return True


class ClassesByBatches:
    @available_if(_learns_by_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. A model's first call needs every class, in `classes`.

        The first batch, or `fit`, settles how columns are encoded: a later category is unseen.
        """
        learn_batch(cast(Any, self), X, y, classes, sample_weight)
        return self


class NumbersByBatches:
    @available_if(_learns_by_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more batch.

        The first batch, or `fit`, settles how columns are encoded: a later category is unseen.
        """
        learn_batch(cast(Any, self), X, y, None, sample_weight)
        return self
