import numpy as np
import pandas as pd
import polars as pl
import pytest
from loans import loans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

import fairpick as fp
from fairpick.workflows.predict import predict_file

TABLE = loans(400)
ANSWERS = TABLE["repaid"].to_numpy()
POLARS = TABLE.select("group", "income", "debt", "area")
PANDAS = pd.DataFrame(POLARS.to_dict(as_series=False))
SETTINGS = {"classes": ["no", "yes"], "fairness": None}


def by_name(*categories):
    return make_column_transformer((StandardScaler(), ["income", "debt"]), (OneHotEncoder(), list(categories)))


def labelled(pool, **settings):
    learner = fp.ActiveLearner(pool, **{"sensitive": "group", **SETTINGS, **settings})
    learner.tell(range(100), ANSWERS[:100])
    return learner


@pytest.mark.parametrize("pool", [POLARS, PANDAS], ids=["polars", "pandas"])
def test_a_pipeline_gives_the_model_of_a_literal_fit_and_is_left_unchanged(pool, tmp_path):
    pipeline = make_pipeline(by_name("area"), StandardScaler(), LogisticRegression(C=0.1))
    learner = labelled(pool, estimator=pipeline)
    features = by_name("area").fit_transform(PANDAS)
    literal = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(features[:100], ANSWERS[:100])
    learner.model().save(tmp_path / "model.json")
    for model, rows in [(learner.model(), PANDAS), (fp.load_model(tmp_path / "model.json"), POLARS.drop("group"))]:
        scores = model.decision_function(rows) / model.fitted.predictor.gain
        np.testing.assert_allclose(scores, literal.decision_function(features), atol=3e-3)
    assert len(learner.ask(5)) == 5
    assert not hasattr(pipeline[0], "transformers_")


@pytest.mark.parametrize(
    "transformer",
    [
        by_name("area", "group"),
        make_column_transformer((OneHotEncoder(), ["area"]), remainder="passthrough"),
        make_column_transformer((StandardScaler(), [1, 2]), (OneHotEncoder(), [0, 3])),
    ],
    ids=["by name", "remainder", "by position"],
)
def test_the_sensitive_column_does_not_leak_in(transformer):
    model = labelled(PANDAS, transformer=transformer).model()
    swapped = PANDAS.assign(group=PANDAS["group"].map({"a": "b", "b": "a"}))
    np.testing.assert_array_equal(model.predict_proba(swapped), model.predict_proba(PANDAS))
    assert (model.predict(PANDAS) == ANSWERS).mean() > 0.8


def test_it_is_read_if_the_user_allows_it():
    model = labelled(PANDAS, transformer=by_name("group"), sensitive_at_prediction=True).model()
    assert not np.allclose(model.predict_proba(PANDAS.assign(group="a")), model.predict_proba(PANDAS.assign(group="b")))


@pytest.mark.filterwarnings("error::fairpick.FairpickNotice")
def test_pandas_types_and_missing_values_reach_the_transformer(tmp_path):
    pool = PANDAS.assign(
        area=PANDAS["area"].mask(PANDAS.index == 3).astype("category"), debt=PANDAS["debt"].mask(PANDAS.index == 4)
    )
    categories = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    transformer = make_column_transformer(
        (categories, make_column_selector(dtype_include="category")), ("passthrough", ["debt"])
    )
    learner = labelled(pool, transformer=transformer)
    assert learner.pool.width == 4
    assert learner.pool.take([4]).dense()[0, -1] == pytest.approx(pool["debt"].mean(), abs=1e-5)
    assert learner.columns["income"] == "not used: the transformer leaves it out"
    learner.model().save(tmp_path / "model.json")
    assert len(fp.load_model(tmp_path / "model.json").predict(pool[["area", "debt"]])) == 400


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer(), HashingVectorizer()])
def test_a_list_of_texts_and_a_vectorizer(vectorizer):
    texts = [f"{'paid back' if answer == 'yes' else 'never came'} loan {i % 7}x" for i, answer in enumerate(ANSWERS)]
    model = labelled(texts, sensitive=None, estimator=make_pipeline(vectorizer, LogisticRegression())).model()
    assert len(model.fitted.encoder.features) == 12
    assert model.predict(["it was paid back", "never"]).tolist() == ["yes", "no"]


