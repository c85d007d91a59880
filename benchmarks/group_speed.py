"""How long `model()` takes under a group target, on Adult's pool of 27,133 rows with 300 labels."""

from harness import arguments, duration, publish, seconds, table, verdict

import fairpick as fp


def main():
    options = arguments(__doc__, repeats=7)
    adult = fp.datasets.load_adult().frame.sample(27_133, seed=0, shuffle=True)
    labels = [*adult["income"][:300], *[None] * (len(adult) - 300)]
    roles = {"sensitive": "sex", "classes": ["<=50K", ">50K"], "good_outcome": ">50K", "labels": labels}
    rows = []
    for target in (fp.DemographicParity(max_gap=0.03), fp.EqualOpportunity(), fp.EqualizedOdds()):
        learners = [fp.ActiveLearner(adult.drop("income"), fairness=target, **roles) for _ in range(options.repeats)]
        first = seconds(lambda fresh=iter(learners): next(fresh).model(), options.repeats)  # noqa: B008
        for learner in learners:
            learner.tell(300, adult["income"][300])
        later = seconds(lambda used=iter(learners): next(used).model(), options.repeats)  # noqa: B008
        rows.append([f"`{type(target).__name__}`", duration(first), duration(later), verdict(first < 0.2)])
    header = ["Target", "First `model()`, which fits the group model", "After more labels", "Under 0.2 s"]
    publish("group_speed", f"On 27,133 rows of Adult, with 300 labels.\n\n{table(header, rows)}")


if __name__ == "__main__":
    main()
