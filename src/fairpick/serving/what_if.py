"""What-if analysis: the project's model under another decision rule and other limits."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairpick.campaign import Campaign
from fairpick.errors import FairpickError
from fairpick.metrics.registry import metric
from fairpick.models.decision.rules import Costs, DecisionRule, Rate, rule_or_default
from fairpick.project.audit import project_audit
from fairpick.project.project import Project
from fairpick.targets.base import Bound, targets_of
from fairpick.targets.joint import as_target
from fairpick.targets.partition import partition


class Choice(NamedTuple):
    """A limit for each target; and a ``rate`` of the class ``of``, or ``costs`` by class, or neither."""

    limits: Sequence[float]
    rate: float | None = None
    of: str | None = None
    costs: Mapping[str, float] | None = None


def controls(project: Project) -> dict[str, Any]:
    """The choice in force, and what the owner may move. Another model's predictions and numbers have no rule."""
    task, rule, bounds = project.task, project.decision, _bounds(project)
    choice = Choice([bound.limit for bound in bounds], **rule_or_default(rule).controls())
    return {
        "choice": choice._asdict(),
        "limits": [_slider(bound) for bound in bounds],
        "classes": [str(name) for name in task.classes],
        "good_outcome": None if task.good is None else str(task.good_outcome),
        "has_rule": bool(task.classes) and project.settings.predictions_column is None,
    }


def preview(project: Project, choice: Choice) -> dict[str, Any]:
    """The audit and the selection that a choice would give. Nothing is stored."""
    with project.own_campaign() as campaign:
        trial = copy.copy(campaign)
        for name, value in _changes(project, choice).items():
            setattr(trial, name, value)
        return {"audit": project_audit(project.store, trial).to_dict(), "selection": selection(trial)}


def apply(project: Project, choice: Choice, who: str | None = None, replaces: Any = None) -> None:
    """Store the choice, unless the choice that it ``replaces`` is given and is no longer the one in force."""
    if replaces is not None and replaces != controls(project)["choice"]:
        raise FairpickError("The rule or a limit was changed elsewhere in the meantime, so this change was not made.")
    project.change(**_changes(project, choice), who=who)


def selection(campaign: Campaign) -> list[dict[str, Any]]:
    """For each group of the pool, or else for all of it: how many rows get each class, or the mean prediction."""
    pool, task, predicted = campaign.pool, campaign.task, campaign.audit_data().on_pool
    groups = {name: np.isin(pool.groups, members) for name, members in partition(pool).lines.items()}
    groups, weights = groups or {"Everyone": np.ones(len(pool), bool)}, pool.weights_of()

    def outcome(own: Any) -> dict[str, Any]:
        if task.regression:
            mean = float(np.average(predicted[own], weights=weights[own]))
            return {"rows": int(own.sum()), "mean": mean, "text": metric("mean_prediction").format(mean)}
        # Under survey weights these are totals of weight, so the page shows only their shares.
        given = np.bincount(predicted[own], None if pool.weights is None else weights[own], len(task.classes)).tolist()
        return {"rows": sum(given), "given": given, "weighted": pool.weights is not None}

    return [{"group": name, **outcome(own)} for name, own in groups.items() if own.any()]


def _bounds(project: Project) -> list[Bound]:
    return [target.bounds()[0] for target in targets_of(project.fairness)]


def _slider(bound: Bound) -> dict[str, Any]:
    measure = metric(bound.metric)
    if bound.is_floor:
        least, most = min(0.5, bound.limit), 1.0
    elif measure.unit == "proportion":
        least, most = 0, max(0.3, bound.limit)
    else:  # on no fixed scale
        least, most = 0, 4 * bound.limit or 1.0
    title = f"{measure.title}{bound.scope}: at {'least' if bound.is_floor else 'most'}"
    return {"title": title, "least": least, "most": most, "in_percent": measure.unit == "pairs"}


def _changes(project: Project, choice: Choice) -> dict[str, Any]:
    """The keywords of ``Project.change``, for only what differs."""
    targets: Sequence[Any] = targets_of(project.fairness)
    changes = dict[str, Any]()
    if len(choice.limits) != len(targets):
        raise FairpickError(f"Give one limit for each of the project's targets, which are now {len(targets)}.")
    if list(choice.limits) != [bound.limit for bound in _bounds(project)]:
        changes["fairness"] = as_target(
            [each.with_limit(limit) for each, limit in zip(targets, choice.limits, strict=True)]
        )
    if (rule := _rule(choice)) is not None and not controls(project)["has_rule"]:
        raise FairpickError("This project has no decision rule to choose: only its limits can move.")
    if (rule := rule and rule.validate(project.task)) != project.decision:
        changes["decision"] = rule
    return changes


def _rule(choice: Choice) -> DecisionRule | None:
    if choice.rate is not None and choice.costs is not None:
        raise FairpickError("Give a rate or costs, not both.")
    if choice.rate is not None:
        return Rate(choice.rate, choice.of)
    return None if choice.costs is None else Costs(choice.costs)
