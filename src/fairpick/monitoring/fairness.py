"""The audit of new rows: a scan's samples as the audit's evidence, so that intervals and verdicts are its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.data import INTERVAL_LEVEL, AuditData, Scored
from fairpick.audit.intervals import Interval
from fairpick.audit.pairs import pair_figures
from fairpick.audit.result import Audit, assess
from fairpick.audit.sampling import Counts, Sample
from fairpick.audit.verdict import CANNOT_TELL, NO_TARGET, WORST_FIRST, TargetVerdict, judge
from fairpick.data.block import Block
from fairpick.data.groups import NO_GROUP, Grouping
from fairpick.data.pool import Pool
from fairpick.errors import FairpickError
from fairpick.formatting import count, listed, quoted
from fairpick.metrics.distances import DistanceMetric
from fairpick.metrics.registry import compares_groups, metric
from fairpick.models.reference import StoredTarget
from fairpick.monitoring.scan import GROUP, Scan
from fairpick.targets.base import Bound, large_groups
from fairpick.targets.partition import partition

_SCORED = ("auc", "calibration_error")  # figures that come only with labels
_UNKNOWN = Interval(math.nan, -math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class _Target:
    """One bound of a stored target, with as much of a target's interface as the audit uses."""

    stored: StoredTarget
    bound: Bound

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stored, name)

    def describe(self) -> str:
        return self.stored.text

    def bounds(self) -> Sequence[Bound]:
        return [self.bound]

    def evaluated_groups(self, pool: Pool) -> NDArray[np.bool_]:
        return large_groups(pool)

    def ruler(self, pool: Pool) -> DistanceMetric:
        return DistanceMetric(pool, self.stretch)

    def verdict(self, figure: Interval | None = None) -> TargetVerdict:
        verdict = CANNOT_TELL if figure is None else judge(self.bound, figure)
        return TargetVerdict(self.describe(), verdict, self.bound, figure or _UNKNOWN, self.needs_labels)


@dataclass(frozen=True)
class _Several:
    targets: tuple[_Target, ...]


def audit_of(scan: Scan) -> tuple[Audit | None, tuple[TargetVerdict, ...], list[str]]:
    """The figures, the verdict on each target, and what could not be said."""
    reference, notes = scan.reference, []
    targets = [_Target(stored, Bound(*limit)) for stored in reference.targets for limit in stored.limits]
    if lacking := scan.lacking:
        so = "those groups are not compared" if scan.is_scored else "the model, which reads it, cannot score them"
        notes.append(f"The rows lack the sensitive column {quoted(lacking)}, so {so}.")
    if not scan.is_scored:
        return None, tuple(target.verdict() for target in targets), notes

    decided = scan.decisions.rows()
    unlabelled = _evidence(scan, decided, _grouping(scan, decided, notes))
    audit, pool, verdicts = assess(unlabelled, provisional=False), unlabelled.pool, {}
    for target in targets:
        name, over = metric(target.bound.metric).key, target.bound.over
        is_compared = not set(over or lacking) & set(lacking) and len(partition(pool, over).names) > 1
        if target.stretch is not None:
            verdicts[target] = target.verdict(_pair_figures(scan, target)[name])
        elif compares_groups(name) and not is_compared:
            verdicts[target] = target.verdict()
        elif name not in audit.figures and not (scan.labels and name in _SCORED and "chances" in scan.reserve.rows()):
            verdicts[target] = target.verdict()
            why = "its distance is a function" if target.radius is not None else "it takes more than these rows"
            notes.append(f"The model file cannot give the {metric(name).in_text}: {why}.")
    judged = tuple(target for target in targets if target not in verdicts)
    if judged or scan.labels:
        evidence = _with_labels(scan, unlabelled, decided, notes) if scan.labels else unlabelled
        audit = assess(replace(evidence, target=_Several(judged) if judged else None), provisional=False)
    verdicts |= zip(judged, audit.verdicts, strict=True)
    if not scan.labels and any(target.needs_labels for target in targets):
        notes.append("A target needs true labels. Name their column with --label (labels= in Python).")
    notes += _notes(scan, audit, pool)
    ordered = tuple(verdicts[target] for target in targets)
    worst = min((each.verdict for each in ordered), key=WORST_FIRST.index, default=NO_TARGET)
    # Without labels, it is no news that the model's quality is unknown.
    findings = tuple(each for each in audit.findings if scan.labels or each.kind != "quality unknown")
    return replace(audit, verdicts=ordered, verdict=worst, findings=findings), ordered, notes


