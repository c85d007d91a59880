"""A project's learners, each kept for its fitted model from one use to the next."""

import copy
import dataclasses
import io
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fairpick.campaign import Campaign
from fairpick.errors import FairpickError
from fairpick.history import History
from fairpick.learner import ActiveLearner
from fairpick.models.training import TrainingSet
from fairpick.project.batches import reserve_in_force
from fairpick.project.create import campaign_for
from fairpick.project.event_store import EventStore
from fairpick.project.folder import Folder
from fairpick.project.settings import LEARNER_CHOICES


class Learners:
    """The project's own learner, and one that it lends. Each is brought up to date, for one thread at a time."""

    def __init__(self, store: EventStore) -> None:
        self._store, self._lock = store, threading.RLock()
        self._own: tuple[Any, Campaign] | None = None
        self._lent: _Lent | None = None

    @contextmanager
    def own(self) -> Iterator[Campaign]:
        """The learner or auditor behind the project's own results. Callers may ask it and tell it, and no more."""
        with self._lock:
            chosen, (folder, reserved, history) = self._chosen(), self._store.state()
            if self._own is None or self._own[0] != (chosen, folder):
                self._own = (chosen, folder), self._make(folder, chosen)
            campaign = self._own[1]
            campaign._history, campaign.budget = history, self._store.read("choices")["budget"]
            campaign.reserved = reserve_in_force(reserved, history)
            yield campaign

    @contextmanager
    def trainer(self, otherwise: str) -> Iterator[ActiveLearner]:
        """:meth:`own`, refused in a project that only audits."""
        with self.own() as campaign:
            if not isinstance(campaign, ActiveLearner):
                raise FairpickError(f"This is an audit of another model's predictions, so {otherwise}.")
            yield campaign

    def training(self) -> TrainingSet | None:
        with self.own() as campaign:
            return campaign._training() if isinstance(campaign, ActiveLearner) else None

    @contextmanager
    def lent(self) -> Iterator[Campaign]:
        """A learner that a caller may change. It is made anew if one did."""
        with self._lock:
            chosen, (folder, reserved, history) = self._chosen(), self._store.state()
            reserved, history = reserve_in_force(reserved, history), _detached(history)
            made_for = chosen, reserved.any(), len(reserved)
            if self._lent is None or not self._lent.is_as_made(made_for):
                # It has a pool of its own, since a caller may write to that too.
                campaign = self._make(Folder(folder.path, copy.deepcopy(folder.settings)), chosen)
                campaign.reserved = reserved
                self._lent = _Lent(campaign, made_for)
            self._lent.learner._history, self._lent.learner.budget = history, self._store.read("choices")["budget"]
            yield self._lent.learner

    def _chosen(self) -> dict[str, Any]:
        return {name: stored for name, stored in self._store.read("choices").items() if name in LEARNER_CHOICES}

    def _make(self, folder: Folder, chosen: dict[str, Any]) -> Campaign:
        choices = {name: self._store.unpack(stored) for name, stored in chosen.items()}
        campaign = campaign_for(folder, estimator=self._store.load("estimator"), **choices)
        if isinstance(campaign, ActiveLearner):
            campaign._name_of_row = self._store.ids.of
        return campaign


class _Lent:
    """A learner, and what its settings were when it was made for the stored ``choices``."""

    def __init__(self, learner: Campaign, choices: Any) -> None:
        self.learner, self._choices, self._pool = learner, choices, learner.pool
        self._fingerprint = _fingerprint(learner)

    def is_as_made(self, choices: Any) -> bool:
        if choices != self._choices or self.learner.pool is not self._pool or self._fingerprint is None:
            return False
        return _fingerprint(self.learner) == self._fingerprint


def _detached(history: History) -> History:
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
