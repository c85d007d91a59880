"""Decision rules, which turn scores into classes."""

from fairpick.models.decision.aims import Aim, MeanCost, Precision
from fairpick.models.decision.rules import DecisionRule
from fairpick.models.decision.thresholds import Rule

__all__ = ["Aim", "DecisionRule", "MeanCost", "Precision", "Rule"]