def _values(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([rows[GROUP + name].alias(name) for name in scan.sensitive])


def _grouping(scan: Scan, decided: pl.DataFrame, notes: list[str]) -> Grouping | None:
    """The groups of the rows themselves, so that one that the pool lacked is compared too."""
    if not scan.sensitive:
        return None
    bands = {n: cuts for each in scan.reference.sensitive for n, cuts in each.bands.items() if n in scan.sensitive}
    try:
        (grouping := Grouping.fit(_values(scan, decided), bands)).require_several()
    except FairpickError as error:
        notes.append(f"No groups are compared. {str(error).partition('. ')[0]}.")
        return None
    return grouping


def _scored(scan: Scan, rows: pl.DataFrame, grouping: Grouping | None) -> Scored:
    groups = np.full(len(rows), NO_GROUP, np.int16) if grouping is None else grouping.codes(_values(scan, rows))
    people = (rows["person"].rank("dense") - 1).to_numpy().astype(np.int32)
    scores = rows["chances"].to_numpy() if "chances" in rows else None
    repeat = len(rows) > 0 and people.max() + 1 < len(rows)
    return Scored(np.arange(len(rows)), groups, people if repeat else None, rows["predicted"].to_numpy(), scores=scores)


def _evidence(scan: Scan, rows: pl.DataFrame, grouping: Grouping | None, block: Block | None = None) -> AuditData:
    """The rows' decisions, without labels."""
    fitted, everyone, nobody = scan.fitted, _scored(scan, rows, grouping), _scored(scan, rows.clear(), None)
    encoded: Any = block  # only pairs need the features
    pool = Pool(fitted.encoder, grouping, everyone.groups, encoded, rows.__getitem__, people=everyone.people)
    sample = _sample(np.zeros(0), np.zeros(0, bool), fitted.task.encode([]), len(rows))
    return AuditData(
        pool, fitted.task, None, None, everyone.predicted, everyone, nobody, nobody, sample,
        decision=scan.reference.decision,
    )  # fmt: skip


def _sample(weights: NDArray[Any], answered: NDArray[np.bool_], labels: NDArray[Any], rows: int) -> Sample:
    counts = Counts(rows, int(answered.sum()), 0, 0, 0, 0, 0)
    return Sample(np.arange(len(labels)), weights, np.ones(len(labels), bool), answered, labels, counts, False)


def _with_labels(scan: Scan, evidence: AuditData, decided: pl.DataFrame, notes: list[str]) -> AuditData:
    """Post-stratification: a label stands for the rows of its group that got the same decision.

    Outcomes often come back only for those who were accepted. So rows of a kind with no label at all count as
    unanswered, and the intervals hold whatever their labels are.
    """
    task, grouping, labelled, reserve = evidence.task, evidence.pool.grouping, scan.labelled.rows(), scan.reserve.rows()

    def strata(scored: Scored) -> NDArray[np.intp]:
        groups = scored.groups.astype(np.intp) + 1
        return groups if task.regression else groups * len(task.classes) + scored.predicted

    everyone = _scored(scan, reserve, grouping)
    own, theirs = strata(_scored(scan, labelled, grouping)), strata(everyone)
    unanswered = reserve.filter(~np.isin(theirs, own))
    labels = np.append(labelled["label"].to_numpy(), np.zeros(len(unanswered), labelled["label"].to_numpy().dtype))
    sampled = _scored(scan, pl.concat([labelled.drop("label"), unanswered], how="vertical_relaxed"), grouping)
    sizes = np.bincount(theirs, minlength=own.max() + 1).clip(1)
    weights = np.append(sizes[own] / np.bincount(own)[own], np.ones(len(unanswered)))
    if scan.labels < scan.rows:
        notes.append(
            f"{scan.labels:,} of the {scan.rows:,} rows have a label. Each stands for the rows of its group"
            f"{'' if task.regression else ' with the same decision'}, which holds if they were labelled at random."
        )
    if len(unanswered):
        notes.append(
            f"{len(unanswered) / len(reserve):.1%} of the rows are of a group or a decision that has no label at all. "
            "The estimates leave them out, and the intervals are widened for them."
        )
    if len(labelled) < scan.labels:
        notes.append(f"The errors are those of {len(labelled):,} labelled rows, drawn at random.")
    covered = None
    if scan.fitted.conformal is not None:
        low, high = scan.fitted.interval(sampled.predicted, INTERVAL_LEVEL).T
        covered = (low <= labels) & (labels <= high)
    sample = _sample(weights, np.arange(len(labels)) < len(labelled), labels, len(decided))
    return replace(evidence, reserve=everyone, sampled=sampled, sample=sample, covered=covered)


def _pair_figures(scan: Scan, target: Any) -> dict[str, Interval]:
    rows = scan.pairs.rows()
    if len(rows) < 2:
        return {"unfair_share": Interval(math.nan, 0, 1)}
    block = scan.fitted.encoder.encode(rows["cells"].struct.unnest())
    return pair_figures(replace(_evidence(scan, rows, None, block), closeness=target))


def _notes(scan: Scan, audit: Audit, pool: Pool) -> list[str]:
    notes = []
    if len(pool) < scan.rows:
        notes.append(f"The rates are those of {len(pool):,} rows, drawn at random.")
    if pool.people is not None:
        notes.append(f"The intervals count people: the {len(pool):,} rows are of {pool.people.max() + 1:,}.")
    if small := [f"{name} ({count(group.rows, 'row')})" for name, group in audit.groups.items() if group.too_small]:
        notes.append(f"Too small to judge: {listed(small, 20)}.")
    if audit.groups and (ungrouped := int(np.count_nonzero(pool.groups == NO_GROUP))):
        notes.append(f"In no group, for want of a sensitive value: {count(ungrouped, 'row')}.")
    return notes
