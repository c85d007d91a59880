"""Meeting group targets for classes: their constraints, the refitted scorecard, and its account."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.metrics import counts
from fairpick.models.decisions import Costs, Rate
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.rules import Rule
from fairpick.models.training import TrainingSet
from fairpick.targets._group.adjustment import Adjustment
from fairpick.targets._group.calibration import calibrate
from fairpick.targets._group.constraints import Constraint, Estimate, compare
from fairpick.targets._group.decision import classifier, decision_summary, rule_of
from fairpick.targets._group.imputation import impute
from fairpick.targets._group.proxy_pairs import proxy_pairs
from fairpick.targets._group.refit import LITTLE_GAIN, Solution, refit
from fairpick.targets._group.summary import GroupSummary
from fairpick.targets.base import ConstrainedFit
from fairpick.targets.partition import Partition, over_phrase, partition

_COSTLY = 1.05  # times the loss without a target
_PAIRS_ROWS = 20_000  # on more, a second search would make every command wait
_PAIRS_GAIN = 0.0005  # in errors a row


def enforce_group_targets(targets: Sequence[Any], training: TrainingSet, model: Any) -> ConstrainedFit:
    """The scorecard of least loss, by the decision rule, that meets all these instances of ``GroupTarget``."""
    adjustment = Adjustment.of(training, model)
    problem, sample = adjustment.problem, adjustment.sample
    plain = problem.scores(as_new=True)
    probabilities = np.ascontiguousarray(to_probabilities(plain).T)
    rule = rule_of(training, model, plain, sample.weights)
    constraints = _constraints(targets, adjustment)
    adjustment, found = _solved(adjustment, probabilities, rule, [c for own in constraints for c in own])
    problem = adjustment.problem

    calibration = None
    if is_changed := found.coefficients is not problem.coefficients:
        scores = plain + problem.design @ (found.coefficients - problem.coefficients)
        calibration = calibrate(scores, probabilities, sample.weights)
    predictor = classifier(adjustment.fields(found.coefficients), found.bias, calibration)

    pool, whole = training.pool, decision_summary(training, found.shares, found.bound_acted)
    effects = adjustment.changed_effects(found.coefficients)
    on_pool = found.decisions if len(sample.rows) == len(pool) else pool.apply(predictor.predict, pool.groups)
    accuracy, before = (
        _accuracy(probabilities, sample.weights, d) for d in (found.decisions_as_new, found.plain_decisions_as_new)
    )
    shared: dict[str, Any] = vars(whole) | {
        "expected_accuracy": accuracy,
        "accuracy_cost": before - accuracy,
        "constant_accuracy": float((probabilities @ sample.weights).max()),
        **effects.fields(),
    }
    if isinstance(training.decision, Costs) and training.decision.of_missing:
        shared |= {"expected_cost": found.loss, "plain_cost": found.plain_loss}
    elif isinstance(training.decision, Rate):
        of = training.task.classes.index(training.decision.of)
        for name, decisions in (("expected", found.decisions_as_new), ("plain", found.plain_decisions_as_new)):
            chosen = sample.weights * (decisions == of)
            shared[f"{name}_precision"] = float(chosen @ probabilities[of] / chosen.sum()) if chosen.any() else 0.0
    parts, expected = [], {}
    for target, own in zip(targets, constraints, strict=True):
        parts.append(GroupSummary(**shared | _figures(target, own, adjustment, found, on_pool, len(targets) > 1)))
        if (estimates := [found.estimates[c] for c in own if c in found.estimates]) and not target.needs_labels:
            (bound,) = target.bounds()
            expected[bound] = min(e.ratio for e in estimates) if bound.is_floor else max(e.gap for e in estimates)
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    if found.gain_kept < LITTLE_GAIN:
        notes[f"The target leaves {found.gain_kept:.0%} of the model's gain over ignoring every column."] = None
    account = replace(
        parts[0],
        target="; and ".join(part.target for part in parts),
        notes=(*whole.notes, *notes, adjustment.use_of_groups(is_changed), *effects.notes()),
        small_groups=tuple(dict.fromkeys(name for part in parts for name in part.small_groups)),
        needs_audit=any(part.needs_audit for part in parts),
        targets=tuple(parts) if len(parts) > 1 else (),
    )
    return ConstrainedFit(predictor, account, (sample.rows, found.decisions_as_new), expected)


def _solved(
    adjustment: Adjustment, probabilities: Floats, rule: Rule, constraints: list[Constraint]
) -> tuple[Adjustment, Solution]:
    """Where a target is costly, pair terms are tried too. They make a scorecard harder to read, so they must pay."""
    found = _within_directions(adjustment, probabilities, rule, constraints)
    is_imputed = any(constraint.among is not None for constraint in constraints)  # too unsure to choose terms by
    if found.loss <= _COSTLY * found.plain_loss or is_imputed or not adjustment.takes_pairs:
        return adjustment, found
    if len(adjustment.sample.rows) <= _PAIRS_ROWS and (pairs := proxy_pairs(adjustment.basis, adjustment.sample)):
        richer = adjustment.with_pairs(pairs)
        with suppress(TargetUnreachableError):
            if (
                better := refit(richer.problem, probabilities, rule, constraints, adjustment.effects)
            ).merit < found.merit - _PAIRS_GAIN:
                return richer, better
    return adjustment, found


def _within_directions(
    adjustment: Adjustment, probabilities: Floats, rule: Rule, constraints: list[Constraint]
) -> Solution:
    """Under ``keep_directions``, the free solution stands if it reverses nothing. A refusal names what bound it."""
    training, effects = adjustment.training, adjustment.effects
    if training.settings.keep_directions:
        with suppress(TargetUnreachableError):
            free = refit(adjustment.problem, probabilities, rule, constraints, effects)
            if not effects.reversed(free.coefficients):
                return free
        adjustment = adjustment.keeping_directions()
    try:
        return refit(adjustment.problem, probabilities, rule, constraints, effects)
    except TargetUnreachableError as refusal:
        bounds = [f"the direction of {name!r}" for name in training.directions]
        if not (bounds := bounds + ["keep_directions (--keep-directions)"] * bool(training.settings.keep_directions)):
            raise
        raise TargetUnreachableError(f"{refusal} Or lift what else binds the model: {', '.join(bounds)}.") from None


def _constraints(targets: Sequence[Any], adjustment: Adjustment) -> list[list[Constraint]]:
    """For each target, one for each rate that it compares."""
    training, sample, constraints = adjustment.training, adjustment.sample, []
    task, seen = training.task, set(training.labels.tolist())
    for target in targets:
        groups = partition(training.pool, target.over)
        codes = groups.codes(sample.groups)
        compared = {true: classes for true, classes in target.compared(task).items() if true is None or true in seen}
        if not compared:
            raise NotEnoughLabelsError(f"The target needs labels of {task.good_outcome!r}, and has none yet.")
        among: Any = _label_chances(adjustment, groups) if target.needs_labels else None
        sizes, limits = sample.sizes(codes, len(groups.names)), (target.max_gap or 0.0, target.ratio or 1.0)
        constraints.append(
            [
                Constraint(target.describe(), codes, sizes, of, *limits, None if true is None else among[true])
                for true, classes in compared.items()
                for of in classes
            ]
        )
    return constraints


def _label_chances(adjustment: Adjustment, groups: Partition) -> Floats:
    training, sample = adjustment.training, adjustment.sample
    labelled = adjustment.basis.design(training.block, compact=True), groups.codes(training.pool.groups[training.rows])
    on_pool = adjustment.problem.design[:, : len(adjustment.basis.sources)], groups.codes(sample.groups)
    chances = impute(*labelled, training.labels, len(training.task.classes), *on_pool)
    _, in_sample, in_training = np.intersect1d(sample.rows, training.rows, return_indices=True)
    chances[:, in_sample] = np.eye(len(chances))[:, training.labels[in_training]]
    return chances


def _accuracy(probabilities: Floats, weights: Floats, decisions: NDArray[Any]) -> float:
    return float(weights @ np.take_along_axis(probabilities, decisions[None], 0)[0])


def _figures(
    target: Any, own: list[Constraint], adjustment: Adjustment, found: Solution, on_pool: NDArray[Any], is_named: bool
) -> dict[str, Any]:
    """The fields of the account that are one target's own."""
    pool, task = adjustment.training.pool, adjustment.training.task
    groups, comparisons = partition(pool, target.over), compare(own, adjustment.sample.weights)
    table = counts.decision_table(on_pool, groups.codes(pool.groups), len(groups.names), len(task.classes))
    table = np.where(groups.judged[:, None], table, 0)

    def gap(decisions: NDArray[Any]) -> float:
        rates = [c.rates(decisions == c.constraint.of)[c.judged] for c in comparisons if c.judged.sum() > 1]
        return max((float(np.ptp(each)) for each in rates), default=math.nan)

    pool_gap = gap(found.decisions) if target.needs_labels else float(counts.parity_gap(table))
    pool_ratio = None if task.good is None else float(counts.parity_ratio(table, task.good))
    is_missed = pool_gap > target.max_gap + 1e-9 if target.ratio is None else pool_ratio < target.ratio - 1e-9
    estimates = [found.estimates[comparison.constraint] for comparison in comparisons]
    name = f"target of {target.describe().partition(', with')[0]}" if is_named else "target"
    notes, plain_gap = (
        [*small_group_notes(pool, target.over), *doubts(target, name, _worst(target, estimates), is_missed)],
        gap(found.plain_decisions),
    )
    is_far_inside = pool_gap < target.max_gap / 2 if target.ratio is None else pool_ratio > (1 + target.ratio) / 2
    if is_far_inside and pool_gap < plain_gap:
        notes.append(
            f"The pool is well inside the {name} on purpose: new rows differ from it by chance, and a model looks "
            "fairer on the rows that it was fitted to. A larger pool needs less margin."
        )
    return {
        "target": target.describe(),
        "notes": tuple(notes),
        "pool_gap": pool_gap,
        "plain_gap": plain_gap,
        "pool_ratio": pool_ratio,
        "small_groups": tuple(name for name, judged in zip(groups.names, groups.judged, strict=True) if not judged),
        "needs_audit": target.needs_labels,
    }


