"""A typed number is read as it was meant, or refused, whatever the browser's language."""

import pytest

import fairpick as fp
from fairpick.data.task import Regression, typed_number
from fairpick.io.reading import read_table
from fairpick.serving.locales import without_grouping

MARKS = {"English": (".", ","), "German": (",", "."), "French": (",", None)}


def read(text, language):
    decimal_mark, group_mark = MARKS[language]
    try:
        return Regression().label(without_grouping(text, decimal_mark, group_mark), "The label", decimal_mark)
    except fp.FairpickError:
        return None


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        ("1,5", ".", 1.5),
        ("1.5", ",", 1.5),
        (" −12 000,25 ", ".", -12000.25),
        ("$1,200.50", ",", 1200.5),
        ("1.234", ".", 1.234),
        ("1,234", ",", 1.234),
        ("0,125", ".", 0.125),
        ("1e3", ".", 1000),
    ],
)
def test_typed_numbers(text, mark, number):
    assert typed_number(text, mark) == number


@pytest.mark.parametrize(("text", "mark"), [("1,234", "."), ("1.234", ","), ("", "."), ("1,2,3", "."), ("ten", ",")])
def test_unclear_numbers_are_refused(text, mark):
    with pytest.raises(fp.FairpickError, match="Type"):
        typed_number(text, mark)


@pytest.mark.parametrize("language", MARKS)
def test_a_dash_for_cents_or_a_dollar_sign_shows_that_the_mark_separates_thousands(language):
    texts = ["12.500,-", "12,500.-", "12.500.-", "€ 12.500,–", "12.500,-- EUR", "$ 12,500", "£12,500", "12 500,-"]
    assert [read(text, language) for text in texts] == [12500] * len(texts)
    assert read("-12.500,-", language) == read("$-12,500", language) == -12500


@pytest.mark.parametrize("language", MARKS)
def test_money_is_never_read_as_a_thousandth_of_itself(language):
    for form in ("{} €", "€{}", "R$ {}", "USD {}", "{} $", "$ {}", "CHF {}", "¥{}"):
        assert {read(form.format(text), language) for text in ("12.500", "12,500", "１２,５００")} <= {12500, None}


@pytest.mark.parametrize(
    ("language", "own", "other"), [("English", ".", ","), ("German", ",", "."), ("French", ",", ".")]
)
def test_a_digit_too_many_after_a_thousands_mark_is_refused(language, own, other):
    assert read(f"12{other}5000", language) is read(f"€1{other}25000", language) is None
    assert (read(f"3{own}14159", language), read(f"0{other}1234", language)) == (3.14159, 0.1234)


def test_a_file_reads_a_dash_for_cents_alike(tmp_path):
    (path := tmp_path / "prices.csv").write_text('id,price\na,"12.500,-"\nb,"980,-"\nc,"1.250.000,-"\n')
    assert read_table(path)["price"].to_list() == [12500, 980, 1250000]
