"""Every strategy for classes, and fairlearn's two mitigations, on the same splits and budgets."""

import warnings
from dataclasses import dataclass

from class_tables import PARITY, PROTOCOL, accuracy_and_gap, public_tables, run
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from harness import arguments, publish, table
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.strategies.registry import STRATEGIES


@dataclass
class Fairlearn:
    """A mitigation fitted on a learner's labels, in the shape of a predictor."""

    model: object

    def __call__(self, learner):
        training = learner._training()
        groups = training.pool.groups[training.rows]
        try:
            with warnings.catch_warnings(action="ignore"):
                return Fairlearn(self.model().fit(training.block.dense(), training.labels, sensitive_features=groups))
        except ValueError as error:  # ThresholdOptimizer needs both classes in every group
            raise fp.NotEnoughLabelsError(str(error)) from error

    def predict(self, block, groups):
        reads = {"sensitive_features": groups} if isinstance(self.model, ThresholdOptimizer) else {}
        return self.model.predict(block.dense(), random_state=0, **reads)


def reduction():
    # Its bound is on each group's distance from the overall rate.
    bound = DemographicParity(difference_bound=PARITY.max_gap / 2)
    return ExponentiatedGradient(LogisticRegression(solver="liblinear"), bound)


def thresholds():
    return ThresholdOptimizer(estimator=LogisticRegression(solver="liblinear"), predict_method="predict_proba")


MITIGATIONS = {"ExponentiatedGradient": Fairlearn(reduction), "ThresholdOptimizer": Fairlearn(thresholds)}
FOR_FAIRLEARN = ["random", "uncertainty"]


def column(labelled, budget, options):
    names = list(STRATEGIES["classes"])
    found = run(labelled, options, strategies=names, budget=budget, every_label=True)
    cells = {
        model: {name: accuracy_and_gap(found, name, model) for name in [*names, "every label"]}
        for model in ("constrained", "plain")
    }
    cells["plain"]["majority class"] = accuracy_and_gap(found, "constant")
    is_binary = len(labelled.task.classes) == 2
    if is_binary:
        found = run(labelled, options, strategies=FOR_FAIRLEARN, budget=budget, models=MITIGATIONS)
    cells["fairlearn"] = {
        f"{name}, then {model}": accuracy_and_gap(found, name, model) if is_binary else "two classes only"
        for model in MITIGATIONS
        for name in FOR_FAIRLEARN
    }
    return cells


def main():
    options = arguments(__doc__, needs_data=True, trials=20, seed=0, jobs=-1)
    tables = public_tables(options.data_dir)
    columns = {f"{name} ({budget})": column(data, budget, options) for name, (data, budget) in tables.items()}
    parts = [f"Accuracy / parity gap, with the labels in brackets. {PROTOCOL.format(trials=options.trials)}\n"]
    for part, title in {
        "constrained": "Under `DemographicParity(max_gap=0.03)`",
        "plain": "The plain model from the same labels",
        "fairlearn": "fairlearn on the same budgets; both predict at random, and ThresholdOptimizer reads the group",
    }.items():
        names = next(iter(columns.values()))[part]
        rows = [[name, *(cells[part][name] for cells in columns.values())] for name in names]
        parts.append(f"**{title}**\n\n{table(['Strategy', *columns], rows)}")
    publish("leaderboard", "\n".join(parts))


if __name__ == "__main__":
    main()
