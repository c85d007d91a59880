"""What the owner should do next."""

import math
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fairpick.audit.verdict import CANNOT_TELL, MISSED, TargetVerdict
from fairpick.formatting import count
from fairpick.project.status import Summary

if TYPE_CHECKING:
    from fairpick.audit.result import Audit

Step = dict[str, Any]


def from_counts(summary: Summary, in_sheets: int) -> list[Step]:
    """The steps that need no fit."""
    steps, is_open = [], summary.remaining and _free_rows(summary)
    if is_open and not summary.spent:
        steps.append(_step("invite", "Invite your labellers", "Nobody has started. Send them this link."))
    elif is_open:
        steps.append(_step("label", f"Keep labelling: {summary.remaining:,} to go"))
    elif summary.pending > in_sheets:
        steps.append(_step("label", f"Wait for the last {count(summary.pending - in_sheets, 'answer')}"))
    if summary.disputed:
        why = "Labellers disagree on them, so the model does not learn from them."
        steps.append(_step("review", f"Settle {count(summary.disputed, 'disputed row')}", why))
    if in_sheets:
        how = f"They do not appear on the page. Run: fairpick import {shlex.quote(summary.project)} FILE"
        steps.append(_step("import", f"Import {count(in_sheets, 'row')} that went out in a sheet", how))
    return steps


def from_findings(summary: Summary, overlap: float, wild: int) -> list[Step]:
    """Flagged people and ``wild`` numbers to look into; once the labelling is over, what the verdict calls for."""
    steps = [
        _step("flag", f"Talk to {name}, or discard their answers", f"{name} {', and '.join(quality.reasons)}.")
        for name, quality in summary.labeller_quality.items()
        if quality.flagged and not quality.discarded
    ]
    if wild:
        steps.append(
            _step("review", f"Check {count(wild, 'number')} far from all others", "A typing slip may be the cause.")
        )
    is_over = not summary.pending and not (summary.remaining and _free_rows(summary))
    # The verdict may change once the labels are mended.
    return steps + list(_at_the_end(summary, overlap) if is_over and not steps and not summary.disputed else ())


def _at_the_end(summary: Summary, overlap: float) -> Iterator[Step]:
    if (audit := summary.audit) is None:
        yield _step("problem", "There is no model yet", summary.problem or "")
    elif audit.verdict == MISSED:
        yield _step("choose", "Do not use this model as it is", "It misses the target. Look at who it selects.")
    elif audit.verdict == CANNOT_TELL:
        yield from (_what_would_tell(v, audit, summary, overlap) for v in audit.verdicts if v.verdict == CANNOT_TELL)
    elif audit.concerns or audit.uneven_skipping:
        yield _step("choose", "Check the model before you use it", next(iter(audit.words.cautions)))
    else:
        yield _step("report", "Read the report" + ", then download the model" * bool(summary.model))


def _what_would_tell(found: TargetVerdict, audit: "Audit", summary: Summary, overlap: float) -> Step:
    """Labels, rows or neither. As in a plan, a target can be proved once its interval fits in the room that it allows.

    An interval narrows with the square root of its evidence. One that is cut off at 0 or 1 is wider than it looks, so
    the amounts are lower bounds.
    """
    if found.needs_labels and audit.remedy:
        return _step("problem", "Get labels that the audit can use", audit.remedy)
    room = 1 - found.limit.limit if found.limit.is_floor else found.limit.limit
    times = (found.decisive.width / room) ** 2 if room else math.inf
    neither = f"Neither labels nor rows are likely to settle the {found.title}"
    if times <= 1:
        return _step("choose", neither, "It lies too near its limit. Report it with its interval.")
    if not math.isfinite(times):
        return _step("choose", neither, "No sample can show that this limit is met.")
    if not found.needs_labels:
        rows = f"More labels will not help. It takes a pool of {_rounded_up(times * summary.pool_rows):,} rows or more."
        return _step("rows", f"More unlabelled rows could settle the {found.title}", rows)
    budget = _rounded_up(summary.spent + (times - 1) * max(summary.spent, audit.labels))
    if budget > summary.spent + _free_rows(summary) * (1 + overlap):
        needs = f"It takes {budget:,} labels or more, and the pool has only {count(summary.pool_rows, 'row')}."
        return _step("rows", f"This pool is too small to settle the {found.title}", needs)
    needs = f"It takes a budget of {budget:,} or more."
    return _step("budget", f"More labels could settle the {found.title}", needs) | {"budget": budget}


def _free_rows(summary: Summary) -> int:
    return summary.pool_rows - summary.labelled - summary.skipped - summary.pending - summary.disputed


def _rounded_up(amount: float) -> int:
    """To two digits."""
    unit = 10 ** max(0, len(str(int(amount))) - 2)
    return math.ceil(amount / unit) * unit


def _step(kind: str, title: str, detail: str = "") -> Step:
    return {"kind": kind, "title": title, "detail": detail}
