"""What a metric-fair model says of itself."""

from dataclasses import dataclass, replace

from fairpick.formatting import rounded, share
from fairpick.models.fitted import ModelSummary
from fairpick.targets.individual.solver import FEWEST_PAIRS

NEARLY_CONSTANT = 0.1  # the predictions' standard deviation over the labels': they then explain 1% of the variance


@dataclass(frozen=True, kw_only=True)
class MetricSummary(ModelSummary):
    """The account of a model under :class:`fairpick.MetricFairness`.

    Attributes
    ----------
    radius, tolerance, max_share : float
        The numbers that were enforced.
    tolerance_is_derived : bool
        Whether the tolerance came from the labels, and so moves with them.
    rows_checked, pool_rows : int
        On a large pool, the figures are those of a random sample.
    close_share : float
        The share of pairs that lie within the radius and are not copies of each other.
    pool_share, plain_share : float
        The unfair share of all pairs, for this model and for the one without a target.
    spread, plain_spread, label_spread : float
        The standard deviation of this model's predictions, of the plain model's, and of the labels.
    shift : float
        How far the target moved the predictions (root mean square).
    """

    radius: float
    tolerance: float
    max_share: float
    tolerance_is_derived: bool
    rows_checked: int
    pool_rows: int
    close_share: float
    pool_share: float
    plain_share: float
    spread: float
    plain_spread: float
    label_spread: float
    shift: float

    @property
    def any_model_passes(self) -> bool:
        """Whether so few pairs are close that the target asks nothing."""
        return self.close_share <= self.max_share

    def figures(self) -> list[str]:
        where = "the pool" if self.rows_checked == self.pool_rows else f"{self.rows_checked:,} random rows of the pool"
        return [
            f"Two rows count as similar within a distance of {self.radius:g}, which holds for "
            f"{share(self.close_share)} of pairs. Their predictions should differ by at most "
            f"{rounded(self.tolerance)}.",
            f"On {where}, {share(self.pool_share)} of all pairs break that rule; "
            f"without the target, {share(self.plain_share)} would.",
            cost_sentence(self.shift, self.label_spread)
            if self.shift
            else "The model met the target without any adjustment.",
        ]

    def with_notes(self) -> "MetricSummary":
        """The account with the warnings that its figures call for."""
        notes = []
        is_flat = self.spread <= NEARLY_CONSTANT * self.label_spread
        if is_flat and self.spread < self.plain_spread / 2:
            notes.append(
                "Only a nearly constant model meets this target: it gives everyone almost the same prediction. "
                "Raise the tolerance or max_share, or lower the radius."
            )
        elif is_flat:
            notes.append("The model is nearly constant, with or without the target: the labels show no pattern yet.")
        if self.any_model_passes:
            notes.append(
                f"The radius is so small that any model would pass: only {share(self.close_share)} of pairs lie "
                f"within it, and {share(self.max_share)} may be unfair. Raise the radius or lower max_share."
            )
        if self.max_share * self.rows_checked**2 / 2 < FEWEST_PAIRS:
            notes.append(
                f"{self.rows_checked:,} rows are too few to confirm a share as small as {share(self.max_share)}: other "
                "rows may hold a few more unfair pairs."
            )
        if self.tolerance_is_derived:
            notes.append(
                f"The tolerance was derived from the spread of these {self.labels:,} labels, and moves as more arrive. "
                "Name a tolerance to fix it."
            )
        return replace(self, nearly_constant=is_flat, notes=(*self.notes, *notes))


def cost_sentence(shift: float, label_spread: float) -> str:
    return (
        f"Meeting the target moved a typical prediction by {rounded(shift, 2)}; "
        f"the labels' standard deviation is {rounded(label_spread, 2)}."
    )
