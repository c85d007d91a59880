"""Before money is spent: what a campaign's budget can and cannot prove."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fairpick._validation import check_float, check_int
from fairpick.audit.planning import Plan, Spending, make_plan
from fairpick.audit.sampling import is_enough
from fairpick.campaign import Campaign
from fairpick.errors import FairpickError
from fairpick.project.batches import usual_audit_share
from fairpick.project.project import Project
from fairpick.targets.metric_fairness import pair_rule
from fairpick.workflows.answer_plan import plan_answer


@contextlib.contextmanager
def learner_of(campaign: Project | Campaign) -> Iterator[Campaign]:
    """A project's learner as of now, or the learner itself."""
    if isinstance(campaign, Project):
        with campaign.own_campaign() as learner:
            yield learner
    elif isinstance(campaign, Campaign):
        yield campaign
    else:
        raise FairpickError(f"Expected a learner or a project, got {campaign!r}. Open a folder with fp.Project(path).")


def plan(
    campaign: Project | Campaign,
    *,
    budget: int | None = None,
    audit_share: float | None = None,
    width: float = 0.1,
    accuracy: float | None = None,
    good_share: float | None = None,
    spread: float | None = None,
) -> Plan:
    """The interval widths that a budget will give, and the labels and rows that a wanted width needs.

    Parameters
    ----------
    campaign : Project, ActiveLearner or Auditor
        It needs no labels yet, and is not changed.
    budget, audit_share : optional
        To try others than the campaign's. A learner has no share of its own: it is taken to be 0 under a strategy
        whose every label audits, and 0.2 under any other.
    width : float
        The wanted width, from an interval's low end to its high end. For regression it is a share of the figure.
    accuracy, good_share : float, optional
        Your guesses at the model's accuracy, and at the share of rows that deserve the good outcome.
    spread : float, optional
        For a question about numbers, your guess at their standard deviation among rows that are alike. The plan's
        ``answer`` and the wanted ``width`` are then in the answer's own unit, as they are once it has an estimate.

    Examples
    --------
    >>> import fairpick as fp
    >>> adult = fp.datasets.load_adult()
    >>> learner = fp.ActiveLearner(adult.pool, classes=adult.classes, fairness=None, budget=500)
    >>> round(fp.plan(learner)["accuracy"].width, 2)
    0.09
    """
    if audit_share is None and isinstance(campaign, Project):
        audit_share = campaign.audit_share
    with learner_of(campaign) as learner:
        usual = usual_audit_share(learner.strategy)
        draws = usual == 0  # then the training labels audit too
        share = check_float(usual if audit_share is None else audit_share, "The audit share", 0, 1)
        if budget is None and learner.budget is None:
            raise FairpickError("There is no budget to plan for. Pass budget=.")
        budget = check_int(learner.budget if budget is None else budget, "The budget")
        pool, known, reserved = learner.pool, len(learner.event_log.known), int(np.count_nonzero(learner.reserved))
        if not learner.trains:
            # Known labels count only once every row has one.
            labels = len(pool) if known + budget >= len(pool) else budget
            spending = Spending(budget, labels, 0, float(labels == budget), 1.0)
        else:
            labels = min(round(share * budget), reserved)
            is_project = isinstance(campaign, Project)  # which trains on the reserve once the other rows run out
            training = min(budget - labels + known, len(pool) - (labels if is_project else reserved))
            spending = Spending(budget, labels, training, share, learner.reserve)
            if not is_enough(labels, drawn := training if known == len(pool) else (training - known) * draws):
                drawn_from = 1 if is_project else 1 - learner.reserve
                spending = Spending(budget, drawn, training, share, drawn_from, is_left_out=True)
        answer = plan_answer(learner, spending, width, spread, good_share) if learner.question else None
        if answer and learner.is_study:
            return Plan(len(pool), spending, width, {}, (), "", answer)
        width = min(width, 1) if answer else width  # the audit's widths are shares
        made = make_plan(pool, learner.task, learner.fairness, learner.decision, spending, width, accuracy, good_share)
        if not learner.trains and not pair_rule(learner.fairness):  # then the audit compares no pairs
            made.promises.pop("unfair_share", None)
        return replace(made, answer=answer)
