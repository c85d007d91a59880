"""The classification tables of the group-fairness benchmarks, and the protocol that they share."""

import warnings

import numpy as np
import polars as pl

import fairpick as fp
from fairpick.data.reading import read_table
from fairpick.simulation import Design, LabelledTable, replay

PARITY = fp.DemographicParity(max_gap=0.03)
PROTOCOL = (
    "Means on test rows over {trials} splits at 60/40, the pool capped at 10,000 rows, no starting labels, batches of "
    "10. The defaults were tuned on other splits. A trial that ends without a model counts as the majority class."
)
PROPUBLICA = ["sex", "age", "race", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"]
PROPUBLICA += ["c_charge_degree", "c_charge_desc", "two_year_recid"]


def public_tables(data_dir):
    """Name to (table, budget)."""
    propublica = read_table(data_dir / "compas-scores-two-years.csv.gz").select(PROPUBLICA)
    propublica = propublica.filter(pl.col("race").is_in(["African-American", "Caucasian"]))
    law, methods = data_dir / "law_school.csv.gz", data_dir / "contraceptive_method_choice.csv"
    return {
        "Adult": (LabelledTable.of(fp.datasets.load_adult()), 300),
        "COMPAS": (LabelledTable.of(fp.datasets.load_compas(data_dir)), 200),
        "COMPAS, raw": (LabelledTable.of(propublica, target="two_year_recid", sensitive="race", good_outcome=0), 200),
        "German credit": (LabelledTable.of(fp.datasets.load_german_credit()), 200),
        "Law School": (LabelledTable.of(law, target="pass_bar", sensitive="race", good_outcome=1), 200),
        "Contraception": (LabelledTable.of(methods, target="method", sensitive="wife_religion"), 200),
    }


def unseen_tables(data_dir):
    """Two regression tables cut at their median, which played no part in choosing any default for classes."""
    tables = {}
    for data, roles in (
        (fp.datasets.load_life_expectancy(data_dir), {"sensitive": "Status"}),
        (fp.datasets.load_insurance(data_dir), {"sensitive": "age", "bands": {"age": [40]}}),
    ):
        frame = data.frame.with_columns(pl.col(data.target) > pl.col(data.target).median())
        tables[f"{data.name}, high or low"] = (LabelledTable.of(frame, target=data.target, **roles), 200)
    return tables


def run(table, options, **design):
    warnings.simplefilter("ignore", fp.FairpickNotice)
    design = {"fairness": PARITY, "checkpoints": [], "every_label": False, "trials": options.trials, **design}
    return replay(table, Design(seed=options.seed, **design), n_jobs=options.jobs)


def scores(found, measure, *cell):
    """One value a trial."""
    values = found.values(measure, *cell)
    return np.where(np.isnan(found.values("accuracy", *cell)), found.values(measure, "constant"), values)


def short(value, sign=""):
    return f"{value:{sign}.3f}".replace("0.", ".", 1)


def accuracy_and_gap(found, *cell):
    return " / ".join(short(scores(found, measure, *cell).mean()) for measure in ("accuracy", "parity_gap"))
