"""Who is compared with whom: blanks, the four-fifths rule, small groups, and groups too small to name."""

import json
import re
from html import unescape

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people

import fairpick as fp
from fairpick.targets.partition import POOLED
from fairpick.workflows.report import build_report

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
RATIO = fp.DemographicParity(min_ratio=0.8)


def outside(cells, columns=("race",), **settings):
    """An outside model that is always right. ``cells`` gives the selected and all rows of each tuple of values."""
    rows = [
        (*(key if isinstance(key, tuple) else (key,)), "yes" if row < selected else "no")
        for key, (selected, size) in cells.items()
        for row in range(size)
    ]
    frame = pl.DataFrame(rows, schema=dict.fromkeys([*columns, "said"], pl.String), orient="row")
    settings = {"sensitive": list(columns), "fairness": RATIO, **CLASSES, **settings}
    auditor = fp.Auditor(frame, predictions="said", **settings)
    label(auditor, frame["said"].to_numpy(), 60, "audit")
    return auditor


def kinds(audit):
    return {finding.kind: finding.figures for finding in audit.findings}


def box(page):
    tone, text = re.search(r'class="callout (\w*)" id="four-fifths"><p><strong>(.*?)<small>', page).groups()
    return tone, unescape(text)


@pytest.mark.parametrize("blank", [None, "?", " "])
def test_a_blank_removes_a_row_only_from_comparisons_that_need_its_column(blank):
    cells = {(sex, race): (1000, 2000) for sex in "FM" for race in "ab"}
    cells |= {("F", blank): (100, 2000), ("M", blank): (1000, 2000)}
    audit = outside(cells, ("sex", "race"), fairness=fp.DemographicParity(min_ratio=0.8, over="sex")).audit()
    assert (audit.verdict, audit.decisive.value) == ("missed", pytest.approx(0.7))
    assert {name: group.rows for name, group in audit.columns["sex"].items()} == {"F": 6000, "M": 6000}
    for table in (audit.columns["race"], audit.groups):
        assert (table["(unknown)"].rows, table["(unknown)"]["selection_rate"].value) == (4000, pytest.approx(0.275))
    assert "People whose race is unknown fare worse: the share given 'yes' is 0.275, against 0.500" in audit.headline


@pytest.mark.parametrize(("selected", "tone"), [(100, "unsure"), (245, "good"), (400, "good")])
def test_people_of_unknown_value_take_the_green_only_if_they_fare_worse(selected, tone):
    audit = outside({"a": (1000, 2000), "b": (1000, 2000), None: (selected, 500)}).audit()
    assert (audit.verdict, audit.words.tone, audit.groups["(unknown)"].rows) == ("met", tone, 500)


@pytest.mark.parametrize("stored", [False, True])
def test_a_target_binds_the_rows_that_are_blank_in_another_column(stored, tmp_path):
    rng, n = np.random.default_rng(0), 3000
    is_woman, is_blank = rng.random(n) < 0.5, rng.random(n) < 0.3
    gap = rng.normal(size=n) * 0.3 + 2 * (is_woman & is_blank)
    frame = pl.DataFrame(
        {
            "sex": np.where(is_woman, "F", "M"),
            "race": np.where(is_blank, "", rng.choice(["a", "b"], n)),
            "skill": rng.normal(size=n),
            "gap": gap,
        }
    )
    truth = np.where(frame["skill"].to_numpy() - gap + rng.normal(size=n) / 2 > 0, "yes", "no")
    target = fp.DemographicParity(min_ratio=0.9, over="sex")
    settings = {"sensitive": ["sex", "race"], "fairness": target, "budget": 150, "strategy": "random", **CLASSES}
    if stored:
        with pytest.MonkeyPatch.context() as patch:  # as formats 1 and 2 stored the groups
            fit = fp.data.groups.Grouping.fit
            patch.setattr(fp.data.storage, "fit_schema", fp.data.schema.fit_schema)  # not a shared result
            patch.setattr(fp.data.groups.Grouping, "fit", staticmethod(lambda *given: fit(*given).complete()))
            fp.Project.create(tmp_path / "p", frame, **settings)
        campaign = fp.Project(tmp_path / "p")
        assert len(campaign.settings.grouping) == 4
    else:
        campaign = fp.ActiveLearner(frame, **settings)
    campaign.tell(rows := campaign.ask(150), truth[rows])
    given = campaign.model().predict(frame) == "yes"
    rates = sorted([given[is_woman].mean(), given[~is_woman].mean()])
    assert campaign.audit().decisive.value == pytest.approx(rates[0] / rates[1])
    assert rates[0] / rates[1] >= 0.9


