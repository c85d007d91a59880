"""Which columns name people, which are categories, and which hold mistyped numbers."""

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.inference.identifiers import names_people
from fairpick.data.inference.roles import infer_role, infer_roles
from fairpick.io.reading import read_table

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


def columns_of(table, **options):
    return fp.ActiveLearner(table, classes=[0, 1], fairness=None, **options).columns


def test_a_name_alone_never_drops_a_column_of_measurements(given):
    rng = np.random.default_rng(0)
    names = ["days_since_last_login", "months_with_phone", "minutes_on_mobile", "last_login", "visits_per_patient_id"]
    columns = {name: rng.integers(0, 365, 1000) for name in names}
    columns |= {
        "bytes_on_mobile": rng.lognormal(15, 1, 1000).round(),
        "platelet_number": rng.normal(2e5, 4e4, 1000) // 1,
    }
    assert set(columns_of(given(**columns)).values()) == {"number"}
    assert columns_of(given(preferred_phone=WORDS * 40))["preferred_phone"].startswith("category")


def test_every_column_that_is_left_out_is_named_in_a_notice(given):
    table = given(id=range(1000), planet=["Earth"] * 1000, bonus=[1.5, 2.5] + [None] * 998)
    with pytest.warns(fp.FairpickNotice) as notices:
        columns_of(table)
    text = " ".join(str(notice.message) for notice in notices)
    assert all(part in text for part in ("hold ids: 'id'", "every row: 'planet'", "too few people share: 'bonus'"))


@pytest.mark.parametrize("name", ["Zip", "zip_code", "HomePostcode", "PLZ", "county_fips"])
def test_a_postal_code_is_a_category(given, name):
    assert columns_of(given(**{name: [10_001 + 997 * (i % 40) for i in range(1000)]}))[name] == "category (40 values)"


@pytest.mark.parametrize("tick", [1, "x", True, 1.0])
def test_a_box_that_is_ticked_or_blank_is_a_category(given, tick):
    assert columns_of(given(box=[tick, None, None, None] * 250))["box"] == "category (2 values)"


@pytest.mark.parametrize(
    "bands",
    [
        ["<1", *map(str, range(1, 21)), ">20"],
        [*map(str, range(25)), "25+"],
        [*map(str, range(24)), "24 or more"],
        ["<10", "10/49", "50-99", "100-500", "10000+"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
    ],
)
def test_bands_are_categories(given, bands):
    table = given(band=[bands[i % len(bands)] for i in range(1000)])
    assert columns_of(table)["band"] == f"category ({len(bands)} values)"


@pytest.mark.parametrize(("cap", "number"), [("90+", 90), ("<5", 5), ("≥ 100", 100)])
def test_a_cap_among_many_numbers_is_read_as_its_number(given, cap, number):
    table = given(level=[cap] * 20 + [str(5 + i % 80) for i in range(980)])
    with pytest.warns(fp.FairpickNotice, match="'level' has caps"):
        encoder = fp.ActiveLearner(table, classes=[0, 1], fairness=None).pool.encoder
    assert encoder.encodings[0].mean == pytest.approx(np.mean([number] * 20 + [5 + i % 80 for i in range(980)]))
    assert encoder.numbers(pl.DataFrame({"level": [cap, "7"], "x": 0.0}))["level"].tolist() == [number, 7]
