"""How much faster predict is than scikit-learn's scaler, one-hot encoder and logistic regression, on Adult."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, duration, publish, seconds, table, verdict
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fairpick as fp

TARGET = 3


def main():
    options = arguments(__doc__, rows=1_000_000)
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
    publish("predict_speed", table(["Rows in pandas", "fairpick", "scikit-learn", "Faster", "Target", "Result"], lines))


if __name__ == "__main__":
    main()
