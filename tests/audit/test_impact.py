"""``fairpick audit`` and ``Auditor.impact_ratios``."""

import json

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

import fairpick as fp
from fairpick.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

# The examples in 6 RCNY 5-301, by race: applicants, those selected or above the median, and the ratio as printed.
RACES = ["Hispanic", "White", "Black", "Pacific Islander", "Asian", "Native American", "Two or more"]
SCREENED = {
    "Male": [(205, 90, 0.841), (412, 215, 1), (226, 95, 0.806), (87, 37, 0.815), (321, 167, 0.997), (24, 11, 0.878),
             (115, 52, 0.866)],
    "Female": [(190, 82, 0.827), (385, 197, 0.981), (164, 75, 0.876), (32, 15, 0.898), (295, 135, 0.877),
               (17, 7, 0.789), (98, 44, 0.860)],
}  # fmt: skip
SCREENED_BY_RACE = [(408, 204, 0.97), (797, 412, 1), (390, 170, 0.84), (119, 52, 0.85), (616, 302, 0.95),
                    (41, 18, 0.85), (213, 96, 0.87)]  # fmt: skip
SCORED = {
    "Male": [(16, 12, 1), (20, 7, 0.47), (20, 10, 0.67), (4, 3, 1), (12, 7, 0.78), (8, 5, 0.83), (12, 6, 0.67)],
    "Female": [(12, 6, 0.67), (20, 8, 0.53), (12, 6, 0.67), (4, 2, 0.67), (12, 3, 0.33), (8, 5, 0.83), (8, 4, 0.67)],
}

RNG, N = np.random.default_rng(0), 2000
PEOPLE = pl.DataFrame({"sex": RNG.choice(["f", "m"], N), "x": RNG.normal(size=N), "w": RNG.integers(1, 4, N)})
PEOPLE = PEOPLE.with_columns(score=pl.col("x") + (pl.col("sex") == "m"), y=(pl.col("x") + RNG.normal(size=N) > 0))


def applicants(counts, unknown=0):
    rows = [
        (sex, race, "yes" if i < chosen else "no")
        for sex, lines in counts.items()
        for race, (total, chosen, *_) in zip(RACES, lines, strict=False)
        for i in range(total)
    ]
    return pl.DataFrame([*rows, *[(None, None, "no")] * unknown], ["sex", "race", "hired"], orient="row")


@pytest.fixture
def audit(tmp_path, capsys):
    """The command's JSON with its exit status, or its error."""

    def run(table, options):
        table.write_csv(tmp_path / "rows.csv")
        with pytest.raises(SystemExit) as end:
            main(["audit", str(tmp_path / "rows.csv"), "--json", "--predictions", *options.split()])
        status, out = end.value.code, capsys.readouterr().out
        return status if isinstance(status, str) else json.loads(out) | {"status": status}

    return run


def values(table, figure="impact_ratio"):
    return {name: line["figures"][figure]["value"] for name, line in table.items()}


def printed(counts):
    return {f"{sex} × {race}": n[2] for sex, lines in counts.items() for race, n in zip(RACES, lines, strict=True)}


def test_the_rules_example_of_selection(audit):
    found = audit(applicants(SCREENED, 250), "hired --sensitive sex --sensitive race")
    by_sex, both = found["tables"]["sex"], found["tables"]["sex × race"]
    assert [(line["rows"], line["selected"]) for line in by_sex.values()] == [(1181, 555), (1390, 667), (250, 0)]
    assert values(by_sex) == pytest.approx({"Female": 0.979, "Male": 1, "(unknown)": 0}, abs=5e-4)
    assert values(both) == pytest.approx(printed(SCREENED) | {"(unknown)": 0}, abs=5e-4)
    small = ["Female × Native American", "Female × Pacific Islander", "Male × Native American"]
    assert [name for name, line in both.items() if line["too_small"]] == small
    assert all(name in " ".join(found["notes"]) for name in small)
    # The rule's table by race counts other Hispanic applicants than its intersections do, so no one file gives both.
    by_race = audit(applicants({"any": SCREENED_BY_RACE}), "hired --sensitive race")["tables"]["race"]
    assert values(by_race) == pytest.approx({r: n[2] for r, n in zip(RACES, SCREENED_BY_RACE, strict=True)}, abs=5e-3)


def test_the_rules_example_of_scores(audit):
    table = applicants(SCORED).with_columns(score=10 * (pl.col("hired") == "yes") + RNG.random(168))
    found = audit(table, "score --sensitive sex --sensitive race")["tables"]
    assert values(found["sex"], "selection_rate") == pytest.approx({"Male": 0.543, "Female": 0.447}, abs=5e-4)
    assert values(found["sex"]) == pytest.approx({"Male": 1, "Female": 0.82}, abs=5e-3)
    by_race = dict(zip(RACES, [1, 0.58, 0.78, 0.97, 0.65, 0.97, 0.78], strict=True))
    assert values(found["race"]) == pytest.approx(by_race, abs=5e-3)
    assert values(found["sex × race"]) == pytest.approx(printed(SCORED), abs=5e-3)
    auditor = fp.Auditor(table, scores="score", sensitive=["sex", "race"], fairness=None)
    assert auditor.impact_ratios().to_dict()["tables"] == found


