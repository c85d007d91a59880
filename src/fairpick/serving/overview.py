"""What the owner's view shows, as JSON values: the counts, which need no fit, and the findings, which do."""

from collections.abc import Callable
from typing import Any

from fairpick.estimation.intervals import Interval
from fairpick.metrics.registry import metric
from fairpick.project.event_store import login
from fairpick.project.project import Project
from fairpick.project.steps import word_outlook
from fairpick.serving.what_if import controls, selection

_OF_THE_MODEL = ("conclusion", "model", "problem", "audit", "outlook", "next_step")


def progress(project: Project, is_present: Callable[[str], bool], picking_problem: str | None) -> dict[str, Any]:
    """The counts of ``Project.status``, who is at the page, and the steps that follow from those alone."""
    revision, summary, held = project.revision, project.status(with_model=False), project.held()
    counts = {name: value for name, value in summary.to_dict().items() if name not in _OF_THE_MODEL}
    return {
        **counts,
        "revision": revision,
        "answered": summary.spent - len(held),
        "extra": summary.extra_answers,
        "present": [name for name in summary.labellers if is_present(name)],
        "picking_problem": picking_problem,
        "login": login(),
    }


def findings(project: Project) -> dict[str, Any]:
    """The current model's account and audit, who is reliable, and all the next steps."""
    revision, summary = project.revision, project.status()
    plain, audit = summary.to_dict(), summary.audit
    found = {
        **{
            name: plain[name]
            for name in ("labelled", "conclusion", "model", "problem", "audit", "labeller_quality", "steps")
        },
        "revision": revision,
        "outlook": word_outlook(summary.outlook),
        "controls": controls(project),
    }
    if audit is None:
        return {**found, "words": None, "selection": None}
    words = {
        "figures": {name: _words(audit.title_of(name), name, estimate) for name, estimate in audit.items()},
        "groups": {
            group: {name: _words(metric(name).title, name, estimate) for name, estimate in each.figures.items()}
            for group, each in audit.groups.items()
        },
    }
    with project.own_campaign() as campaign:
        return {**found, "words": words, "selection": selection(campaign)}


def _words(title: str, name: str, estimate: Interval) -> dict[str, str]:
    value, interval = estimate.parts(name)
    return {"title": title, "value": value, "interval": interval}
