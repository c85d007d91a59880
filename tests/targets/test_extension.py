"""A new decision rule and a new group target, each one class, work everywhere with no change to the package."""

import numpy as np
import pytest
from loans import ROLES, loans

import fairpick as fp
from fairpick.models.decision import DecisionRule, Precision, Rule
from fairpick.targets import GroupRate, GroupTarget

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

POOL, NEW = loans(2000), loans(10_000, seed=1)


class AtMostAThird(DecisionRule):
    def describe(self):
        return "the likeliest class, but yes for at most a third"

    def threshold(self, task):
        return Rule(costs=np.ones(2), low=np.zeros(2), high=np.array([1, 1 / 3]))

    def aim(self, task):
        return Precision(task.good)


class PredictiveEquality(GroupTarget):
    metric = "false_positive_gap"
    needs_labels = True

    def describe(self):
        return f"predictive equality, with false-positive rates at most {self.max_gap:g} apart"

    def rates(self, task):
        return [GroupRate(given=1, true=0)]


def learner_of(fairness, **options):
    roles = {"sensitive": "group", "classes": ["no", "yes"], "good_outcome": "yes"}
    return fp.ActiveLearner(POOL.drop("repaid", "amount"), fairness=fairness, strategy="random", **roles, **options)


def false_positive_gap(model):
    defaulted = NEW.filter(NEW["repaid"] == "no")
    chosen = model.predict(defaulted) == "yes"
    return np.ptp([chosen[defaulted["group"].to_numpy() == group].mean() for group in "ab"])


@pytest.fixture(scope="module")
def learner():
    learner = learner_of(PredictiveEquality(max_gap=0.03), decision=AtMostAThird(), budget=600)
    learner.tell(rows := learner.ask(600), POOL["repaid"][rows])
    return learner


def test_both_are_enforced(learner):
    unbounded, plain = (
        learner_of(None, decision=rule, budget=600, history=learner.history).model() for rule in (None, AtMostAThird())
    )
    assert np.mean(unbounded.predict(POOL) == "yes") > 0.38
    for model in (plain, learner.model()):
        assert np.mean(model.predict(POOL) == "yes") == pytest.approx(1 / 3, abs=0.002)
    assert false_positive_gap(learner.model()) < 0.03 < false_positive_gap(plain)


def test_both_are_audited_and_reported(learner, tmp_path):
    audit = learner.audit()
    assert audit.achievement == ("precision", "constant_precision")
    assert audit.decisive == audit["false_positive_gap"]
    assert audit.decisive.value == pytest.approx(
        np.ptp([g["false_positive_rate"].value for g in audit.groups.values()])
    )
    assert false_positive_gap(learner.model()) in audit.decisive
    fp.write_report(learner, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in ("at most a third", "predictive equality", "False positive gap", "a lottery"):
        assert words in page


def test_a_saved_model_monitors_the_new_target(learner, tmp_path):
    learner.model().save(tmp_path / "model.json")
    model = fp.load_model(tmp_path / "model.json")
    found = model.monitor(NEW, labels="repaid")
    assert found.verdicts[0].decisive.value == pytest.approx(false_positive_gap(model), abs=0.005)


def test_both_are_simulated(tmp_path):
    small = {"strategies": ["random"], "budget": 200, "batch_size": 200, "trials": 1, "n_jobs": 1}
    found = fp.simulate(POOL, fairness=PredictiveEquality(), decision=AtMostAThird(), out=tmp_path, **ROLES, **small)
    gaps = [found.estimate("false_positive_gap", "random", model=name).mean for name in ("constrained", "plain")]
    assert gaps[0] < gaps[1]
    assert found.estimate("target_met", "random").mean == (gaps[0] <= 0.05)
    assert found.estimate("selected_share", "constant").mean == pytest.approx(1 / 3, abs=0.002)
    assert "precision on new rows" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_new_target_can_be_one_of_a_list(learner):
    both = learner_of([PredictiveEquality(), fp.DemographicParity(max_gap=0.2)], budget=600, history=learner.history)
    assert [each.limit.metric for each in both.audit().verdicts] == ["false_positive_gap", "demographic_parity_gap"]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"needs_labels": False}, "needs_labels = True"), ({"metric": "equal_opportunity_gap"}, "a name of its own")],
)
def test_a_target_that_contradicts_its_rates_is_refused(change, message):
    with pytest.raises(fp.FairpickError, match=message):
        learner_of(type("Mistaken", (PredictiveEquality,), change)())


def test_metric_fairness_in_a_list_is_audited_by_its_own_radius_and_tolerance():
    loose, strict = fp.MetricFairness(radius=1, tolerance=1000), fp.MetricFairness(1, 20, max_share=0.5)
    table, labels = POOL.drop("repaid", "amount")[:400], [*POOL["amount"][:100], *[None] * 300]
    fairness = [fp.MeanParity(max_gap=50), loose, strict]
    audit = fp.ActiveLearner(table, regression=True, sensitive="group", fairness=fairness, labels=labels).audit()
    assert [each.target for each in audit.verdicts[1:]] == [loose.describe(), strict.describe()]
    assert audit.verdicts[1].decisive.value == 0 < audit.verdicts[2].decisive.value
