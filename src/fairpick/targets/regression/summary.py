"""The account of a regression model under mean parity, or under several targets."""

from dataclasses import dataclass

from fairpick.formatting import rounded
from fairpick.models.fitted import ModelSummary
from fairpick.targets.individual.summary import cost_sentence
from fairpick.targets.partition import over_phrase


@dataclass(frozen=True, kw_only=True)
class MeanSummary(ModelSummary):
    """The account of a model under :class:`fairpick.MeanParity`. Its numbers are in the label's unit.

    Attributes
    ----------
    pool_gap, plain_gap : float
        The widest difference between two groups' mean predictions on the pool, and that without a target.
    expected_gap, worst_gap : float
        The gap among all people like the pool's: as expected, and at worst but for one time in twenty.
    is_assured : bool
        Whether that gap is within the limit with a chance of 85% or more.
    spread, plain_spread, label_spread : float
        The standard deviation of this model's predictions, of the plain model's, and of the labels.
    shift : float
        How far the targets moved the predictions (root mean square).
    small_groups : tuple of str
        Those with too few people to be held to the target.
    """

    pool_gap: float
    plain_gap: float
    expected_gap: float
    worst_gap: float
    is_assured: bool
    spread: float
    plain_spread: float
    label_spread: float
    shift: float
    over: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    small_groups: tuple[str, ...] = ()

    def figures(self) -> list[str]:
        return [
            f"On the pool, groups' mean predictions{over_phrase(self.over, self.given)} are "
            f"about {rounded(self.pool_gap, 2)} apart; "
            f"without the target, {rounded(self.plain_gap, 2)}. "
            f"Among new people, expect {rounded(self.expected_gap, 2)}.",
            cost_sentence(self.shift, self.label_spread) if self.shift else "The target did not change the model.",
        ]


@dataclass(frozen=True, kw_only=True)
class JointSummary(ModelSummary):
    """The account of a regression model under several targets; ``targets`` holds each one's."""

    targets: tuple[ModelSummary, ...]

    @classmethod
    def of(cls, parts: list[ModelSummary]) -> ModelSummary:
        """The targets' accounts as one. A single account is returned as it is."""
        if len(parts) == 1:
            return parts[0]
        # The parts describe one model, so all that list its changed effects list the same.
        changed = next((part for part in parts if part.reversed_effects or part.added_effects), parts[0])
        return cls(
            reversed_effects=changed.reversed_effects,
            partly_reversed=changed.partly_reversed,
            added_effects=changed.added_effects,
            labels=parts[0].labels,
            target="; and ".join(part.target for part in parts),
            nearly_constant=any(part.nearly_constant for part in parts),
            notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
            targets=tuple(parts),
        )

    def figures(self) -> list[str]:
        return list(dict.fromkeys(sentence for part in self.targets for sentence in part.figures()))
