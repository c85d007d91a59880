"""A campaign on disk: the pool, the record of every ask and answer, sheets out and back."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.project.answers import SKIP, Answer, Conflict, WriteResult
    from fairpick.project.database import StoredEvent
    from fairpick.project.event_store import ANYONE
    from fairpick.project.growth import Added
    from fairpick.project.project import Project
    from fairpick.project.reliability import LabellerQuality, Reliability
    from fairpick.project.review import ReviewRow

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "answers": ["SKIP", "Answer", "Conflict", "WriteResult"],
        "database": ["StoredEvent"],
        "event_store": ["ANYONE"],
        "growth": ["Added"],
        "project": ["Project"],
        "reliability": ["LabellerQuality", "Reliability"],
        "review": ["ReviewRow"],
    },
)
__all__ = __dir__()
