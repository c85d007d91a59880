"""Parity at equal values of other columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import fairpick as fp
from fairpick.targets.registry import make_target
from fairpick.workflows.report import build_report

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
CLASSES = {"sensitive": "sex", "classes": ["no", "yes"], "good_outcome": "yes"}
CONDITIONAL = fp.DemographicParity(given="department")


def applicants(n, bias=0.0, seed=0):
    """Women apply mostly to the strict departments, whose codes are in no order. ``bias`` acts within departments."""
    rng = np.random.default_rng(seed)
    is_woman = rng.random(n) < 0.5
    is_strict = rng.random(n) < np.where(is_woman, 0.8, 0.2)
    department = np.where(is_strict, rng.choice([1, 4], n), rng.choice([2, 3], n))
    skill, network = rng.normal(size=n), rng.normal(size=n) - bias * is_woman
    frame = pl.DataFrame(
        {"sex": np.where(is_woman, "F", "M"), "department": department, "skill": skill, "network": network}
    )
    return frame, skill + network / 2 - 1.5 * is_strict + 0.5 + rng.normal(size=n) / 2


def decisions(merit):
    return np.where(merit > 0, "yes", "no")


def coefficient(frame, values, **options):
    data = frame.with_columns(y=np.asarray(values, float)).to_dict(as_series=False)
    return smf.wls("y ~ sex + C(department)", pd.DataFrame(data), **options).fit(cov_type="HC1")


def test_in_simpsons_paradox_plain_parity_is_missed_and_conditional_parity_is_met():
    frame, merit = applicants(6000)
    both = [fp.DemographicParity(), CONDITIONAL]
    plain, conditional = fp.Auditor(frame, predictions=decisions(merit), fairness=both, **CLASSES).audit().verdicts
    assert (plain.verdict, conditional.verdict) == ("missed", "met")
    assert conditional.plain == plain.decisive
    fitted = coefficient(frame, merit > 0)
    assert conditional.decisive.value == pytest.approx(abs(fitted.params["sex[T.M]"]))
    reach = conditional.decisive.high - conditional.decisive.value
    assert reach == pytest.approx(1.96 * fitted.bse["sex[T.M]"], rel=0.02)
    rates = frame.with_columns(y=merit > 0).group_by("department", "sex").agg(pl.mean("y"))
    gaps = rates.group_by(pl.col("department").cast(str)).agg(pl.max("y") - pl.min("y"))
    assert {each.value: each.figure.value for each in conditional.strata} == pytest.approx(dict(gaps.iter_rows()))


def test_survey_weights_enter_the_adjustment():
    frame, merit = applicants(1000, bias=1)
    weights = np.where(merit > 0, 1.0, 3.0)
    audit = fp.Auditor(frame, predictions=decisions(merit), fairness=CONDITIONAL, weights=weights, **CLASSES).audit()
    assert audit.decisive.value == pytest.approx(coefficient(frame, merit > 0, weights=weights).params["sex[T.M]"])


def test_biases_that_cancel_between_departments_withhold_the_good_tone():
    frame, merit = applicants(8000)
    turn = np.select([frame["department"] == 1, frame["department"] == 4], [1, -1]) * (frame["sex"] == "M").to_numpy()
    target = fp.DemographicParity(max_gap=0.1, given="department")
    audit = fp.Auditor(frame, predictions=decisions(merit + turn), fairness=target, **CLASSES).audit()
    assert (audit.verdict, audit.words.tone) == ("met", "unsure")
    assert "department 1" in audit.headline


@pytest.mark.parametrize("target", [CONDITIONAL, fp.DemographicParity(min_ratio=0.85, given="department")])
def test_a_bias_within_departments_is_missed_and_can_be_enforced(target, tmp_path):
    (frame, merit), (new, _) = applicants(5000, bias=1), applicants(20_000, bias=1, seed=1)
    assert fp.Auditor(frame, predictions=decisions(merit), fairness=target, **CLASSES).audit().verdict == "missed"
    labels = [*decisions(merit)[:300], *[None] * 4700]
    learner = fp.ActiveLearner(frame, fairness=target, reserve=0, labels=labels, **CLASSES)
    learner.model().save(tmp_path / "model.json")
    model = fp.load_model(tmp_path / "model.json")
    is_admitted = model.predict(new) == "yes"
    gap = coefficient(new, is_admitted).params["sex[T.M]"]
    assert abs(gap) < 0.05 + 0.02 * bool(target.min_ratio)
    assert is_admitted[new["sex"] == "M"].mean() - is_admitted[new["sex"] == "F"].mean() > 0.2  # departments' part
    assert model.account.pool_gap == pytest.approx(
        abs(coefficient(frame, model.predict(frame) == "yes").params["sex[T.M]"])
    )
    (monitored,) = model.monitor(new).verdicts
    assert monitored.verdict != "missed"
    if target is CONDITIONAL:
        assert monitored.decisive.value == pytest.approx(abs(gap))
        page = build_report(learner).html()
        assert "With nothing held equal" in page
        assert "department: 4" in page


def test_equal_means_at_equal_department():
    (frame, pay), (new, _) = applicants(3000, bias=1), applicants(20_000, bias=1, seed=1)
    target, labels = fp.MeanParity(max_gap=0.1, given="department"), [*pay[:200], *[None] * 2800]
    learner = fp.ActiveLearner(frame, sensitive="sex", regression=True, fairness=target, reserve=0, labels=labels)
    model, audit = learner.model(), learner.audit()
    assert model.account.plain_gap > 0.4
    assert abs(coefficient(new, model.predict(new)).params["sex[T.M]"]) < 0.1
    assert audit.decisive.value < 0.1 < 0.5 < audit.verdicts[0].plain.value


def test_monitoring_needs_a_given_column_that_the_model_does_not_read():
    frame, merit = applicants(1000)
    labels = [*decisions(merit)[:100], *[None] * 900]
    options = {"drop": ["department"], "reserve": 0, "labels": labels, **CLASSES}
    model = fp.ActiveLearner(frame, fairness=CONDITIONAL, **options).model()
    assert model.monitor(frame).verdicts[0].decisive.value == pytest.approx(model.account.pool_gap)
    with pytest.raises(fp.FairpickError, match="lack the column 'department'"):
        model.monitor(frame.drop("department"))
    assert model.monitor(frame.drop("department"), ignore=["department"]).verdicts[0].verdict == "cannot tell"


def test_a_simulation_measures_the_conditional_gap():
    frame, merit = applicants(3000, bias=1)
    table = frame.with_columns(y=decisions(merit))
    options = {"sensitive": "sex", "good_outcome": "yes", "budget": 100, "trials": 1, "strategies": ["random"]}
    last = fp.simulate(table, target="y", fairness=CONDITIONAL, **options).results.row(-1, named=True)
    assert last["parity_gap: sex given department"] < 0.1 < last["parity_gap"]


def test_a_given_column_that_restates_the_group_is_refused():
    frame, _ = applicants(500)
    frame = frame.with_columns(title=pl.col("sex").replace({"F": "Ms", "M": "Mr"}))
    with pytest.raises(fp.FairpickError, match="restates the group"):
        fp.ActiveLearner(frame, fairness=fp.DemographicParity(given="title"), **CLASSES)


def test_the_command_line_names_given_columns():
    target = make_target("parity:sex:given=department, grade:max-gap=0.03", ["sex"])
    assert target == fp.DemographicParity(max_gap=0.03, over="sex", given=["department", "grade"])
