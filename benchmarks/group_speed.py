"""How long `model()` takes under a group target, on Adult's pool of 27,133 rows with 300 labels."""

import numpy as np
import polars as pl
from harness import arguments, duration, publish, seconds, table, verdict

import fairpick as fp


def main():
    options = arguments(__doc__, repeats=5)
    adult = fp.datasets.load_adult().frame.sample(27_133, seed=0, shuffle=True)
    labels = [*adult["income"][:300], *[None] * (len(adult) - 300)]
    roles = {"classes": ["<=50K", ">50K"], "good_outcome": ">50K", "labels": labels}
    branches = pl.Series(np.random.default_rng(0).integers(25, size=len(adult))).cast(str)
    pool, parity = adult.drop("income").with_columns(branch=adult["sex"] + branches), fp.DemographicParity(max_gap=0.03)
    cases = {
        "Parity": (0.5, {"fairness": parity}),
        "Parity at a rate": (0.5, {"fairness": parity, "decision": fp.Rate(0.25)}),
        "Equal opportunity": (0.5, {"fairness": fp.EqualOpportunity()}),
        "Equalized odds": (0.5, {"fairness": fp.EqualizedOdds()}),
        "Parity among 50 groups": (5, {"fairness": parity, "sensitive": "branch", "drop": ["sex"]}),
    }
    rows = []
    for name, (limit, settings) in cases.items():
        settings = {"sensitive": "sex", "drop": ["branch"], **roles, **settings}
        learners = iter([fp.ActiveLearner(pool, **settings) for _ in range(options.repeats)])
        taken = seconds(lambda fresh=learners: next(fresh).model(), options.repeats)
        rows.append([name, f"under {duration(limit)}", duration(taken), verdict(taken < limit)])
    header = ["Case", "Target", "First `model()`", "Verdict"]
    publish("group_speed", f"On 27,133 rows of Adult, with 300 labels.\n\n{table(header, rows)}")


if __name__ == "__main__":
    main()
