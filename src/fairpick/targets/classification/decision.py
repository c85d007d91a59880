"""Fixing the decision rule on the pool, in the scorecard's intercept, and saying what it did."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.errors import NotEnoughLabelsError
from fairpick.models.decision.thresholds import Rule, as_outputs, class_scores, decide
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.scorecard import Scorecard
from fairpick.models.scored import ScoredClassifier
from fairpick.models.training import TrainingSet
from fairpick.targets.classification.summary import DecisionSummary
from fairpick.targets.refitting.adjustment import Adjustment
from fairpick.targets.refitting.pool_sample import stratified_sample


def with_rule(training: TrainingSet, model: Any) -> tuple[ScoredClassifier, DecisionSummary]:
    """The model under its decision rule, with no target."""
    sample, platt = stratified_sample(training), training.calibration
    weights, scores = sample.weights, platt(model.scores(sample.block))
    rule = rule_of(training, model, scores, weights)
    bias = np.log(rule.costs)[:, None]
    fields = {"scorecard": Scorecard(platt.bias, ()), "base": model, "gain": platt.slope}
    if training.estimator is None:
        adjustment = Adjustment.of(training, model).reduced()
        fields = adjustment.fields(adjustment.start)
        scores = fields["scorecard"].scores(sample.block)
    elif rule.has_cap or rule.shift(class_scores(scores) + bias, weights).any():
        adjustment = Adjustment.of(training, model)  # an estimator may tie rows, or have memorised some
        fields, scores = adjustment.fields(adjustment.start), adjustment.design @ adjustment.start
    shift = rule.shift(class_scores(scores) + bias, weights)
    decisions = decide(class_scores(scores) + bias + shift[:, None])
    account = decision_summary(
        training, np.bincount(decisions, weights, len(bias)), (shift > 0) & (rule.low < rule.high)
    )
    return classifier(fields, bias[:, 0] + shift), account


def rule_of(training: TrainingSet, model: Any, scores: Floats, weights: Floats) -> Rule:
    """The campaign's decision rule, for this model's calibrated scores on the pool."""
    task, platt = training.task, training.calibration
    is_seen = np.bincount(training.labels, minlength=len(task.classes)) > 0
    # An estimator's own threshold is a ratio of costs (Elkan, 2001).
    own_costs = np.exp(-class_scores(np.broadcast_to(platt.bias, scores[:1].shape))[:, 0])
    prevalence = is_seen * (weights @ to_probabilities((scores - platt.bias) / platt.slope))
    decides_itself = getattr(model, "decides_itself", False)
    rule = training.decision.fitted_threshold(task, own_costs, None if decides_itself else prevalence)
    for code in np.flatnonzero((rule.low > 0) & ~is_seen):
        raise NotEnoughLabelsError(
            f"The decision rule gives {task.classes[code]!r} to a share of the rows, but no row has that label yet. "
            "Label more rows."
        )
    return rule


def classifier(fields: dict[str, Any], bias: Floats, calibration: Floats | None = None) -> ScoredClassifier:
    """The predictor of a ``Scored``'s fields, with a bias for each class. Its probabilities are those without it."""
    bias = as_outputs(bias)
    if calibration is None and (bias.any() or fields.get("base") is not None):
        calibration = np.eye(len(bias) + 1, len(bias))
    if calibration is not None:
        calibration = np.vstack([calibration[:-1], calibration[-1] - bias @ calibration[:-1]])
    scorecard = replace(fields["scorecard"], intercept=fields["scorecard"].intercept + bias)
    return ScoredClassifier(**fields | {"scorecard": scorecard}, calibration=calibration)


def decision_summary(training: TrainingSet, shares: NDArray[Any], is_raised: NDArray[np.bool_]) -> DecisionSummary:
    """The account of a model that gives the classes to these ``shares`` of the pool."""
    classes, decision = training.task.classes, training.decision
    rule, raised = decision.threshold(training.task), np.flatnonzero(is_raised).tolist()
    notes = [decision.describe_raised(classes[code], shares[code]) for code in raised]
    for code in rule.missed_rates(shares, stratified_sample(training).weights.max()):
        notes.append(
            f"The rate could not be met, because many rows tie on one score: {shares[code]:.1%} of the pool get "
            f"{classes[code]!r}, not {rule.low[code]:.1%}. More columns would tell those rows apart."
        )
    if is_constant := rule.is_nearly_constant(shares):
        notes.append(
            f"The model is nearly a constant: {shares.max():.1%} of the pool get {classes[shares.argmax()]!r}."
        )
    return DecisionSummary(
        labels=len(training.rows),
        nearly_constant=is_constant,
        notes=tuple(notes),
        decision=decision.describe(),
        shares=tuple(shares.tolist()),
        raised_classes=tuple(classes[code] for code in raised),
    )
