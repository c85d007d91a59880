"""A campaign on disk: the pool, the record of every ask and answer, sheets out and back."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.project.answers import SKIP, Answer, Conflict, WriteResult
    from fairpick.project.database import StoredEvent
    from fairpick.project.event_store import ANYONE
    from fairpick.project.project import Project

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "answers": ["SKIP", "Answer", "Conflict", "Receipt"],
        "event_store": ["ANYONE"],
        "project": ["Project"],
        "database": ["StoredEvent"],
    },
)
__all__ = __dir__()
