"""A search of every file that leaves a project, for planted values that too few people hold, and for single labels."""

import re

import numpy as np
import polars as pl
import pytest
from campaigns import run

import fairpick as fp
from fairpick.workflows.downloads import DOWNLOADS, download

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
ROWS = 700
# Each column's planted values, with the rows that hold them. No group may have under ten people, no value under five.
WORDS = {
    "gender": {"Quillon": [0], "Quorra": range(1, 5), "Quenby": range(5, 14)},
    "religion": {"Quaffism": [14], "Quirism": range(15, 23)},
    "diagnosis": {"Quinsy": [23], "Quartan": range(24, 28), "Quagmire": range(28, 36)},  # the last is one patient's
    "patient_id": {"Quincy": range(28, 36)},
}
NUMBERS = {"savings": {7654321.0: [36], -56789.0: [37]}, "visits": {98761.0: range(38, 42)}}
MISTYPED = 91827364.5
CAMPAIGNS = {
    "classes": {"target": "outcome", "good_outcome": "yes", "fairness": fp.DemographicParity(max_gap=0.1)},
    "group read": {
        "target": "outcome",
        "good_outcome": "yes",
        "fairness": fp.DemographicParity(max_gap=0.1),
        "sensitive_at_prediction": True,
    },
    "regression": {"target": "cost", "regression": True, "fairness": fp.MeanParity(max_gap=3000)},
}


def patients():
    rng = np.random.default_rng(0)
    columns = {
        "patient_id": np.array([f"P{row:05}" for row in range(ROWS)], object),
        "gender": rng.choice(["female", "male"], ROWS).astype(object),
        "religion": rng.choice(["one", "another"], ROWS).astype(object),
        "diagnosis": rng.choice(["asthma", "gout", "flu"], ROWS).astype(object),
        "weight": rng.normal(80, 10, ROWS).round(6),
        "savings": rng.lognormal(8, 1, ROWS).round(4),
        "visits": rng.integers(0, 6, ROWS).astype(float),
    }
    cost = 500 * columns["weight"] + 3000 * (columns["diagnosis"] == "gout") + rng.normal(0, 3000, ROWS)
    for name, planted in (WORDS | NUMBERS).items():
        for value, rows in planted.items():
            columns[name][list(rows)] = value
    columns["gender"][28:36] = "male"
    outcome = np.where(cost > 40_000, "yes", "no")
    cost[42] = MISTYPED
    return pl.DataFrame({name: list(values) for name, values in columns.items()}).with_columns(
        outcome=outcome, cost=cost.round(3)
    )


TABLE = patients()


@pytest.fixture(scope="module", params=CAMPAIGNS)
def exported(request, tmp_path_factory):
    """The text of each file, by name. Every planted row has been labelled."""
    options, folder = dict(CAMPAIGNS[request.param], sensitive="gender"), tmp_path_factory.mktemp("exports")
    label, pool = options.pop("target"), TABLE.drop("outcome", "cost")
    classes = None if options.get("regression") else ["no", "yes"]
    project = fp.Project.create(folder / "p", pool, classes=classes, budget=200, strategy="random", **options)
    rows = sorted({*project.ask(100).tolist(), *range(43)})
    project.tell(rows, TABLE[label][rows])
    TABLE.write_csv(new := folder / "new.csv")
    (out := folder / "out").mkdir()
    project.export(model=out / "model.json", scorecard=out / "scorecard.csv")
    project.export(scorecard=out / "scorecard.sql")
    fp.write_report(project, out / "report.html")
    for name in ("monitor.html", "monitor.json"):
        assert run(f"monitor {out}/model.json {new} --label {label} --out {out}/{name}") in (0, 3, 4, 5)
    quick = {"strategies": ["random"], "budget": 60, "batch_size": 60, "trials": 1, "n_jobs": 1}
    fp.simulate(pool.with_columns(TABLE[label]), target=label, out=out / "simulation", **quick, **options)
    texts = {str(path.relative_to(out)): path.read_text("utf-8") for path in out.rglob("*") if path.is_file()}
    texts["monitor's text"] = str(project.model().monitor(TABLE.with_columns(pl.col("savings") * 1000), label))
    for name in DOWNLOADS:
        if not name.startswith(("labels", "history")):  # these are meant to hold rows
            texts[f"download {name}"] = download(project, name).decode()
    return texts


def numbers_in(text):
    """Each number as it is written, without separators: its value, its significant digits and its decimals."""
    text = re.sub(r"<(style|svg).*?</\1>|[0-9a-f]{64}", " ", text, flags=re.DOTALL)
    for written in set(re.findall(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?", text)):
        plain = written.replace(",", "")
        yield float(plain), len(plain.replace(".", "").strip("0")), len(plain.partition(".")[2])


def quoted(texts, values, least_digits, blur=1e-7):
    """By file, the numbers that repeat one of ``values`` in all their digits, if they have so many.

    Features pass through single precision, which ``blur`` allows for.
    """
    values, found = np.abs(values), {}
    for name, text in texts.items():
        for number, digits, decimals in numbers_in(text):
            if digits >= least_digits and (np.abs(values - number) <= max(0.5 * 10.0**-decimals, blur * number)).any():
                found.setdefault(name, []).append(number)
    return found


def test_the_search_finds_what_is_there():
    texts = {"a": "It cost 91,827,364.5.", "b": '{"high": 91827364.50000001}', "c": "About 92,000,000."}
    assert set(quoted(texts, [MISTYPED], 4)) == {"a", "b"}


def test_no_file_names_a_rare_value_or_a_small_group(exported):
    planted = [word for values in WORDS.values() for word in values]
    found = {name: [word for word in planted if word.lower() in text.lower()] for name, text in exported.items()}
    assert {name: words for name, words in found.items() if words} == {}
    assert not [name for name, text in exported.items() if re.search(r"P00\d{3}", text)]
    assert "female" in exported["report.html"]


def test_no_file_holds_one_persons_number(exported):
    assert quoted(exported, [number for values in NUMBERS.values() for number in values], 4) == {}
    assert quoted(exported, [*TABLE["weight"], *TABLE["savings"]], 8) == {}


def test_no_file_holds_one_persons_label(exported):
    labels = TABLE["cost"].sort()
    assert quoted(exported, [labels[0], *labels[-2:]], 5) == {}
    # Labels stay in double precision. Among so many figures, some agree with one to seven digits by chance.
    assert quoted(exported, labels, 8, blur=1e-10) == {}
