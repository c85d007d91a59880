"""An encoder that reads only the columns that a model uses."""

import json

import numpy as np
import polars as pl
import pytest

from fairpick.data.inference.screening import Screening
from fairpick.data.pool import Pool
from fairpick.serialization import from_json, to_json

RNG = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "debt": RNG.normal(size=200),
        "town": RNG.choice(["Leeds", "York"], 200),
        "income": RNG.normal(size=200),
        "job": RNG.choice(["clerk", "cook", "nurse"], 200),
        "note": RNG.choice(["pays on time", "never pays the rent"], 200),
    }
)


@pytest.mark.filterwarnings("error")
def test_other_columns_are_neither_needed_nor_screened_nor_stored():
    whole = Pool.from_table(TABLE, roles={"note": "text"}).encoder
    text = json.dumps(to_json(whole.reading_only(["income", "job"])))
    assert not any(value in text.lower() for value in ("leeds", "rent"))
    encoder, full = from_json(json.loads(text)), whole.encode(TABLE)
    assert encoder.describe()["town"] == "not used: the model does not need it"
    assert encoder.numeric == ["income"]
    for rows in (TABLE["job", "income"], TABLE.with_columns(debt=pl.lit("ten"), town=None)):
        block = (screening := Screening(encoder)).encode(rows)
        screening.finish()
        assert (block.levels, block.sparse.shape, block.sparse.nnz) == (full.levels, full.sparse.shape, 0)
        assert np.array_equal(block.numbers, full.numbers * [0, 1])
        assert np.array_equal(block.codes.T, [[2] * 200, full.codes[:, 1]])


def test_an_array_may_have_all_columns_or_only_those_that_are_read():
    array = RNG.normal(size=(50, 3))
    whole = Pool.from_table(array).encoder
    encoder = whole.reading_only(["2"])
    for rows in (array, array[:, 2:]):
        assert np.array_equal(
            encoder.encode(encoder.frame(rows)).numbers, whole.encode(whole.frame(array)).numbers * [0, 0, 1]
        )