@pytest.mark.parametrize(
    ("third", "black", "tone"),
    [((171, 190), 0.48 / 0.9, "bad"), ((62, 65), 0.48 * 65 / 62, "bad"), ((26, 40), 0.96, "good")],
)
def test_impact_ratios_are_against_any_group_with_two_per_cent_of_the_rows(third, black, tone):
    report = build_report(outside({"White": (1000, 2000), "Black": (480, 1000), "Asian": third}))
    assert report.audit.groups["Black"]["impact_ratio"].value == pytest.approx(black)
    assert box(page := report.html())[0] == tone
    assert (report.audit.words.tone == "bad") == (tone == "bad")
    assert "A smaller gap can still count" in page


def test_the_box_names_a_favoured_group_that_is_too_small_to_be_the_reference():
    report = build_report(outside({"a": (3000, 6000), "b": (3000, 6000), "c": (198, 220)}))
    assert (report.audit.verdict, report.audit.groups["a"]["impact_ratio"].value) == ("missed", 1)
    tone, text = box(report.html())
    assert tone == "unsure"
    assert "would be missed if the higher rate of a very small group counted: c (race)" in text


def test_a_group_of_under_thirty_is_no_reference_whatever_its_share():
    audit = outside({"a": (100, 200), "b": (100, 200), "c": (25, 29)}).audit()
    assert audit.groups["a"]["impact_ratio"].value == 1


@pytest.mark.parametrize(
    ("other", "selected", "tone"), [("race", 560, "unsure"), ("religion", 780, "unsure"), ("race", 990, "good")]
)
def test_the_four_fifths_box_names_its_columns_and_any_other_that_fails(other, selected, tone):
    cells = {(sex, "a"): (1000, 2000) for sex in "FM"} | {(sex, "b"): (selected, 2000) for sex in "FM"}
    found, text = box(build_report(outside(cells, ("sex", other), sensitive="sex")).html())
    assert found == tone
    assert "rule is met for sex." in text
    assert (f"b ({other}) at {selected / 1000:.3f}" in text) == (tone == "unsure")


@pytest.mark.parametrize(
    ("small", "target", "is_apart"),
    [((0, 60), RATIO, True), ((10, 150), fp.DemographicParity(), True), ((3, 12), RATIO, False)],
)
def test_a_small_group_that_is_plainly_wronged_is_a_finding_beside_the_verdict(small, target, is_apart):
    audit = outside({"a": (4000, 10000), "b": (4000, 10000), "c": small}, fairness=target).audit()
    assert (audit.verdict, audit.verdicts[0].compared) == ("met for the larger groups", ("a", "b"))
    assert audit.decisive.value == (1 if target is RATIO else 0)
    assert audit.words.tone == ("bad" if is_apart else "unsure")
    assert [each["group"] for each in kinds(audit).get("small groups apart", {}).get("groups", [])] == ["c"] * is_apart


@pytest.mark.parametrize(
    ("rare", "lines"),
    [
        ({"secret": (1, 1)}, {"a": 500, "b": 500}),
        ({"secret": (1, 9), "secret too": (2, 4)}, {"a": 500, "b": 500, POOLED: 13}),
        ({"secret": (1, 1), "secret too": (5, 12)}, {"a": 500, "b": 500, POOLED: 13}),
    ],
)
def test_groups_of_under_ten_are_pooled_in_audits_and_reports(rare, lines):
    report = build_report(outside({"a": (250, 500), "b": (250, 500), **rare}))
    assert {name: group.rows for name, group in report.audit.groups.items()} == lines
    assert "secret" not in report.html() + report.to_json() + str(report.audit)


def test_a_rare_intersection_is_pooled_and_still_counts_in_its_columns():
    cells = {(sex, race): (100, 200) for sex in "FM" for race in "ab"} | {("F", "c"): (1, 3), ("M", "c"): (9, 200)}
    audit = outside(cells, ("sex", "race")).audit()
    assert "F × c" not in audit.to_json()
    assert (audit.columns["sex"]["F"].rows, audit.columns["race"]["c"].rows) == (403, 203)


def test_a_group_is_counted_in_people():
    frame = pl.DataFrame({"race": ["a"] * 300 + ["b"] * 300 + ["secret"] * 24, "who": [*range(600), *[601, 602] * 12]})
    frame = frame.with_columns(x=np.random.default_rng(0).normal(size=624))
    auditor = fp.Auditor(
        frame, predictions=["yes", "no"] * 312, sensitive="race", person="who", fairness=RATIO, **CLASSES
    )
    assert list(auditor.audit().groups) == ["a", "b"]


