"""A project's results as files to download."""

from collections.abc import Callable
from pathlib import Path

from fairpick.io.atomic import scratch_folder
from fairpick.project.project import Project


def _report(project: Project, path: Path) -> None:
    from fairpick.workflows.report import write_report

    write_report(project, path)


DOWNLOADS: dict[str, Callable[[Project, Path], None]] = {
    "labels.csv": lambda project, path: project.export(labels=path),
    "labels.xlsx": lambda project, path: project.export(labels=path),
    "history.csv": lambda project, path: project.export(history=path),
    "model.json": lambda project, path: project.export(model=path),
    "report.html": _report,
}


def download(project: Project, name: str) -> bytes:
    """The file that the commands would write under ``name``, one of ``DOWNLOADS``."""
    with scratch_folder() as folder:
        DOWNLOADS[name](project, path := folder / name)
        return path.read_bytes()
