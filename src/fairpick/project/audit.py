"""A project's audit: the campaign's own, and what only the project's record can tell."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from fairpick.campaign import Campaign
from fairpick.project.event_store import EventStore
from fairpick.project.reliability import Reliability, assess_team
from fairpick.serialization import from_json
from fairpick.targets.base import FairnessTarget, bounds_of

if TYPE_CHECKING:
    from fairpick.audit.result import Audit
    from fairpick.audit.verdict import EarlierTarget


def project_audit(store: EventStore, campaign: Campaign, team: Reliability | None = None) -> "Audit":
    """The one audit that Python, the commands, the owner's page and the report all show.

    ``team`` spares a caller who has assessed the labellers already from doing so twice.
    """
    from fairpick.audit.findings import caution

    audit = campaign.audit()
    team = team or assess_team(store, campaign.training_set())
    flagged = [name for name, each in team.labellers.items() if each.flagged and not each.discarded]
    findings = (*audit.findings, *[caution("flagged labellers", names=flagged)] * bool(flagged))
    return replace(audit, findings=findings, earlier_targets=_earlier_targets(store, campaign.fairness))


def _earlier_targets(store: EventStore, current: FairnessTarget | None) -> "tuple[EarlierTarget, ...]":
    """The targets that were given up after their verdicts could be seen. In a preview, that includes the stored one."""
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
    if has_results and target is not None and target != current:
        replaced[target.describe()] = target, datetime.now(UTC).date().isoformat()
    return tuple(
        EarlierTarget(name, tuple(bounds_of(old)), day) for name, (old, day) in replaced.items() if old != current
    )
