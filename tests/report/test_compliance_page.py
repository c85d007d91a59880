import json
import re

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people, trained
from markupsafe import escape

import fairpick as fp
from fairpick.audit.ordering import natural_order
from fairpick.report import compliance_words as words
from fairpick.workflows.report import build_report

NASTY = "<img src=x onerror=alert(1)>\"'"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    frame, truth, _ = people(1500)
    rng = np.random.default_rng(0)
    frame = frame.with_columns(
        pl.col("region").replace("north", NASTY),
        age=rng.integers(18, 80, 1500),
        old=np.where(rng.random(1500) < 0.8, truth, "no"),
    ).rename({"height": NASTY})
    settings = {"sensitive": ["sex", "age"], "bands": {"age": [30, 50]}, "proxy_label": "old", "budget": 120}
    project = fp.Project.create(
        tmp_path_factory.mktemp("report") / "p",
        frame,
        fairness=fp.DemographicParity(max_gap=0.4),
        **settings,
        **CLASSES,
    )
    rows = project.ask(80)
    project.tell(rows, truth[rows], who="ann")
    project.tell(rows[:30], truth[rows[:30]], who=NASTY)
    return project, build_report(project)


def test_the_first_page_opens_with_a_picture_and_says_what_the_model_reads_and_does(found):
    _, report = found
    first = re.search(r'<section id="summary">(.*?)</section>', report.html(), re.DOTALL)[1]
    assert first.index("<svg") < first.index("callout")
    assert escape(report.audit.words.achievement) in first
    assert report.audit.words.targets[0].compared in first
    scored = {shape.column for shape in report.scorecard.cards[0].shapes}
    assert set(report.reads) == scored < {"region", "skill", NASTY}
    assert f"Reads</dt><dd>{escape(', '.join(report.reads))}</dd>" in first
    unread = re.search(r"Does not read</dt><dd>(.*)</dd>", first)[1].split(", ")
    assert set(unread) == {escape(name) for name in {"sex", "region", "skill", NASTY, "age", "old"} - scored}
    box = re.search(r'<div class="callout (\w*)" id="four-fifths">(.*?)</div>', first)
    assert box[1] == "bad"
    assert re.search(r"missed for .* at 0\.\d{3}.*29 CFR 1607\.4\(D\).*US employment", box[2])


def test_the_evidence_follows_in_order_and_the_json_keeps_its_keys(found):
    project, report = found
    page, data = report.html(), json.loads(report.to_json())
    assert re.findall("<h2>(.*)</h2>", page)[:4] == [
        "How the model decides",
        "Other models from the same labels",
        "The proxy label's bias",
        "How well the labellers agree",
    ]
    released = (
        "title written verdict subject good_outcome audit four_fifths cost tradeoff proxies pair_rule worst_pairs"
    )
    assert data.keys() >= {*released.split(), "labels", "limits"}
    assert data["alternatives"] == project.alternatives().to_dicts()
    assert data["alternatives"][0]["accuracy"] == report.audit["accuracy"].value
    assert (data["agreement"]["alpha"], data["agreement"]["rows"]) == (1, 30)
    assert "<img" not in page
    assert escape("The model 'group read' reads the sensitive column") in page
    assert "group not read" not in page


def test_a_learners_strategy_has_the_name_that_it_was_given():
    learner, _ = trained(200, labels=30, strategy="auto")
    assert 'all picked by the strategy "auto"' in words.labels(learner, learner.audit(), None)[0]


def test_no_more_labels_are_to_come_than_the_pool_has_rows():
    learner, _ = trained(200, labels=30, budget=1000)
    learner.ask(5)
    assert "up to 170 more labels will come" in words.cautions(learner, learner.audit(), ())[0]


def test_a_corrected_answer_counts_as_changed_and_a_disputed_one_does_not(tmp_path):
    frame, truth, _ = people(200)
    project = fp.Project.create(
        tmp_path / "p", frame.drop("sex"), budget=60, fairness=None, strategy="random", **CLASSES
    )
    rows, wrong = project.ask(50), np.where(truth == "yes", "no", "yes")
    project.tell(rows, truth[rows], who="ann")
    project.tell(rows[:3], wrong[rows[:3]], who="bob")
    project.tell(rows[3:5], wrong[rows[3:5]], who="ann")
    assert build_report(project).labels[-2:] == [
        "Labellers disagree on 3 rows. Such rows are treated as skipped.",
        "The answers of 2 rows were changed after they were first given.",
    ]


