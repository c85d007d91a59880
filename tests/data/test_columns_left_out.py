import numpy as np
import polars as pl
import pytest

import fairpick as fp

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
ADULT = fp.datasets.load_adult()
POOL, LABELS = ADULT.pool.head(3000), ADULT.labels.head(3000)
PROTECTED = {"sex", "race", "marital-status", "native-country"}
SETTINGS = {"classes": ADULT.classes, "fairness": None, "budget": 300}


def features(table, **options):
    return set(fp.ActiveLearner(table, **SETTINGS | options).pool.encoder.sources)


def test_race_changes_no_decision_unless_it_is_used():
    settings = SETTINGS | {"sensitive": "sex", "labels": LABELS, "max_columns": "all"}
    with pytest.warns(fp.FairpickNotice, match="protected traits: 'marital-status', 'race', 'native-country'"):
        learner = fp.ActiveLearner(POOL, **settings)
    black, model = POOL.with_columns(race=pl.lit("Black")), learner.model()
    assert (model.predict(black) == model.predict(POOL.drop("race"))).all()
    model = fp.ActiveLearner(POOL, use=["race"], **settings).model()
    assert (model.predict(black) != model.predict(POOL)).any()
    assert "The model reads 'race'" in str(model.account)


@pytest.mark.parametrize("name", ["sex", "team"])
def test_the_account_says_once_that_the_model_reads_the_sensitive_column(name):
    table = POOL[:600].select("age", "hours-per-week", pl.col("sex").eq("Male").alias(name))
    options = {"sensitive": name, "sensitive_at_prediction": True, "fairness": fp.DemographicParity()}
    notes = fp.ActiveLearner(table, **SETTINGS | options | {"labels": LABELS[:600]}).account().notes
    assert [note.partition(",")[0] for note in notes if "reads" in note] == [f"The model reads {name!r}"]


def test_use_brings_back_any_column_but_a_dropped_one():
    table = POOL.with_row_index("id").with_columns(title=pl.col("sex").replace({"Male": "Mr", "Female": "Ms"}))
    assert not {"id", "title", "sex"} & features(table, sensitive="sex")
    assert {"id", "title", "sex"} <= features(table, sensitive="sex", use=["id", "title", "sex"])
    with pytest.raises(fp.FairpickError, match="both dropped and to be used"):
        features(table, use="race", drop="race")


def test_a_column_that_sensitive_values_were_derived_from_is_left_out():
    table = POOL.rename({"race": "origin"})
    assert "origin" not in features(table, sensitive=(table["origin"] == "White").to_numpy())
    assert features(table, sensitive=(table["age"] >= 40).to_numpy()) == set(table.columns) - {
        "age",
        "origin",
        *PROTECTED,
    }


def test_a_table_that_is_sorted_by_group_loses_no_column():
    assert features(POOL.sort("sex"), sensitive="sex") == set(POOL.columns) - PROTECTED


@pytest.mark.parametrize("options", [{}, {"sensitive": ["sex", "race"]}, {"sensitive_at_prediction": True}])
def test_labellers_see_no_column_that_restates_the_group(tmp_path, options):
    titles = np.where(POOL["sex"] == "Male", "Mr", np.array(["Mrs", "Ms", "Miss"])[np.arange(3000) % 3])
    table = POOL.with_columns(gender=pl.col("sex").str.head(1), title=titles)
    project = fp.Project.create(tmp_path / "hidden", table, **SETTINGS | {"sensitive": "sex"} | options)
    assert not {"sex", "gender", "title"} & set(project.rows([0]).columns)
    project = fp.Project.create(tmp_path / "shown", table, sensitive="sex", show=["title"], **SETTINGS)
    assert "title" in project.rows([0]).columns


def test_a_column_of_the_classes_is_named_before_any_label(tmp_path):
    table = POOL.with_columns(approved=(LABELS == ">50K").cast(int))
    with pytest.warns(fp.FairpickNotice, match="will read 'approved', whose name or values suggest"):
        fp.Project.create(tmp_path / "project", table, **SETTINGS | {"classes": [0, 1]})


@pytest.mark.parametrize("kind", ["flag", "noisy flag", "word", "amount"])
def test_a_column_that_gives_the_label_away_is_named_once_labels_show_it(kind):
    rng, rich = np.random.default_rng(0), (LABELS == ">50K").to_numpy()
    leak = {
        "flag": ~rich * 1,
        "noisy flag": (rich ^ (rng.random(3000) < 0.01)) * 1,
        "word": np.where(rich, "top", rng.choice(["low", "none"], 3000)),
        "amount": rich * rng.uniform(100, 900, 3000),
    }[kind]
    table = POOL.with_columns(bracket=leak)
    learner = fp.ActiveLearner(table, **SETTINGS)
    learner.tell(range(100), LABELS[:100])
    assert "predicted almost perfectly from 'bracket' alone" in str(learner.model().account)
    with pytest.warns(fp.FairpickNotice, match="predicted almost perfectly from 'bracket' alone"):
        fp.simulate(table.with_columns(LABELS), target="income", strategies=["random"], trials=1, budget=20, n_jobs=1)


def test_an_honest_table_is_not_said_to_leak():
    for n in (20, 40, 100, 3000):
        learner = fp.ActiveLearner(POOL, **SETTINGS)
        learner.tell(range(n), LABELS[:n])
        assert "almost perfectly from" not in str(learner.model().account)


def test_a_number_that_is_the_label_in_another_unit_is_named():
    table = POOL.with_columns(minutes=pl.col("hours-per-week") * 60)
    learner = fp.ActiveLearner(table, labels="hours-per-week", regression=True, fairness=None)
    assert "predicted almost perfectly from 'minutes' alone" in str(learner.model().account)


def test_a_verdict_is_final_once_no_row_is_left(tmp_path):
    table = POOL.head(200).with_columns(LABELS.head(200), guess=pl.lit("<=50K"))
    settings = SETTINGS | {"sensitive": "sex", "fairness": fp.DemographicParity(max_gap=0.2)}
    assert (
        not fp.Project.create(tmp_path / "p", table, predictions="guess", target="income", **settings)
        .audit()
        .provisional
    )
    learner = fp.ActiveLearner(POOL.head(200), **settings)
    learner.tell(rows := learner.ask(300), LABELS[rows])
    assert learner.audit().provisional
    learner.tell(rows := learner.ask(300, purpose="audit"), LABELS[rows])
    assert not learner.audit().provisional
