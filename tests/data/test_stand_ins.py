"""No value or word that nearly gives the group away changes a decision."""

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fairpick as fp
from fairpick.errors import collected_notices

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
RNG, ROWS = np.random.default_rng(0), 900
IS_WOMAN, X = RNG.random(ROWS) < 0.5, RNG.normal(size=ROWS)
TOPICS = RNG.choice(["pays on time", "is often late", "has moved house"], ROWS)
TABLE = pl.DataFrame(
    {
        "sex": np.where(IS_WOMAN, "F", "M"),
        "x": X,
        "role": np.where(RNG.random(ROWS) < 0.3, np.where(IS_WOMAN, "Wife", "Husband"), RNG.choice(list("abc"), ROWS)),
        "note": np.where(RNG.random(ROWS) < 0.5, np.where(IS_WOMAN, "She ", "He "), "The client ") + TOPICS,
    }
)
LABELS = X + 2 * ~IS_WOMAN > 1
SWAPPED = TABLE.with_columns(
    pl.col("role").replace({"Wife": "Husband", "Husband": "Wife"}),
    pl.col("note").str.replace_many({"She ": "He ", "He ": "She "}),
)
SETTINGS = {"sensitive": "sex", "classes": [False, True], "fairness": None}


def pipeline():
    columns = [(OneHotEncoder(), ["role"]), (TfidfVectorizer(), "note"), ("passthrough", ["x"])]
    return make_pipeline(make_column_transformer(*columns), LogisticRegression())


def learner(table=TABLE, **options):
    return fp.ActiveLearner(table, **SETTINGS | options)


@pytest.mark.parametrize("estimator", [None, LogisticRegression(), pipeline()])
def test_swapping_wife_for_husband_or_she_for_he_changes_no_score(estimator, tmp_path):
    options = {} if hasattr(estimator, "steps") else {"roles": {"note": "text"}}
    model = learner(labels=LABELS, estimator=estimator, **options).model()
    model.save(tmp_path / "model")
    for each in (model, fp.load_model(tmp_path / "model")):
        for rows in (50, ROWS):
            assert np.array_equal(each.predict_proba(TABLE[:rows]), each.predict_proba(SWAPPED[:rows]))


@pytest.mark.parametrize("options", [{"use": ["role", "note"]}, {"sensitive_at_prediction": True}])
def test_a_column_that_the_user_vouches_for_is_read_as_it_is(options):
    encoder = learner(roles={"note": "text"}, **options).pool.encoder
    assert {"role = wife", "role = husband", "note: she"} <= set(encoder.features)


def test_flags_and_blanks_that_reveal_the_group_are_not_read():
    on_leave = IS_WOMAN & (RNG.random(ROWS) < 0.2)
    table = TABLE["sex", "x", "role"].with_columns(
        on_leave=on_leave * 1, weeks=np.where(on_leave, X, np.nan), smokes=(X > 0) * 1
    )
    with pytest.warns(fp.FairpickNotice, match="In 'role', '(Wife|Husband)', '(Wife|Husband)' are read as one"):
        encoder = learner(table).pool.encoder
    assert encoder.unused["on_leave"] == "not used: it nearly reveals the group"
    assert {e.name: e.marks_blanks for e in encoder.encodings[:3]} == {"x": True, "weeks": False, "smokes": True}


def test_a_lone_revealing_level_is_pooled_until_it_no_longer_reveals():
    jobs = np.where(IS_WOMAN & (X > 1.5), "maid", RNG.choice(["cook", "clerk"], ROWS, p=[0.2, 0.8]))
    (_, job) = learner(TABLE["sex", "x"].with_columns(job=jobs)).pool.encoder.encodings
    assert job.pooled == ("cook", "maid")


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([None], np.where(IS_WOMAN, "Ms", "Mr")),
        ([None, None, "Prof"], np.where(IS_WOMAN, "Ms", "Mr")),
        ([None, None, "Prof"], np.where(IS_WOMAN, "Sra", "Sr")),
        ([None, None, 7], IS_WOMAN * 1),
    ],
)
def test_a_title_that_comes_with_added_rows_is_no_feature_and_is_hidden(first, later, tmp_path):
    table = TABLE["sex", "x"].with_columns(title=later, y=LABELS)
    start = table[:90].with_columns(title=pl.Series(first * 90, dtype=table["title"].dtype)[:90])
    project = fp.Project.create(tmp_path / "p", start, budget=50, target="y", **SETTINGS)
    with pytest.warns(fp.FairpickNotice, match="Labellers do not see .*: 'title'"):
        project.add(table[90:])
    assert "title" not in project.rows([100]).columns
    model = fp.Project(tmp_path / "p").model()
    assert np.array_equal(model.predict_proba(table), model.predict_proba(table.drop("title")))


def test_added_rows_are_checked_for_traits_and_for_levels_that_reveal():
    table = TABLE["sex", "x", "role"].with_columns(q3=RNG.choice(["White", "Black", "Asian"], ROWS))
    start = table.filter(pl.col("role").is_in(list("abc")))[:60].with_columns(q3=pl.Series(["Other", None] * 30))
    grown = learner(start)
    grown.extend(table[200:])
    assert (grown.columns["q3"], grown.pool.traits["q3"]) == ("not used: a protected trait", "race")
    encoder, rows = grown.pool.encoder, np.arange(len(grown.pool))
    assert np.array_equal(encoder.encode(table).codes, encoder.encode(table.with_columns(SWAPPED["role"])).codes)
    assert np.array_equal(grown.pool.take(rows).codes, encoder.encode(grown.pool.raw(rows)).codes)


@pytest.mark.parametrize("options", [{}, {"show": ["race"]}, {"use": ["race"]}])
def test_labellers_see_a_protected_trait_only_if_the_owner_names_it(options, tmp_path):
    table = TABLE["sex", "x"][:120].with_columns(age=20 + pl.int_range(120) % 50, race=pl.Series([*"abc"] * 40))
    with collected_notices() as notices:
        project = fp.Project.create(tmp_path / "p", table, budget=50, **SETTINGS | options)
    assert project.rows([0]).columns == ["x", "age", *["race"] * bool(options)]
    assert any("Labellers do not see" in notice for notice in notices) != bool(options)
