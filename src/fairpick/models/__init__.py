"""scikit-learn estimators, the additive model and decision rules."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.models.fair_logistic import FairLogisticRegression
    from fairpick.models.metric_fair import MetricFairRegressor

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "fair_logistic": ["FairLogisticRegression"],
        "metric_fair": ["MetricFairRegressor"],
    },
)
__all__ = __dir__()
