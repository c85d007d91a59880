"""Simulated campaigns whose truth is known exactly, for the audit's benchmarks.

A table is the whole population. A campaign's pool is drawn from it with replacement, so the pool's rows are independent
new rows, and a model's true figures are those on the whole table, with no sampling error.
"""

import dataclasses
import warnings

import numpy as np
from sklearn.metrics import roc_auc_score

import fairpick as fp
from fairpick.audit.groups import reference_groups
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.history import History
from fairpick.metrics import counts, pairwise
from fairpick.metrics.disparities import standard_disparities
from fairpick.models.conformal import fit_conformal
from fairpick.targets.base import fit
from fairpick.targets.metric_fairness import pair_rule
from fairpick.targets.partition import partition


class Population:
    def __init__(
        self,
        dataset,
        pool_rows,
        training_labels,
        targets,
        reserve=0.2,
        name=None,
        estimator=None,
        rounds=10,
        spoil=None,
        audit_last=False,
    ):
        """``spoil(learner, rows, labels)`` answers audit rows in place of a diligent labeller."""
        self.name, self.pool_rows, self.training_labels = name or dataset.name, pool_rows, training_labels
        self.targets, self.rounds, self.spoil, self.audit_last = targets, rounds, spoil, audit_last
        self.options = {"reserve": reserve, "estimator": estimator}
        self.everyone = Pool.from_table(dataset.pool, sensitive=dataset.sensitive)
        self.settings = {"classes": dataset.classes, "regression": not dataset.classes}
        self.settings["good_outcome"] = dataset.good_outcome
        self.task = Task.define(**self.settings)
        self.labels = dataset.labels.to_numpy()
        self.codes = self.task.encode(self.labels.tolist())

    def draw_rows(self, rng):
        """The population's rows that make a pool, and the person of each if people repeat."""
        return rng.integers(len(self.codes), size=self.pool_rows), None

    def draw_pool(self, seed):
        """Which of the population's rows a pool holds, and the pool."""
        (members, people), everyone = self.draw_rows(np.random.default_rng([seed, 1])), self.everyone
        parts = {"groups": everyone.groups[members], "encoded": everyone.encoded[members], "people": people}
        return members, dataclasses.replace(everyone, **parts, raw=lambda rows: everyone.raw(members[rows]))

    def campaign(self, seed, audit_sizes):
        """A finished learner for each size of audit, in turn. They share the pool and the training labels.

        Audit rows are drawn in every round, as in a project: the first before any model exists. With
        ``audit_last`` they are drawn at the end.
        """
        members, pool = self.draw_pool(seed)
        target = self.targets[seed % len(self.targets)]
        learner = fp.ActiveLearner(pool, **self.settings, fairness=target, **self.options, random_state=seed)
        ledgers = {size: History(len(pool)) for size in audit_sizes}

        def label(n, purpose):
            start, rows = len(learner.event_log.events), learner.ask(n, purpose=purpose)
            answer = self.spoil if self.spoil and purpose == "audit" else type(learner).tell
            answer(learner, rows, self.labels[members[rows]])
            return learner.event_log.events[start:]

        for _ in range(self.rounds):
            for size, learner.event_log in ledgers.items():
                label(0 if self.audit_last else size // self.rounds, "audit")
            events = label(self.training_labels // self.rounds, "train")
            for ledger in list(ledgers.values())[:-1]:
                ledger.extend(events)
        for size, learner.event_log in ledgers.items():
            learner.budget = None
            label(size if self.audit_last else 0, "audit")
            learner.budget = learner.spent
            yield learner

    def predictions(self, predictor):
        return self.everyone.apply(predictor.predict, self.everyone.groups)

    def truth(self, learner):
        """Every figure of the learner's audit on the whole population, by name or by (group, name)."""
        predictor = learner.current_fit()[1].predictor
        predicted = self.predictions(predictor)
        plain = self.predictions(fit(None, learner.training_set())[1].predictor)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            figures = self._of_numbers if self.task.regression else self._of_classes
            return figures(predicted, plain, learner)

    def _by_group(self, rates):
        found = {name: rates(self.everyone.groups == code) for code, name in enumerate(self.everyone.grouping.names)}
        return {(group, name): value for group, figures in found.items() for name, value in figures.items()}

    def _of_classes(self, predicted, plain, learner):
        good, n_classes = self.task.good, len(self.task.classes)
        right, given, deserving = predicted == self.codes, predicted == good, self.codes == good
        table = counts.confusion_table(self.codes, predicted, self.everyone.groups, self.everyone.n_groups, n_classes)
        shown, names = partition(learner.pool), self.everyone.grouping.names
        rows_of = np.bincount(shown.codes(learner.pool.groups) + 1)[1:]
        references = np.isin(names, np.compress(reference_groups(rows_of, shown.sizes), shown.names))
        highest = counts.rates(table.sum(axis=0))[references, good].max()
        table = table[:, np.isin(names, _compared(learner))]
        chances = self.everyone.apply(learner.current_fit()[1].predictor.probabilities, self.everyone.groups)
        ranked = [1] if n_classes == 2 else range(n_classes)

        def rates(rows):
            return {
                "accuracy": right[rows].mean(),
                "auc": np.mean([roc_auc_score(self.codes[rows] == k, chances[rows, k]) for k in ranked]),
                "calibration_error": (chances[rows, good] - deserving[rows]).mean(),
                "selection_rate": given[rows].mean(),
                "true_positive_rate": given[rows & deserving].mean(),
                "false_positive_rate": given[rows & ~deserving].mean(),
                "precision": deserving[rows & given].mean(),
                "impact_ratio": given[rows].mean() / highest,
                **{
                    f"recall of {name}": right[rows & (self.codes == k)].mean()
                    for k, name in enumerate(self.task.classes)
                },
                **{f"predicted {name}": (predicted[rows] == k).mean() for k, name in enumerate(self.task.classes)},
            }

        groups = self._by_group(rates)
        return {
            **rates(np.ones(len(right), bool)),
            **groups,
            "constant_accuracy": np.bincount(self.codes).max() / len(right),
            "accuracy_cost": (plain == self.codes).mean() - right.mean(),
            **{name: each.of(table) for name, each in standard_disparities(n_classes, good).items()},
            "predictive_parity_gap": _spread(groups, learner, "precision"),
            "accuracy_gap": _spread(groups, learner, "accuracy"),
        }

    def _of_numbers(self, predicted, plain, learner):
        errors, n = predicted - self.codes, len(predicted)
        base, constrained = learner.current_fit()
        low, high = fit_conformal(learner.training_set(), base, constrained.predictor).interval(predicted).T

        def rates(rows):
            return {
                "rmse": np.sqrt(np.mean(errors[rows] ** 2)),
                "interval_coverage": ((low <= self.codes) & (self.codes <= high))[rows].mean(),
                "mean_error": errors[rows].mean(),
                "mean_prediction": predicted[rows].mean(),
            }

        groups = self._by_group(rates)
        figures = {
            **rates(np.ones(n, bool)),
            **groups,
            "plain_rmse": np.sqrt(np.mean((plain - self.codes) ** 2)),
            "constant_rmse": self.codes.std(),
            "mean_gap": _spread(groups, learner, "mean_prediction"),
        }
        if (rule := pair_rule(learner.fairness)) is None:
            return figures
        radius, tolerance = rule.resolved_parameters(learner.training_set())
        space = rule.ruler(self.everyone).space(np.arange(n))
        unfair = pairwise.unfair_partners(space, predicted, radius, tolerance).sum()
        return figures | {
            # Two independent rows may be the same one, which makes a close pair but no unfair one.
            "unfair_share": unfair / n**2,
            "unfair_share_of_close": unfair / (pairwise.close_partners(space, radius).sum() + n),
        }


class Repeated(Population):
    """Pools in which a person has ten rows, or with ``uneven`` ten on average.

    They are copies or, given ``alike``, visits: any rows of the table that agree in those columns.
    """

    def __init__(self, dataset, *arguments, uneven=False, alike=None, **options):
        super().__init__(dataset, *arguments, **options)
        self.uneven = uneven
        kinds = np.arange(len(self.codes)) if alike is None else dataset.frame.select(alike).hash_rows().to_numpy()
        self.order = np.argsort(kinds, kind="stable")
        self.first, self.last = (np.searchsorted(kinds[self.order], kinds, side) for side in ("left", "right"))

    def draw_rows(self, rng):
        n = self.pool_rows // 10
        people = np.repeat(np.arange(n, dtype=np.int32), rng.geometric(0.1, n) if self.uneven else 10)
        members = rng.integers(len(self.codes), size=n)[people]
        return self.order[rng.integers(self.first[members], self.last[members])], people


def _compared(learner):
    """The names of the groups that the audit's gaps cover."""
    groups = partition(learner.pool)
    return np.compress(groups.compared, groups.names)


def _spread(groups, learner, wanted):
    compared = _compared(learner)
    return np.ptp([value for (group, name), value in groups.items() if name == wanted and group in compared])


def populations(data_dir):
    both = [fp.DemographicParity(max_gap=0.05), fp.EqualOpportunity(max_gap=0.05)]
    return [
        Population(fp.datasets.load_adult(), 10_000, 300, both),
        Population(fp.datasets.load_adult(), 10_000, 300, both, name="Adult, audited last", audit_last=True),
        Population(fp.datasets.load_compas(data_dir), 3525, 200, both),
        # These pools are so small that the usual fifth of them would not hold 200 audit rows.
        Population(fp.datasets.load_german_credit(), 600, 150, both, reserve=0.4),
        Population(
            fp.datasets.load_insurance(data_dir),
            1000,
            100,
            [fp.MetricFairness(tolerance=t) for t in (1500, 2500)],
            reserve=0.3,
        ),
    ]


def intervals_of(audit):
    """Every interval of an audit, keyed as the truth is."""
    by_group = {(group, name): i for group, found in audit.groups.items() for name, i in found.figures.items()}
    return {**audit, **by_group}
