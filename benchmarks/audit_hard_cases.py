"""The audit's coverage on many groups, three classes, a forest, tiny batches, skipped errors, and repeated people."""

import dataclasses

from audit_campaigns import Population, Repeated
from audit_holdout import COVERAGE_HEADER, coverage_line, measure
from harness import arguments, publish, table
from sklearn.ensemble import RandomForestClassifier

import fairpick as fp
from fairpick.datasets.dataset import Dataset
from fairpick.io.reading import read_table


def skip_some_errors(learner, rows, labels):
    """Give up on half of the rows that the current plain model gets wrong."""
    learner.tell(rows, labels)
    if len(set(learner.training_set().labels)) > 1:
        wrong = learner.training_set().model.predict(learner.pool.take(rows)) != learner.task.encode(labels.tolist())
        learner.skip(rows[wrong & (rows % 2 == 0)])


def harder_populations(data_dir):
    adult, compas, parity = fp.datasets.load_adult(), fp.datasets.load_compas(data_dir), [fp.DemographicParity()]
    choices = read_table(data_dir / "contraceptive_method_choice.csv")
    three = Dataset("Three classes (contraceptive choice)", choices, "method", ["wife_religion"], [1, 2, 3], 2)
    forest = RandomForestClassifier(15)
    return [
        Population(dataclasses.replace(adult, sensitive=["sex", "race"]), 5000, 200, [None], name="Adult, sex × race"),
        Population(three, 1200, 200, parity),
        Population(compas, 1500, 150, [None], name="COMPAS, random forest", estimator=forest, rounds=2),
        Population(compas, 1500, 120, parity, name="COMPAS, 40 small batches", rounds=40),
        Population(compas, 1500, 150, parity, name="COMPAS, errors skipped", spoil=skip_some_errors),
        *repeated_people(adult),
    ]


def repeated_people(adult):
    campaign = (adult, 4000, 200, [fp.DemographicParity()])
    alike = ["sex", "income", "education-num", "marital-status", "occupation"]
    return [
        Repeated(*campaign, name="Adult, 400 people ten times each"),
        Repeated(*campaign, name="Adult, 400 people, uneven copies", uneven=True),
        Repeated(*campaign, name="Adult, 400 people, visits that differ", uneven=True, alike=alike),
    ]


def main():
    options = arguments(__doc__, needs_data=True, campaigns=100)
    lines = [
        coverage_line(population, size, found)[: len(COVERAGE_HEADER)]
        for population in harder_populations(options.data_dir)
        for size, found in measure(population, range(options.campaigns)).items()
    ]
    opening = f"{options.campaigns} campaigns a line. By chance alone, the lowest of many lies well below the mean."
    publish("audit_hard_cases", f"{opening}\n\n{table(COVERAGE_HEADER, lines)}")


if __name__ == "__main__":
    main()