@pytest.mark.parametrize("options", [{}, {"sensitive_at_prediction": True}, {"regression": True}])
def test_one_persons_answer_is_in_no_model_file_or_simulation(options, tmp_path):
    frame, classes, numbers = people(600)
    frame = frame.with_columns(sex=pl.when(pl.int_range(600) == 7).then(pl.lit("secret")).otherwise("sex"))
    truth, target = (
        (numbers, fp.MeanParity(max_gap=2)) if "regression" in options else (classes, fp.DemographicParity())
    )
    settings = {
        "sensitive": "sex",
        "fairness": target,
        "budget": 60,
        **options,
        **({} if truth is numbers else CLASSES),
    }
    learner = fp.ActiveLearner(frame, strategy="random", **settings)
    label(learner, truth, 60)
    learner.model().save(tmp_path / "model.json")
    assert (fp.load_model(tmp_path / "model.json").predict(frame) == learner.model().predict(frame)).all()
    settings.pop("classes", None)
    table = frame.with_columns(y=truth)
    fp.simulate(table, target="y", strategies=["random"], trials=1, n_jobs=1, out=tmp_path / "out", **settings)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) >= 3
    assert not [path.name for path in files if b"secret" in path.read_bytes()]


@pytest.mark.parametrize("seed", range(10))
def test_a_report_gives_one_figure_and_one_verdict_over_the_same_groups(seed):
    rng = np.random.default_rng(seed)
    n_groups = [2, 40, 3, 20][seed] if seed < 4 else rng.integers(2, 41)
    sizes = np.exp(rng.uniform(0 if seed else 4, 6.5, n_groups)).astype(int) + 30 * (np.arange(n_groups) < 2)
    codes = np.repeat(np.arange(n_groups), sizes)
    skill = rng.normal(size=len(codes)) + rng.normal(size=n_groups)[codes] * rng.choice([0, 0.3])
    frame = pl.DataFrame({"origin": [f"g{code}" for code in codes], "skill": skill})
    truth = np.where(skill + rng.normal(size=len(codes)) > 0, "yes", "no")
    target = RATIO if seed % 2 else fp.DemographicParity(max_gap=0.2)
    settings = {"sensitive": "origin", "fairness": target, **CLASSES}
    if is_own := seed < 5:
        label(campaign := fp.ActiveLearner(frame, strategy="random", **settings), truth, 60)
        given = campaign.model().predict(frame) == "yes"
    else:
        campaign = fp.Auditor(frame, predictions=np.where(given := skill > 0, "yes", "no"), **settings)
    report = build_report(campaign)
    page, data = report.html(), json.loads(report.to_json())
    audit, (verdict,) = data["audit"], data["audit"]["verdicts"]
    name, value = verdict["limit"]["measure"], verdict["decisive"]["value"]

    rows = {f"g{code}": codes == code for code in range(n_groups)}
    rows[POOLED] = ~np.any([own for group, own in rows.items() if group in audit["groups"]], axis=0)
    rates = {group: given[rows[group]].mean() for group in verdict["compared"]}
    low, high = min(rates.values()), max(rates.values())
    assert value == pytest.approx(low / high if target is RATIO else high - low)
    assert audit["figures"][name] == audit["decisive"] == verdict["decisive"]
    assert audit["on_pool"][name] == pytest.approx(value)

    assert min(group["rows"] for group in audit["groups"].values()) >= 10
    compared = {
        group: each["figures"]["selection_rate"]["value"]
        for group, each in audit["groups"].items()
        if not each["too_small"]
    }
    assert compared == pytest.approx(rates)
    assert not set(verdict["small_groups"]) & set(compared)

    shown = re.search(r"Parity \w+ \(the target\).*?class=\"num\">([\d.]+)", page, re.DOTALL)[1]
    assert float(shown) == pytest.approx(value, abs=0.0005)
    assert f" {shown} (" in audit["headline"]
    assert re.search(rf"<b>Parity \w+: {shown}</b> <span[^>]*>{verdict['verdict']}<", page)
    bars = dict(re.findall(r"<span>([^<]*)</span>.*?<b>([\d.]+)</b>", page.partition("</figure>")[0], re.DOTALL))
    assert set(bars) <= set(rates)
    heights = sorted(map(float, bars.values()))
    assert (heights[0], heights[-1]) == pytest.approx((low, high), abs=0.00051)
    if is_own:
        current = data["alternatives"][0]
        assert (current[name], current["verdict"]) == (pytest.approx(value), audit["verdict"])


@pytest.mark.parametrize(("selected", "tone"), [(700, "good"), (100, "unsure")])
def test_people_of_unknown_group_get_no_four_fifths_verdict(selected, tone):
    report = build_report(outside({"a": (700, 1000), "b": (700, 1000), None: (selected, 1000)}, fairness=None))
    assert report.four_fifths == {"race": {"a": "met", "b": "met", "(unknown)": "left out"}}
    found, text = box(report.html())
    assert (found, "people of unknown race" in text) == (tone, tone == "unsure")
