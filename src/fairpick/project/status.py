"""Where a campaign stands: what was spent, how each group fares, and what to do next."""

from collections import Counter
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from fairpick.audit.outlook import outlook
from fairpick.campaign import Campaign
from fairpick.errors import FairpickError, NotEnoughLabelsError, TargetUnreachableError
from fairpick.history import Status
from fairpick.project.advice import NEXT_LABELS, closing_steps, labelling_steps, mending_steps
from fairpick.project.audit import project_audit
from fairpick.project.event_store import EventStore, is_from_page
from fairpick.project.record import person
from fairpick.project.reliability import assess_team
from fairpick.project.review import to_review
from fairpick.project.settings import stored_model_settings
from fairpick.project.summary import Summary
from fairpick.questions.base import Conclusion
from fairpick.serialization import from_json
from fairpick.targets.partition import partition

_COUNTED = {"labelled": Status.LABELLED, "skipped": Status.SKIPPED, "pending": Status.PENDING}
_KINDS = {"told": "labelled", "skipped": "skipped"}


def summarise(store: EventStore, name: str, campaign: AbstractContextManager[Campaign] | None) -> Summary:
    """The project's summary. Without a ``campaign`` it has only the counts, and the steps that follow from them."""
    choices = store.read("choices")
    history, settings = store.copy_history(), store.settings
    fairness, budget = from_json(choices["fairness"]), choices["budget"]
    rows = {name: history.rows(status) for name, status in _COUNTED.items()}
    labels, held = Counter(history.labels.values()), store.held()
    chosen = stored_model_settings(choices)
    summary = Summary(
        project=name,
        pool_rows=settings.n_rows,
        budget=budget,
        spent=history.spent,
        remaining=max(0, budget - history.spent),
        labelled=len(rows["labelled"]),
        skipped=len(rows["skipped"]),
        pending=len(rows["pending"]),
        known=len(history.known),
        audit_rows={name: len(history.rows(status, "audit")) for name, status in _COUNTED.items()},
        classes={str(name): labels[name] for name in store.task.classes},
        groups=_by_group(store, rows),
        labellers=_by_labeller(store),
        pending_opinions=len(held) - len({entry.row for entry in held} & set(rows["pending"].tolist())),
        disputed=len(history.rows(Status.DISPUTED)),
        extra_answers=sum(history.extra.values()),
        columns=settings.describe_columns(),
        target=None if fairness is None else fairness.describe(),
        question=choices["question"] and from_json(choices["question"]).describe(),
        decision=None if chosen.decision is None else chosen.decision.describe(),
        directions=dict(chosen.directions or {}),
        keep_directions=chosen.keep_directions,
        max_columns=chosen.max_columns,
        _constraints=chosen.describe_constraints(),
        _good_outcome=store.task.good_outcome,
    )
    is_unreachable, team = False, None
    if campaign is not None:
        try:
            with campaign as learner:
                training = learner.training_set()
                team = assess_team(store, training)
                summary.conclusion = _conclusion(learner)
                if not learner.is_study:
                    summary.model = str(learner.account(store.ids.of)) if learner.trains else None
                    summary.audit = project_audit(store, learner, team)
                    if more := min(NEXT_LABELS, summary.free_rows + summary.pending):
                        bought = max(summary.labelled - summary.known, 1)
                        summary.outlook = outlook(summary.audit, training, summary.known, bought, more)
        except (NotEnoughLabelsError, TargetUnreachableError) as error:
            summary.problem, is_unreachable = str(error), isinstance(error, TargetUnreachableError)
    team = team or assess_team(store, None)
    summary.agreement, summary.compared_rows, summary.labeller_quality = team.alpha, team.rows, team.labellers
    on_page = sum(map(is_from_page, held))
    summary.steps = list(labelling_steps(summary, len(held) - on_page, on_page))
    if campaign is not None:
        far_numbers = sum(row.reason == "wild" for row in to_review(store, None, 0))  # this records nothing
        closing = closing_steps(summary, choices["overlap"], is_unreachable)
        summary.steps = [*mending_steps(summary, far_numbers), *summary.steps, *closing]
    return summary


def _conclusion(campaign: Campaign) -> Conclusion | None:
    """A question that the labels do not allow, such as the logarithm of 0, must not hide the rest of the status."""
    if campaign.question is None:
        return None
    try:
        return campaign.conclusion()
    except FairpickError as error:
        return Conclusion(campaign.question.describe(), str(error), {}, 0)


def _by_group(store: EventStore, rows: dict[str, Any]) -> dict[str, dict[str, int]]:
    if store.settings.grouping is None:
        return {}
    pool = store.folder.pool
    groups, codes = partition(pool), {"rows": pool.groups, **{name: pool.groups[some] for name, some in rows.items()}}
    counts = {name: np.roll(np.bincount(own + 1, minlength=pool.n_groups + 1), -1) for name, own in codes.items()}
    return {
        group: {name: int(each[list(members)].sum()) for name, each in counts.items()}
        for group, members in groups.lines.items()
    }


def _by_labeller(store: EventStore) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    spellings: dict[str, str] = {}
    with store.reading():
        record = store.record
        own = [e for row in record.answers for who, e in record.annotations(row).items() if who not in record.discarded]
    for entry in [*sorted(own, key=lambda entry: entry.at or ""), *store.held()]:
        name = spellings.setdefault(person(entry.who), entry.who or "")
        counts.setdefault(name, dict.fromkeys(_COUNTED, 0))[_KINDS.get(entry.kind, "pending")] += 1
    return dict(sorted(counts.items()))
