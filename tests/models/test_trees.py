import json

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import ensemble, tree
from sklearn.base import clone

from fairpick.persistence.skops import pack_estimator, unpack_estimator
from fairpick.persistence.trees import Tree, Trees
from fairpick.serialization import from_json, to_json

FEATURES = np.random.default_rng(0).normal(size=(400, 4)).round(1)
SCORE = FEATURES[:, 0] + FEATURES[:, 1] * FEATURES[:, 2]


def stored(estimator):
    return from_json(json.loads(json.dumps(to_json(Trees.of(estimator)))))


@pytest.mark.parametrize("labels", [2 * (SCORE > 0), np.digitize(SCORE, [-0.5, 0.5])], ids=["two", "three"])
@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(max_depth=3),
        ensemble.RandomForestClassifier(5, class_weight="balanced"),
        ensemble.ExtraTreesClassifier(5),
        ensemble.GradientBoostingClassifier(n_estimators=5),
    ],
)
def test_stored_classifiers_are_scikit_learns(estimator, labels):
    fitted = clone(estimator).set_params(random_state=0).fit(FEATURES[:200], labels[:200])
    np.testing.assert_allclose(stored(fitted).predict_proba(FEATURES), fitted.predict_proba(FEATURES), atol=1e-12)
    assert (stored(fitted).predict(csr_array(FEATURES)) == fitted.predict(FEATURES)).all()


@pytest.mark.parametrize(
    "estimator", [ensemble.RandomForestRegressor(5), ensemble.GradientBoostingRegressor(n_estimators=5, loss="huber")]
)
def test_stored_regressors_are_scikit_learns(estimator):
    fitted = clone(estimator).set_params(random_state=0).fit(FEATURES[:200], SCORE[:200])
    np.testing.assert_allclose(stored(fitted).predict(FEATURES), fitted.predict(FEATURES), atol=1e-12)


def test_a_tree_that_loops_is_refused():
    with pytest.raises(ValueError, match="points outside"):
        Tree(*np.zeros((3, 1), np.intp), np.zeros(1), np.zeros((1, 1)))


def test_an_option_newer_than_the_stored_estimator_takes_its_default():
    older = ensemble.RandomForestClassifier(7)
    del older.ccp_alpha
    assert unpack_estimator(pack_estimator(older)).get_params() == ensemble.RandomForestClassifier(7).get_params()
