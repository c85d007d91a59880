"""A campaign's report, as a page and as JSON."""

import os
from pathlib import Path

from fairpick.data.writing import atomic
from fairpick.errors import FairpickError
from fairpick.learner import ActiveLearner
from fairpick.project.folder import check_outside
from fairpick.project.project import Project
from fairpick.report.compliance import FORMAT, Report, compile_report
from fairpick.workflows.plan import learner_of


def build_report(campaign: Project | ActiveLearner) -> Report:
    """The report on a campaign as it stands."""
    with learner_of(campaign) as learner:
        return compile_report(learner, campaign if isinstance(campaign, Project) else None)


def report_paths(out: str | os.PathLike[str]) -> list[Path]:
    """The files that :func:`write_report` writes: the page and its JSON, or the JSON alone."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm", ".json"):
        raise FairpickError(
            f"Cannot write {out}: name a .html or a .json file. For a PDF, print the page from a browser."
        )
    return [path] if path.suffix.lower() == ".json" else [path, path.with_suffix(".json")]


def write_report(campaign: Project | ActiveLearner, out: str | os.PathLike[str] = "report.html") -> Report:
    """Write a self-contained, printable page for a compliance officer, and the same as JSON beside it.

    Parameters
    ----------
    campaign : Project, ActiveLearner or Auditor
    out : path
        Ending in ``.html``, or in ``.json`` for the JSON alone.
    """
    *pages, data = paths = report_paths(out)
    for path in paths if isinstance(campaign, Project) else ():
        check_outside(campaign.path, path)  # type: ignore[union-attr]
    if data.is_file() and data.stat().st_size:
        # Models and labelling tasks are JSON files too, and the user may not have named this one.
        with data.open("rb") as file:
            if FORMAT.encode() not in file.read(100):
                raise FairpickError(f"{data} is not a report, and would be replaced by one. Choose another name.")
    report = build_report(campaign)
    for path, text in [*((page, report.html()) for page in pages), (data, report.to_json())]:
        with atomic(path) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="replace")
    return report
