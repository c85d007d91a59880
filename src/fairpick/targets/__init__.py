"""Fairness targets: what each measures, and how it is enforced on the pool."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.targets.base import Target
    from fairpick.targets.metric import MetricFairness
    from fairpick.targets.odds import EqualizedOdds
    from fairpick.targets.opportunity import EqualOpportunity
    from fairpick.targets.parity import DemographicParity

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "base": ["Target"],
        "odds": ["EqualizedOdds"],
        "opportunity": ["EqualOpportunity"],
        "parity": ["DemographicParity"],
        "metric": ["MetricFairness"],
    },
)
__all__ = __dir__()
