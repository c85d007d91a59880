"""A campaign on disk: the pool, the record of every ask and answer, sheets out and back."""

from fairpick.project.answers import SKIP, Answer, Conflict, WriteResult
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import ANYONE
from fairpick.project.growth import Added
from fairpick.project.project import Project
from fairpick.project.reliability import LabellerQuality, Reliability
from fairpick.project.review import ReviewRow

__all__ = [
    "ANYONE",
    "SKIP",
    "Added",
    "Answer",
    "Conflict",
    "LabellerQuality",
    "Project",
    "Reliability",
    "ReviewRow",
    "StoredEvent",
    "WriteResult",
]