@pytest.mark.parametrize(
    ("option", "selected"),
    [("", 20), ("--lower-is-better", 10), ("--cutoff 2", 60), ("--cutoff 2 --lower-is-better", 50)],
)
def test_the_median_is_of_everyone_and_ties_are_not_above_it(audit, option, selected):
    table = pl.DataFrame({"sex": ["f", "m"] * 25 + [None] * 20, "score": [1] * 10 + [2] * 40 + [3] * 20})
    lines = audit(table, f"score --sensitive sex {option}")["tables"]["sex"]
    assert sum(line["selected"] for line in lines.values()) == selected


@pytest.mark.parametrize(
    ("counts", "verdict", "status"),
    [
        ([(2000, 1000), (2000, 980)], "met", 0),
        ([(2000, 1000), (2000, 600)], "missed", 4),
        ([(400, 200), (400, 156)], "missed", 4),
        ([(400, 200), (400, 160)], "met", 0),
        ([(40, 20), (40, 14)], "cannot tell", 0),
        ([(2000, 1000), (2000, 980), (60, 60)], "met for the larger groups", 0),
        ([(2000, 1000), (2000, 980), (60, 1)], "met for the larger groups", 4),
        ([(2450, 1200), (2450, 1200), (100, 100)], "missed", 4),
    ],
)
def test_verdicts_and_exit_statuses(audit, counts, verdict, status):
    found = audit(applicants({"any": counts}), "hired --sensitive race --good-outcome yes")
    assert (found["verdict"], found["status"]) == (verdict, status)
    assert (found["tone"] == "good") == (counts == [(2000, 1000), (2000, 980)])


def test_a_rare_answer_is_not_published_unless_asked(audit):
    table = applicants({"any": [(500, 250), (500, 250), (1, 1)]})
    found = audit(table, "hired --sensitive race")
    assert "Black" not in json.dumps(found)
    assert found["tables"]["race"]["(small groups together)"]["selected"] is None
    assert audit(table, "hired --sensitive race --name-small-groups")["tables"]["race"]["Black"]["selected"] == 1


def test_weighted_rates_are_fairlearns_and_those_of_repeated_rows(audit):
    found = audit(PEOPLE, "score --sensitive sex --target y --weights w")
    repeated = audit(PEOPLE[np.repeat(np.arange(N), PEOPLE["w"])], "score --sensitive sex --target y")
    assert found["median"] == repeated["median"]
    for rate in (selection_rate, true_positive_rate, false_positive_rate):
        columns = {"y_true": PEOPLE["y"].to_numpy(), "y_pred": PEOPLE["score"].to_numpy() > found["median"]}
        weights, groups = {"sample_weight": PEOPLE["w"].to_numpy()}, PEOPLE["sex"].to_list()
        expected = MetricFrame(metrics=rate, sensitive_features=groups, sample_params=weights, **columns).by_group
        for each in (found, repeated):
            assert values(each["tables"]["sex"], rate.__name__) == pytest.approx(expected.to_dict())


def test_outcomes_that_came_back_mainly_or_only_for_the_selected(audit):
    whole, is_selected = audit(PEOPLE, "x --sensitive sex --target y")["figures"], pl.col("x") > pl.col("x").median()
    mainly, only = (
        audit(PEOPLE.with_columns(y=pl.when(is_selected | extra).then("y")), "x --sensitive sex --target y")["figures"]
        for extra in (pl.col("w") == 1, False)
    )
    assert mainly["true_positive_rate"]["value"] == pytest.approx(whole["true_positive_rate"]["value"], abs=0.04)
    assert (only["precision"], only["true_positive_rate"]["value"]) == (whole["precision"], None)


def test_a_tool_that_is_worse_than_a_lottery_and_another_target(audit):
    assert audit(PEOPLE, "x --sensitive sex --target y --lower-is-better")["status"] == 5
    for limit, status in ((0.05, 4), (0.6, 0)):
        found = audit(PEOPLE, f"score --sensitive sex --target y --fairness equal-opportunity:max-gap={limit}")
        assert found["status"] == status


def test_selecting_nobody_is_no_pass(audit):
    found = audit(
        PEOPLE.with_columns(score=pl.Series([1, 2, 3, 3, 3] * 400), dates=pl.lit("01/02/2024")), "score --sensitive sex"
    )
    assert found["verdict"] == "cannot tell"
    assert "No row counts as selected" in found["headline"]
    assert found["notes"][0].startswith("60% of the rows score exactly the median")


