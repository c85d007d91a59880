"""Fixing the decision rule on the pool, in the scorecard's intercept, and saying what it did."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.errors import NotEnoughLabelsError
from fairpick.models.decision.rules import Costs, Rate
from fairpick.models.decision.thresholds import Rule, as_outputs, class_scores, decide
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.scorecard import Scorecard
from fairpick.models.scored import ScorecardClassifier
from fairpick.models.training import TrainingSet
from fairpick.targets.classification.summary import NEARLY_CONSTANT, DecisionSummary
from fairpick.targets.refitting.adjustment import Adjustment
from fairpick.targets.refitting.pool_sample import stratified_sample

_OFF_RATE = 0.1  # of a rate, or of its complement: a smaller miss, or one of a row, is not remarked on


def with_rule(training: TrainingSet, model: Any) -> tuple[ScorecardClassifier, DecisionSummary]:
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
    elif isinstance(training.decision, Rate) or rule.shift(class_scores(scores) + bias, weights).any():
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
    classes, decision = training.task.classes, training.decision
    is_seen = np.bincount(training.labels, minlength=len(classes)) > 0
    if isinstance(decision, Rate):
        if not is_seen[of := classes.index(decision.of)]:
            raise NotEnoughLabelsError(f"The rate is of {decision.of!r}, and no label so far is. Label more rows.")
        return Rule.at_rate(decision.share, of, len(classes))
    if isinstance(decision, Costs):
        return Rule.least_cost(decision.by_code(training.task))
    # An estimator keeps its own threshold, which is a ratio of costs (Elkan, 2001).
    platt = training.calibration
    costs = np.exp(-class_scores(np.broadcast_to(platt.bias, scores[:1].shape))[:, 0])
    if getattr(model, "decides_itself", False):
        return Rule.least_cost(costs)
    expected_shares = weights @ to_probabilities((scores - platt.bias) / platt.slope)
    return replace(Rule.fewest_errors(expected_shares * is_seen), costs=costs)


def classifier(fields: dict[str, Any], bias: Floats, calibration: Floats | None = None) -> ScorecardClassifier:
    """The predictor of a ``Scored``'s fields, with a bias for each class. Its probabilities are those without it."""
    bias = as_outputs(bias)
    if calibration is None and (bias.any() or fields.get("base") is not None):
        calibration = np.eye(len(bias) + 1, len(bias))
    if calibration is not None:
        calibration = np.vstack([calibration[:-1], calibration[-1] - bias @ calibration[:-1]])
    scorecard = replace(fields["scorecard"], intercept=fields["scorecard"].intercept + bias)
    return ScorecardClassifier(**fields | {"scorecard": scorecard}, calibration=calibration)


def decision_summary(training: TrainingSet, shares: NDArray[Any], is_raised: NDArray[np.bool_]) -> DecisionSummary:
    classes, decision, notes = training.task.classes, training.decision, []
    raised = np.flatnonzero(is_raised).tolist()
    for code in raised:
        notes.append(
            f"The fewest errors would give {classes[code]!r} to under half as many rows as are expected to have it, so "
            f"it goes to at least half as many: {shares[code]:.1%} of the pool. "
            "Set a rate or costs to choose for yourself."
        )
    if isinstance(decision, Rate):
        share, wanted = shares[classes.index(decision.of)], decision.share
        if abs(share - wanted) > max(
            min(_OFF_RATE * min(wanted, 1 - wanted), 0.01), stratified_sample(training).weights.max()
        ):
            notes.append(
                f"The rate could not be met, because many rows tie on one score: {share:.1%} of the pool get "
                f"{decision.of!r}, not {wanted:.1%}. More columns would part them."
            )
    # Under a rate, it is the user's choice that few rows get a class.
    is_constant = bool(shares.max() >= (1 - 1e-9 if isinstance(decision, Rate) else NEARLY_CONSTANT))
    if is_constant:
        notes.append(
            f"The model is nearly a constant: {shares.max():.1%} of the pool get {classes[shares.argmax()]!r}."
        )
    return DecisionSummary(
        labels=len(training.rows),
        nearly_constant=is_constant,
        notes=tuple(notes),
        decision=DecisionSummary.decision if decision is None else decision.describe(),
        shares=tuple(shares.tolist()),
        raised_classes=tuple(classes[code] for code in raised),
    )
