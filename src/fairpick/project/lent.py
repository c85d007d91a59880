"""The learner that a project lends to its callers, kept from one use to the next while nobody has changed it."""

import dataclasses
import io
import pickle
from typing import Any

from fairpick.campaign import Campaign
from fairpick.history import History
from fairpick.project.settings import LEARNER_CHOICES


class Lent:
    """A learner, and what its settings were when it was made for the stored ``choices``."""

    def __init__(self, learner: Campaign, choices: Any) -> None:
        self.learner, self._choices, self._pool = learner, choices, learner.pool
        self._fingerprint = _fingerprint(learner)

    def is_as_made(self, choices: Any) -> bool:
        if choices != self._choices or self.learner.pool is not self._pool or self._fingerprint is None:
            return False
        return _fingerprint(self.learner) == self._fingerprint


def detached(history: History) -> History:
    """The same history, with notes of its own."""
    events = (dataclasses.replace(event, note=dict(event.note)) if event.note else event for event in history.events)
    return History(len(history.status), history.known, events)


def _fingerprint(learner: Campaign) -> bytes | None:
    """Shows a change inside an estimator or a strategy too. The bytes are compared, and never loaded."""
    names = (*LEARNER_CHOICES, "estimator", "task", "reserve", "reserved", "random_state")
    try:
        _FieldsOnly(stream := io.BytesIO()).dump([getattr(learner, name, None) for name in names])
    except (pickle.PicklingError, AttributeError, TypeError):  # a caller has put in a function of their own
        return None
    return stream.getvalue()


class _FieldsOnly(pickle.Pickler):
    """Leaves out what a dataclass has cached."""

    def reducer_override(self, value: Any) -> Any:
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return type(value), tuple(getattr(value, field.name) for field in dataclasses.fields(value))
        return NotImplemented
