import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import neurolet as nl

STOCHASTIC = "repeating a row changes the batches, which weighting it does not"
EXPECTED = {
    f"check_sample_weight_equivalence_on_{kind}_data": STOCHASTIC for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::neurolet.DataWarning")
@parametrize_with_checks(
    [nl.NetClassifier(), nl.NetRegressor()], expected_failed_checks=lambda _: EXPECTED
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    X, y = make_classification(200, 6, random_state=0)
    pipeline = make_pipeline(StandardScaler(), nl.NetClassifier(n_networks=1, random_state=0))
    search = GridSearchCV(pipeline, {"netclassifier__learning_rate_init": [0.0, 0.03]}, cv=2).fit(
        X, y
    )
    assert np.argmax(search.cv_results_["mean_test_score"]) == 1
