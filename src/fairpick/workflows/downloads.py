"""A project's results as files to download."""

from typing import Any

from fairpick.io.atomic import scratch_folder
from fairpick.project.project import Project

DOWNLOADS = ("labels.csv", "labels.xlsx", "history.csv", "model.json", "report.html")


def download(project: Project, name: str) -> bytes:
    """The file that the commands would write under ``name``, one of ``DOWNLOADS``."""
    with scratch_folder() as folder:
        if (path := folder / name).stem == "report":
            from fairpick.workflows.report import write_report

            write_report(project, path)
        else:
            project.export(**dict[str, Any]({path.stem: path}))
        return path.read_bytes()
