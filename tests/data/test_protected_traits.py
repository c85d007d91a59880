"""Columns of protected traits are found by their names or their values, and their lookalikes are not."""

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.inference.protected import protected_traits

FLAG, CODES, MEASURES = [0, 1], [1, 2, 3, 4, 5], list(range(37))


def trait_of(name, values):
    return protected_traits([pl.Series(name, values * 10)]).get(name)


@pytest.mark.parametrize(
    ("trait", "names"),
    [
        ("sex", ["SEX", "gender_id", "female", "is_male", "sex_M", "victim_sex", "Sex of applicant", "Geschlecht"]),
        ("race", ["HispanicLatino", "skin_color", "Applicant Race", "race_White", "ethnicGroup", "race2", "black"]),
        ("national origin", ["native-country", "nationality", "CountryOfBirth", "citizen", "foreign_worker"]),
        ("religion", ["faith", "wife_religion", "is_muslim"]),
        ("caste", ["caste"]),
        ("pregnancy", ["pregnant", "Pregnancy status"]),
        ("sexual orientation", ["sexual_orientation", "LGBTQ"]),
        ("marital status", ["marital-status", "MarriageStatus", "ever_married"]),
        ("disability", ["has_disability", "disabled", "applicant_disabled"]),
        ("age", ["age", "Age (years)", "customer_age", "age_band", "DOB"]),
        (None, ["Essex", "trace", "grace_period", "white_cells", "black_list", "sextile", "good_faith_deposit"]),
        (None, ["account_disabled", "autopay_disabled", "golf_handicap", "race_distance", "single_family", "car_age"]),
    ],
)
def test_a_trait_is_known_by_its_name(trait, names):
    for values in (FLAG, CODES, ["a", "b", "c"]):
        assert {name: trait_of(name, values) for name in names} == dict.fromkeys(names, trait)


@pytest.mark.parametrize(
    ("values", "trait"),
    [
        (["White", "Black", "Asian"], "race"),
        (["1. White", "Black or African American", "Other", "Prefer not to say", None], "race"),
        (["Male", "Female"], "sex"),
        (["m", "F"], "sex"),
        (["Mr.", "Mrs", "Ms", "Miss", "Mr", "Dr"], "sex"),
        (["Catholic", "Muslim", "Hindu", "None"], "religion"),
        (["Never-married", "Married-civ-spouse", "Divorced"], "marital status"),
        (["Husband", "Wife", "Own-child", "Unmarried", "Not-in-family"], None),
        (["White", "Black", "Red", "Silver"], None),
        (["S", "M", "L"], None),
        (["A", "B", "C", "D", "F"], None),
        (["White collar", "Blue collar"], None),
    ],
)
def test_a_trait_is_known_by_its_values(values, trait):
    assert trait_of("q3", values) == trait


@pytest.mark.parametrize(
    ("name", "values", "trait"),
    [
        ("handicap", MEASURES, None),
        ("gender_pay_gap", [i / 7 for i in MEASURES], None),
        ("hispanic_pct", MEASURES, None),
        ("times_pregnant", CODES, None),
        ("c_charge_degree", ["F", "M"], None),
        ("pay_frequency", ["W", "M", "F"], None),
        ("column_7", ["F", "M"], "sex"),
        ("car_colour", ["White", "Black"], None),
        ("nationality_code", MEASURES, "national origin"),
        ("race", [0.0, 0.25, 0.5, 1.0], "race"),
    ],
)
def test_a_column_of_measurements_is_not_a_trait(name, values, trait):
    assert trait_of(name, values) == trait


def test_traits_are_left_out_unless_used_and_age_stays():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"q3": rng.choice(["White", "Black", "Asian"], 200), "age": rng.integers(18, 80, 200)})
    with pytest.warns(fp.FairpickNotice, match="protected traits: 'q3'"):
        pool = fp.ActiveLearner(table, classes=[0, 1], fairness=None).pool
    assert (pool.encoder.features, pool.traits) == (["age"], {"q3": "race", "age": "age"})
    assert "q3" in fp.ActiveLearner(table, classes=[0, 1], fairness=None, use=["q3"]).pool.encoder.sources
