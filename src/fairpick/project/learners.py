"""A project's own learner, which is kept for its fitted model from one use to the next, and copies for callers."""

import copy
import dataclasses
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fairpick.campaign import Campaign
from fairpick.history import History
from fairpick.models.training import TrainingSet
from fairpick.project.batches import reserve_in_force
from fairpick.project.create import campaign_for
from fairpick.project.event_store import EventStore
from fairpick.project.folder import Folder
from fairpick.project.settings import LEARNER_CHOICES


class Learners:
    """Makes a project's learners, and keeps its own up to date for one thread at a time."""

    def __init__(self, store: EventStore) -> None:
        self._store, self._lock = store, threading.RLock()
        self._own: tuple[Any, Campaign] | None = None

    @contextmanager
    def own(self) -> Iterator[Campaign]:
        """The learner or auditor behind the project's own results. Callers may ask it and tell it, and no more."""
        with self._lock:
            chosen, (folder, reserved, history) = self._chosen(), self._store.state()
            if self._own is None or self._own[0] != (chosen, folder):
                self._own = (chosen, folder), self._make(folder, chosen)
            campaign = self._own[1]
            campaign.event_log, campaign.budget = history, self._store.read("choices")["budget"]
            campaign.reserved = reserve_in_force(reserved, history)
            yield campaign

    def training(self) -> TrainingSet | None:
        with self.own() as campaign:
            return campaign.training_set()

    @contextmanager
    def lent(self) -> Iterator[Campaign]:
        """A new learner that a caller may change. It has its own pool and history, since they may write to those."""
        folder, reserved, history = self._store.state()
        campaign = self._make(Folder(folder.path, copy.deepcopy(folder.settings)), self._chosen())
        campaign.event_log, campaign.budget = _detached(history), self._store.read("choices")["budget"]
        campaign.reserved = reserve_in_force(reserved, history)
        yield campaign

    def _chosen(self) -> dict[str, Any]:
        return {name: stored for name, stored in self._store.read("choices").items() if name in LEARNER_CHOICES}

    def _make(self, folder: Folder, chosen: dict[str, Any]) -> Campaign:
        choices = {name: self._store.unpack(stored) for name, stored in chosen.items()}
        return campaign_for(folder, estimator=self._store.load("estimator"), **choices)


def _detached(history: History) -> History:
    """The same history, with notes of its own."""
    events = (dataclasses.replace(event, note=dict(event.note)) if event.note else event for event in history.events)
    return History(len(history.status), history.known, events)
