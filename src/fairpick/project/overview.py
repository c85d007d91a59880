"""What the owner watches while a team labels, as JSON values."""

from typing import TYPE_CHECKING, Any

from fairpick.audit import wording
from fairpick.audit.intervals import Interval

if TYPE_CHECKING:
    from fairpick.project.desk import Desk
    from fairpick.project.project import Project

_OF_THE_MODEL = ("model", "problem", "audit", "next_step")


def progress(desk: "Desk") -> dict[str, Any]:
    """The counts of ``Project.status``, and who is at the page. It needs no fit."""
    revision, summary = desk.project.revision, desk.project.status(with_model=False).to_dict()
    return {
        **{name: value for name, value in summary.items() if name not in _OF_THE_MODEL},
        "revision": revision,
        "present": [name for name in summary["labellers"] if desk.is_present(name)],
        "picking_problem": desk.problem,
    }


def findings(project: "Project") -> dict[str, Any]:
    """The current model's account and audit, and the audit's figures in words."""
    revision, summary = project.revision, project.status()
    found = {"revision": revision, "model": summary.model, "problem": summary.problem}
    if (audit := summary.audit) is None:
        return {**found, "audit": None, "words": None}
    words: dict[str, Any] = {
        "figures": {name: _words(name, figure) for name, figure in audit.items()},
        "groups": {
            group: {name: _words(name, figure) for name, figure in each.figures.items()}
            for group, each in audit.groups.items()
        },
    }
    if audit.limit is not None and audit.decisive is not None:
        words["decisive"] = _words(audit.limit.measure, audit.decisive)
        words["limit"] = wording.number(audit.limit.measure, audit.limit.bound)
    return {**found, "audit": audit.to_dict(), "words": words}


def _words(name: str, figure: Interval) -> dict[str, str]:
    value, interval = wording.parts(name, figure)
    return {"title": wording.title(name), "value": value, "interval": interval}
