import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fairpick.models.logistic import fit_logistic, to_probabilities, with_intercept


@pytest.mark.parametrize(
    ("rows", "columns", "classes"), [(100, 5, 2), (20, 80, 2), (100, 5, 3), (150, 120, 5), (500, 100, 5)]
)
def test_the_default_classifier_is_scikit_learns(rows, columns, classes):
    rng = np.random.default_rng(0)
    features, weights = rng.standard_t(2, (rows, columns)), rng.integers(1, 3, rows).astype(float)
    codes = (features[:, :classes] + rng.normal(size=(rows, classes))).argmax(axis=1)
    reference = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000).fit(features, codes, weights)
    new = rng.normal(size=(50, columns))
    ours = to_probabilities(with_intercept(new) @ fit_logistic(features, codes, weights))
    np.testing.assert_allclose(ours, reference.predict_proba(new), atol=1e-5)
