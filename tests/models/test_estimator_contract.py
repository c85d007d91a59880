"""What holds for any estimator that a user brings."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skrub
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import clone, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import fairpick as fp

RNG = np.random.default_rng(0)
N = 240
POOL = pd.DataFrame(
    {
        "area": RNG.choice(["north", "south", "west"], N),
        "group": RNG.choice(["a", "b"], N),
        "income": RNG.normal(50, 10, N),
        "debt": RNG.normal(5, 2, N),
    }
)
NUMBERS = POOL[["income", "debt"]]
AMOUNTS = (POOL["income"] / 10 - POOL["debt"] / 2 + (POOL["area"] == "west") + RNG.normal(size=N)).to_numpy()
ANSWERS = np.where(np.median(AMOUNTS) < AMOUNTS, "yes", "no")
GRADES = np.array(["low", "mid", "top"])[np.digitize(AMOUNTS, np.quantile(AMOUNTS, [1 / 3, 2 / 3]))]
LIGHT = {"n_estimators": 8, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
EXTREME = {"n_estimators": 8, "n_jobs": 1}
LOGISTIC, STUMP = LogisticRegression(), DecisionTreeClassifier(max_depth=2)
COLUMNS = make_column_transformer((StandardScaler(), ["income", "debt"]), (OneHotEncoder(), ["area"]))
FROZEN = FrozenEstimator(clone(LOGISTIC).fit(NUMBERS, ANSWERS))
FROZEN_PIPELINE = FrozenEstimator(clone(make_pipeline(COLUMNS, LOGISTIC)).fit(POOL.drop(columns="group"), ANSWERS))

ESTIMATORS = {
    "stack": ensemble.StackingClassifier([("a", LOGISTIC), ("b", STUMP)], cv=2),
    "vote": ensemble.VotingClassifier([("a", LogisticRegression(class_weight={"yes": 2})), ("b", STUMP)]),
    "bagging": ensemble.BaggingClassifier(STUMP, 3),
    "forest": ensemble.RandomForestClassifier(3, class_weight={"yes": 3}),
    "search": GridSearchCV(LOGISTIC, {"C": [0.1, 1]}, scoring="f1", cv=KFold(2, shuffle=True)),
    "boosting": ensemble.HistGradientBoostingClassifier(max_iter=8, class_weight={"yes": 1.2}),
    "calibration": CalibratedClassifierCV(LinearSVC(), cv=2),
    "elimination": RFE(LOGISTIC, n_features_to_select=4),
    "one against the rest": OneVsRestClassifier(LOGISTIC),
    "threshold": FixedThresholdClassifier(LOGISTIC, threshold=0.7, pos_label="yes"),
    "tuned threshold": TunedThresholdClassifierCV(LOGISTIC, cv=2, thresholds=5),
    "frozen": FROZEN,
    "frozen scaler": make_pipeline(FrozenEstimator(StandardScaler().fit(NUMBERS)), LOGISTIC),
    "frozen pipeline": FROZEN_PIPELINE,
    "LightGBM": LGBMClassifier(scale_pos_weight=3, monotone_constraints=[0, 0, 1, -1], **LIGHT),
    "XGBoost": XGBClassifier(scale_pos_weight=3, **EXTREME),
    "skrub": skrub.tabular_pipeline(LOGISTIC),
    "stack of regressors": ensemble.StackingRegressor([("a", Ridge()), ("b", DecisionTreeRegressor())], cv=2),
    "search of regressors": GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, scoring="neg_mean_absolute_error", cv=2),
    "transformed target": TransformedTargetRegressor(Ridge(), transformer=StandardScaler()),
    "frozen regressor": FrozenEstimator(Ridge().fit(NUMBERS, AMOUNTS)),
    "LightGBM regressor": LGBMRegressor(**LIGHT),
    "XGBoost regressor": XGBRegressor(**EXTREME),
    "skrub regressor": skrub.tabular_pipeline(ensemble.HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=5)),
}


def labelled(estimator, labels=ANSWERS, pool=POOL, **settings):
    task = {"regression": True} if is_regressor(estimator) else {"classes": sorted(set(labels))}
    # Labels in the audit's reserve would have every model fitted once more, without them.
    settings = {"sensitive": "group", "fairness": None, "reserve": 0, **task, **settings}
    learner = fp.ActiveLearner(pool, estimator=estimator, **settings)
    learner.tell(range(100), labels[:100])
    return learner


def same(first, second):
    return np.allclose(first, second) if first.dtype.kind == "f" else np.array_equal(first, second)


def check_contract(estimator, folder):
    before = joblib.hash(estimator)
    regression = is_regressor(estimator)
    truth, target = (AMOUNTS, fp.MetricFairness()) if regression else (ANSWERS, fp.DemographicParity(max_gap=0.1))
    task = {"regression": True} if regression else {"classes": ["yes", "no"]}
    settings = {"sensitive": "group", "estimator": estimator, "fairness": target, "budget": 200, **task}
    learner = fp.ActiveLearner(POOL, **settings)
    for _ in range(2):
        rows = learner.ask(40)
        learner.tell(rows, truth[rows])
    assert learner.spent == 80

    model = learner.model()
    decisions = model.predict(POOL)
    model.save(folder / "model.json")
    assert same(fp.load_model(folder / "model.json").predict(POOL), decisions)
    assert same(np.concatenate([model.predict(POOL[i : i + 1]) for i in range(3)]), decisions[:3])

    fp.Project.create(folder / "project", POOL, **settings)
    project = fp.Project(folder / "project")
    project.tell(list(learner.labels), list(learner.labels.values()))
    assert same(project.model().predict(POOL), decisions)

    learner.fairness = None
    plain = learner.model().predict(POOL)
    assert np.corrcoef(plain, truth)[0, 1] > 0.5 if regression else (plain == truth).mean() > 0.6
    if not regression:
        other = fp.ActiveLearner(POOL, **{**settings, "classes": ["no", "yes"], "fairness": None})
        other.replay(learner.history)
        assert same(other.model().predict(POOL), plain)
    assert joblib.hash(estimator) == before


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_campaign_its_file_and_its_project_agree(name, tmp_path):
    check_contract(ESTIMATORS[name], tmp_path)


def test_catboost(tmp_path):
    catboost = pytest.importorskip("catboost")
    quiet = {"iterations": 8, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    check_contract(
        catboost.CatBoostClassifier(class_weights=[1, 2], monotone_constraints={"income": 1}, **quiet), tmp_path
    )
    truths = labelled(catboost.CatBoostClassifier(**quiet), ANSWERS == "yes").model().predict(POOL)
    assert (truths == (ANSWERS == "yes")).mean() > 0.6
    with pytest.raises(fp.FairpickError, match=r"cat_features.*Leave it out"):
        labelled(catboost.CatBoostClassifier(cat_features=["area"], **quiet))


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (LGBMClassifier(scale_pos_weight=20, **LIGHT), (ANSWERS == "yes").astype(int)),
        (LGBMClassifier(class_weight={"low": 9}, **LIGHT), GRADES),
        (XGBClassifier(scale_pos_weight=20, **EXTREME), (ANSWERS == "yes").astype(int)),
        (LogisticRegression(class_weight={True: 9}), ANSWERS == "yes"),
        (LogisticRegression(), GRADES),
        (GaussianNB(priors=[0.8, 0.1, 0.1]), GRADES),
        (GridSearchCV(LOGISTIC, {"class_weight": [{"yes": 9}, {"no": 9}]}, scoring="recall_macro", cv=2), ANSWERS),
        (GridSearchCV(LOGISTIC, {"class_weight": [{1: 9}, {2: 9}]}, scoring="recall", cv=2), 1 + (ANSWERS == "yes")),
        (
            TunedThresholdClassifierCV(LOGISTIC, scoring=make_scorer(f1_score, pos_label="no"), cv=2, thresholds=10),
            ANSWERS,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_any_order_of_classes_gives_the_model_of_a_direct_fit(estimator, labels):
    classes = sorted(set(labels))
    learner = labelled(estimator, labels, classes=classes[1:] + classes[:1])
    features = learner.pool.take(range(N)).dense()
    direct = clone(estimator).fit(features[:100], labels[:100])
    model = learner.model()
    assert same(model.predict(POOL), direct.predict(features))
    own = model.fitted.predictor.base.probabilities(learner.pool.take(range(N)))
    np.testing.assert_allclose(np.roll(own, 1, axis=1), direct.predict_proba(features), atol=1e-6)


@pytest.mark.parametrize("target", [fp.DemographicParity(max_gap=0.02), fp.EqualizedOdds(max_gap=0.05)])
def test_the_order_of_classes_changes_nothing_under_a_target(target):
    first, second = (
        labelled(ESTIMATORS["LightGBM"], classes=classes, fairness=target).model().predict(POOL)
        for classes in (["no", "yes"], ["yes", "no"])
    )
    assert same(first, second)


@pytest.mark.parametrize(
    "estimator",
    [
        FixedThresholdClassifier(LOGISTIC, threshold=0.8),
        FixedThresholdClassifier(LOGISTIC, threshold=0.8, pos_label="no"),
        FixedThresholdClassifier(LinearSVC(), threshold=0.5, pos_label="no"),
        FixedThresholdClassifier(ensemble.RandomForestClassifier(5), threshold=0.8),
        FixedThresholdClassifier(XGBClassifier(**EXTREME), threshold=0.8, pos_label="yes"),
        make_pipeline(COLUMNS, StandardScaler(), FixedThresholdClassifier(LOGISTIC, threshold=0.2)),
        GridSearchCV(FixedThresholdClassifier(LOGISTIC), {"threshold": [0.1, 0.2]}, cv=2),
        TunedThresholdClassifierCV(LOGISTIC, scoring="f1", cv=2, thresholds=[0.15, 0.2]),
    ],
)
def test_a_target_that_does_not_bind_leaves_an_estimators_threshold_alone(estimator, tmp_path):
    learner = labelled(estimator, classes=["yes", "no"])
    own = (model := learner.model()).predict(POOL)
    likeliest = model.fitted.predictor.base.probabilities(learner.pool.take(range(N))).argmax(axis=1)
    assert (own != np.array(["yes", "no"])[likeliest]).sum() > 10
    learner.fairness = fp.DemographicParity(max_gap=0.9)
    learner.model().save(tmp_path / "model.json")
    assert same(fp.load_model(tmp_path / "model.json").predict(POOL), own)


@pytest.mark.parametrize("estimator", [XGBClassifier(**EXTREME), LGBMClassifier(class_weight={"mid": 2}, **LIGHT)])
def test_a_class_may_have_no_label_yet(estimator):
    labels = np.where(ANSWERS == "yes", "top", "low")
    model = labelled(estimator, labels, classes=["low", "mid", "top"]).model()
    assert (model.predict(POOL) == labels).mean() > 0.7
    assert model.predict_proba(POOL)[:, 1].max() < 0.01


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMRegressor(monotone_constraints=[0, 0, 0, 1], **LIGHT),
        LGBMRegressor(monotone_constraints=[0, 0, 1], **LIGHT),
        XGBRegressor(monotone_constraints="(0,0,0,1)", **EXTREME),
        XGBRegressor(monotone_constraints={"debt": 1}, **EXTREME),
        make_pipeline(StandardScaler(), DecisionTreeRegressor(monotonic_cst=[0, 0, 0, 1])),
    ],
)
def test_a_monotone_constraint_holds_for_the_column_that_it_names(estimator):
    model = labelled(estimator, AMOUNTS).model()  # in truth, debt lowers the amount
    predictions = model.predict(POOL)
    assert (model.predict(POOL.assign(debt=POOL["debt"] + 2)) >= predictions).all()
    assert model.predict(POOL.assign(income=POOL["income"] + 10)).mean() > predictions.mean() + 0.1


@pytest.mark.parametrize("pool", [POOL, pl.DataFrame(POOL.to_dict("list"))], ids=["pandas", "polars"])
@pytest.mark.parametrize("frozen", [FROZEN, FROZEN_PIPELINE])
def test_a_frozen_estimator_gives_its_own_decisions(frozen, pool):
    own = frozen.predict(POOL[list(frozen.feature_names_in_)])
    assert same(labelled(frozen, pool=pool).model().predict(pool), own)


def test_a_frozen_estimator_may_be_wrapped():
    model = labelled(FixedThresholdClassifier(FROZEN, threshold=0.8)).model()
    assert same(model.predict(POOL) == "yes", FROZEN.predict_proba(NUMBERS)[:, 1] >= 0.8)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_skrub_reads_text_dates_and_categories(container, tmp_path):
    notes = [f"{answer} said caller {i % 50} today" for i, answer in enumerate(ANSWERS)]
    days = np.datetime64("2024-01-01", "us") + RNG.integers(0, 300, N).astype("m8[D]")
    pool = container({**POOL.to_dict("list"), "note": notes, "day": days})
    pool = pool.astype({"area": "category"}) if container is pd.DataFrame else pool.cast({"area": pl.Categorical})
    model = labelled(LOGISTIC, pool=pool, transformer=skrub.TableVectorizer(datetime="drop")).model()
    model.save(tmp_path / "model.json")
    assert (model.predict(pool) == ANSWERS).mean() > 0.8
    assert same(fp.load_model(tmp_path / "model.json").predict(pool[:1]), model.predict(pool)[:1])


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LGBMClassifier(monotone_constraints=[1], **LIGHT), "1 signs for 4 columns"),
        (LGBMClassifier(monotone_constraints=[1, 0, 0, 0], **LIGHT), "constrains 'area'"),
        (LGBMClassifier(objective="unheard of", **LIGHT), "Unknown objective"),
        (ensemble.HistGradientBoostingClassifier(categorical_features=[0]), "names raw columns"),
        (FixedThresholdClassifier(LOGISTIC, pos_label="maybe"), "'maybe' is not one of the classes"),
        (LogisticRegression(C=-1), "'C' parameter"),
        (MultinomialNB(), "Negative values"),
        (FrozenEstimator(clone(LOGISTIC).fit(NUMBERS, GRADES)), "'low' is not one of the classes"),
        (FrozenEstimator(LOGISTIC), "not fitted"),
    ],
)
def test_what_cannot_work_is_refused_before_any_label(estimator, message):
    with pytest.raises(fp.FairpickError, match=message):
        fp.ActiveLearner(
            POOL.drop(columns="area") if "Frozen" in repr(estimator) else POOL,
            drop=["group"],
            classes=["no", "yes"],
            fairness=None,
            estimator=estimator,
        )


def test_an_estimator_that_only_needs_many_labels_is_accepted():
    assert (labelled(KNeighborsClassifier(60)).model().predict(POOL) == ANSWERS).mean() > 0.6
