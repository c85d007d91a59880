"""What a flagged labeller means for a verdict."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from fairpick.project.reliability import LabellerQuality

if TYPE_CHECKING:
    from fairpick.audit import Audit


def with_flagged_labellers(audit: "Audit", labellers: Mapping[str, LabellerQuality]) -> "Audit":
    """The audit, with a concern if the answers of someone who is flagged are in use."""
    if not (names := [name for name, each in labellers.items() if each.flagged and not each.discarded]):
        return audit
    concern = f"These figures rest on the answers of a flagged labeller: {', '.join(names)}."
    return replace(audit, concerns=(*audit.concerns, concern))
