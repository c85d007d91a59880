import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from campaigns import AMOUNTS, CLASSES, POOL, REGRESSION, TRUTH
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp
from fairpick.models.packing import pack_estimator, unpack_estimator

PARITY = fp.DemographicParity(max_gap=0.1)


def trained(**options):
    learner = fp.ActiveLearner(POOL, **{**CLASSES, **options})
    learner.tell(range(80), (AMOUNTS if options.get("regression") else TRUTH)[:80])
    return learner.model()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fairness": PARITY},
        {"fairness": fp.EqualizedOdds(max_gap=0.2), "sensitive_at_prediction": True},
        {"fairness": PARITY, "estimator": RandomForestClassifier(3)},
        {"estimator": HistGradientBoostingClassifier(max_iter=3)},
        {"estimator": KNeighborsClassifier()},
        {"estimator": fp.models.FairLogisticRegression()},
        {**REGRESSION, "fairness": fp.MetricFairness()},
        {**REGRESSION, "fairness": fp.MetricFairness(), "estimator": RandomForestRegressor(3)},
        {**REGRESSION, "estimator": fp.models.MetricFairRegressor()},
    ],
)
def test_a_saved_model_gives_the_same_decisions(options, tmp_path):
    model = trained(**options)
    model.save(tmp_path / "model.json")
    loaded = fp.load_model(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(POOL), model.predict(POOL))
    assert str(loaded.account) == str(model.account)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: pickle.dumps(json.loads(text)), "not a fairpick model file"),
        (lambda text: text[:200].encode(), "cut short"),
        (lambda text: text.replace('"version": 1', '"version": 2').encode(), "format 2.*Upgrade"),
        (lambda text: text.replace('"linear classifier"', '"newer kind"').encode(), "'newer kind'.*Upgrade"),
        (lambda text: text.replace('"coefficients"', '"other"').encode(), "damaged"),
    ],
)
def test_a_bad_file_is_refused(spoil, message, tmp_path):
    trained().save(path := tmp_path / "model.json")
    path.write_bytes(spoil(path.read_text()))
    with pytest.raises(fp.FairpickError, match=message):
        fp.load_model(path)


def test_a_function_from_outside_loads_only_if_trusted():
    packed, name = pack_estimator(FunctionTransformer(os.path.basename)), f"{os.path.__name__}.basename"
    with pytest.raises(fp.FairpickError, match=name):
        unpack_estimator(packed)
    assert unpack_estimator(packed, [name]).func is os.path.basename


def test_a_damaged_tree_is_refused_before_it_predicts():
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    tree.tree_.children_left[0] = 99
    with pytest.raises(ValueError, match="points outside"):
        unpack_estimator(pack_estimator(tree))


def test_every_record_has_a_literal_name_of_its_own():
    """Loading finds a record's module by that name."""
    sources = "\n".join(path.read_text("utf-8") for path in Path(fp.__file__).parent.rglob("*.py"))
    marks = re.findall(r"^@storable\((.*)\)$", sources, re.MULTILINE)
    assert len(set(marks)) == len(marks) > 20
    assert all(re.fullmatch(r'"[\w -]+"', mark) for mark in marks)
