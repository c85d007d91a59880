"""What an audit finds beside its verdicts, as records. :mod:`fairpick.audit.sentences` puts them into words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from fairpick.audit.data import LEFT_OUT, NO_EVIDENCE, AuditData
from fairpick.data.weights import kish_size, spread
from fairpick.estimation.intervals import Interval
from fairpick.metrics.registry import metric
from fairpick.targets.individual.summary import NEARLY_CONSTANT as FLAT


class Severity(StrEnum):
    """A ``BAD`` finding gives an audit the bad tone, a ``CAUTION`` withholds the good one, and a ``NOTE`` informs."""

    BAD = "bad"
    CAUTION = "caution"
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    """One thing that a reader must know: its ``kind``, its ``severity``, and the ``figures`` behind it."""

    kind: str
    severity: Severity
    figures: Mapping[str, Any]


def caution(kind: str, **figures: Any) -> Finding:
    return Finding(kind, Severity.CAUTION, figures)


def note(kind: str, **figures: Any) -> Finding:
    return Finding(kind, Severity.NOTE, figures)


def about_the_model(evidence: AuditData, figures: Mapping[str, Interval]) -> Iterator[Finding]:
    """Why a met target would be no good news. A constant meets every target, for one."""
    achieved, baseline, auc = figures[evidence.aim.figure], figures[evidence.aim.baseline], figures.get("auc")
    # A constant's error gives the labels' spread, unless a mistyped label has inflated it.
    label_spread = baseline.value if baseline.known and not evidence.has_doubtful_labels else 0
    if not evidence.task.regression:
        yield from _about_the_decisions(evidence)
    elif spread(evidence.on_pool, evidence.pool.weights) <= FLAT * label_spread:
        yield caution("flat predictions")
    if auc is not None and auc.high < 0.5 and not evidence.is_fitted_to_pool:
        yield caution("reversed scores")
    if evidence.reversed_effects:
        yield caution("reversed effects", columns=[*evidence.reversed_effects], partly=[*evidence.partly_reversed])
    is_loss = not metric(evidence.aim.figure).higher_is_better
    if not achieved.known:
        yield caution("quality unknown")
    elif (baseline.value - achieved.value if is_loss else achieved.value - baseline.value) <= 0:
        yield caution("no better", rival=evidence.aim.rival)


def _about_the_decisions(evidence: AuditData) -> Iterator[Finding]:
    task, rows = evidence.task, evidence.out_of_sample
    rule = evidence.decision.threshold(task)
    totals = np.bincount(rows.predicted, rows.weights, len(task.classes))
    shares, one_row = totals / totals.sum(), (1 if rows.weights is None else rows.weights.max()) / totals.sum()
    for code in rule.missed_rates(shares, one_row):
        asked, reached = float(rule.low[code]), float(shares[code])
        yield caution("rate not reached", outcome=task.classes[code], asked=asked, reached=reached)
    if rule.is_nearly_constant(shares):
        yield caution("nearly constant", outcome=task.classes[shares.argmax()], share=float(shares.max()))
    elif task.good is not None and not shares[task.good]:
        yield caution("nobody selected", outcome=task.good_outcome)


def about_the_labels(evidence: AuditData) -> Iterator[Finding]:
    """What the labels can and cannot speak for."""
    sample, counts = evidence.sample, evidence.sample.counts
    if evidence.has_doubtful_labels:
        yield caution("doubtful labels")
    if evidence.relabelled is not None:
        wrong = int(np.count_nonzero(evidence.relabelled.labels != sample.labels))
        # Half the root of n is the most that a count of errors varies by chance, as a standard deviation.
        yield (caution if wrong > np.sqrt(sample.size) / 2 else note)("wrong labels", wrong=wrong, labels=sample.size)
    if evidence.uneven_skipping:
        yield caution("uneven skipping", description=evidence.uneven_skipping)
    if runs := sample.unreached:
        yield caution("unreached rows", rows=sum(map(len, runs)), spans=[[run.start, run.stop - 1] for run in runs])
    if (people := evidence.pool.people) is not None:
        labelled = len(np.unique(people[sample.rows[sample.answered]]))
        yield note("repeated people", rows=len(people), people=len(np.unique(people)), labelled=labelled)
    if (weights := evidence.pool.weights) is not None:
        yield note("weighted", rows=len(weights), effective=round(kish_size(weights)))
    if evidence.kind == NO_EVIDENCE:
        yield note("no evidence", reserved=counts.reserve, rows=len(evidence.pool))
    if evidence.kind == LEFT_OUT:
        yield note("cross-validated")
    waiting = counts.pending + counts.released * (not evidence.is_left_out) - counts.passed_over
    for kind, rows in {
        "unused labels": evidence.unused_labels,
        "skipped": counts.skipped,
        "passed over": counts.passed_over,
        "waiting": waiting,
        "unasked": 0 if sample.is_census else counts.unasked,
        "unlabelled": int(np.count_nonzero(~sample.answered & ~sample.drawn)),
    }.items():
        if rows > 0:
            yield note(kind, rows=rows, held_out=not evidence.is_left_out, regression=evidence.task.regression)
