"""What a model for classes says of itself."""

import math
from dataclasses import dataclass, replace
from typing import Any

from fairpick.models.fitted import ModelSummary


@dataclass(frozen=True, kw_only=True)
class DecisionSummary(ModelSummary):
    """The account of any model for classes.

    Attributes
    ----------
    decision : str
        The decision rule, in plain words.
    shares : tuple of float
        The share of the pool that gets each class, in the order that the classes were given.
    raised_classes : tuple
        The classes that the default rule raised to half their expected share.
    """

    decision: str = "the fewest errors"
    shares: tuple[float, ...] = ()
    raised_classes: tuple[Any, ...] = ()

    def __str__(self) -> str:
        first, *rest = super().__str__().splitlines()
        return "\n".join([first, f"Decision rule: {self.decision}.", *rest])


@dataclass(frozen=True, kw_only=True)
class GroupSummary(DecisionSummary):
    """Figures on the pool, among the groups that are large enough to judge.

    Attributes
    ----------
    pool_gap, plain_gap : float
        The target's gap, for this model and for the plain one. For parity these are facts; where ``needs_audit``,
        they are estimates. NaN if fewer than two groups can be judged.
    expected_gap : float or None
        For parity, the gap that is expected on new rows. A model looks fairer on the rows that it was fitted to.
    pool_ratio : float or None
        The lowest rate of the good outcome over the highest, if there is a good outcome.
    expected_accuracy, accuracy_cost : float
        The accuracy, and how much of it the target took, by the model's own probabilities. Only an audit measures them.
    constant_accuracy : float or None
        The expected accuracy of giving everyone the likeliest class. ``expected_accuracy`` is below it only for the
        sake of a rate, of costs, of ``raised_classes`` or of an estimator's own threshold. None in older model files.
    small_groups : tuple of str
        Groups too small to judge.
    needs_audit : bool
        Whether the target depends on true labels, and so is unverified until audited.
    expected_cost, plain_cost : float or None
        Under unequal costs, a row's expected cost with the target and without.
    expected_precision, plain_precision : float or None
        Under a rate, the expected share of the rows given its class that have it, with the target and without.
    targets : tuple of GroupSummary
        Under several targets, each one's figures. The gaps above are then the first's.
    """

    pool_gap: float
    plain_gap: float
    pool_ratio: float | None
    expected_accuracy: float
    accuracy_cost: float
    small_groups: tuple[str, ...]
    needs_audit: bool
    expected_gap: float | None = None
    constant_accuracy: float | None = None
    expected_cost: float | None = None
    plain_cost: float | None = None
    expected_precision: float | None = None
    plain_precision: float | None = None
    targets: tuple["GroupSummary", ...] = ()

    def __post_init__(self) -> None:
        if math.isnan(self.expected_accuracy):  # what is withheld here is withheld for each target
            parts = [(part, dict.fromkeys(part.from_labels(), math.nan)) for part in self.targets]
            object.__setattr__(self, "targets", tuple(replace(part, **blanks) for part, blanks in parts))  # type: ignore[arg-type]

    def from_labels(self) -> list[str]:
        return [
            "expected_accuracy",
            "accuracy_cost",
            "constant_accuracy",
            *["expected_cost", "plain_cost"] * (self.expected_cost is not None),
            *["expected_precision", "plain_precision"] * (self.expected_precision is not None),
            *["pool_gap", "plain_gap"] * (self.targets or [self])[0].needs_audit,
        ]

    def figures(self) -> list[str]:
        price = f"costs {100 * max(self.accuracy_cost, 0):.1f} points of accuracy"
        if self.expected_cost is not None:
            price = f"takes a row's expected cost from {self.plain_cost:.3g} to {self.expected_cost:.3g}"
        elif self.expected_precision is not None:
            price = f"takes the precision at this rate from {self.plain_precision:.1%} to {self.expected_precision:.1%}"
        cost = [] if math.isnan(self.accuracy_cost) else [f"By the model's own estimate, the target {price}."]
        if self.targets:
            return [f"For {part.target}: t{gap[1:]}" for part in self.targets for gap in part.gap_sentences()] + cost
        return self.gap_sentences() + cost

    def gap_sentences(self) -> list[str]:
        if math.isnan(self.pool_gap):
            return []
        kind = "estimated gap" if self.needs_audit else "gap"
        gap = f"The {kind} on the pool is {self.pool_gap:.3f}; without the target it would be {self.plain_gap:.3f}."
        if self.expected_gap is not None and round(self.expected_gap, 3) > round(self.pool_gap, 3):
            gap += f" The model was fitted to those rows, so on new ones it is expected to be {self.expected_gap:.3f}."
        if self.pool_ratio is not None and not self.needs_audit:
            gap += f" The lowest group's rate of the good outcome is {self.pool_ratio:.2f} of the highest group's."
        return [gap]
