"""No value that only a few people hold is stored with a model, or is a feature."""

import json
import warnings

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.encoding.columns import CategoricalEncoder
from fairpick.data.inference.screening import Screening
from fairpick.data.pool import Pool
from fairpick.migrations.records import upgraded
from fairpick.serialization import from_json, to_json


def visits(rows_each, seed=0):
    rng = np.random.default_rng(seed)
    people = np.repeat(np.arange(400), rows_each(rng)).astype(np.int32)
    names = ["Zq" + "".join(rng.choice(list("abcdefgh"), 7)) for _ in range(400)]
    topics = rng.choice(["refund", "delivery", "invoice"], len(people))
    notes = [f"called {names[p]} at zq{p}@mail.test about {topics[i]} {10_000 + i}" for i, p in enumerate(people)]
    columns = {"surname": [names[p] for p in people], "note": notes, "topic": topics}
    return pl.DataFrame(columns).with_columns(cost=rng.normal(size=len(people))), people


def fit(frame, people=None, **roles):
    if people is None:
        return Pool.from_table(frame, roles=roles).encoder
    return Pool.from_table(frame.with_columns(chart=people), roles=roles, person="chart").encoder


def stored(encoder):
    return json.dumps(to_json(encoder)).lower()


@pytest.mark.parametrize("are_known", [True, False])
@pytest.mark.parametrize(
    "rows_each", [lambda _: 3, lambda _: 10, lambda r: 1 + r.poisson(2, 400), lambda r: 1 + r.poisson(9, 400)]
)
def test_names_and_addresses_are_not_stored_however_many_rows_a_person_has(rows_each, are_known):
    frame, people = visits(rows_each)
    encoder = fit(frame, people if are_known else None, surname="category", note="text")
    assert "zq" not in stored(encoder)
    assert {"note: refund", "topic = invoice"} <= set(encoder.features)
    assert "only a few people" in encoder.describe()["surname"]


def test_a_value_is_counted_by_its_people_and_not_its_rows():
    job = ["clerk"] * 300 + ["nurse"] * 5 + ["bishop"] * 40
    people = np.array([*range(305)] + [305, 306] * 20, np.int32)
    frame = pl.DataFrame({"job": job, "note": [f"works as a {name}" for name in job]})
    encoder = fit(frame, people, note="text")
    assert encoder.features == ["job = clerk", "job = nurse", "note: as", "note: works", "note: clerk", "note: nurse"]
    assert "bishop" not in stored(encoder)


def test_rare_and_new_values_share_a_feature_that_blanks_do_not():
    category = CategoricalEncoder.fit(pl.Series("job", ["clerk"] * 100 + [f"rare {i}" for i in range(8)]))
    assert category.features == ["job = clerk", "job = (other)"]
    assert category.encode(pl.Series(["clerk", "rare 1", "new", None]))[:, 0].tolist() == [0, 1, 1, 2]


def test_a_stored_list_of_rare_values_still_tells_them_from_new_ones():
    category = from_json(upgraded({"is": "category", "name": "job", "levels": ["clerk"], "rare": ["bishop"]}))
    assert category.features == ["job = clerk", "job = (other)"]
    assert category.encode(pl.Series(["clerk", "bishop", "new", None]))[:, 0].tolist() == [0, 1, 2, 2]


def test_extreme_numbers_are_not_stored():
    income = np.append(np.random.default_rng(0).lognormal(10, 0.3, 500), [987_654_321.0] * 3)
    encoder = fit(pl.DataFrame({"income": income, "bonus": [1500.0, 2700.0] + [None] * 501}))
    assert max(encoder.profiles["income"].sizes) < 1e6
    assert not set(encoder.profiles["income"].cuts) & set(income)
    assert encoder.features == ["income"]


@pytest.mark.parametrize(("rows", "levels"), [(20, 4), (50, 8), (100, 12), (3000, 100)])
def test_a_small_pool_learns_from_ordinary_categories(rows, levels):
    codes = np.arange(rows) % levels
    pool = pl.DataFrame({"job": [f"job {code:03}" for code in codes]})
    learner = fp.ActiveLearner(pool, classes=[0, 1], fairness=None, strategy="random")
    asked = learner.ask(rows)
    learner.tell(asked, codes[asked] % 2)
    assert (learner.model().predict(pool) == codes % 2)[codes < 50].all()


def test_rare_values_are_pointed_out_only_when_they_are_too_many():
    rng = np.random.default_rng(0)
    towns = pl.DataFrame({"town": [f"town {n}" for n in rng.zipf(2, 3000)]})
    encoder = fit(towns[:1000], town="category")

    def screen(rows):
        screening = Screening(encoder)
        screening.encode(rows)
        screening.finish()

    with warnings.catch_warnings(action="error"):
        for size in (1, 5, 20, 100, 1000) * 10:
            screen(towns[1000:].sample(size, seed=int(rng.integers(1000))))
    with pytest.warns(fp.FairpickNotice, match="30 rows have a category that the pool had rarely or never, in 'town'"):
        screen(pl.DataFrame({"town": ["moon"] * 30 + ["town 1"] * 20}))


@pytest.mark.parametrize(("id_column", "rows"), [("patient_id", 8), ("email", 5), ("case_ref", 30)])
def test_an_id_column_counts_people_however_few_repeat(id_column, rows):
    ids = [f"p{i}@mail.test" if id_column == "email" else f"P{i}" for i in [0] * rows + list(range(1, 2001))]
    diagnoses = ["kuru"] * rows + ["flu", "gout"] * 1000
    table = pl.DataFrame({id_column: ids, "diagnosis": diagnoses, "note": [f"treated for {d}" for d in diagnoses]})
    encoder = fit(table.with_columns(pulse=np.random.default_rng(0).normal(size=len(ids))), note="text")
    assert "gout" in stored(encoder)
    assert "kuru" not in stored(encoder)


@pytest.mark.parametrize("rows", [19, 49, 99, 1000])
def test_the_threshold_is_five_people_in_a_pool_of_any_size(rows):
    encoder = fit(pl.DataFrame({"job": ["bishop"] * 4 + ["nurse"] * 5 + ["clerk"] * (rows - 9)}))
    assert encoder.features == ["job = clerk", "job = nurse"]
