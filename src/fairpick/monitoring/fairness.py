"""The audit of new rows: a scan's samples as the audit's evidence, so that intervals and verdicts are its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import starmap
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.data import INTERVAL_LEVEL, AuditData, Predictions, from_predictions
from fairpick.audit.pairs import pair_figures
from fairpick.audit.result import Audit, assess
from fairpick.audit.sampling import Counts, Sample
from fairpick.audit.sentences import sentence
from fairpick.audit.verdict import CANNOT_TELL, NO_TARGET, WORST_FIRST, TargetVerdict, judge
from fairpick.data.block import Block
from fairpick.data.encoding.columns import Unread
from fairpick.data.groups import NO_GROUP, Grouping
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.formatting import quoted
from fairpick.history import History
from fairpick.metrics.disparities import Disparity, GroupRate
from fairpick.metrics.distances import DistanceMetric
from fairpick.metrics.registry import compares_groups, metric
from fairpick.models.decision.rules import rule_or_default
from fairpick.models.reference import StoredTarget
from fairpick.monitoring.scan import GIVEN, GROUP, Scan, weights_in
from fairpick.targets.base import Bound, FairnessTarget
from fairpick.targets.joint import JointTarget
from fairpick.targets.partition import adjusted_means, partition

_SCORED = ("auc", "calibration_error")  # figures that come only with labels
_NOTES_ON_GROUPS = ("small groups", "pooled groups", "unknown values", "weighted")
_UNKNOWN = Interval(math.nan, -math.inf, math.inf)
_MOST_UNCOVERED = 0.1  # of the rows behind a figure: more could move a rate by twice the usual limit on a gap
# Five strata remove 90% of the bias that selection on a score causes (Cochran, 1968). With 20 labels due in each,
# chance leaves one empty less than once in a billion times.
_MOST_BANDS, _LABELS_A_BAND = 5, 20


@dataclass(frozen=True, eq=False)
class _Target(StoredTarget, FairnessTarget):
    """A stored target with only one of its limits. It can be audited, but not enforced."""

    @property
    def bound(self) -> Bound:
        return Bound(*self.limits[0])

    def describe(self) -> str:
        return self.text

    def bounds(self) -> Sequence[Bound]:
        return [self.bound]

    def enforce(self, training: Any, model: Any) -> NoReturn:
        raise NotImplementedError

    def disparities(self, task: Task) -> dict[str, Disparity]:
        rates = {name: tuple(starmap(GroupRate, own)) for name, own in self.rates.items()}
        return {name: Disparity(own, self.bound.is_floor) for name, own in rates.items()}

    def ruler(self, pool: Pool) -> DistanceMetric:
        assert self.stretch is not None
        return DistanceMetric(pool, self.stretch)

    def verdict(self, figure: Interval | None = None) -> TargetVerdict:
        verdict = CANNOT_TELL if figure is None else judge(self.bound, figure)
        return TargetVerdict(self.describe(), verdict, self.bound, figure or _UNKNOWN, self.needs_labels)


@dataclass(frozen=True, eq=False)
class _Outcomes(AuditData):
    """Evidence from outcomes that may have come back only for some kinds of row.

    ``is_unseen`` marks the rows of the sample whose decision has no outcome at all, such as the refused.
    """

    is_unseen: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))

    def stands_for(self, chosen: NDArray[np.bool_]) -> bool:
        weights, answered = self.sample.weights[chosen], self.sample.answered[chosen]
        is_covered = weights[~answered].sum() <= _MOST_UNCOVERED * weights.sum() and not self.is_unseen[chosen].any()
        return bool(is_covered) and super().stands_for(chosen)


def audit_of(scan: Scan) -> tuple[Audit | None, tuple[TargetVerdict, ...], list[str]]:
    """The figures, the verdict on each target, and what could not be said."""
    reference, notes = scan.reference, []
    targets = [replace(_Target(**vars(each)), limits=(limit,)) for each in reference.targets for limit in each.limits]
    if lacking := scan.lacking:
        so = "those groups are not compared" if scan.is_scored else "the model, which reads it, cannot score them"
        notes.append(f"The rows lack the sensitive column {quoted(lacking)}, so {so}.")
    if not scan.is_scored:
        return None, tuple(target.verdict() for target in targets), notes

    decided = scan.decisions.rows()
    unlabelled = _evidence(scan, decided, _grouping(scan, decided, notes))
    audit, pool, verdicts = assess(unlabelled, provisional=False), unlabelled.pool, {}
    has_every_column = not any(isinstance(encoding, Unread) for encoding in scan.fitted.encoder.encodings)
    for target in targets:
        name, over = metric(target.bound.metric).key, target.bound.over
        is_compared = not set(over or lacking) & set(lacking) and len(partition(pool, over).names) > 1
        if target.stretch is not None and has_every_column:
            verdicts[target] = target.verdict(_pair_figures(scan, target)[name])
        elif compares_groups(name) and not is_compared:
            verdicts[target] = target.verdict()
        elif why := _why_not_held_equal(decided, pool, target.bound):
            verdicts[target] = target.verdict()
            notes.append(why)
        elif name not in (*audit.figures, *target.rates) and not (
            scan.has_labels and name in _SCORED and "chances" in scan.reserve.rows()
        ):
            verdicts[target] = target.verdict()
            why = "it lacks the distance between rows" if target.radius is not None else "it takes more than these rows"
            notes.append(f"The model file cannot give the {metric(name).in_text}: {why}.")
    judged = tuple(target for target in targets if target not in verdicts)
    if judged or scan.has_labels:
        evidence = _with_labels(scan, unlabelled, decided, notes) if scan.has_labels else unlabelled
        audit = assess(replace(evidence, target=JointTarget(judged) if judged else None), provisional=False)
    verdicts |= zip(judged, audit.verdicts, strict=True)
    if not scan.labels and any(target.needs_labels for target in targets):
        notes.append("A target needs true labels. Name their column with --label (labels= in Python).")
    notes += _notes(scan, audit, pool)
    ordered = tuple(verdicts[target] for target in targets)
    worst = min((each.verdict for each in ordered), key=WORST_FIRST.index, default=NO_TARGET)
    # The notes say why the quality is unknown. A rate is promised on the pool, and new rows may differ from it.
    findings = tuple(each for each in audit.findings if each.kind not in ("quality unknown", "rate not reached"))
    return replace(audit, verdicts=ordered, verdict=worst, findings=findings), ordered, notes


def _why_not_held_equal(decided: pl.DataFrame, pool: Pool, bound: Bound) -> str:
    """Why these rows cannot be compared at equal values of the target's columns. Empty if they can."""
    if lacking := [name for name in bound.given if GIVEN + name not in decided]:
        return f"The rows lack {quoted(lacking)}, which the target holds equal, so it cannot be checked."
    try:
        if bound.given:
            adjusted_means(pool, bound.over, bound.given)
    except FairpickError as error:
        return str(error)
    return ""


