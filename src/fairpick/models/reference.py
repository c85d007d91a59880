"""What a model file keeps for monitoring: summaries of the pool, and the targets as plain numbers."""

from dataclasses import dataclass, field
from typing import Any

from fairpick.data.encoding.profiles import Floats, Profile
from fairpick.data.groups import Grouping
from fairpick.models.decision.rules import DecisionRule


@dataclass(frozen=True, eq=False)
class StoredTarget:
    """A target without its code, so that a user's own is kept too.

    Attributes
    ----------
    text : str
    limits : tuple
        The fields of each ``Bound``.
    needs_labels : bool
    radius, tolerance, stretch
        Of a target on pairs. ``stretch`` is the ``DistanceMetric``'s, and None if the distance is a function.
    rates : dict
        For each measure between groups that the target defines, the fields of each ``GroupRate``.
    """

    text: str
    limits: tuple[tuple[Any, ...], ...]
    needs_labels: bool = False
    radius: float | None = None
    tolerance: float | None = None
    stretch: Floats | None = None
    rates: dict[str, tuple[tuple[int, int | None], ...]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Reference:
    """The pool as far as the encoder's profiles do not describe it, from one row a person.

    Attributes
    ----------
    size : int
        How many people the summaries rest on.
    shares : dict
        By column, the share of each category and then of all others, or of the rows that use each common word.
    projections : dict
        For each column of vectors, its profile along some fixed directions.
    sensitive : tuple of Grouping
        Each sensitive column alone, with only the values that enough people hold.
    score : Profile or tuple of float
        Of a model without scores, the share of each class.
    trained_share : float
        The share of those people whose scores are unlike new rows', since an estimator was trained on them.
    targets : tuple of StoredTarget
    decision : Rate, Costs or None
    blanks : dict
        The share of blanks in each sensitive column. Files of format 2 have none.
    audited : dict
        By name, a few of the audit's figures when the model was made: the estimate and its interval, rounded.
    profiles : dict or None
        For a pool with survey weights, the population's profiles, which take the place of the encoder's.
    """

    size: int
    shares: dict[str, tuple[float, ...]] = field(default_factory=dict)
    projections: dict[str, tuple[Profile, ...]] = field(default_factory=dict)
    sensitive: tuple[Grouping, ...] = ()
    score: Profile | tuple[float, ...] | None = None
    trained_share: float = 0.0
    targets: tuple[StoredTarget, ...] = ()
    decision: DecisionRule | None = None
    blanks: dict[str, float] = field(default_factory=dict)
    audited: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    profiles: dict[str, Profile] | None = None

    @property
    def given(self) -> list[str]:
        """The columns that some target holds equal."""
        return list(dict.fromkeys(name for target in self.targets for *_, given in target.limits for name in given))