def test_projects_files_and_simulations_take_a_pipeline(tmp_path):
    pipeline = make_pipeline(by_name("area"), RandomForestClassifier(5))
    POLARS.write_csv(tmp_path / "rows.csv")
    fp.Project.create(
        tmp_path / "p", tmp_path / "rows.csv", sensitive="group", budget=100, estimator=pipeline, **SETTINGS
    )
    project = fp.Project(tmp_path / "p")
    project.tell(range(100), ANSWERS[:100])
    predict_file(project.fitted(), tmp_path / "rows.csv", tmp_path / "out.csv")
    expected = labelled(POLARS, estimator=pipeline).model().predict(POLARS)
    assert pl.read_csv(tmp_path / "out.csv")["prediction"].to_list() == expected.tolist()
    found = fp.simulate(
        TABLE, target="repaid", estimator=pipeline, strategies=["random"], budget=30, trials=2, n_jobs=1
    )
    assert found.estimate("accuracy", "random").mean > 0.6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transformer": by_name("aera")}, "cannot be fitted on the pool"),
        ({"transformer": make_column_transformer((TargetEncoder(), ["area"]))}, "fitted without labels"),
        ({"transformer": StandardScaler}, "must be a scikit-learn transformer"),
        ({"transformer": TfidfVectorizer()}, "reads one column of text"),
        ({"transformer": by_name("area"), "roles": {"area": "text"}}, "leave out roles"),
        ({"estimator": GridSearchCV(make_pipeline(by_name("area"), LogisticRegression()), {})}, "reads raw columns"),
    ],
)
def test_mistakes_are_named_at_once(settings, message):
    with pytest.raises(fp.FairpickError, match=message):
        fp.ActiveLearner(PANDAS, **SETTINGS, **settings)


def pandas_ranks(table):
    return np.column_stack([table["level"].cat.codes, table["level"] >= table["level"].cat.categories[1]])


def polars_ranks(table):
    return np.column_stack([table["level"].to_physical(), table["level"] >= "mid"])


RANKS = np.where(ANSWERS == "yes", 2, np.arange(400) % 2)
LEVELS = ["low", "mid", "high"]


@pytest.mark.parametrize(
    ("pool", "function"),
    [
        (PANDAS.assign(level=pd.Categorical.from_codes(RANKS, LEVELS, ordered=True)), pandas_ranks),
        (PANDAS.assign(level=pd.Categorical.from_codes(RANKS, [30, 10, 20], ordered=True)), pandas_ranks),
        (PANDAS.assign(level=pd.cut(RANKS * 10, [-5, 5, 15, 25])), pandas_ranks),
        (POLARS.with_columns(level=pl.Series(np.array(LEVELS)[RANKS]).cast(pl.Enum(LEVELS))), polars_ranks),
    ],
    ids=["words", "numbers", "intervals", "enum"],
)
def test_categories_reach_the_transformer_in_the_pools_order(pool, function, tmp_path):
    learner = labelled(pool, transformer=FunctionTransformer(function))
    assert learner.pool.take(range(400)).dense().tolist() == [[rank, rank >= 1] for rank in RANKS]
    learner.model().save(tmp_path / "model.json")
    trusted = [f"{function.__module__}.{function.__name__}"]
    model = fp.load_model(tmp_path / "model.json", trusted=trusted)
    assert [model.predict(pool[i : i + 1])[0] for i in range(20)] == ANSWERS[:20].tolist()
    (pool.to_csv if isinstance(pool, pd.DataFrame) else pool.write_csv)(tmp_path / "rows.csv")
    assert model.predict(tmp_path / "rows.csv").tolist() == ANSWERS.tolist()


def test_a_respelled_category_is_known_and_a_new_one_is_announced():
    pool = PANDAS.assign(level=pd.Categorical.from_codes(RANKS, LEVELS, ordered=True))
    model = labelled(pool, transformer=FunctionTransformer(pandas_ranks)).model()
    assert model.predict(PANDAS[:2].assign(level=[" High", "LOW"])).tolist() == ["yes", "no"]
    with pytest.warns(fp.FairpickNotice, match="'level' has a category that the pool did not"):
        model.predict(PANDAS[:1].assign(level="extreme"))


@pytest.mark.parametrize("kept", [{"use": ["email"]}, {"roles": {"email": "category"}}])
def test_identifiers_reach_the_transformer_only_if_the_user_says_so(kept, tmp_path):
    pool = PANDAS.assign(email=[f"person{i}@example.org" for i in range(400)])
    with pytest.warns(fp.FairpickNotice, match="hold ids: 'email'"):
        learner = labelled(pool, transformer=by_name("area", "email"))
    assert learner.columns["email"] == "not used: an identifier"
    learner.model().save(tmp_path / "model.json")
    assert "example.org" not in (tmp_path / "model.json").read_text()
    stored = fp.load_model(tmp_path / "model.json").fitted.encoder.encodings[0].transformer
    assert stored.named_transformers_["onehotencoder"].categories_[1].tolist() == [0]
    assert labelled(pool, transformer=by_name("area", "email"), **kept).pool.width == 2 + 3 + 400
