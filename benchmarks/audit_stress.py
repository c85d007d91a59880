"""The audit's coverage where the labels themselves are hard: no signal, a long tail, and wrong labels under review."""

import dataclasses
import itertools
import warnings

import numpy as np
import polars as pl
from audit_campaigns import Population
from harness import arguments, publish, table, verdict
from sklearn.metrics import roc_auc_score

import fairpick as fp
from fairpick.datasets.dataset import Dataset
from fairpick.history import Event
from fairpick.project.review import _doubts

ROWS, POOL_ROWS, BATCHES = 10_000, 1500, 3
LEAST_COVERAGE = 0.9


@dataclasses.dataclass
class Case:
    """A share ``at_random`` of the labels is given by a coin, and a review then mends the ``reviewed`` least likely."""

    name: str
    frame: pl.DataFrame
    labels: int = 300
    decision: fp.Rate | None = None
    at_random: float = 0
    reviewed: int = 0

    def __post_init__(self):
        classes = None if self.frame["y"].n_unique() > 2 else [0, 1]
        frame = self.frame.drop("group", "proxy", strict=False)[:ROWS]
        dataset = Dataset(self.name, frame, "y", None, classes, 1 if classes else None)
        self.population = Population(dataset, POOL_ROWS, self.labels, [None])

    def campaign(self, seed):
        (members, pool), rng = self.population.draw_pool(seed), np.random.default_rng([seed, 2])
        truth = self.population.labels[members]
        given = np.where(rng.random(len(truth)) < self.at_random, rng.integers(2, size=len(truth)), truth)
        options = {"fairness": None, "decision": self.decision, "random_state": seed}
        learner = fp.ActiveLearner(pool, **self.population.settings, **options)
        for _ in range(BATCHES):
            rows = learner.ask(-(-self.labels // BATCHES))
            learner.tell(rows, given[rows])
        if self.reviewed:  # the events that a project's review leaves, without the time that its database takes
            rows = [row for row, _ in itertools.islice(_doubts(learner.training_set()), self.reviewed)]
            learner.tell(rows, truth[rows])
            learner.replay(Event("reviewed", row, int(given[row]), note={"before": "told"}) for row in rows)
        return learner

    def truth(self, learner):
        population, predictor = self.population, learner.current_fit()[1].predictor
        predicted, labels = population.predictions(predictor), population.codes
        if population.task.regression:
            return {"rmse": np.sqrt(np.mean((predicted - labels) ** 2))}
        chances = population.everyone.apply(predictor.probabilities, population.everyone.groups)[:, 1]
        return {
            "accuracy": np.mean(predicted == labels),
            "precision": labels[predicted == 1].mean(),
            "auc": roc_auc_score(labels, chances),
        }

    def lines(self, seeds):
        found = {}
        for learner in map(self.campaign, seeds):
            audit = learner.audit()
            for name, truth in self.truth(learner).items():
                if (interval := audit[name]).known:
                    scale = truth if name == "rmse" else 1
                    measured = truth in interval, interval.width / scale, (interval.value - truth) / scale
                    found.setdefault(name, []).append(measured)
        for name, runs in found.items():
            (covered, _, bias), width = np.mean(runs, axis=0), np.median(runs, axis=0)[1]
            figures = f"{covered:.1%}", f"{width:.3f}", f"{bias:+.3f}"
            yield [self.name, name, len(runs), *figures, verdict(covered >= LEAST_COVERAGE)]


def cases(data_dir):
    rng = np.random.default_rng(0)
    x, coin = rng.normal(size=(ROWS, 10)), rng.random(ROWS)

    def made(columns, labels):
        return pl.DataFrame(x[:, :columns]).with_columns(y=labels * 1)

    clear = made(3, x[:, 0] + rng.normal(size=ROWS) / 2 > 0)
    yield Case("No signal, one column, a rate", made(1, coin < 0.5), 100, fp.Rate(0.2))
    yield Case("No signal, ten columns", made(10, coin < 0.4), 100)
    yield Case("A strong model, 60 labels", made(3, x[:, 0] + rng.normal(size=ROWS) / 3 > 0), 60)
    yield Case("Long tail: income", pl.read_csv(data_dir / "messy" / "n_income.csv.gz"))
    yield Case("Long tail: charges", pl.read_csv(data_dir / "suite" / "n_charges.csv.gz"))
    yield Case("Long tail: lognormal wages", made(3, np.exp(0.4 * x[:, 0] + 0.8 * rng.normal(size=ROWS))))
    yield Case("Half by a random labeller, 60 reviewed", clear, at_random=0.5, reviewed=60)
    yield Case("A tenth wrong, 60 reviewed", clear, at_random=0.2, reviewed=60)


def main():
    options = arguments(__doc__, needs_data=True, campaigns=200, first_seed=0)
    warnings.simplefilter("ignore")
    seeds = range(options.first_seed, options.first_seed + options.campaigns)
    lines = [line for case in cases(options.data_dir) for line in case.lines(seeds)]
    header = ["Case", "Figure", "Campaigns", "Coverage", "Median width", "Bias", f"At least {LEAST_COVERAGE:.0%}"]
    publish("audit_stress", f"RMSE's width and bias are shares of its true value.\n\n{table(header, lines)}")


if __name__ == "__main__":
    main()
