"""A campaign on disk: the pool, the record of every ask and answer, sheets out and back."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.project.answers import SKIP, Answer, Conflict, Receipt
    from fairpick.project.logbook import ANYONE
    from fairpick.project.project import Project
    from fairpick.project.record import Entry

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "answers": ["SKIP", "Answer", "Conflict", "Receipt"],
        "logbook": ["ANYONE"],
        "project": ["Project"],
        "record": ["Entry"],
    },
)
__all__ = __dir__()
