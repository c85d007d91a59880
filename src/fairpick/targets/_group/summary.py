"""What a model under a group target says of itself."""

import math
from dataclasses import dataclass

from fairpick.models.fitted import ModelSummary
from fairpick.serialization import storable

NEARLY_CONSTANT = 0.95  # of the pool gets one class


@storable("group summary")
@dataclass(frozen=True, kw_only=True)
class GroupSummary(ModelSummary):
    """Figures on the pool, among the groups that are large enough to judge.

    Attributes
    ----------
    pool_gap, plain_gap : float
        The target's gap, for this model and for the plain one. For parity these are facts; where ``needs_audit``,
        they are estimates. NaN if fewer than two groups can be judged.
    pool_ratio : float or None
        The lowest rate of the good outcome over the highest, if there is a good outcome.
    expected_accuracy, accuracy_cost : float
        The accuracy, and how much of it the target took, by the model's own probabilities. Only an audit measures them.
    constant_accuracy : float or None
        The expected accuracy of giving everyone the likeliest class, which ``expected_accuracy`` is never below.
        None in a model saved before this was guaranteed.
    small_groups : tuple of str
        Groups too small to judge.
    needs_audit : bool
        Whether the target depends on true labels, and so is unverified until audited.
    """

    pool_gap: float
    plain_gap: float
    pool_ratio: float | None
    expected_accuracy: float
    accuracy_cost: float
    small_groups: tuple[str, ...]
    needs_audit: bool
    constant_accuracy: float | None = None

    def from_labels(self) -> list[str]:
        return [
            "expected_accuracy",
            "accuracy_cost",
            "constant_accuracy",
            *["pool_gap", "plain_gap"] * self.needs_audit,
        ]

    def figures(self) -> list[str]:
        cost = [f"By the model's own estimate, the target costs {100 * self.accuracy_cost:.1f} points of accuracy."]
        if math.isnan(self.accuracy_cost):
            cost = []
        if math.isnan(self.pool_gap):
            return cost
        kind = "estimated gap" if self.needs_audit else "gap"
        gap = f"The {kind} on the pool is {self.pool_gap:.3f}; without the target it would be {self.plain_gap:.3f}."
        if self.pool_ratio is not None and not self.needs_audit:
            gap += f" The ratio of good outcomes is {self.pool_ratio:.2f}."
        return [gap, *cost]