def small_group_notes(pool: Pool, over: Sequence[str]) -> Iterator[str]:
    groups, unit = partition(pool, over), "rows" if pool.people is None else "people, in effect"
    if small := [f"{groups.names[i]} ({groups.sizes[i]:,.0f} {unit})" for i in np.flatnonzero(~groups.judged)]:
        yield (
            f"Too small to judge{over_phrase(over)}, so helped where that is cheap but not held to the target: "
            f"{', '.join(small)}."
        )


def _worst(target: Any, estimates: list[Estimate]) -> str | None:
    if target.needs_labels or all(estimate.is_assured for estimate in estimates):
        return None
    if target.ratio is not None and target.ratio < 1:
        return f"the ratio may be as low as {math.floor(100 * min(e.worst_ratio for e in estimates)) / 100:.2f}"
    return f"the gap may be as wide as {min(max(e.worst_gap for e in estimates), 1):.3f}"


def doubts(target: Any, name: str, worst: str | None, is_missed: bool) -> Iterator[str]:
    """How the pool or new rows may miss the target. ``worst`` words how far, unless the target is assured."""
    if is_missed:
        yield (
            f"The pool misses the {name}, but by no more than sampling noise explains, so no accuracy was spent on "
            f"closing the rest of the gap. More {'labels' if target.needs_labels else 'rows'} would tell."
        )
    if target.needs_labels:
        yield f"The {name} depends on true labels, which the pool lacks: it is unverified until audited."
    elif worst:
        yield f"The {name} cannot be assured from this pool: on new rows {worst}."
