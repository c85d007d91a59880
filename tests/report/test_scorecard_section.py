"""A reader who has only the report's page reaches the model's decisions."""

import re
from html import unescape
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from applicants import applicants, by_hand, trained, with_specials

from fairpick.report.html import render
from fairpick.report.shapes import find_shapes


def page_of(model):
    report = SimpleNamespace(scorecard=find_shapes(model.fitted), reversed_effects=[], partly_reversed=[])
    return render("scorecard.html", report=report)


def figure(text):
    return float(text.replace("−", "-").replace(",", ""))


def cards_on(page):
    """Each class's lines, from the text that a reader sees."""
    for card in page.split("<h3>")[1:]:
        lines = [("(base)", "", figure(re.search(r'the base is <span class="base">(.*?)<', card)[1]))]
        for term in card.split("<h4><b>")[1:]:
            found = re.findall(r'<th scope="row">(.*?)</th><td class="num"><b>(.*?)</b>', term)
            lines += [(unescape(term.partition("</b>")[0]), unescape(value), figure(points)) for value, points in found]
        yield pl.DataFrame(lines, ["column", "value", "points"], orient="row")


@pytest.mark.parametrize(
    "kind", ["parity", "reversed", "group read", "many", "number", "pair", "words", "linear", "specials"]
)
def test_the_page_can_be_added_up_by_hand(kind):
    model, rows = with_specials() if kind == "specials" else trained(kind), applicants(25, seed=1)
    rows = rows.with_columns(rows["home"].scatter(0, "Houseboat"), rows["debt"].scatter([1, 2], [0, None]))
    page, exported = page_of(model), model.scorecard().filter(pl.col("column") != "(bounds)")
    cards = list(cards_on(page))
    shown, size = pl.concat(cards), exported["points"].slice(1).abs().max()
    assert shown["column"].equals(exported["column"])
    np.testing.assert_allclose(shown["points"], exported["points"], atol=size / 100)
    totals = np.array([[by_hand(card, row) for card in cards] for row in rows.iter_rows(named=True)]).squeeze()
    if kind == "number":
        low, high = map(float, re.search(r"kept between (\S+) and ([\d.]+)", page).groups())
        np.testing.assert_allclose(totals.clip(low, high), model.predict(rows), atol=size / 50)
        return
    np.testing.assert_allclose(totals, model.decision_function(rows, force=True), atol=size / 50)
    if kind == "many":
        assert re.findall("Points for “(.*?)”", page) == list(model.classes_)
    else:
        assert f"a total above 0 predicts '{model.classes_[1]}'" in unescape(page)


def test_an_estimator_that_is_not_linear_has_no_scorecard():
    assert "gives no reasons" in (page := page_of(trained("forest")))
    assert "(estimator)" not in page


def test_the_page_gives_the_evidence_and_the_instability():
    model = trained("plain")
    page, line = page_of(model), model.scorecard().filter(value="Owns").row(0, named=True)
    cells = re.findall(r'<td class="num muted">(.*?)</td>', page.partition(">Owns<")[2].partition("</tr>")[0])
    assert list(map(figure, cells[0].split(" to&nbsp;"))) == pytest.approx([line["low"], line["high"]], abs=0.06)
    assert cells[1:] == [f"{line['share']:.1%}", str(line["labels"])]
    assert f"change <strong>{model.account.instability:.0%} of the decisions" in page