@pytest.mark.parametrize("good", ["yes", "no"])
def test_a_plot_follows_the_models_score_whichever_outcome_is_good(good):
    learner, _ = trained(400, good_outcome=good)
    shape = next(each for each in build_report(learner).scorecard.cards[0].shapes if each.column == "skill")
    rows = people(400)[0][[0] * len(shape.knots)].with_columns(skill=pl.Series(shape.knots))
    points = learner.model().explain(rows, top=None).filter(column="skill")["points"].to_numpy()
    assert [line.points for line in shape.lines[: len(points)]] == pytest.approx(points, abs=0.05)
    assert points[-1] > points[0]


def test_a_reversed_effect_is_said_on_the_first_page_and_marked_on_its_plot():
    rng = np.random.default_rng(0)
    is_man, is_local, is_chief = rng.random((3, 3000)) < [[0.5], [0.5], [0.3]]
    skill, hours = rng.normal(size=3000) + 1.5 * is_man + 1.5 * is_local, 0.4 * rng.normal(size=3000) + 2 * is_man
    at_night = rng.random(3000) < np.where(is_local, 0.9, 0.1)
    post = np.select([is_chief, at_night], ["chief", "night"], "day")
    score = 2 * skill + hours + np.select([is_chief, at_night], [6, 1.5], 0)
    truth = np.where(score + rng.normal(size=3000) > 6, "yes", "no")
    frame = pl.DataFrame({"sex": is_man, "local": is_local, "skill": skill, "hours": hours, "post": post})
    # Only hours can offset the gap by sex, and only the post that by origin.
    settings = {"sensitive": ["sex", "local"], "fairness": fp.DemographicParity(), "keep_directions": False}
    learner = fp.ActiveLearner(frame, strategy="random", **settings, **CLASSES)
    label(learner, truth, 400)
    report = build_report(learner)
    assert report.reversed_effects == ["hours", "post"]
    assert learner.model().account.partly_reversed == ("post",)  # Days pass nights, and chiefs stay first.
    first, rest = report.html().split("</section>")
    assert "reverses what the labels show of hours, and of post between some values only." in first
    assert '<b>post</b> <span class="badge unsure">partly reversed' in rest
    assert '<b>hours</b> <span class="badge unsure">reversed' in rest


def test_many_classes_and_a_users_estimator_get_a_page():
    from sklearn.tree import DecisionTreeClassifier

    frame, _, numbers = people(400)
    truth = np.array(["low", "mid", "high"])[np.digitize(numbers, [0, 10])]
    for estimator in (None, DecisionTreeClassifier(max_depth=2)):
        settings = {"classes": ["low", "mid", "high"], "sensitive": "sex", "fairness": None, "strategy": "random"}
        label(learner := fp.ActiveLearner(frame, estimator=estimator, **settings), truth, 60)
        page = build_report(learner).html()
        assert ("How the model decides" in page) == (estimator is None)
        assert not re.search(r"\bnan\b", page)


def test_bands_come_in_the_order_of_their_numbers(found):
    assert list(found[1].audit.group_tables["age"]) == ["under 30", "30 to under 50", "50 and over"]
    names = ["f × under 9", "f × 9 to under 10", "f × 10 and over", "m × under 9"]
    assert list(natural_order(dict.fromkeys(sorted(names)))) == names


@pytest.mark.parametrize(
    ("rule", "column", "heading"),
    [(fp.Rate(0.2), "expected_precision", "precision"), (fp.Costs({"yes": 5, "no": 1}), "expected_cost", "mean cost")],
)
def test_other_limits_are_priced_by_what_the_rule_aims_at(rule, column, heading):
    report = build_report(trained(200, decision=rule, fairness=fp.DemographicParity())[0])
    row = re.search(f"Expected {heading}</th>(.*?)</tr>", report.html(), re.DOTALL)[1]
    shown = [float(cell) for cell in re.findall(r">([\d.]+)</td>", row)]
    assert shown == pytest.approx([point[column] for point in report.tradeoff], abs=0.005)
    assert "Points of accuracy lost" not in report.html()
