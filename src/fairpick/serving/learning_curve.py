"""The learning curve: what the model achieved at several points of the campaign."""

import contextlib
import copy
from typing import Any
from weakref import WeakKeyDictionary

from fairpick.campaign import Campaign
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.history import History, Status
from fairpick.metrics.registry import metric
from fairpick.project.project import Project

_FIRST_STEP, _MOST_POINTS = 20, 8  # judgements: fewer labels say little, and each point costs a fit
# A campaign lasts as long as the project's choices do, so a point is fitted again only if its own rows have changed.
_POINTS: WeakKeyDictionary[Campaign, dict[int, dict[str, Any] | None]] = WeakKeyDictionary()


def learning_curve(project: Project) -> dict[str, Any]:
    """The audit's main figure on the first so many rows, with their answers as they stand now.

    So a correction or a discarded labeller changes the past points too, and all are of today's rule and target.
    """
    revision = project.revision
    with project.own_campaign() as campaign:
        history, kept, points = campaign.event_log, _POINTS.get(campaign, {}), {}
        order = list(dict.fromkeys(e.row for e in history.events if history.status[e.row] != Status.FREE))
        step = _FIRST_STEP
        while step * _MOST_POINTS < len(order):
            step *= 2
        for size in [*range(0 if history.known else step, len(order) - step // 4, step), len(order)]:
            rows = set(order[:size])
            # Rows that went back to the pool count while the campaign had them, since the draws' chances assume so.
            end = max((i for i, e in enumerate(history.events) if e.row in rows and e.kind == "asked"), default=-1)
            rows |= {event.row for event in history.events[: end + 1]} - set(order)
            events = [event for event in history.events if event.row in rows or size == len(order)]
            key = hash(tuple((event.kind, event.row, event.label, repr(event.note)) for event in events))
            then = History(len(history.status), history.known, events)
            points[key] = kept[key] if key in kept else _point(campaign, then)
        _POINTS[campaign] = points
    return {"revision": revision, "points": list(filter(None, points.values()))}


def _point(campaign: Campaign, history: History) -> dict[str, Any] | None:
    then = copy.copy(campaign)
    then.event_log = history
    with contextlib.suppress(NotEnoughLabelsError, TargetUnreachableError):
        audit = then.audit()
        name, blind = audit.achievement
        if audit[name].known:
            return {
                "spent": history.spent - len(history.rows(Status.PENDING)),
                **audit[name].to_dict(),
                "title": metric(name).title,
                "text": audit[name].format(name),
                "higher_is_better": metric(name).unit != "label",
                "rival": audit.rival,
                "rival_value": audit[blind].to_dict()["value"],
            }
    return None
