"""The group fairness targets. They differ only in the rates that they compare."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from fairpick._validation import check_float
from fairpick.data.groups import count_by_group
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError, NotEnoughLabelsError, TargetUnreachableError, notify
from fairpick.metrics import counts
from fairpick.models.additive import fit_additive
from fairpick.models.predictors import LinearClassifier, ProbabilisticClassifier
from fairpick.models.training import TrainingSet, fit_default_classifier
from fairpick.serialization import storable
from fairpick.targets._group.guarantee import constant_accuracy, require_no_worse_than_constant
from fairpick.targets._group.imputation import impute_label_proba, proba_out_of_sample
from fairpick.targets._group.pool_sample import StratifiedSample, stratified_sample
from fairpick.targets._group.postprocessor import GroupPostprocessor, decision_proba
from fairpick.targets._group.solver import Iterate, LagrangianSolver, Rates
from fairpick.targets._group.summary import NEARLY_CONSTANT, GroupSummary
from fairpick.targets.base import Bound, ConstrainedFit, FairnessTarget, fit

DEFAULT_GAP = 0.05
_ROUGH_ROWS, _ROUGH_STEPS = 3000, 15

_TRADEOFF_GAPS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 1.0)
_TRADEOFF_RATIOS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.3, 0.01)
_TRADEOFF_COLUMNS = ("pool_gap", "pool_ratio", "expected_accuracy", "accuracy_cost", "nearly_constant")


@dataclass(frozen=True, kw_only=True)
class GroupTarget(FairnessTarget):
    """Some rates must be alike in every group."""

    metric: ClassVar[str]

    max_gap: float | None = DEFAULT_GAP

    def __post_init__(self) -> None:
        if self.ratio is None:
            check_float(self.max_gap, "max_gap", 0, 1)

    @property
    def ratio(self) -> float | None:
        """The least ratio allowed, if the target is one on ratios."""
        return getattr(self, "min_ratio", None)

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        """The predicted classes whose rates are compared, for each true class or for None: among all rows."""
        raise NotImplementedError

    def validate(self, pool: Pool, task: Task) -> Self:
        if task.regression:
            raise FairpickError(
                f"{type(self).__name__} is for classes. For regression, use MetricFairness (--fairness metric)."
            )
        if pool.grouping is None:
            raise FairpickError(f"{type(self).__name__} compares groups: name the sensitive column (--sensitive).")
        self.compared(task)
        if self.evaluated_groups(pool).sum() < 2:
            notify(
                "Fewer than two groups have rows enough to be held to the target, so the model may miss it. "
                "Merge groups, or add rows: they need no labels."
            )
        return self

    def bounds(self) -> Sequence[Bound]:
        if self.ratio is not None:
            return [Bound("demographic_parity_ratio", self.ratio, is_floor=True)]
        return [Bound(self.metric, self.max_gap or 0.0)]

    def search(
        self,
        training: TrainingSet,
        view: StratifiedSample,
        plain: ProbabilisticClassifier,
        tie_breaker: LinearClassifier | None = None,
    ) -> LagrangianSolver:
        """The problem of meeting the target on ``view``."""
        pool, rates = training.pool, []
        proba = decision_proba(plain, tie_breaker, view.block)
        stakes = impute_label_proba(training, view) if self.needs_labels else proba
        people = np.minimum(count_by_group(view.groups, pool.n_groups), pool.effective_sizes)
        for true_class, classes in self.compared(training.task).items():
            if true_class is None:
                rates.append(Rates(classes, None, None, people))
            elif len(rows := training.rows[training.labels == true_class]):
                evidence = count_by_group(pool.groups[rows[pool.one_a_person(rows)]], pool.n_groups).astype(float)
                rates.append(Rates(classes, true_class, stakes[true_class], evidence))
        if not rates:
            raise NotEnoughLabelsError(f"The target needs labels of {training.task.good_outcome!r}, and has none yet.")
        out_of_sample = proba_out_of_sample(training, view, proba, tie_breaker)
        return LagrangianSolver(
            view,
            proba,
            out_of_sample,
            rates,
            self.max_gap or 0.0,
            self.ratio or 1.0,
            self.evaluated_groups(pool),
            people,
            len(view.rows) < len(pool),
        )

    def enforce(self, training: TrainingSet, model: ProbabilisticClassifier) -> ConstrainedFit:
        plain, tie_breaker = model, None
        if training.estimator is None:
            plain = fit_additive(training)
        elif not isinstance(plain, LinearClassifier):
            tie_breaker = fit_default_classifier(training.block, training.labels, len(training.task.classes))
        view = stratified_sample(training)
        search = self.search(training, view, plain, tie_breaker)
        best = search.best()
        require_no_worse_than_constant(self.describe(), search.proba, view.weights, best.decisions)
        rule = GroupPostprocessor(plain, tie_breaker, view.membership, best.offsets, best.bias)
        return ConstrainedFit(
            rule, self._account(training, search, best, rule), (view.rows, best.decisions_out_of_sample)
        )

    def _account(
        self, training: TrainingSet, search: LagrangianSolver, best: Iterate, rule: GroupPostprocessor
    ) -> GroupSummary:
        pool, task, view, evaluated = training.pool, training.task, search.view, search.evaluated
        decisions = best.decisions if len(view.rows) == len(pool) else pool.apply(rule.predict, pool.groups)
        table = counts.decision_table(decisions, pool.groups, pool.n_groups, len(task.classes))
        among_evaluated = np.where(evaluated[:, None], table, 0)
        names = np.array(pool.grouping.names if pool.grouping else [], object)
        shares = np.bincount(decisions) / len(decisions)
        notes = []
        if shares.max() >= NEARLY_CONSTANT:
            notes.append(
                f"The model is nearly a constant: {shares.max():.1%} of the pool get {task.classes[shares.argmax()]!r}."
            )
        if not evaluated.all():
            small = zip(names[~evaluated], pool.effective_sizes[~evaluated], strict=True)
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
        return GroupSummary(
            labels=len(training.rows),
            target=self.describe(),
            nearly_constant=bool(shares.max() >= NEARLY_CONSTANT),
            notes=tuple(notes),
            pool_gap=search.gap(best.decisions) if self.needs_labels else float(counts.parity_gap(among_evaluated)),
            plain_gap=search.gap(search.plain.decisions),
            pool_ratio=None if task.good is None else float(counts.parity_ratio(among_evaluated, task.good)),
            expected_accuracy=best.accuracy,
            accuracy_cost=search.plain.accuracy - best.accuracy,
            constant_accuracy=constant_accuracy(search.proba, view.weights),
            small_groups=tuple(names[~evaluated]),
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


@storable("parity")
@dataclass(frozen=True, kw_only=True)
class DemographicParity(GroupTarget):
    """Groups get each decision at nearly the same rate. It needs no labels to check.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed between two groups' rates of any class.
    min_ratio : float
        Instead of a gap: the least that one group's rate of the good outcome may be, over another's.
    """

    metric = "demographic_parity_gap"

    max_gap: float | None = None
    min_ratio: float | None = None

    def __post_init__(self) -> None:
        if self.min_ratio is not None:
            if self.max_gap is not None:
                raise FairpickError("Give max_gap or min_ratio, not both.")
            check_float(self.min_ratio, "min_ratio", 0, 1, open_ends="low")
        elif self.max_gap is None:
            object.__setattr__(self, "max_gap", DEFAULT_GAP)
        super().__post_init__()

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return {None: informative_classes(task) if self.min_ratio is None else [good_class(self, task)]}

    def describe(self) -> str:
        if self.min_ratio is None:
            return f"demographic parity, with groups' rates of each decision at most {self.max_gap:g} apart"
        return (
            f"demographic parity, with each group's rate of the good outcome at least {self.min_ratio:g} of any other's"
        )


@storable("equal opportunity")
@dataclass(frozen=True, kw_only=True)
class EqualOpportunity(GroupTarget):
    """People who deserve the good outcome get it at nearly the same rate in every group.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed between two groups' true-positive rates.
    """

    metric = "equal_opportunity_gap"
    needs_labels = True

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return {good_class(self, task): [good_class(self, task)]}

    def describe(self) -> str:
        return f"equal opportunity, with groups' true-positive rates at most {self.max_gap:g} apart"


@storable("equalized odds")
@dataclass(frozen=True, kw_only=True)
class EqualizedOdds(GroupTarget):
    """Among the people of each true class, every group gets each decision at nearly the same rate.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed: for two classes, in true-positive and in false-positive rates.
    """

    metric = "equalized_odds_gap"
    needs_labels = True

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return dict.fromkeys(range(len(task.classes)), informative_classes(task))

    def describe(self) -> str:
        return f"equalized odds, with groups' error rates in each true class at most {self.max_gap:g} apart"


def rough_offsets(target: FairnessTarget | None, training: TrainingSet, model: ProbabilisticClassifier) -> Any:
    """A small sample of the pool, and roughly the offsets that a group target will add; None for any other target."""
    if not isinstance(target, GroupTarget):
        return None
    view = stratified_sample(training, _ROUGH_ROWS)
    offsets = target.search(training, view, model).solve(_ROUGH_STEPS).offsets
    return (view, offsets) if offsets.any() else None


def compared_error_rates(target: FairnessTarget | None, task: Task) -> dict[int | None, list[int]]:
    """For each true class, the predicted classes whose rates a target compares; empty unless it needs labels."""
    return target.compared(task) if isinstance(target, GroupTarget) and target.needs_labels else {}


def nearby_limits(target: FairnessTarget | None) -> list[float]:
    """A group target's own limit among some usual ones, for :func:`tradeoff`; empty for any other target."""
    if not isinstance(target, GroupTarget):
        return []
    (bound,) = target.bounds()
    return sorted({bound.limit, *((0.5, 0.7, 0.8, 0.9) if bound.is_floor else (0.02, 0.05, 0.1, 0.2))})


def tradeoff(training: TrainingSet, target: FairnessTarget | None, limits: Iterable[float] | None) -> pl.DataFrame:
    """One row for each limit that can be met on the pool. With no target, the curve is that of parity."""
    target = target or DemographicParity()
    if training.task.regression or not isinstance(target, GroupTarget):
        raise FairpickError("The trade-off curve is for classes under a group target.")
    target.validate(training.pool, training.task)
    option, usual = ("max_gap", _TRADEOFF_GAPS) if target.ratio is None else ("min_ratio", _TRADEOFF_RATIOS)
    points = []
    for limit in usual if limits is None else limits if isinstance(limits, Iterable) else [limits]:
        try:
            account = fit(dataclasses.replace(target, **{option: limit}), training)[1].account
        except TargetUnreachableError:
            continue
        points.append({option: float(limit), **{name: getattr(account, name) for name in _TRADEOFF_COLUMNS}})
    return pl.DataFrame(points, schema=[option, *_TRADEOFF_COLUMNS])
