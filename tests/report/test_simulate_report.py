import dataclasses
import re
from importlib import resources

import numpy as np
import polars as pl
import pytest
from loans import ROLES, loans

import fairpick as fp
from fairpick.formatting import number, percent
from fairpick.report import plots
from fairpick.report.findings import Findings
from fairpick.report.simulation import simulation_page
from fairpick.simulation.results import Estimate
from fairpick.strategies.registry import STRATEGIES

QUICK = {"strategies": ["uncertainty", "random"], "budget": 30, "trials": 3, "n_jobs": 1}


@pytest.fixture(scope="module")
def simulation():
    return fp.simulate(loans(), **ROLES, **QUICK)


def words(simulation, **columns):
    """The summary, after some columns of the results are replaced."""
    findings = Findings(dataclasses.replace(simulation, results=simulation.results.with_columns(**columns)))
    return findings.tone, " ".join([findings.headline(), *findings.sentences()])


def by_strategy(uncertainty, random, others):
    named = {"uncertainty": uncertainty, "random": random}
    return pl.col("strategy").replace_strict(named, default=others, return_dtype=pl.Float64)


def test_the_words_follow_the_figures(simulation):
    tone, text = words(simulation, accuracy=by_strategy(0.8, 0.7, 0.6), target_met=1.0)
    assert tone == "good"
    assert "accuracy on new rows was 80.0%, and the target held in 3 of 3 trials" in text
    assert "better by 10.0 points of accuracy" in text
    assert "With 10 labels it did as well as random with 30" in text

    met = by_strategy(1, 0, 1)  # so that random is not recommended
    tone, text = words(simulation, accuracy=by_strategy(0.55, 0.7, 0.6), target_met=met, commonest_share=0.99)
    assert tone == "unsure"
    assert "worse by 15.0 points" in text
    assert "worse than always predicting the majority class" in text
    assert "99.0% of rows the same answer" in text
    assert "did as well" not in text

    noisy = by_strategy(0.1, 0, 0) * (pl.col("trial") - 0.9) + 0.7
    tone, text = words(simulation, accuracy=noisy, target_met=0.0)
    assert tone == "bad"
    assert "could be chance" in text


def test_small_groups_qualify_the_headline_and_noise_is_owned_up_to(simulation):
    assert "the target held for the larger groups in" in words(dataclasses.replace(simulation, small_groups=("c",)))[1]
    # Two groups of about 120 test rows, half of them accepted: 1.96 × √(0.25 × 2 / 120).
    assert "about ±0.13" in words(simulation, target_met=0.0, commonest_share=0.5)[1]
    assert "±" not in words(simulation, target_met=1.0)[1]


def test_a_gap_that_cannot_be_measured_is_neither_met_nor_missed(simulation):
    tone, text = words(simulation, parity_gap=pl.lit(None, pl.Float64), target_met=pl.lit(None, pl.Float64))
    assert tone == "unsure"
    assert "too few to tell" in text
    assert "parity gap is undefined" in text


def test_a_column_that_gives_the_label_away_is_pointed_out():
    found = fp.simulate(loans().with_columns(copy="repaid"), **ROLES, **QUICK)
    assert "gives the label away" in words(found)[1]


def test_a_page_is_written_when_no_trial_gives_a_model():
    labels = pl.Series(["yes"] + ["no"] * 599)
    with pytest.warns(fp.FairpickNotice):
        found = fp.simulate(loans().with_columns(repaid=labels), **ROLES, **QUICK | {"budget": 2})
    page = simulation_page(found)
    assert "no trial gave a model" in page
    assert "too few labels for a model in 6" in page
    assert not re.search(r"\bnan\b", page)


