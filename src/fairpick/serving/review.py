"""The review, as the owner's page shows it."""

from typing import Any

from fairpick.project.project import Project
from fairpick.project.record import RULING
from fairpick.serving.views import row_views

_MOST_SHOWN = 100  # a judgement: more than an owner settles in one sitting


def open_review(project: Project) -> dict[str, Any]:
    """``Project.review``, with each row's cells. Like it, this records which rows were doubted."""
    found = project.review()
    shown = found[:_MOST_SHOWN]
    rows = [
        {
            **view,
            "reason": each.reason,
            "label": project.task.shown(each.label),
            "expected": project.task.shown(each.expected),
            "answers": [{"name": a.who, "label": project.task.shown(a.label), "note": a.note} for a in each.answers],
        }
        for each, view in zip(shown, row_views(project, [each.row for each in shown]), strict=True)
    ]
    return {"rows": rows, "total": len(found), **rulings(project)}


def rulings(project: Project) -> dict[str, Any]:
    """The latest rulings that stand, newest first."""
    latest = [entry for entry in project.answers() if entry.purpose == RULING][: -_MOST_SHOWN - 1 : -1]
    views = row_views(project, [entry.row for entry in latest])
    lines = zip(views, latest, strict=True)
    return {"rulings": [{**view, "label": project.task.shown(e.label), "name": e.who} for view, e in lines]}
