"""Pick which rows to label, and get a model that meets a fairness target on new rows."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick import datasets, metrics, models, strategies, targets
    from fairpick.auditor import Auditor
    from fairpick.errors import FairpickError, FairpickNotice, NotEnoughLabelsError, TargetUnreachableError
    from fairpick.estimators import ScorecardClassifier, ScorecardRegressor
    from fairpick.learner import ActiveLearner
    from fairpick.model import Classifier, Regressor, load_model
    from fairpick.models.decision.rules import Costs, Rate
    from fairpick.project.project import Project
    from fairpick.questions.improvement import Improvement
    from fairpick.questions.means import Gap, Mean
    from fairpick.targets import DemographicParity, EqualizedOdds, EqualOpportunity, MeanParity, MetricFairness
    from fairpick.workflows.plan import plan
    from fairpick.workflows.report import write_report
    from fairpick.workflows.simulate import simulate

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "datasets": [],
        "metrics": [],
        "models": [],
        "strategies": [],
        "auditor": ["Auditor"],
        "errors": ["FairpickError", "FairpickNotice", "NotEnoughLabelsError", "TargetUnreachableError"],
        "estimators": ["ScorecardClassifier", "ScorecardRegressor"],
        "learner": ["ActiveLearner"],
        "model": ["Classifier", "Regressor", "load_model"],
        "models.decision.rules": ["Costs", "Rate"],
        "project.project": ["Project"],
        "questions.improvement": ["Improvement"],
        "questions.means": ["Gap", "Mean"],
        "targets": [
            "targets",
            "DemographicParity",
            "EqualizedOdds",
            "EqualOpportunity",
            "MeanParity",
            "MetricFairness",
        ],
        "workflows.plan": ["plan"],
        "workflows.report": ["write_report"],
        "workflows.simulate": ["simulate"],
    },
)
__all__ = __dir__()
