"""Every kind of report in Chromium and Firefox: on a desktop, a phone, at 200% zoom, in dark mode and in print."""

import dataclasses
import re

import numpy as np
import polars as pl
import pytest
from browsers import only_chromium
from fastapi.responses import HTMLResponse
from loans import ROLES, loans

import fairpick as fp
from fairpick.cli import main
from fairpick.papers.reproduction import FAILS, HOLDS, Claim, Section, reproduction_page
from fairpick.report.demo import demo_page
from fairpick.report.monitoring import monitoring_page
from fairpick.report.plots import Curve, Point, colours, curve_panel, scatter_panel
from fairpick.report.simulation import simulation_page
from fairpick.report.study import study_report
from fairpick.simulation.results import Estimate
from fairpick.workflows.report import build_report

DESKTOP, PHONE, ZOOMED, PAPER = (1200, 800), (360, 720), (640, 360), (673, 1000)  # the last is A4 within its margins
QUICK = {"budget": 20, "batch_size": 10, "trials": 2, "n_jobs": 1}
BANDS = ["under 30", "30 to under 100", "100 and over"]
CUT_OFF = """[...document.querySelectorAll("html, .scroll, .term")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.innerText.slice(0, 80))"""
SMALLEST_PLOT_TEXT = """Math.min(99, ...[...document.querySelectorAll("svg text")]
    .map((text) => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a))"""


def early_reports():
    """A rare class, 40 of 300 labels, and a model that reads the sensitive columns, one of which holds 0 and 1."""
    table = loans(900).with_columns(sex=(pl.col("group") == "a").cast(int), age=pl.int_range(900) % 120)
    pool = table.select("income", "debt", "sex", "age")
    truth = np.where(np.random.default_rng(0).random(900) < 0.1 + 0.1 * (table["debt"] < 0).to_numpy(), "yes", "no")
    groups = {"sensitive": ["sex", "age"], "bands": {"age": [30, 100]}, "sensitive_at_prediction": True}
    target = fp.DemographicParity(over="sex", max_gap=0.2)
    learner = fp.ActiveLearner(pool, classes=["no", "yes"], good_outcome="yes", fairness=target, budget=300, **groups)
    learner.tell(rows := learner.ask(40), truth[rows])
    model = learner.model()
    found = model.monitor(pool.with_columns(pl.col("debt") + 1), truth)
    return {
        "compliance": build_report(learner).html(),
        "monitoring": monitoring_page(found, "Monitoring", "march.csv", "loans.json", model.account),
    }


