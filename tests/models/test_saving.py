import dataclasses
import functools
import json
import os
import pickle
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets
from campaigns import AMOUNTS, CLASSES, POOL, REGRESSION, TRUTH
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp
from fairpick.persistence.skops import pack_estimator, unpack_estimator
from fairpick.serialization import STORED_CLASSES, stored_name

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
        {**REGRESSION, "estimator": fp.models.MetricFairRegressor(n_fourier=20)},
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
        (lambda text: text.replace('"version": 3', '"version": 4').encode(), "format 4.*Upgrade"),
        (lambda text: text.replace('"scorecard classifier"', '"newer kind"').encode(), "'newer kind'.*Upgrade"),
        (lambda text: text.replace('"intercept"', '"other"').encode(), "damaged"),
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


def test_every_stored_name_leads_to_a_dataclass_that_is_stored_under_it():
    for name, path in STORED_CLASSES.items():
        cls = pkgutil.resolve_name(f"fairpick.{path}")
        assert dataclasses.is_dataclass(cls)
        assert stored_name(cls) == name


def test_a_model_loads_with_the_package_in_a_zip(tmp_path):
    model = trained(fairness=PARITY)
    model.save(tmp_path / "model.json")
    POOL.write_parquet(tmp_path / "rows.parquet")
    archive = shutil.make_archive(tmp_path / "package", "zip", Path(fp.__file__).parents[1], "fairpick")
    code = (
        "import fairpick as fp; assert '.zip' in fp.__file__; "
        "print(*fp.load_model('model.json').predict('rows.parquet'))"
    )
    run = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": archive},
        capture_output=True,
        text=True,
    )
    assert run.stdout.split() == model.predict(POOL).tolist(), run.stderr


@pytest.mark.parametrize("foreign", [np.load, sklearn.datasets.fetch_openml, functools.partial(os.listdir, ".")])
def test_known_libraries_do_not_vouch_for_their_other_functions(foreign):
    with pytest.raises(fp.FairpickError, match="trusted="):
        unpack_estimator(pack_estimator(FunctionTransformer(foreign)))
