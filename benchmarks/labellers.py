"""A team of three on Adult: who is flagged, and whether the audit still covers after a discard or a review."""

import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from harness import arguments, publish, table, verdict

import fairpick as fp

TEAM, ANSWERS, OVERLAP, BATCH, POOL_ROWS = ("a", "b", "c"), 360, 0.2, 20, 4000
SLIPS = 0.05  # how often an honest labeller gives the wrong class
REVIEWED = 40
LEAST_FOUND, MOST_ACCUSED, LEAST_COVERED = 0.9, 0.05, 0.9


def label(project, truth, rng, at_random):
    while project.remaining:
        for who in rng.permutation(TEAM).tolist():
            rows = project.ask(BATCH, who=who)
            is_wrong = rng.random(len(rows)) < (0.5 if who == at_random else SLIPS)
            project.tell(rows, truth[rows] ^ is_wrong, who=who)


def judged(project, test, slips):
    """The audit's accuracy less that on new rows, against labels with this share of slips; and whether it covers."""
    right = np.mean(project.model().predict(test) == test["y"].to_numpy())
    actual, found = right * (1 - slips) + (1 - right) * slips, project.audit()["accuracy"]
    return found.value - actual, found.low <= actual <= found.high


def campaigns(frame, seed, audit_share):
    """One with a random labeller, who is then discarded, and one with none, which is reviewed."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    frame = frame[rng.permutation(len(frame))]
    pool, test, found = frame[:POOL_ROWS], frame[POOL_ROWS:], {}
    truth = pool["y"].to_numpy()
    options = {"classes": [0, 1], "good_outcome": 1, "sensitive": "group", "fairness": None, "budget": ANSWERS}
    options |= {"overlap": OVERLAP, "audit_share": audit_share, "random_state": seed}
    with tempfile.TemporaryDirectory() as folder:
        for name, at_random in (("mixed", "c"), ("honest", None)):
            project = fp.Project.create(Path(folder, name), pool.drop("y", "proxy", strict=False), **options)
            label(project, truth, rng, at_random)
            found[name] = [project.reliability().labellers[who].flagged for who in TEAM]
            if at_random:
                project.discard(at_random)
                found["discard"] = judged(project, test, SLIPS)
                project.discard(at_random, undo=True)
                for each in project.review(REVIEWED):
                    project.settle(each.row, truth[each.row])
                found["review that leaves the random labeller in use"] = judged(project, test, SLIPS)
                continue
            # The owner at their worst: right on disputes, and taking the model's word on all else.
            for each in project.review(REVIEWED):
                project.settle(each.row, truth[each.row] if each.expected is None else each.expected)
            found["review"] = judged(project, test, SLIPS)
    return found


def main():
    options = arguments(__doc__, needs_data=True, campaigns=100, first_seed=1000, jobs=-1)
    frame = pl.read_csv(options.data_dir / "suite" / "adult.csv.gz")
    shares = np.resize([0, 0, 0.3], options.campaigns)
    runs = joblib.Parallel(options.jobs)(
        joblib.delayed(campaigns)(frame, options.first_seed + i, share) for i, share in enumerate(shares.tolist())
    )
    mixed, honest = (np.array([run[name] for run in runs]) for name in ("mixed", "honest"))
    rows = [
        ["The random labeller is flagged", f"{(x := mixed[:, 2].mean()):.1%}", "≥ 90%", verdict(x >= LEAST_FOUND)],
        ["An honest one beside them", f"{(x := mixed[:, :2].mean()):.1%}", "≤ 5%", verdict(x <= MOST_ACCUSED)],
        ["Anyone in an honest team", f"{(x := honest.any(axis=1).mean()):.1%}", "≤ 5%", verdict(x <= MOST_ACCUSED)],
    ]
    for step in ("discard", "review", "review that leaves the random labeller in use"):
        for kind, chosen in (("left-out", shares == 0), ("held-out", shares > 0)):
            bias, covered = np.array([run[step] for run in runs])[chosen].mean(axis=0)
            what = f"Accuracy is covered after a {step}, {kind} audit ({chosen.sum()} campaigns)"
            rows.append([what, f"{covered:.1%}, bias {bias:+.3f}", "≥ 90%", verdict(covered >= LEAST_COVERED)])
    setting = (
        f"{options.campaigns} simulated campaigns of {ANSWERS} answers, with an overlap of {OVERLAP}. Honest labellers "
        f"slip on {SLIPS:.0%} of rows, and accuracy is against such labels. The review of an honest team accepts "
        f"the model's {REVIEWED} strongest doubts; that of the other gives the true labels."
    )
    publish("labellers", f"{setting}\n\n{table(['', 'Measured', 'Target', ''], rows)}")


if __name__ == "__main__":
    main()