def simulation():
    """Two large groups and ten small ones, with results in which greedy beats auto."""
    table = loans(600).with_columns(group=pl.int_range(600).pipe(lambda i: (i // 6).clip(0, 10) + (i > 330)))
    options = {"sensitive": "group", "drop": ["repaid"], "fairness": fp.MeanParity(max_gap=500), **QUICK}
    found = fp.simulate(table, target="amount", regression=True, strategies=["auto", "greedy"], **options)
    rmse = pl.col("strategy").replace_strict({"greedy": 50, "auto": 90}, default="rmse", return_dtype=pl.Float64)
    return simulation_page(dataclasses.replace(found, results=found.results.with_columns(rmse=rmse)))


def demo():
    table = loans(600).with_columns(group=pl.int_range(600) % 2)
    choices = {"fairness": fp.DemographicParity(min_ratio=0.6), "decision": fp.Rate(0.2), "max_columns": 2}
    found = fp.simulate(table, **ROLES, strategies=["auto", "random"], **choices, **QUICK)
    pool = table.drop("repaid", "amount")
    learner = fp.ActiveLearner(pool, classes=["no", "yes"], good_outcome="yes", sensitive="group", **choices)
    learner.tell(rows := learner.ask(60), table["repaid"].gather(rows))
    return demo_page(found, learner.model(), pool, learner.audit(), "audit.html")


def study():
    table = loans(300)
    learner = fp.ActiveLearner(table.drop("repaid", "amount"), regression=True, sensitive="group", question=fp.Gap())
    learner.tell(rows := learner.ask(40), table["amount"].gather(rows))
    return study_report(learner).html()


def reproduction():
    legend, figures = colours(["fal", "random"]), [Estimate(0.1, 0.05, 0.15, 9), Estimate(0.2, 0.1, 0.3, 9)]
    panels = [
        curve_panel("Accuracy", [Curve(legend["fal"], [10, 20], figures)], levels={"constant": 0.1}),
        scatter_panel("Trade-off", [Point(legend["fal"], *figures)], "Unfairness", "Accuracy"),
    ]
    table = [["Strategy", "Accuracy", "Unfairness", "F1"], ["fal", *["0.1000 (0.0500 to 0.1500)"] * 3]]
    claims = [Claim("Figure 1", "It is fairer.", "By 0.1 (0.05 to 0.15).", verdict) for verdict in (HOLDS, FAILS)]
    sections = [Section("Figure 1", "Nine splits.", legend, panels, table)]
    return reproduction_page("A paper", "Its experiments, run again.", claims, sections, {"Splits": "Nine."})


def vendor_audit(folder):
    table = loans(300).select("repaid", sex=(pl.col("group") == "a").cast(int), score=pl.col("income") > 0)
    table.with_columns(score=pl.when("score").then(pl.lit("yes")).otherwise(pl.lit("no"))).write_csv(folder / "a.csv")
    options = ["--predictions", "score", "--sensitive", "sex", "--target", "repaid", "--good-outcome", "yes"]
    with pytest.raises(SystemExit):
        main(["audit", str(folder / "a.csv"), *options, "--out", str(folder / "a.html")])
    return (folder / "a.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return {
        **early_reports(),
        "audit": vendor_audit(tmp_path_factory.mktemp("audit")),
        "simulation": simulation(),
        "demo": demo(),
        "study": study(),
        "reproduction": reproduction(),
    }


@pytest.fixture
def read(pages, switch, visit):
    def open_page(name, size=DESKTOP):
        switch.app = HTMLResponse(pages[name])
        return visit(f"{switch.address}{name}", size=size)

    return open_page


def first_screen(tab):
    """The text of the paragraphs that can be read without scrolling."""
    whole = "[...document.querySelectorAll('p')].filter((p) => p.getBoundingClientRect().bottom <= innerHeight)"
    return " ".join(" ".join(tab.js(f"{whole}.map((p) => p.textContent)")).split())


def check_everywhere(tab):
    for size, medium in ((PHONE, "light"), (ZOOMED, "dark"), (PAPER, "print")):
        tab.resize(size)
        tab.show_as(medium)
        assert (medium, tab.js(CUT_OFF)) == (medium, [])
        assert tab.js(SMALLEST_PLOT_TEXT) >= 9
        ink, paper = tab.js("['color', 'backgroundColor'].map((name) => getComputedStyle(document.body)[name])")
        assert (int(re.findall(r"\d+", paper)[0]) < 50) == (medium == "dark")
        assert tab.js("getComputedStyle(document.querySelector('.mark, [style*=dasharray]')).stroke") == ink
    assert not re.search(r"\de−\d|\bnan\b", tab.text("main"))


def group_cards(tab):
    """How the cards of groups are headed on a phone."""
    tab.resize(PHONE)
    tab.show_as("light")
    heads = "[...document.querySelectorAll('.stack tbody th')].filter((th) => /^[01]$/.test(th.textContent))"
    return set(tab.js(f"{heads}.map((th) => getComputedStyle(th, '::before').content !== 'none' && th.dataset.label)"))


def test_an_early_reports_first_page_says_what_is_to_come_and_what_the_model_reads(read):
    tab = read("compliance")
    cautions = tab.text("#summary #cautions")
    for words in ("260 more labels", "threshold was lowered", "The model reads"):
        assert words in cautions
    check_everywhere(tab)
    assert tab.js("cautions.getBoundingClientRect().bottom") < PAPER[1]
    assert group_cards(tab) == {"sex"}


def test_the_monitoring_page_names_its_model_and_date_and_keeps_bands_in_order(read):
    tab = read("monitoring")
    assert re.search(r"march\.csv.*Model: loans\.json.*Checked on \d{4}-\d\d-\d\d.*Alarm", first_screen(tab))
    assert tab.texts("th[data-label=age]")[:3] == BANDS
    check_everywhere(tab)
    assert group_cards(tab) == {"sex"}


def test_a_simulations_first_screen_is_true_by_itself(read):
    tab = read("simulation", PHONE)
    assert "picked by greedy" in first_screen(tab)
    assert "compare only 2 of the 12 groups" in first_screen(tab)
    assert "The recommended strategy is greedy. It picks the rows" in tab.text("#headline")
    assert tab.texts("#strategies dt")[:2] == ["auto", "greedy"]
    # No plot puts one measure against another: each strategy's quality and unfairness are on a line of a table.
    assert all(
        each.endswith("against labels")
        for each in tab.js("[...document.querySelectorAll('figure svg')].map((e) => e.ariaLabel)")
    )
    check_everywhere(tab)


def test_the_demo_opens_with_its_fairness_result_and_shows_only_columns_that_are_read(read):
    tab = read("demo")
    assert re.search(r"the target held in \d of 2 trials", first_screen(tab))
    assert tab.texts("#people thead th")[1:-2] == ["income", "debt"]
    check_everywhere(tab)


def test_an_audit_of_a_file_can_be_read_everywhere(read):
    check_everywhere(tab := read("audit"))
    assert group_cards(tab) == {"sex"}


@pytest.mark.parametrize("name", ["study", "reproduction"])
def test_the_other_reports_can_be_read_everywhere(read, name):
    check_everywhere(read(name))


@only_chromium
def test_axe_finds_no_serious_fault_in_any_report(read, pages, switch):
    tab = read("reproduction", PHONE)
    tab.show_as("dark")  # the reports share their colours, and this one has every tone
    assert tab.serious_faults() == []
    tab.resize(DESKTOP)
    for name, page in pages.items():
        switch.app = HTMLResponse(page)
        tab.go(f"{switch.address}{name}")
        assert (name, tab.serious_faults()) == (name, [])
    assert re.search(r"@page.*@bottom-right.*counter\(page\)", tab.text("style"), re.DOTALL)
