"""The speed of predict on Adult: in memory against scikit-learn's pipeline, and on a CSV file against Polars."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, duration, in_turns, publish, seconds, table, verdict
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fairpick as fp
from fairpick.io.writing import write_table

TARGET = 3
MOST_TIMES_POLARS = 2
COPY = "import sys, polars; polars.read_csv(sys.argv[1]).write_csv(sys.argv[2])"


def on_a_file(model, pool, rows, repeats):
    """Whole processes: the command, and Polars reading and writing the same file."""
    with tempfile.TemporaryDirectory() as folder:
        saved, new, out, copy = (Path(folder, name) for name in ("model.json", "new.csv", "out.csv", "copy.csv"))
        model.save(saved)
        write_table((pool.head(rows - start) for start in range(0, rows, pool.height)), new)
        predict = ["-m", "fairpick", "predict", saved, new, "--out", out, "--force"]
        (ours, our_cpu), (theirs, their_cpu) = in_turns([(predict, None), (["-c", COPY, new, copy], None)], repeats)
    ratio = ours / theirs
    times = [f"{duration(ours)} ({duration(our_cpu)} of CPU)", f"{duration(theirs)} ({duration(their_cpu)} of CPU)"]
    line = [f"{rows:,}", *times, f"{ratio:.1f}×", f"at most {MOST_TIMES_POLARS}×", verdict(ratio <= MOST_TIMES_POLARS)]
    return table(["Rows of CSV", "`fairpick predict`", "Polars, read and write", "Time", "Target", "Result"], [line])


def main():
    options = arguments(__doc__, rows=1_000_000, file_rows=5_000_000, repeats=3)
    warnings.simplefilter("ignore", fp.FairpickNotice)
    adult = fp.datasets.load_adult()
    learner = fp.ActiveLearner(
        adult.pool,
        classes=adult.classes,
        good_outcome=adult.good_outcome,
        sensitive=adult.sensitive,
        fairness=fp.DemographicParity(max_gap=0.05),
        strategy="random",
        budget=300,
    )
    asked, labels = learner.ask(300), adult.labels.to_numpy()
    learner.tell(asked, labels[asked])
    model, pool = learner.model(), pd.DataFrame(adult.pool.to_dict(as_series=False))
    read = [encoding.name for encoding in model.fitted.encoder.encodings]
    numbers = [name for name in read if adult.pool[name].dtype.is_numeric()]
    encode = make_column_transformer(
        (StandardScaler(), numbers), (OneHotEncoder(handle_unknown="ignore"), [n for n in read if n not in numbers])
    )
    peer = make_pipeline(encode, LogisticRegression()).fit(pool.iloc[asked], labels[asked])
    lines = []
    for size, repeats in ((1, 200), (options.rows, 3)):
        rows = pool.iloc[np.random.default_rng(0).integers(len(pool), size=size)]
        ours, theirs = (seconds(partial(each.predict, rows), repeats) for each in (model, peer))
        ratio = theirs / ours
        lines.append(
            [f"{size:,}", duration(ours), duration(theirs), f"{ratio:.1f}×", f"{TARGET}×", verdict(ratio >= TARGET)]
        )
    in_memory = table(["Rows in pandas", "fairpick", "scikit-learn", "Faster", "Target", "Result"], lines)
    publish("predict_speed", f"{in_memory}\n{on_a_file(model, adult.pool, options.file_rows, options.repeats)}")


if __name__ == "__main__":
    main()
