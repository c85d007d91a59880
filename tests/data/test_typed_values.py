"""A number or a date means the same in a file, in a frame, in a command and on the page."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.encoding.columns import read_numbers
from fairpick.data.task import Regression, typed_number
from fairpick.io.reading import read_table

SPELLINGS = {"$1,200.50": 1200.5, "1.200,50 €": 1200.5, "(3)": -3, "12,5%": 0.125, "CHF 1'200.–": 1200, " -0.5": -0.5}
DAYS = [date(2024, 1, 1) + timedelta(3 * row % 200) for row in range(120)]
AMOUNTS = np.random.default_rng(0).uniform(500, 5000, 120).round(2)


@pytest.mark.parametrize(("text", "number"), SPELLINGS.items())
def test_a_number_is_the_same_wherever_it_is_typed(tmp_path, text, number):
    pl.DataFrame({"v": [text], "w": "x"}).write_csv(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv")["v"].item() == number
    assert read_numbers(pl.Series("v", [text, "unknown"])) == pytest.approx([number, np.nan], nan_ok=True)
    assert Regression().label(text, "Row 1") == typed_number(text, ",") == number


@pytest.mark.parametrize("text", ["1,500", "1200,000", "1 200,000", "1200-", "12€50", "5 or 6", "31.01.2024", "inf"])
def test_an_unclear_label_is_refused(text):
    with pytest.raises(fp.FairpickError, match=f"Row 1: '{text}'"):
        Regression().label(text, "Row 1")


def test_text_in_a_frame_gives_the_model_that_values_give():
    values = pl.DataFrame({"paid": AMOUNTS, "day": DAYS})
    text = pl.DataFrame({"paid": [f"${a:,.2f}" for a in AMOUNTS], "day": [f"{day:%d.%m.%Y}" for day in DAYS]})
    labels = [round(amount + day.month * 100, 2) for amount, day in zip(AMOUNTS, DAYS, strict=True)][:40]
    models = []
    for frame, told in ((values, labels), (text, [f"${label:,.2f}" for label in labels])):
        learner = fp.ActiveLearner(frame, regression=True, fairness=None, random_state=0)
        learner.tell(range(40), told)
        models.append(learner.model())
    expected = models[0].predict(values)
    assert models[1].predict(text) == pytest.approx(expected)
    assert models[0].predict(text[7]) == pytest.approx(expected[7:8])


def test_known_and_corrected_labels_may_be_spelled(tmp_path):
    frame = pl.DataFrame({"x": AMOUNTS[:4], "y": ["1,200", "3,400.50", None, None]})
    project = fp.Project.create(tmp_path / "p", frame, regression=True, target="y", fairness=None, budget=2)
    project.correct(2, "$1,200.50")
    project.correct(3, "$1,200")
    assert project.labels == {0: 1200, 1: 3400.5, 2: 1200.5, 3: 1200}


@pytest.mark.parametrize(
    "cell", [20240131, 20240131.0, "20240131", "31.01.2024", "31 Jan 2024", "2024-01-31T00:00:00Z"]
)
def test_a_date_is_read_however_it_comes(cell):
    assert read_numbers(pl.Series("day", [cell]), is_date=True) == [(date(2024, 1, 31) - date(1970, 1, 1)).days]


@pytest.mark.parametrize("cell", [75322, 45322.5, "75322", 2024, "2024", "2024-01", 1706659200, True, "01/02/2024"])
def test_what_is_no_sure_date_is_refused_and_never_blank(cell):
    with pytest.raises(fp.FairpickError, match="Column 'day'"):
        read_numbers(pl.Series("day", [None, cell]), is_date=True)
