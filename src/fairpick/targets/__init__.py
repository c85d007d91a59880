"""Fairness targets: what each measures, and how it is enforced on the pool."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.targets.base import Bound, ConstrainedFit, FairnessTarget, ModelSummary
    from fairpick.targets.classification.summary import DecisionSummary, GroupSummary
    from fairpick.targets.group import DemographicParity, EqualizedOdds, EqualOpportunity, GroupRate, GroupTarget
    from fairpick.targets.individual.summary import MetricSummary
    from fairpick.targets.mean_parity import MeanParity
    from fairpick.targets.metric_fairness import MetricFairness
    from fairpick.targets.regression.summary import JointSummary, MeanSummary

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "base": ["Bound", "ConstrainedFit", "FairnessTarget", "ModelSummary"],
        "classification.summary": ["DecisionSummary", "GroupSummary"],
        "individual.summary": ["MetricSummary"],
        "regression.summary": ["JointSummary", "MeanSummary"],
        "mean_parity": ["MeanParity"],
        "metric_fairness": ["MetricFairness"],
        "group": ["EqualizedOdds", "EqualOpportunity", "DemographicParity", "GroupRate", "GroupTarget"],
    },
)
__all__ = __dir__()
