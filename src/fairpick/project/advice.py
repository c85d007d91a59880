"""Which steps a project's owner should take next. :mod:`fairpick.project.steps` puts them into words."""

import math
from collections.abc import Iterator

from fairpick.audit.findings import Severity
from fairpick.audit.outlook import audit_rows_left
from fairpick.audit.result import Audit
from fairpick.audit.verdict import CANNOT_TELL, MISSED, TargetVerdict
from fairpick.project.steps import Step
from fairpick.project.summary import Summary
from fairpick.questions.base import Conclusion

NEXT_LABELS = 100  # the outlook's horizon, and the rise in the budget that a step suggests; a round number
_HAVE_OWN_STEPS = ("flagged labellers", "doubtful labels", "quality unknown", "unreached rows")
_FEWEST_TO_JUDGE = 100  # a judgement: with fewer audit labels, an accuracy is uncertain by about 0.1 or more
_FEW_SKIPS = 10  # a judgement: a first sheet of 20 rows may have this many hard ones by chance
_MOST_TIMES = 2  # a judgement: an estimate that twice the evidence would not settle is too near its limit
_LEAST_BATCH, _BATCHES = 20, 10  # a sheet is a tenth of the budget, so that most rows are picked by a trained model


def mending_steps(summary: Summary, far_numbers: int) -> Iterator[Step]:
    """What the fitted model shows to be wrong with the labels. These steps hide no others."""
    for name, quality in summary.labeller_quality.items():
        if quality.flagged and not quality.discarded:
            yield Step("flag", {"name": name, "reasons": quality.reasons, "rulings": quality.rulings})
    if far_numbers:
        yield Step("numbers", {"rows": far_numbers})
    if summary.audit is not None and summary.audit.remedy and summary.spent > summary.pending:
        yield Step("evidence", {"remedy": summary.audit.remedy})


def labelling_steps(summary: Summary, in_sheets: int, on_page: int) -> Iterator[Step]:
    """The steps that follow from the counts alone, with so many rows out in sheets and on the labelling page."""
    if summary.skipped > max(summary.labelled - summary.known, _FEW_SKIPS):
        yield Step("skipping", {"rows": summary.skipped})
    if summary.disputed:
        yield Step("review", {"rows": summary.disputed})
    if in_sheets:
        yield Step("import", {"rows": in_sheets})
    if rows := min(summary.remaining, summary.free_rows):
        batch = min(rows, max(_LEAST_BATCH, summary.budget // _BATCHES))
        yield Step("label" if summary.spent else "invite", {"rows": rows, "batch": batch})
    elif on_page:
        yield Step("wait", {"rows": on_page})


def closing_steps(summary: Summary, overlap: float, is_unreachable: bool) -> Iterator[Step]:
    """What the model and its verdicts call for, once the labelling is over."""
    if summary.pending or min(summary.remaining, summary.free_rows):
        return
    audit, is_worth = summary.audit, summary.outlook is not None and summary.outlook.is_worth_buying
    more = {"budget": summary.spent + min(NEXT_LABELS, summary.free_rows)}
    if audit is None and summary.problem is None and summary.conclusion is not None:
        yield from _study_steps(summary.conclusion, more if summary.free_rows else None)
        return
    if audit is None:
        problem = {"problem": summary.problem}
        if is_unreachable or not summary.free_rows:
            yield Step("unreachable" if is_unreachable else "no rows", problem)
        else:
            yield Step("no model", problem | more)
        return
    cautions = {each.kind: each for each in audit.findings if each.severity != Severity.NOTE}
    # A model from elsewhere does not learn from these labels.
    useless, steps = cautions.pop("no better", None) if summary.model else None, []
    if useless:
        steps.append(Step("improve", {**useless.figures, **more}) if is_worth else _to_judge(audit, summary))
    if "unreached rows" in cautions and summary.free_rows:
        steps.append(Step("added rows", more))
    if audit.verdict == MISSED:
        steps.append(Step("missed"))
    elif audit.verdict == CANNOT_TELL and not useless:  # the verdict on a useless model is not worth settling
        unsettled = [v for v in audit.verdicts if v.verdict == CANNOT_TELL and not (v.needs_labels and audit.remedy)]
        steps += [_to_settle(found, audit, summary, overlap) for found in unsettled]
    if others := [each for kind, each in cautions.items() if kind not in _HAVE_OWN_STEPS]:
        steps.append(Step("check", {"finding": others[0]}))
    yield from steps
    yield Step("export" if summary.model and not useless and audit.verdict != MISSED else "report")
    if is_worth and not any("budget" in step.figures for step in steps):
        yield Step("more labels", more)


def _study_steps(conclusion: Conclusion, more: dict[str, int] | None) -> Iterator[Step]:
    """The closing steps of a study, which has no model. ``more`` holds a larger budget, if rows are left for one."""
    if not conclusion.estimates:
        yield Step("unanswerable", {"problem": conclusion.sentence})
    elif more and not all(each.known for each in conclusion.estimates.values()):
        yield Step("too few", more)
    else:
        if more and conclusion.unreached:
            yield Step("added rows", more)
        yield Step("answer")


def _to_judge(audit: Audit, summary: Summary) -> Step:
    """For a model that seems useless, and that labels would not improve. A small audit may simply be unlucky."""
    drawn = audit.counts.labelled
    lacking = min(_FEWEST_TO_JUDGE - drawn, audit_rows_left(audit))
    if lacking <= 0 or not (drawn and summary.free_rows):
        return Step("rethink", {"rival": audit.rival})
    budget = summary.spent + min(_rounded_up(lacking * summary.spent / drawn), summary.free_rows)
    return Step("judge", {"rival": audit.rival, "rows": drawn, "budget": budget})


def _to_settle(found: TargetVerdict, audit: Audit, summary: Summary, overlap: float) -> Step:
    """Whether labels, unlabelled rows or neither would decide a verdict.

    As in a plan, a target can be proved once its interval fits in the room that the limit allows, and an interval
    narrows with the square root of its evidence. No pool size is named: a model is fitted anew to a larger pool and
    uses up part of the room that it gains, so any such size would prove too small.
    """
    room = 1 - found.limit.limit if found.limit.is_floor else found.limit.limit
    times = (found.decisive.width / room) ** 2 if room else math.inf
    counts, figures = audit.counts, {"measure": found.title, "is_ours": summary.model is not None}
    if not math.isfinite(times):
        return Step("unprovable", figures)
    if found.needs_labels and 2 * counts.unanswered_share >= room:  # a gap is widened from both groups' sides
        return Step("skipped", figures | {"rows": counts.skipped + counts.passed_over})
    if times <= 1:  # narrow enough, so all depends on how far the estimate lies from the limit
        estimate, limit = found.decisive, found.limit.limit
        reach = estimate.high - estimate.value if limit > estimate.value else estimate.value - estimate.low
        if abs(limit - estimate.value) * math.sqrt(_MOST_TIMES) < reach:
            return Step("near limit", figures)
        times = _MOST_TIMES
    if not found.needs_labels:
        return Step("rows", figures)
    budget = _rounded_up(summary.spent + (times - 1) * (summary.spent or audit.labels))
    is_beyond_reserve = (times - 1) * counts.labelled > audit_rows_left(audit)
    if is_beyond_reserve or budget > summary.spent + summary.free_rows * (1 + overlap):
        return Step("small pool", figures | {"rows": summary.pool_rows})
    return Step("budget", figures | {"budget": budget})


def _rounded_up(amount: float) -> int:
    """Rounded up to two significant digits."""
    unit = 10 ** max(0, len(str(int(amount))) - 2)
    return math.ceil(amount / unit) * unit
