"""Accuracy on ISEAR (seven emotions) with 300 labels, split by respondent, from Python and from the commands."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, publish, table, verdict

import fairpick as fp
from fairpick.cli import app

ENCODER = "Xenova/all-MiniLM-L6-v2"
BUDGET, BATCH, TARGET = 300, 20, 0.52
OTHERS = ["age", "country_code"]


def split(data, seed):
    people = data["subject_id"].unique().sort().to_numpy()
    chosen = np.random.default_rng(seed).choice(people, round(0.6 * len(people)), replace=False)
    in_pool = data["subject_id"].is_in(chosen.tolist())
    return data.filter(in_pool), data.filter(~in_pool)


def from_python(pool, test, seed, drop=OTHERS, fairness=None, **settings):
    learner = fp.ActiveLearner(
        pool.drop("emotion"),
        sensitive="sex",
        classes=sorted(set(pool["emotion"])),
        fairness=fairness,
        budget=BUDGET,
        drop=["subject_id", *drop],
        random_state=seed,
        **settings,
    )
    while len(rows := learner.ask(BATCH)):
        learner.tell(rows, pool["emotion"][rows])
    return (learner.model().predict(test) == test["emotion"].to_numpy()).mean()


def from_commands(pool, test, seed, options=""):
    """The commands run in this process, so that the encoder sees each text once for all the splits."""

    def run(line):
        app(line.split(), standalone_mode=False)

    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name), contextlib.redirect_stdout(io.StringIO()):
        pool.select("text", "sex").with_row_index("number").write_csv("pool.csv")
        test.select("text").with_row_index("number").write_csv("test.csv")
        classes = " ".join(f"--class {emotion}" for emotion in sorted(set(pool["emotion"])))
        run(
            f"init p --data pool.csv --id number --sensitive sex {classes} --fairness none --budget {BUDGET} "
            f"--text-encoder {ENCODER} --seed {seed} {options}"
        )
        for sheet in (Path(f"sheet-{number}.csv") for number in range(BUDGET // BATCH)):
            run(f"next p -n {BATCH} --out {sheet}")
            rows = pl.read_csv(sheet, infer_schema=False)
            numbers = rows["number"].str.extract(r"(\d+)").cast(int)
            rows.with_columns(label=pool["emotion"][numbers]).write_csv(sheet)
            run(f"import p {sheet}")
        run("predict p test.csv --out out.csv")
        return (pl.read_csv("out.csv")["prediction"] == test["emotion"]).mean()


# title: (campaign, its settings, whether the target applies)
RUNS = {
    "Encoder, `auto`": (from_python, {"text_encoder": ENCODER}, True),
    "The same from the commands, `--audit-share 0`": (from_commands, {"options": "--audit-share 0"}, True),
    "From the commands, 60 of the labels going to the audit": (from_commands, {}, False),
    "With age and country as features too": (from_python, {"text_encoder": ENCODER, "drop": []}, True),
    "Under `DemographicParity()` by sex": (
        from_python,
        {"text_encoder": ENCODER, "fairness": fp.DemographicParity()},
        False,
    ),
    "Encoder, `random`": (from_python, {"text_encoder": ENCODER, "strategy": "random"}, False),
    "Encoder, `uncertainty`": (from_python, {"text_encoder": ENCODER, "strategy": "uncertainty"}, False),
    "TF-IDF, `auto`": (from_python, {}, False),
}


def main():
    options = arguments(__doc__, needs_data=True, trials=10)
    warnings.simplefilter("ignore", fp.FairpickNotice)
    data = pl.read_csv(options.data_dir / "isear_emotions.csv.gz")
    lines = []
    for title, (campaign, settings, is_evaluated) in RUNS.items():
        found = np.array([campaign(*split(data, seed), seed, **settings) for seed in range(options.trials)])
        judged = [TARGET, verdict(found.mean() >= TARGET)] if is_evaluated else ["", ""]
        lines.append([title, f"{found.mean():.3f} ± {found.std(ddof=1) / np.sqrt(len(found)):.3f}", *judged])
    note = (
        f"ISEAR (Scherer and Wallbott): {len(data):,} short texts and seven emotions. Means and standard errors over "
        f"{options.trials} splits of the respondents at 60/40, with {BUDGET} labels in rounds of {BATCH}. The encoder "
        f"is `{ENCODER}`, and the text is the only feature unless stated."
    )
    publish("text", f"{table(['Campaign', 'Accuracy', 'Target', ''], lines)}\n{note}")


if __name__ == "__main__":
    main()
