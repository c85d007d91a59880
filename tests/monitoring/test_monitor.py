"""Monitoring: drift, the audit's figures on new rows, and what a file or a model cannot give."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fairpick as fp
from fairpick.cli import main
from fairpick.models.fitted import ModelSummary
from fairpick.monitoring import scan
from fairpick.monitoring.result import monitor
from fairpick.targets.base import Bound, ConstrainedFit, FairnessTarget

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def people(n, seed):
    rng = np.random.default_rng(seed)
    sex, skill = rng.choice(["f", "m"], n), rng.normal(size=n)
    wage = 2 * skill + rng.normal(size=n)
    return pl.DataFrame(
        {
            "sex": sex,
            "race": rng.choice(["a", "b"], n, p=[0.7, 0.3]),
            "skill": skill,
            "income": rng.lognormal(10, 0.5, n).round(),
            "gains": np.where(rng.random(n) < 0.06, rng.lognormal(8, 0.5, n).round(), 0),
            "owner": (rng.random(n) < 0.4).astype(int),
            "region": rng.choice(["north", "south", "east"], n, p=[0.5, 0.3, 0.2]),
            "since": [date(2020, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 700, n)],
            "wage": wage,
            "hired": np.where(wage > 0, "yes", "no"),
        }
    )


def trained(pool=None, label="hired", **options):
    pool = people(3000, 0) if pool is None else pool
    task = {"regression": True} if label == "wage" else {"classes": ["no", "yes"], "good_outcome": "yes"}
    options = {"sensitive": "sex", "fairness": fp.DemographicParity(max_gap=0.05), **task, **options}
    if "estimator" not in options:
        options["max_columns"] = "all"  # Only the columns that a model reads are monitored.
    labels = [*pool[label][:200], *[None] * (len(pool) - 200)]
    return fp.ActiveLearner(pool.drop("hired", "wage"), labels=labels, **options).model()


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.fixture(scope="module")
def rows():
    return people(5000, 1)


def favouring(rows, column="sex", value="m"):
    return rows.with_columns(pl.col("skill") + 0.5 * (pl.col(column) == value))


def test_fresh_rows_seldom_raise_an_alarm(model):
    assert sum(model.monitor(people(500, seed)).alarm for seed in range(10, 20)) == 0


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", ["skill", "income", "gains", "owner"])
def test_a_shift_of_half_a_deviation_is_named(model, rows, name, sign):
    assert model.monitor(rows.with_columns(pl.col(name) + sign * pl.col(name).std() / 2)).drifted == [name]


SOME = pl.int_range(pl.len()) % 8 == 0
MANY = pl.int_range(pl.len()) % 4 == 0


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("since", pl.col("since") + timedelta(120), "202"),
        ("region", pl.when(SOME).then(pl.lit("west")).otherwise("region"), "new categories"),
        ("region", pl.when(~SOME).then("region"), "blank"),
        ("region", pl.when(MANY).then(pl.lit("east")).otherwise("region"), "'east'"),
        ("income", pl.when(~SOME).then("income"), "blank"),
        ("gains", pl.col("gains") * 1000, "another scale"),
        ("race", pl.lit("b"), None),
        ("sex", pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("f")).otherwise("sex"), "% are"),
    ],
)
def test_each_kind_of_drift_is_named_and_described(model, rows, name, change, words):
    found = model.monitor(rows.with_columns(change.alias(name)))
    assert found.drifted == [name] * bool(words)  # the model neither reads race nor compares by it
    assert not words or words in found.columns[0].finding


def test_the_strength_of_drift_in_a_small_file_follows_a_textbook_test_of_two_shares(model, rows):
    changed = rows.head(150).with_columns(region=pl.when(MANY).then(pl.lit("east")).otherwise("region"))
    table = [[(t["region"] == "east").sum(), (t["region"] != "east").sum()] for t in (people(3000, 0), changed)]
    z = np.sqrt(stats.chi2_contingency(table).statistic)
    strength = {each.name: each.strength for each in model.monitor(changed).columns}["region"]
    assert strength == pytest.approx(z / stats.norm.isf(0.005 / 120), rel=0.15)


def test_a_few_rows_in_other_units_are_drift(model, rows):
    few = rows.head(6).with_columns(pl.col("income") * 1000)
    with pytest.raises(fp.FairpickError, match="unlike the pool"):
        model.predict(few)
    assert model.monitor(few).drifted == ["income"]
    assert not model.monitor(few, ignore="Income").alarm


def test_text_and_vectors_drift_by_what_they_hold():
    def table(n, seed, shift=0.0):
        rng = np.random.default_rng(seed)
        words = ["late", "refund", "thanks", "broken", "quick", "order", "parcel", "again", "help", "the"]
        chances = np.array([1, 1 + 3 * shift, *[1] * 8]) / (10 + 3 * shift)
        notes = [" ".join(some) for some in rng.choice(words, (n, 8), p=chances)]
        return people(n, seed).with_columns(note=pl.Series(notes), vector=rng.normal(shift / 2, size=(n, 12)))

    model = trained(table(1500, 0), roles={"note": "text"})
    assert not model.monitor(table(2000, 1)).alarm
    found = model.monitor(table(2000, 1, shift=1))
    assert set(found.drifted) == {"note", "vector"}
    assert "'refund'" in str(found)


def test_figures_agree_with_fairlearn_and_scipy(model, rows):
    found, decided, truth = model.monitor(rows, "hired"), model.predict(rows) == "yes", rows["hired"] == "yes"
    by = {"y_true": truth, "y_pred": decided, "sensitive_features": rows["sex"]}
    expected = {
        "demographic_parity_gap": fairlearn.demographic_parity_difference(**by),
        "demographic_parity_ratio": fairlearn.demographic_parity_ratio(**by),
        "equal_opportunity_gap": fairlearn.equal_opportunity_difference(**by),
        "equalized_odds_gap": fairlearn.equalized_odds_difference(**by),
        "accuracy": np.mean(decided == truth.to_numpy()),
        "constant_accuracy": max(truth.mean(), 1 - truth.mean()),
        "auc": roc_auc_score(truth, model.predict_proba(rows)[:, 1]),
    }
    assert {name: found.figures[name].value for name in expected} == pytest.approx(expected, abs=1e-4)
    own, rate = decided[rows["sex"] == "f"], found.groups["f"]["selection_rate"]
    assert (rate.low, rate.high) == pytest.approx(stats.binomtest(own.sum(), len(own)).proportion_ci(method="wilson"))


def test_each_target_is_judged_over_its_own_columns(rows):
    targets = [fp.DemographicParity(max_gap=0.1, over=name) for name in ("sex", "race")]
    model = trained(sensitive=["sex", "race"], fairness=targets)
    assert [each.verdict for each in model.monitor(favouring(rows)).verdicts] == ["missed", "met"]
    found = model.monitor(favouring(rows).drop("sex"), ignore="sex")
    assert [each.verdict for each in found.verdicts] == ["cannot tell", "met"]
    assert found.verdict == "cannot tell"
    assert "lack the sensitive column 'sex'" in found.notes[0]


def test_labels_only_for_the_accepted_cannot_show_equal_opportunity(rows):
    model = trained(fairness=fp.EqualOpportunity(max_gap=0.1))
    assert model.monitor(rows).verdict == "cannot tell"
    assert model.monitor(rows, "hired").verdict == "met"
    accepted = np.where(model.predict(rows) == "yes", rows["hired"], None)
    found = model.monitor(rows, accepted)
    assert (found.verdict, found.labels) == ("cannot tell", np.count_nonzero(accepted))


def test_some_labels_stand_for_all_rows(model, rows):
    found = model.monitor(rows.with_columns(hired=pl.when(SOME).then("hired").otherwise(pl.lit("NA"))), "hired")
    assert found.labels == 625
    assert np.mean(model.predict(rows) == rows["hired"].to_numpy()) in found.figures["accuracy"]


def test_mean_parity_and_the_errors_of_a_number(rows):
    model = trained(label="wage", fairness=fp.MeanParity(max_gap=0.3))
    found, predicted = model.monitor(rows, "wage"), model.predict(rows)
    assert found.verdict == "met"
    assert found.figures["rmse"].value == pytest.approx(np.sqrt(np.mean((predicted - rows["wage"].to_numpy()) ** 2)))
    assert found.figures["constant_rmse"].value == pytest.approx(rows["wage"].std(ddof=0))
    assert found.groups["m"]["mean_prediction"].value == pytest.approx(predicted[rows["sex"] == "m"].mean())
    assert model.monitor(favouring(rows)).verdict == "missed"


def test_unfair_pairs_are_counted_from_the_model_file(tmp_path):
    pool, rows = (people(800, seed)["skill", "income", "wage", "hired"] for seed in (0, 1))
    target = fp.MetricFairness(radius=0.5, tolerance=0.5, max_share=0.01)
    trained(pool, "wage", sensitive=None, fairness=target).save(tmp_path / "model.json")
    model = fp.load_model(tmp_path / "model.json")
    points = rows["skill", "income"].to_numpy() / pool["skill", "income"].to_numpy().std(axis=0)
    unfair = (pdist(points) <= 0.5) & (pdist(model.predict(rows)[:, None]) > 0.5)
    assert model.monitor(rows).verdicts[0].decisive.value == pytest.approx(unfair.mean(), rel=0.01)


def test_repeated_people_count_once(model, rows):
    once = rows.head(400).with_columns(person_id=pl.format("P{}", pl.int_range(pl.len())))
    width = model.monitor(once).groups["f"]["selection_rate"].width
    for repeated in (pl.concat([once] * 20), pl.concat([once.drop("person_id")] * 20)):
        found = model.monitor(repeated)
        assert not found.alarm
        assert found.groups["f"]["selection_rate"].width == pytest.approx(width, rel=0.05)


@pytest.mark.parametrize("size", [1, 2, 3, 10])
def test_tiny_tables_give_no_verdict(model, rows, size):
    found = model.monitor(rows.head(size), "hired")
    assert (found.verdict, found.alarm) == ("cannot tell", False)
    assert "so few people" in json.loads(found.to_json())["notes"][-1]


def test_a_model_that_reads_the_group_gives_drift_alone_without_it(rows):
    model = trained(sensitive_at_prediction=True, fairness=fp.DemographicParity(max_gap=0.1))
    assert model.monitor(rows.drop("sex"), sensitive=rows["sex"]).verdict == "met"
    found = model.monitor(favouring(favouring(rows)).drop("sex"), ignore="sex")
    assert (found.verdict, found.drifted, found.score) == ("cannot tell", ["skill"], None)


def test_a_forest_under_a_transformer_and_a_target_of_ones_own(rows, tmp_path):
    class Accurate(FairnessTarget):
        needs_labels = True

        def describe(self):
            return "accurate"

        def bounds(self):
            return [Bound("accuracy", 0.7, is_floor=True), Bound("accuracy_cost", 0.1)]

        def enforce(self, training, model):
            return ConstrainedFit(model, ModelSummary(labels=len(training.rows)))

    transformer = make_column_transformer((StandardScaler(), ["skill", "income"]), (OneHotEncoder(), ["region"]))
    forest = RandomForestClassifier(10, random_state=0)
    trained(estimator=forest, transformer=transformer, fairness=Accurate()).save(tmp_path / "model.json")
    model = fp.load_model(tmp_path / "model.json")
    found = model.monitor(rows, "hired")
    assert ([each.verdict for each in found.verdicts], found.alarm) == (["met", "cannot tell"], False)
    assert model.monitor(rows.with_columns(region=pl.lit("east"))).drifted == ["transformer"]


@pytest.mark.parametrize("version", ["format-1", "format-2"])
@pytest.mark.parametrize("name", ["parity", "regression"])
def test_older_model_files_say_what_they_lack(version, name):
    found = fp.load_model(FIXTURES / version / f"{name}.model.json").monitor(FIXTURES / version / "new.csv")
    assert (found.verdict, bool(found.columns)) == ("cannot tell", True)
    assert "earlier release" in found.notes[0]


def test_the_model_file_names_no_rare_group(tmp_path):
    pool = people(3000, 0).with_columns(sex=pl.when(pl.int_range(pl.len()) == 7).then(pl.lit("Zed")).otherwise("sex"))
    trained(pool, fairness=None).save(tmp_path / "model.json")
    stored = json.dumps(json.loads((tmp_path / "model.json").read_text())["model"]["reference"])
    assert "Zed" not in stored
    assert len(stored) < 1500


def test_samples_are_bounded_and_do_not_depend_on_the_parts(model, rows, monkeypatch):
    for name in ("_DECISIONS", "_LABELS", "_PEOPLE"):
        monkeypatch.setattr(scan, name, 700)
    whole = model.monitor(rows, "hired").to_dict()
    monkeypatch.setattr("fairpick.model._MONITORED_ROWS", 300)
    assert model.monitor(rows, "hired").to_dict() == whole
    assert (whole["rows"], sum(group["rows"] for group in whole["groups"].values())) == (5000, 700)


def test_the_command_tells_an_alarm_from_an_error(model, rows, tmp_path, monkeypatch, capsys):
    def run(table, *options):
        table.write_csv("rows.csv")
        with pytest.raises(SystemExit) as ended:
            main(["monitor", "model.json", "rows.csv", *options])
        return ended.value.code

    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    assert run(rows, "--json", "--label", "hired", "--out", "page.html") == 0
    assert json.loads(capsys.readouterr().out) == model.monitor(rows, "hired").to_dict()
    assert run(rows.with_columns(pl.col("income") / 1000, region=pl.lit("<b>")), "--out", "page.html") == 3
    assert "Alarm. Drift in" in Path("page.html").read_text()
    assert run(favouring(rows)) == 4
    assert "lack the column 'skill'" in run(rows.drop("skill"))
    assert "no rows" in run(rows.clear())
    assert "is not one of the classes" in run(rows, "--label", "region")
    Path("mine.html").write_text("mine")
    assert "exists" in run(rows, "--out", "mine.html")
    assert "being read" in run(rows, "--out", "model.json", "--force")
    assert Path("mine.html").read_text() == "mine"


@pytest.mark.parametrize("size", [30, 60])
def test_many_copies_of_few_people_count_once_in_whatever_parts(model, rows, size):
    few = rows.head(size)
    once = model.monitor(few)
    for parts in ([pl.concat([few] * 50)], [pl.concat([few] * 5)] * 10):
        found = monitor(model.fitted, parts)
        assert (found.verdict, found.alarm) == ("cannot tell", False)
        assert f"rows are of {size}." in str(found)
        assert found.groups["f"]["selection_rate"].width == pytest.approx(once.groups["f"]["selection_rate"].width, 0.1)


def test_few_kinds_of_people_are_not_copies():
    def kinds(seed):
        return people(3000, seed).select("sex", "region", "hired", "wage", code=pl.col("region").rank("dense"))

    assert "count people" not in str(trained(kinds(0)).monitor(kinds(1).drop("hired", "wage")))


def test_the_rows_are_called_neither_the_pool_nor_an_audit(model, rows):
    found = model.monitor(rows.filter(pl.col("skill") > 1), "hired")
    assert "of the rows get 'yes'" in found.headline
    assert f"from {found.labels:,} labels;" in found.headline
    assert "audit" not in (str(found) + found.to_json()).lower()
