"""Changing a project's choices."""

from typing import Any

import numpy as np

from fairpick._validation import check_float
from fairpick.data.column_plan import SENSITIVE, WEIGHT
from fairpick.data.frames import column_name
from fairpick.data.weights import check_usable, weight_column
from fairpick.errors import FairpickError
from fairpick.formatting import quoted
from fairpick.learner import name_of_strategy
from fairpick.models.settings import MODEL_SETTINGS
from fairpick.persistence.skops import pack_estimator
from fairpick.project.batches import audited, reserve_in_force, usual_audit_share
from fairpick.project.create import as_checked, campaign_for
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import EventStore, labeller
from fairpick.project.folder import Folder
from fairpick.project.guide import read_guide
from fairpick.project.settings import LEARNER_CHOICES, checked_budget
from fairpick.serialization import to_json


def change(
    store: EventStore,
    given: dict[str, Any],
    budget: int | None,
    audit_share: float | None,
    overlap: float | None,
    who: str | None,
) -> None:
    """Record new choices, or refuse them all. ``given`` are the learner's, the weights and the guide."""
    if unknown := given.keys() - {*LEARNER_CHOICES, "guide", "weights"}:
        raise TypeError(f"Project.change() takes no {quoted(sorted(unknown))}.")
    if store.current().settings.predictions_column is not None and ("strategy" in given or audit_share is not None):
        raise FairpickError("This is an audit of another model's predictions: every row is drawn for the audit.")
    changes: dict[str, Any] = {} if budget is None else {"budget": checked_budget(budget)}
    changes |= {} if overlap is None else {"overlap": check_float(overlap, "The overlap", 0, 1)}
    changes |= {"guide": read_guide(given.pop("guide"))} if "guide" in given else {}
    folder = store.folder
    if "weights" in given:
        folder = _weighted(store, given.pop("weights"))
        changes["weights"] = weight_column(folder.settings.encoder)
        campaign_for(folder, **{name: store.unpack(store.choices[name]) for name in LEARNER_CHOICES} | given)
    # Some of the model's settings do not go with a user's estimator. It is loaded only to check those.
    estimator = store.load("estimator") if any(given.get(name) for name in MODEL_SETTINGS) else None
    campaign: Any = campaign_for(folder, estimator=estimator, **given) if given else None
    changes |= {name: to_json(value, pack_estimator) for name, value in as_checked(campaign, given).items()}
    if "strategy" in given:
        store.unpack(changes["strategy"])  # what cannot be loaded again must not enter the record
        changes["strategy_name"] = name_of_strategy(given["strategy"])
    with store.writing() as new:
        history = store.history
        if budget is not None and budget < history.spent:
            raise FairpickError(f"{history.spent:,} rows are spent already, so the budget cannot be less than that.")
        changes |= _share_changes(store, audit_share, campaign.strategy if "strategy" in given else None)
        if changes:
            new.append(StoredEvent("changed", -1, note=changes, who=labeller(who)))


def _weighted(store: EventStore, given: str | None) -> Folder:
    """The project's folder as it would be with these survey weights."""
    settings, encoder = store.settings, store.settings.encoder
    name = None if given is None else column_name(list(encoder.columns), given)
    if name != (earlier := weight_column(encoder)) and any("by_weight" in (e.note or ()) for e in store.entries):
        raise FairpickError(f"Rows were drawn in proportion to {earlier!r}, so other weights need a new project.")
    folder = Folder(store.folder.path, settings.weighted_by(name))
    if name is not None:
        taken = [settings.id_column, settings.predictions_column, encoder.proxy, *(encoder.person or ())]
        if name in taken or encoder.unused.get(name) == SENSITIVE or folder.settings.encoder.describe()[name] != WEIGHT:
            raise FairpickError(f"The column {name!r} has another use, so it cannot hold the weights too.")
        check_usable(np.asarray(folder.pool.given_weights))
    return folder


def _share_changes(store: EventStore, share: float | None, new_strategy: Any) -> dict[str, Any]:
    """What to record of the audit's share, while the store is being written."""
    changes: dict[str, Any] = {}
    has_reserve = reserve_in_force(store.reserved, store.history).any()
    if share is not None:
        share, changes["audit_share_follows_strategy"] = check_float(share, "The audit share", 0, 1), False
        if share and not has_reserve:
            raise FairpickError("No rows are left in reserve, so none can be held out. Leave the audit share at 0.")
    elif new_strategy is not None and store.choices["audit_share_follows_strategy"] and has_reserve:
        share = usual_audit_share(new_strategy)
    if share is not None and share != store.choices["audit_share"]:
        changes |= {"audit_share": share, "audit_share_since": [store.history.spent_rows, audited(store.history)]}
    return changes
