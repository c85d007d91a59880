"""A campaign on disk: the pool, the record of every ask and answer, sheets out and back."""

from fairpick.project.answers import SKIP, Answer, Conflict, WriteResult
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import ANYONE
from fairpick.project.project import Project

__all__ = ["ANYONE", "SKIP", "Answer", "Conflict", "Project", "StoredEvent", "WriteResult"]