def _values(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([rows[GROUP + name].alias(name) for name in scan.sensitive])


def _grouping(scan: Scan, decided: pl.DataFrame, notes: list[str]) -> Grouping | None:
    """The groups of the rows themselves, so that one that the pool lacked is compared too."""
    if not scan.sensitive:
        return None
    bands = {n: cuts for each in scan.reference.sensitive for n, cuts in each.bands.items() if n in scan.sensitive}
    merges = {n: own for each in scan.reference.sensitive for n, own in each.merges.items() if n in scan.sensitive}
    try:
        (grouping := Grouping.fit(_values(scan, decided), bands, merges)).require_several()
    except FairpickError as error:
        notes.append(f"No groups are compared. {str(error).partition('. ')[0]}.")
        return None
    return grouping


def _scored(scan: Scan, rows: pl.DataFrame, grouping: Grouping | None) -> Predictions:
    groups = np.full(len(rows), NO_GROUP, np.int16) if grouping is None else grouping.codes(_values(scan, rows))
    people = (rows["person"].rank("dense") - 1).to_numpy().astype(np.int32)
    scores = rows["chances"].to_numpy() if "chances" in rows else None
    repeat = len(rows) > 0 and people.max() + 1 < len(rows)
    predicted, weights = rows["predicted"].to_numpy(), weights_in(rows)
    return Predictions(
        np.arange(len(rows)), groups, people if repeat else None, predicted, scores=scores, weights=weights
    )


def _evidence(scan: Scan, rows: pl.DataFrame, grouping: Grouping | None, block: Block | None = None) -> AuditData:
    """The rows' decisions, without labels."""
    fitted, everyone = scan.fitted, _scored(scan, rows, grouping)
    encoded: Any = block  # only pairs need the features
    given = rows.select(pl.selectors.starts_with(GIVEN).name.map(lambda name: name.removeprefix(GIVEN)))
    pool = Pool(fitted.encoder, grouping, everyone.groups, encoded, given.__getitem__, people=everyone.people)
    pool.given_weights = everyone.weights
    evidence = from_predictions(pool, fitted.task, None, everyone.predicted, History(len(pool), {}))
    return replace(evidence, decision=rule_or_default(scan.reference.decision), has_probabilities=True)


def _strata(
    labelled: Predictions, everyone: Predictions, regression: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Code each row of both sets by its group, its decision and, where there are labels enough, its band of score."""

    def cells(rows: Predictions) -> NDArray[np.intp]:
        groups = rows.groups.astype(np.intp) + 1
        return groups if regression else groups * n_classes + rows.predicted

    def score(rows: Predictions) -> NDArray[Any]:
        return rows.predicted if rows.scores is None else rows.scores[np.arange(len(rows.predicted)), rows.predicted]

    n_classes = 0 if regression else int(max(labelled.predicted.max(), everyone.predicted.max())) + 1
    own, theirs, own_scores, their_scores = cells(labelled), cells(everyone), score(labelled), score(everyone)
    own_bands, their_bands = np.zeros_like(own), np.zeros_like(theirs)
    for cell in np.intersect1d(own, theirs):
        bands = np.clip(np.count_nonzero(own == cell) // _LABELS_A_BAND, 1, _MOST_BANDS)
        cuts = np.quantile(their_scores[theirs == cell], np.arange(1, bands) / bands)
        own_bands[own == cell] = cuts.searchsorted(own_scores[own == cell])
        their_bands[theirs == cell] = cuts.searchsorted(their_scores[theirs == cell])
    return own * _MOST_BANDS + own_bands, theirs * _MOST_BANDS + their_bands


def _with_labels(scan: Scan, evidence: AuditData, decided: pl.DataFrame, notes: list[str]) -> AuditData:
    """Post-stratification: a label stands for the rows of its group with the same decision and a similar score.

    Outcomes often come back only for those who were accepted. Rows of a stratum with no label count as unanswered. A
    figure that rests on a few of them gets an interval that holds whatever their labels are; one that rests on many,
    or on a decision with no label, is unknown.
    """
    task, grouping, labelled, reserve = evidence.task, evidence.pool.grouping, scan.labelled.rows(), scan.reserve.rows()
    everyone = _scored(scan, reserve, grouping)
    own, theirs = _strata(_scored(scan, labelled, grouping), everyone, task.regression)
    unanswered = reserve.filter(~np.isin(theirs, own))
    labels = np.append(labelled["label"].to_numpy(), np.zeros(len(unanswered), labelled["label"].to_numpy().dtype))
    sampled = _scored(scan, pl.concat([labelled.drop("label"), unanswered], how="vertical_relaxed"), grouping)
    of_labels, of_all, of_others = (
        (each["weight"] / reserve["weight"].mean()).to_numpy() for each in (labelled, reserve, unanswered)
    )
    sizes = np.bincount(theirs, of_all, own.max() + 1)[own]
    weights = np.append(np.where(sizes > 0, sizes, 1) * of_labels / np.bincount(own, of_labels)[own], of_others)
    if scan.labels < scan.rows:
        notes.append(
            f"{scan.labels:,} of the {scan.rows:,} rows have a label. Each represents the rows of its group with a "
            "similar prediction, which is valid if they were labelled at random."
        )
    is_unseen = ~np.isin(sampled.predicted, labelled["predicted"].to_numpy()) & (not task.regression)
    if unseen := task.decode(np.unique(sampled.predicted[is_unseen])).tolist():
        notes.append(f"No row that got {quoted(unseen)} has a label, so the figures that need those rows are unknown.")
    elif len(unanswered):
        notes.append(
            f"{len(unanswered) / len(reserve):.1%} of the rows have no labelled row like them, in group and "
            "prediction. The intervals are widened for them, and a figure that rests on many of them is unknown."
        )
    if len(labelled) < scan.labels:
        notes.append(f"The errors are those of {len(labelled):,} labelled rows, drawn at random.")
    covered = None
    if scan.fitted.conformal is not None:
        low, high = scan.fitted.interval(sampled.predicted, INTERVAL_LEVEL).T
        covered = (low <= labels) & (labels <= high)
    rows, counts = np.arange(len(labels)), Counts(len(decided), len(labelled), 0, 0, 0, 0, 0)
    sample = Sample(rows, weights, np.ones(len(rows), bool), rows < len(labelled), labels, counts, False)
    evidence = replace(evidence, reserve=everyone, sampled=sampled, sample=sample, covered=covered)
    return _Outcomes(**{each.name: getattr(evidence, each.name) for each in fields(evidence)}, is_unseen=is_unseen)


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
    return notes + [sentence(each) for each in audit.findings if each.kind in _NOTES_ON_GROUPS]