@pytest.mark.parametrize(
    ("cells", "options", "rate"),
    [
        (["Yes", "Y", "TRUE", "n", "No"], "", 0.6),
        (["Yes", "Y", "TRUE", "n", "No"], "--good-outcome no", 0.4),
        ([0, 0, 0, 1, 1], "--lower-is-better", 0.6),
    ],
)
def test_decisions_as_people_write_them(audit, cells, options, rate):
    found = audit(PEOPLE.with_columns(score=pl.Series(cells * 400)), f"score --sensitive sex {options}")
    assert found["figures"]["selection_rate"]["value"] == pytest.approx(rate)


@pytest.mark.parametrize(("name", "option"), [("who", "--person who"), ("applicant_id", "")])
def test_a_persons_rows_count_once_in_the_intervals(audit, name, option):
    table = PEOPLE[:200].with_row_index(name)
    once, often = (audit(pl.concat([table] * n), f"score --sensitive sex {option}")["figures"] for n in (1, 5))
    assert often["selection_rate"] == pytest.approx(once["selection_rate"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"score": ["1", "error", *map(str, range(N - 2))]}, "", "row 3, column 'score': 'error' is not"),
        ({"score": ["hire", "reject"] * (N // 2)}, "", "Name the value that a person would want"),
        ({"score": [None] * N}, "", "holds no decision or score"),
        ({"w": [1, -1] * (N // 2)}, "--weights w", "Row 3: the weight"),
        ({"sex": ["M", "Male", "F", "Female"] * (N // 4)}, "", "--merge"),
        ({"score": ["x", None] * (N // 2)}, "--good-outcome x", "only 'x' and blanks"),
        ({"y": ["yes", None] * (N // 2)}, "--target y", "only 'yes' and blanks"),
        ({"score": [0, 1] * (N // 2)}, "--good-outcome 0 --good-outcome 1", "covers every value"),
        ({"score": ["20%", "50%", "60%", "80%"] * (N // 4)}, "--cutoff 55 --lower-is-better", "from 0.2 to 0.8"),
        ({}, "--good-outcome 1", "holds scores"),
        ({}, "--target score", "two options"),
        ({}, "--fairness equal-opportunity", "needs every row's true outcome"),
    ],
)
def test_what_cannot_be_audited_is_refused(audit, change, options, message):
    table = PEOPLE.with_columns(pl.Series(name, cells) for name, cells in change.items())
    assert message in (error := audit(table, f"score --sensitive sex {options}"))
    assert "--role" not in error


def test_the_page_keeps_text_as_text(audit, tmp_path):
    table = PEOPLE.with_columns(pl.col("sex").replace("f", "<script>"))
    for _ in range(2):
        assert audit(table, f"score --sensitive sex --target y --out {tmp_path / 'a.html'}")["status"] == 4
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_audit_of_scores_follows_the_median_and_is_not_provisional():
    auditor = fp.Auditor(PEOPLE[:1000], scores="score", sensitive="sex", fairness=fp.DemographicParity(min_ratio=0.8))
    auditor.extend(PEOPLE[1000:])
    assert (auditor.predictions == (PEOPLE["score"] > PEOPLE["score"].median()).to_numpy()).all()
    assert (auditor.audit().verdict, auditor.audit().provisional) == ("missed", False)
    auditor.fairness = fp.EqualOpportunity()
    assert auditor.audit().provisional


def test_a_project_audits_a_score_at_its_median_or_at_a_rate(tmp_path):
    options = {"sensitive": "sex", "classes": [False, True], "good_outcome": True, "fairness": None, "budget": 50}
    project = fp.Project.create(tmp_path / "p", PEOPLE[:300].drop("y"), predictions="score", **options)
    with pytest.raises(fp.FairpickError, match="new row 1"):
        project.add(PEOPLE[300:400].with_columns(score=pl.Series([None, *PEOPLE["score"][301:400]])))
    project.add(PEOPLE[300:400])
    assert project.audit()["selection_rate"].value == 0.5
    project.change(decision=fp.Rate(0.1))
    with project.own_campaign() as auditor:
        assert set(np.flatnonzero(auditor.predictions)) == set(PEOPLE["score"][:400].arg_sort()[-40:])


def test_a_target_may_hold_a_column_equal(audit):
    counts = [("f", "a", 450, 50), ("m", "a", 1800, 200), ("f", "b", 400, 1600), ("m", "b", 100, 400)]
    rows = [(sex, team, int(i < yes)) for sex, team, yes, no in counts for i in range(yes + no)]
    table, options = (
        pl.DataFrame(rows, ["sex", "team", "hired"], orient="row"),
        "hired --sensitive sex --fairness parity",
    )
    assert [audit(table, options + given)["targets"] for given in ("", ":given=team")] == ["missed", "met"]
