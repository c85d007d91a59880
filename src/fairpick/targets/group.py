"""What the group targets share: they differ only in the rates that they compare."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fairpick.data.arguments import number_between
from fairpick.data.groups import count_by_group
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError, NotEnoughLabelsError, notify
from fairpick.metrics import counts
from fairpick.models.additive import fit_additive
from fairpick.models.group_rule import GroupRule, class_beliefs
from fairpick.models.predictors import LinearClassifier, PlainClassifier
from fairpick.models.training import Training, fit_default_classifier
from fairpick.targets.base import Enforced
from fairpick.targets.group_account import NEARLY_CONSTANT, GroupAccount
from fairpick.targets.guarantee import constant_accuracy, require_no_worse_than_constant
from fairpick.targets.outcomes import beliefs_as_new, true_class_chances
from fairpick.targets.search import Rates, Search, Trial
from fairpick.targets.view import View, view_of

DEFAULT_GAP = 0.05
ENOUGH_PEOPLE = 200


@dataclass(frozen=True, kw_only=True)
class GroupTarget:
    """Some rates must be alike in every group."""

    name: ClassVar[str]
    needs_labels: ClassVar[bool]

    max_gap: float | None = DEFAULT_GAP

    def __post_init__(self) -> None:
        if self.ratio is None:
            number_between(self.max_gap, "max_gap", 0, 1)

    @property
    def ratio(self) -> float | None:
        """The least ratio allowed, if the target is one on ratios."""
        return getattr(self, "min_ratio", None)

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        """The predicted classes whose rates are compared, for each true class or for None: among all rows."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def settle(self, pool: Pool, task: Task) -> Self:
        if task.regression:
            raise FairpickError(
                f"{type(self).__name__} is for classes. For regression, use MetricFairness (--fairness metric)."
            )
        if pool.grouping is None:
            raise FairpickError(f"{type(self).__name__} compares groups: name the sensitive column (--sensitive).")
        self.compared(task)
        if self.judged(pool).sum() < 2:
            notify(
                "Fewer than two groups have rows enough to be held to the target, so the model may miss it. "
                "Merge groups, or add rows: they need no labels."
            )
        return self

    @staticmethod
    def judged(pool: Pool) -> NDArray[np.bool_]:
        """For each group, whether it has people enough to be held to the target."""
        sizes = pool.effective_sizes
        is_main = (sizes >= np.sort(sizes)[-2]) & (sizes >= min(30, sizes.sum() / 10))
        return (sizes >= min(ENOUGH_PEOPLE, sizes.sum() / 5)) | is_main

    def search(
        self, training: Training, view: View, plain: PlainClassifier, tie_breaker: LinearClassifier | None = None
    ) -> Search:
        """The problem of meeting the target on ``view``."""
        pool, rates = training.pool, []
        beliefs = class_beliefs(plain, tie_breaker, view.block)
        stakes = true_class_chances(training, view) if self.needs_labels else beliefs
        people = np.minimum(count_by_group(view.groups, pool.n_groups), pool.effective_sizes)
        for true_class, classes in self.compared(training.task).items():
            if true_class is None:
                rates.append(Rates(classes, None, None, people))
            elif len(rows := training.rows[training.labels == true_class]):
                evidence = count_by_group(pool.groups[rows[pool.one_a_person(rows)]], pool.n_groups).astype(float)
                rates.append(Rates(classes, true_class, stakes[true_class], evidence))
        if not rates:
            raise NotEnoughLabelsError(f"The target needs labels of {training.task.good_outcome!r}, and has none yet.")
        as_new = beliefs_as_new(training, view, beliefs, tie_breaker)
        return Search(
            view,
            beliefs,
            as_new,
            rates,
            self.max_gap or 0.0,
            self.ratio or 1.0,
            self.judged(pool),
            people,
            len(view.rows) < len(pool),
        )

    def enforce(self, training: Training) -> Enforced:
        plain, tie_breaker = training.model, None
        if training.estimator is None:
            plain = fit_additive(training)
        elif not isinstance(plain, LinearClassifier):
            tie_breaker = fit_default_classifier(training.block, training.labels, len(training.task.classes))
        view = view_of(training)
        search = self.search(training, view, plain, tie_breaker)
        best = search.best()
        require_no_worse_than_constant(self.describe(), search.beliefs, view.weights, best.decisions)
        rule = GroupRule(plain, tie_breaker, view.membership, best.offsets, best.bias)
        return Enforced(rule, self._account(training, search, best, rule), (view.rows, best.decisions_as_new))

    def _account(self, training: Training, search: Search, best: Trial, rule: GroupRule) -> GroupAccount:
        pool, task, view, judged = training.pool, training.task, search.view, search.judged
        decisions = best.decisions if len(view.rows) == len(pool) else pool.apply(rule.predict, pool.groups)
        table = counts.decision_table(decisions, pool.groups, pool.n_groups, len(task.classes))
        among_judged = np.where(judged[:, None], table, 0)
        names = np.array(pool.grouping.names if pool.grouping else [], object)
        shares = np.bincount(decisions) / len(decisions)
        notes = []
        if shares.max() >= NEARLY_CONSTANT:
            notes.append(
                f"The model is nearly a constant: {shares.max():.1%} of the pool get {task.classes[shares.argmax()]!r}."
            )
        if not judged.all():
            small = zip(names[~judged], pool.effective_sizes[~judged], strict=True)
            unit = "rows" if pool.people is None else "people, in effect"
            listed = ", ".join(f"{name} ({size:,.0f} {unit})" for name, size in small)
            notes.append(f"Too small to judge, so helped where that is cheap but not held to the target: {listed}.")
        if best.excess > 0:
            notes.append(
                "The pool misses the target, but its groups may differ by sampling noise alone, so no accuracy was "
                "spent on closing the gap. "
                f"More {'labels' if self.needs_labels else 'rows'} would tell."
            )
        if self.needs_labels:
            notes.append("This target depends on true labels, which the pool lacks: it is unverified until audited.")
        elif doubt := self._doubt(search.worst_case(best)):
            notes.append(f"The target cannot be assured from this pool: on new rows {doubt}.")
        features = set(pool.encoder.columns) - set(pool.encoder.unused)
        if rule.reads_groups or (pool.grouping and features & set(pool.grouping.columns)):
            notes.append("The model reads the sensitive column, which the law restricts in many uses.")
        elif rule.offsets.any():
            notes.append(
                "The model never reads the sensitive column, but it estimates the group from other columns, "
                "which the law restricts in some uses."
            )
        return GroupAccount(
            labels=len(training.rows),
            target=self.describe(),
            nearly_constant=bool(shares.max() >= NEARLY_CONSTANT),
            notes=tuple(notes),
            pool_gap=search.gap(best.decisions) if self.needs_labels else float(counts.parity_gap(among_judged)),
            plain_gap=search.gap(search.plain.decisions),
            pool_ratio=None if task.good is None else float(counts.parity_ratio(among_judged, task.good)),
            expected_accuracy=best.accuracy,
            accuracy_cost=search.plain.accuracy - best.accuracy,
            constant_accuracy=constant_accuracy(search.beliefs, view.weights),
            small_groups=tuple(names[~judged]),
            needs_audit=self.needs_labels,
        )

    def _doubt(self, worst: float) -> str | None:
        """How new rows may miss the target, in its own units, rounded away from it."""
        if self.ratio is not None and self.ratio < 1:
            return f"the ratio may be as low as {math.floor(100 * worst) / 100:.2f}" if worst < self.ratio else None
        is_missed = round(worst, 3) > (self.max_gap or 0)
        return f"the gap may be as wide as {min(worst, 1):.3f}" if is_missed else None


def good_class(target: Any, task: Task) -> int:
    if task.good is None:
        raise FairpickError(
            f"{target!r} concerns the good outcome. Name it, with good_outcome= or --good-outcome: "
            "the class that a person would want."
        )
    return task.good


def informative_classes(task: Task) -> list[int]:
    """Every class, but of two only the second: the first one's gap is the same."""
    return [1] if len(task.classes) == 2 else list(range(len(task.classes)))
