"""The targets that a project gave up after their verdicts could be seen."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fairpick.project.event_store import EventStore
from fairpick.serialization import from_json
from fairpick.targets.base import bounds_of

if TYPE_CHECKING:
    from fairpick.audit import Audit


def with_earlier_targets(audit: "Audit", store: EventStore) -> "Audit":
    """The audit, with the earlier targets that its verdict must disclose."""
    from fairpick.audit.verdict import EarlierTarget

    # Another model's predictions can be judged without a label.
    has_results = store.settings.predictions_column is not None or bool(store.copy_history().known)
    target, replaced = store.load("fairness"), {}
    for entry in store.read("entries"):
        has_results |= entry.kind == "told"
        if entry.kind == "changed" and entry.note and "fairness" in entry.note:
            if has_results:
                replaced[target.describe() if target else "none"] = target, entry.at[:10]
            target = from_json(entry.note["fairness"])
    earlier = (
        EarlierTarget(name, tuple(bounds_of(old)), day) for name, (old, day) in replaced.items() if old != target
    )
    return replace(audit, earlier_targets=tuple(earlier))
