import polars as pl
import pytest

from fairpick.data.cells import as_days, as_keys, as_text
from fairpick.errors import FairpickNotice


@pytest.mark.parametrize("clean", [as_text, as_keys])
@pytest.mark.parametrize("values", [[" A  b", "a b", None, "", "n/a", "1.0", "é’"], [None], [1.0, 2.5, None]])
def test_a_long_column_is_read_as_a_short_one(clean, values):
    assert clean(pl.Series("c", values * 2500)).to_list() == clean(pl.Series("c", values)).to_list() * 2500


@pytest.mark.parametrize("clean", [as_text, as_keys])
@pytest.mark.parametrize("kind", [pl.Float64, pl.Float32, pl.Int64])
def test_a_number_is_read_as_its_text_is(clean, kind):
    values = [0.0, -0.0, 10.0, -2.5, 100.05, 1e-7, 1e15, 1e22, float("inf"), float("nan"), None]
    numbers = pl.Series("c", values).cast(kind, strict=False)
    assert clean(numbers).equals(clean(numbers.cast(pl.String)), check_names=True)


@pytest.mark.parametrize("cells", [[45322, None, 25570], ["45322", "", "1970-01-02"]])
def test_a_spreadsheets_day_numbers_are_read_as_dates(cells):
    with pytest.warns(FairpickNotice, match="spreadsheet's numbers"):
        days = as_days(pl.Series("joined", cells))
    assert days.to_list() == as_days(pl.Series(["2024-01-31", None, "1970-01-02"])).to_list()