def test_users_text_stays_text_and_the_page_needs_no_other_file(tmp_path):
    nasty = "<script>$\\x$ 收入"
    frame = loans().with_columns(pl.col("group", "repaid") + nasty).rename({"income": nasty, "repaid": "=1+1"})
    options = QUICK | {"strategies": {nasty: "uncertainty", "random": "random"}}
    fp.simulate(frame, target="=1+1", sensitive="group", drop=["amount"], out=tmp_path, **options)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert re.search(r"<text[^>]*>&lt;script&gt;\$\\x\$ 收入</text>", page)
    assert not re.search(r'src=|href="(?!#|data:)|url\((?!#)|@import', page)
    assert page.count("<svg") == 4


def test_the_page_opens_with_the_recommended_strategy_on_a_picture_and_a_table_by_budget(simulation):
    page = simulation_page(simulation)
    top = page[page.index("<main>") : page.index("<h2>The strategies")]
    assert ">uncertainty</text>" in top[: top.index("</svg>")]
    for labels in simulation.checkpoints:
        accuracy = simulation.results.filter(strategy="uncertainty", model="constrained", labels=labels)["accuracy"]
        assert re.search(rf">{labels} labels</th>\s*<td[^>]*>{accuracy.mean():.1%}<", top)


@pytest.mark.parametrize(
    ("lead", "met", "name"), [(0.1, 1, "random"), (0.1, 0, "uncertainty"), (0.005, 1, "uncertainty")]
)
def test_another_strategy_is_recommended_only_if_clearly_better_and_as_fair(simulation, lead, met, name):
    accuracy = by_strategy(0.7, 0.7 + lead, 0.6) + by_strategy(0.0, 0.01, 0.0) * (pl.col("trial") - 1)
    results = simulation.results.with_columns(accuracy=accuracy, target_met=by_strategy(1, met, 1))
    findings = Findings(dataclasses.replace(simulation, results=results))
    assert findings.recommended == name
    assert f"picked by {name}, " in findings.headline()


def test_every_strategy_is_explained():
    described = (resources.files("fairpick.report") / "templates" / "strategies.html").read_text(encoding="utf-8")
    assert set(re.findall(r'"([\w-]+)":', described)) == {name for named in STRATEGIES.values() for name in named}


def test_axes_end_on_ticks_that_hold_the_data_and_the_good_side_is_shaded():
    def ticks(panel):
        return [float(text.replace("−", "-")) for text in re.findall(r">(−?[\d.]+)%</text>", panel.svg)]

    shares = [Estimate(0, 0, 0, 2), Estimate(0.8, 0.7, 0.83, 2)]
    curve = plots.curve_panel("", [plots.Curve("red", [1, 2], shares)], percent=True, good_side=(-np.inf, 0.05))
    assert min(ticks(curve)) == 0 < 83 <= max(ticks(curve)) <= 100
    assert "var(--good-wash)" in curve.svg
    assert min(ticks(plots.curve_panel("", [plots.Curve("red", [1, 2], shares[:1] * 2)], percent=True))) == 0


def test_the_table_of_strategies_gives_the_paired_gain_over_random(simulation):
    ours, theirs = (simulation.values("accuracy", name) for name in ("uncertainty", "random"))
    assert f'"Gain over random">{percent((ours - theirs).mean())}<' in simulation_page(simulation)


def test_regression_has_figures_by_group():
    frame = loans().with_columns(amount=pl.col("amount") - 5000)
    found = fp.simulate(
        frame, target="amount", regression=True, sensitive="group", **QUICK | {"strategies": ["random"]}
    )
    a, b = (found.values(f"mean_prediction: {name}", "random") for name in "ab")
    assert abs(a - b) == pytest.approx(found.values("mean_gap", "random"))
    assert found.estimate("mean_prediction: a", "random").high < 0
    assert f">{number(a.mean(), None)}<" in simulation_page(found)


def test_numbers_for_people():
    values = [number(-0.0001), number(-1234.5, 1), number(6704.2, None), number(0.05634, None), number(float("nan"))]
    assert values == ["0.000", "−1,234.5", "6,704", "0.05634", "–"]
    assert percent(0.8216) == "82.2%"
