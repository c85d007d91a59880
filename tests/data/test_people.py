import numpy as np
import pandas as pd
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.simulation import Design, LabelledTable, Split

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
ADULT = fp.datasets.load_adult()
SETTINGS = {"sensitive": "sex", "classes": ADULT.classes, "fairness": None}


def visits(people=300, each=4):
    rng = np.random.default_rng(0)
    person = rng.permutation(np.repeat(np.arange(people), each))
    table = {"sex": np.array(["f", "m"])[person % 2], "pulse": rng.normal(70, 9, len(person))}
    return pl.DataFrame(table), person


def same_partition(first, second):
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def test_a_named_person_column_gives_the_people_and_is_no_feature():
    table, person = visits()
    pool = Pool.from_table(table.with_columns(chart=person), sensitive="sex", person="chart")
    assert same_partition(pool.people, person)
    assert pool.encoder.features == ["pulse"]
    np.testing.assert_allclose(pool.effective_sizes, [150, 150])


@pytest.mark.parametrize("options", [{}, {"drop": ["patient_id"]}])
def test_an_id_whose_values_repeat_gives_the_people(options):
    table, person = visits()
    table = table.with_columns(patient_id=person + 1000).with_row_index("id")
    with pytest.warns(
        fp.FairpickNotice, match="1,200 rows are counted as 300 people, going by the column 'patient_id'"
    ):
        assert same_partition(Pool.from_table(table, sensitive="sex", **options).people, person)


def test_a_blank_id_is_a_person_of_its_own_and_case_does_not_part_one():
    table = pl.DataFrame({"who": ["A1", "a1 ", None, "", "?", "B2"], "x": [1.0, 2, 3, 4, 5, 6]})
    assert Pool.from_table(table, person="who").people.tolist() == [0, 0, 1, 2, 3, 4]


def test_surnames_that_strangers_share_are_not_people():
    table, _ = visits()
    surnames = [f"name{i}" for i in np.random.default_rng(1).integers(400, size=table.height)]
    assert Pool.from_table(table.with_columns(surname=pl.Series(surnames)), sensitive="sex").people is None


@pytest.mark.parametrize("copies", [2, 10])
def test_copies_that_chance_cannot_explain_are_one_person(copies):
    some = ADULT.pool.unique(maintain_order=True).head(400)
    table = pl.concat([some] * copies).with_row_index("id")
    assert Pool.from_table(table, sensitive="sex").people.tolist() == list(range(400)) * copies
    assert Pool.from_table(table, sensitive="sex", person=False).people is None


def test_rows_that_are_alike_by_chance_stay_different_people():
    rng = np.random.default_rng(0)
    coded = pd.DataFrame(
        {name: rng.integers(n, size=8000).astype(str) for name, n in zip("abc", (4, 5, 6), strict=True)}
    )
    rare_flags = rng.random((5000, 25)) < 0.05
    for table in (ADULT.pool, ADULT.pool["age", "sex"], ADULT.pool[["age"]], pd.get_dummies(coded), rare_flags):
        assert Pool.from_table(table).people is None


def test_no_person_is_in_both_training_and_the_audit(tmp_path):
    table = pl.concat([ADULT.pool.unique(maintain_order=True).head(400)] * 10)
    learner = fp.ActiveLearner(table, labels=[">50K"] * 50 + [None] * 3950, **SETTINGS)
    trained, audited = {*learner.ask(200) % 400, *range(50)}, set(learner.ask(200, purpose="audit") % 400)
    assert not trained & audited
    assert learner.reserved.sum() == 700
    table.write_csv(tmp_path / "people.csv")
    project = fp.Project.create(tmp_path / "project", tmp_path / "people.csv", budget=100, **SETTINGS)
    assert fp.Project(project.path).pool.people.tolist() == list(range(400)) * 10


def test_a_simulation_tests_on_other_people():
    table, person = visits()
    table = table.with_columns(chart=person, ill=table["pulse"] + person % 30 > 85)
    split = Split.draw(LabelledTable.of(table, target="ill", sensitive="sex", person="chart"), Design(), 0)
    in_pool, in_test = (set(part.column("chart")) for part in (split.pool, split.test))
    assert len(in_test) > 110
    assert not in_pool & in_test


def test_a_few_very_common_rows_are_kinds_of_people():
    rng = np.random.default_rng(0)
    jobs = rng.integers(0, 9, (40, 7))[rng.integers(0, 40, 6000)]
    assert fp.ActiveLearner(jobs, classes=[0, 1], fairness=None).pool.people is None


def test_a_placeholder_row_that_strangers_share_is_not_a_person():
    table = np.random.default_rng(0).integers(0, 100, (2000, 23))
    table[:110] = -9
    assert Pool.from_table(table).people is None
