"""The time and memory of a FAL query over every candidate, beside the literal loop and scikit-activeml."""

import resource
import statistics
import sys
import time

import numpy as np
from harness import arguments, duration, publish, seconds, table, verdict

import fairpick as fp
from fairpick.metrics.counts import decision_table
from fairpick.metrics.independence import mutual_information

LABELS = 100


class Campaign:
    """A pool of some of a table's rows, and the first labels of a campaign on it."""

    def __init__(self, dataset, size):
        frame = dataset.frame[np.random.default_rng(0).permutation(dataset.frame.height)[:size]]
        self.name, self.labels = dataset.name, frame[dataset.target]
        self.options = {"classes": dataset.classes, "fairness": None, "reserve": 0}
        self.start = fp.ActiveLearner(
            frame.drop(dataset.target), sensitive=dataset.sensitive, strategy="uncertainty", **self.options
        )
        while self.start.spent < LABELS:
            rows = self.start.ask(10)
            self.start.tell(rows, self.labels[rows])

    def query(self, strategy, rounds, estimator=None):
        """The median time of a whole ``ask(1)``, the fit on the latest label included."""
        learner = fp.ActiveLearner(
            self.start.pool, strategy=strategy, estimator=estimator, history=self.start.history, **self.options
        )
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            rows = learner.ask(1)
            times.append(time.perf_counter() - start)
            learner.tell(rows, self.labels[rows])
        return statistics.median(times)

    def scaled(self, score, size):
        """The time of ``score(features, candidates)`` for every candidate, from a sample of ``size``."""
        pool = self.start.pool
        features, free = (
            pool.take(np.arange(len(pool))).dense(),
            np.delete(np.arange(len(pool)), list(self.start.labels)),
        )
        sample = np.random.default_rng(0).choice(free, size, replace=False)
        return seconds(lambda: score(features, sample), 3) * len(free) / size

    def literal(self, measure):
        """Algorithm 3 as printed: for each candidate and class, a fit, predictions on the pool and their measure."""
        from sklearn.linear_model import LogisticRegression

        training = self.start.training_set()

        def score(features, candidates):
            for row in candidates:
                for label in (0, 1):
                    model = LogisticRegression(solver="liblinear")
                    model.fit(features[np.append(training.rows, row)], np.append(training.labels, label))
                    measure(model.predict(features), training.pool.groups)

        return self.scaled(score, 60)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def by_counts(predictions, groups):
    """The same measure at next to no cost, so that the loop is all fits and predictions."""
    return mutual_information(decision_table(predictions, groups, 2, 2))


def beside(value, fal):
    return f"{value:,.0f} s, {value / fal:,.0f}× `fal`" if value > 100 * fal else duration(value)


def main():
    options = arguments(__doc__, needs_data=True)
    adult = fp.datasets.load_adult()
    cases = [
        (Campaign(fp.datasets.load_compas(options.data_dir), 3525), 21, 500, 1000),
        (Campaign(adult, 27_133), 5, 100, 500),
    ]
    ours = [(campaign.query("fal", rounds), peak_megabytes()) for campaign, rounds, _, _ in cases]
    whole, whole_peak = Campaign(adult, adult.frame.height).query("fal", 3), peak_megabytes()

    # Imported only now, so that they do not count in the peaks above.
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import mutual_info_score

    targets, times = [], []
    for (campaign, rounds, least, goal), (fal, peak) in zip(cases, ours, strict=True):
        name, literal = f"{campaign.name}, {len(campaign.start.pool):,} rows", campaign.literal(mutual_info_score)
        fbc, uncertainty = campaign.query("fbc", 41), campaign.query("uncertainty", 41)
        speed_up = literal / fal
        targets += [
            [name, f"FAL at least {least}× the literal loop", f"{speed_up:,.0f}×", verdict(speed_up >= least)],
            [name, f"Goal: {goal:,}×", f"{speed_up:,.0f}×", verdict(speed_up >= goal)],
            [name, "Peak memory of the process under 1 GB", f"{peak:.0f} MB", verdict(peak < 1000)],
            [name, "FBC at most 3× uncertainty", f"{fbc / uncertainty:.1f}×", verdict(fbc <= 3 * uncertainty)],
        ]
        times.append(
            {
                "`fal`": fal,
                "`fal`, with liblinear as the estimator": campaign.query(
                    "fal", rounds, LogisticRegression(solver="liblinear")
                ),
                "`fal-nested`": campaign.query("fal-nested", rounds),
                "`fbc`": fbc,
                "`uncertainty`": uncertainty,
                "Literal loop: liblinear and `mutual_info_score` (scaled)": literal,
                "Literal loop, with the measure from counts (scaled)": campaign.literal(by_counts),
            }
        )
    queries = [[what, *(beside(each[what], each["`fal`"]) for each in times)] for what in times[0]]
    publish(
        "lookahead",
        table(["Pool", "Target", "Measured", ""], targets)
        + "\n"
        + table([f"One query at {LABELS} labels", "COMPAS", "Adult"], queries)
        + "\nEvery candidate is scored. Scaled times are from a sample of the candidates. On all "
        + f"{adult.frame.height:,} rows of Adult a `fal` query takes {duration(whole)}, and the process peaks at "
        + f"{whole_peak:.0f} MB.",
    )


if __name__ == "__main__":
    main()
