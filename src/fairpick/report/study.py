"""The report on a campaign that asks a question, and has no use for a model."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from fairpick.campaign import Campaign
from fairpick.formatting import count, json_text, plain
from fairpick.project.project import Project
from fairpick.questions.base import Conclusion
from fairpick.report.compliance import FORMAT
from fairpick.report.html import render

TITLE = "Estimate"


@dataclass(frozen=True)
class StudyReport:
    """The question's answer, and the facts of the campaign behind it."""

    title: str
    written: str
    conclusion: Conclusion
    subject: dict[str, str]

    @property
    def headline(self) -> str:
        return " ".join([self.conclusion.sentence, *self.conclusion.notes])

    def to_dict(self) -> dict[str, Any]:
        return plain({"format": FORMAT, "version": 1, **vars(self)})

    def to_json(self) -> str:
        return json_text(self, ensure_ascii=False) + "\n"

    def html(self) -> str:
        return render("study.html", report=self)


def study_report(learner: Campaign, project: Project | None = None) -> StudyReport:
    history, source = learner.event_log, f" from {project.settings.source}" if project else ""
    subject = {
        "Data": count(len(learner.pool), "row") + source,
        "Labels": f"{len(history.labels):,}, of which {len(history.known):,} came with the data",
        "Skipped": count(len(learner.skipped), "row"),
    }
    if to_come := learner.budget and learner.labels_to_come:
        subject["Not finished"] = f"up to {count(to_come, 'more label')} will come, so the figures may still change"
    changes = [entry for entry in (project.entries() if project else ()) if entry.kind == "changed"]
    if days := sorted({entry.at[:10] for entry in changes if "question" in (entry.note or {})}):
        subject["Question changed"] = f"on {', '.join(days)}; an interval is too narrow if results led to the choice"
    title, today = f"{TITLE}: {project.path.name}" if project else TITLE, datetime.now(UTC).date().isoformat()
    return StudyReport(title, today, learner.conclusion(), subject)
