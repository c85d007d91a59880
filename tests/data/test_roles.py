"""Which columns name people, which are categories, and which hold mistyped numbers."""

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.encoding.roles import infer_role, infer_roles, names_people
from fairpick.data.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.errors.FairpickNotice")

WORDS = [first + second for first in ("Al", "Bo", "Ca", "Du", "El") for second in ("ma", "ni", "ro", "sa", "tu")]
PEOPLE = {
    "patient_id": lambda i: 1000 + 37 * i,
    "patient_nbr": lambda i: 1000.0 + 3719 * i,
    "CustomerID": lambda i: f"C{i}",
    "Member No.": lambda i: i,
    "id": lambda i: i,
    "national_id": lambda i: f"X{i:07}",
    "phone": lambda i: 7_700_900_000 + 13 * i,
    "name": lambda i: f"{WORDS[i % 25]} {WORDS[i // 25]}",
    "a": lambda i: f"user{i}@example.org",
    "b": lambda i: f"078-05-{i:04}",
    "c": lambda i: f"(202) 555-{i:04}",
    "d": lambda i: f"+44 7700 900{i:03}",
}


@pytest.mark.parametrize(("people", "rows_each"), [(20, 10), (40, 3), (400, 3), (400, 10), (30, 100), (400, 1)])
def test_columns_that_name_people_are_ids_though_they_repeat(people, rows_each):
    columns = [pl.Series(name, [value(i) for i in range(people)] * rows_each) for name, value in PEOPLE.items()]
    assert infer_roles(columns) == dict.fromkeys(PEOPLE, "id")
    assert all(map(names_people, columns))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("ward_id", list(range(26)) * 2700, "category"),
        ("ward_id", list(range(26)) * 5, "category"),
        ("dept_id", [f"D{i}" for i in range(60)] * 10, "category"),
        ("doctor_id", list(range(40)) * 50, "category"),
        ("store_number", list(range(40)) * 50, "category"),
        ("product_name", WORDS * 20, "category"),
        ("phone", ["yes", "no"] * 50, "category"),
        ("encounter_nbr", [i * i for i in range(500)] + [1], "id"),
        ("loan_id", list(range(300)) * 3, "id"),
        ("surname", WORDS * 20, "id"),
        ("number_of_patients", list(range(100)) * 3, "number"),
        ("email_opens", list(range(100)) * 3, "number"),
        ("income", [i * i for i in range(500)] + [1], "number"),
    ],
)
def test_other_columns_stand_for_no_one_person(name, values, role):
    column = pl.Series(name, values)
    assert (infer_role(column), names_people(column)) == (role, False)


@pytest.fixture(params=["file", "frame"])
def given(request, tmp_path):
    def table(**columns):
        frame = pl.DataFrame(columns).with_columns(x=np.random.default_rng(0).normal(size=1000))
        frame.write_csv(tmp_path / "t.csv")
        return tmp_path / "t.csv" if request.param == "file" else frame

    return table


def roles_of(table):
    return infer_roles(table if isinstance(table, pl.DataFrame) else read_table(table))


def among_numbers(*others):
    numbers = [f"{250 + i % 28}{'.01' * (i % 2)}" for i in range(980)]
    return numbers + [others[i % len(others)] for i in range(20)]


@pytest.mark.parametrize("codes", [("V57", "E885"), ("V45.81", "e885.9", "other"), ("0001F", "85123A")])
def test_codes_among_numbers_make_a_category(given, codes):
    assert roles_of(given(diagnosis=among_numbers(*codes)))["diagnosis"] == "category"


def test_every_column_with_a_stray_word_is_named_with_the_remedy(given):
    table = given(a=among_numbers("ten"), b=among_numbers("12kg", "14kg"), c=among_numbers("l20"))
    with pytest.raises(fp.FairpickError, match=r"(?s)'a': 'ten'.*'b': '12kg'.*'c': 'l20'.*--role.*roles="):
        roles_of(table)


def test_a_stray_word_does_no_harm_in_a_column_that_is_dropped_or_a_category(given):
    table = given(a=["ten", *map(str, range(999))], b=["ten", *map(str, range(999))])
    learner = fp.ActiveLearner(table, classes=[0, 1], fairness=None, drop=["a"], roles={"b": "category"})
    assert learner.columns["a"] == "not used: dropped"


@pytest.mark.parametrize(("role", "read_as"), [("category", "category"), ("id", "not used: an identifier")])
def test_a_given_role_is_honoured(given, tmp_path, role, read_as):
    table = given(a=among_numbers("ten"), day=[str(20240101 + i % 28) for i in range(1000)])
    options = {"classes": [0, 1], "fairness": None, "budget": 10, "roles": {"a": role, "day": "date"}}
    encoder = fp.Project.create(tmp_path / "p", table, **options).settings.encoder
    assert encoder.describe()["a"].startswith(read_as)
    assert [each.mean for each in encoder.encodings if each.name == "day"] == [pytest.approx(19723 + 13.42)]
