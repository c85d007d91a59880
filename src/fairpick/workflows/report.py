"""A campaign's report, as a page and as JSON."""

import os
from pathlib import Path

from fairpick.campaign import Campaign
from fairpick.errors import FairpickError
from fairpick.io.atomic import write_text
from fairpick.io.outputs import Output, claim, json_of
from fairpick.project.project import Project
from fairpick.report.compliance import FORMAT, Report, compile_report
from fairpick.report.study import TITLE, StudyReport, study_report
from fairpick.workflows.output import AUDIT_TITLE, page_title
from fairpick.workflows.plan import learner_of


def build_report(campaign: Project | Campaign) -> Report | StudyReport:
    """The report on a campaign as it stands."""
    with learner_of(campaign) as learner:
        project = campaign if isinstance(campaign, Project) else None
        return study_report(learner, project) if learner.is_study else compile_report(learner, project)


def report_paths(out: str | os.PathLike[str]) -> list[Path]:
    """The files that :func:`write_report` writes: the page and its JSON, or the JSON alone."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm", ".json"):
        raise FairpickError(
            f"Cannot write {out}: name a .html or a .json file. For a PDF, print the page from a browser."
        )
    return [path] if path.suffix.lower() == ".json" else [path, path.with_suffix(".json")]


def write_report(
    campaign: Project | Campaign, out: str | os.PathLike[str] = "report.html", *, force: bool = False
) -> Report | StudyReport:
    """Write a self-contained, printable page for a compliance officer, and the same as JSON beside it.

    Parameters
    ----------
    campaign : Project, ActiveLearner or Auditor
    out : path
        Ending in ``.html``, or in ``.json`` for the JSON alone.
    force : bool
        Replace files that are not earlier reports.
    """
    with claim(*report_outputs(out), force=force):
        return save_report(campaign, out)


def report_outputs(out: str | os.PathLike[str]) -> list[Output]:
    *pages, data = report_paths(out)
    outputs = [
        Output(page, "a report", lambda path: page_title(path).startswith((AUDIT_TITLE, TITLE))) for page in pages
    ]
    return [*outputs, Output(data, "a report's JSON file", json_of(FORMAT))]


def save_report(campaign: Project | Campaign, out: str | os.PathLike[str]) -> Report | StudyReport:
    """Write the report to files that the caller has claimed."""
    (*pages, data), report = report_paths(out), build_report(campaign)
    for path, text in [*((page, report.html()) for page in pages), (data, report.to_json())]:
        write_text(path, text)
    return report
