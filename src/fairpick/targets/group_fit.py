"""Meeting group targets for classes: their constraints, the refitted scorecard, and its account."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool
from fairpick.data.schema import sample_rows
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.formatting import listed
from fairpick.metrics import counts
from fairpick.metrics.disparities import worst_between
from fairpick.models.gam.many_labels import SAMPLED_LABELS
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.training import TrainingSet
from fairpick.targets.base import ConstrainedFit, disparities_of, predictions_on_pool
from fairpick.targets.classification.calibration import calibrate
from fairpick.targets.classification.decision import classifier, decision_summary, rule_of
from fairpick.targets.classification.imputation import impute
from fairpick.targets.classification.solver import LITTLE_GAIN, ClassSolver, Trial
from fairpick.targets.classification.summary import GroupSummary
from fairpick.targets.partition import Partition, over_phrase, partition
from fairpick.targets.refitting.adjustment import Adjustment
from fairpick.targets.refitting.constraints import Bands, Constraint, GapEstimate, compare
from fairpick.targets.refitting.effects import ChangedEffects
from fairpick.targets.refitting.search import search


def enforce_group_targets(targets: Sequence[Any], training: TrainingSet, model: Any) -> ConstrainedFit:
    """The likeliest scorecard that meets all these instances of ``GroupTarget``, under the decision rule."""
    adjustment = Adjustment.of(training, model)
    sample, scores, few = adjustment.sample, adjustment.design @ adjustment.start, adjustment.reduced()
    probabilities = np.ascontiguousarray(to_probabilities(scores).T)
    rule = rule_of(training, model, scores, sample.weights)
    comparisons = [compare(own, sample.weights) for own in _constraints(targets, adjustment)]
    solver = ClassSolver(few, probabilities, rule, [c for own in comparisons for c in own])
    plain, bias = solver.plain, np.log(rule.costs)
    solution = search(adjustment, solver) if solver.binds else None
    if solution is not None and (plain.miss > 0 or solution.details.merit < plain.merit):
        found, gain_kept = solution.details, solution.gain_kept
        chosen, coefficients = solution.adjustment, solution.coefficients
        effects = adjustment.changed_effects(coefficients)
        rows, counts_each = sample.sketch
        calibration = calibrate(
            chosen.sketch @ coefficients, probabilities[:, rows], sample.weights[rows] * counts_each
        )
        predictor = classifier(chosen.fields(coefficients), bias, calibration)
    elif all(bands.misses[0] <= bands.errors[bands.comparison.judged].max(initial=0) for bands in plain.bands):
        # Nothing better was found, and any miss may be noise. The account and the audit both say so.
        found, effects, gain_kept = plain, ChangedEffects(), 1.0
        predictor = classifier(few.fields(few.start), bias + plain.shift)
    else:
        raise _refusal(adjustment, solver)

    pool, whole = training.pool, decision_summary(training, found.shares, found.is_raised)
    is_exact = len(sample.rows) == len(pool) and training.estimator is None
    on_pool = found.decisions if is_exact else predictions_on_pool(training, predictor)

    def expected(trial: Trial) -> Floats:
        """The confusion table, with the model's probabilities in place of the pool's labels."""
        return np.array([np.bincount(trial.decisions, own * sample.weights, len(bias)) for own in probabilities])

    accuracy, before = (float(expected(trial).trace()) for trial in (found, plain))
    shared: dict[str, Any] = vars(whole) | {
        "expected_accuracy": accuracy,
        "accuracy_cost": before - accuracy,
        "constant_accuracy": float((probabilities @ sample.weights).max()),
        **vars(effects),
    }
    if (aim := training.decision.aim(training.task)).account_field:
        for name, trial in (("expected", found), ("plain", plain)):
            shared[f"{name}_{aim.account_field}"] = float(np.nan_to_num(aim.value(expected(trial))))
    parts = []
    for target, own in zip(targets, comparisons, strict=True):
        after, before_target = ([each for each in trial.bands if each.comparison in own] for trial in (found, plain))
        figures = _figures(target, training, after, before_target, on_pool, len(targets) > 1)
        parts.append(GroupSummary(**shared | figures))
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    if gain_kept < LITTLE_GAIN:
        notes[f"Under the target, the model keeps {gain_kept:.0%} of its gain over ignoring every column."] = None
    account = replace(
        parts[0],
        target="; and ".join(part.target for part in parts),
        notes=(*whole.notes, *notes, use_of_groups(pool, found is not plain), *effects.notes()),
        small_groups=tuple(dict.fromkeys(name for part in parts for name in part.small_groups)),
        needs_audit=any(part.needs_audit for part in parts),
        targets=tuple(parts) if len(parts) > 1 else (),
    )
    return ConstrainedFit(predictor, account, optimism=_optimism(found, sample.groups, pool.n_groups))


def _optimism(found: Trial, groups: NDArray[np.int16], n_groups: int) -> Floats:
    """:attr:`ConstrainedFit.optimism`, from the ``groups`` of the trial's rows. That of several targets adds up."""
    table, sizes = np.zeros((len(found.shares), n_groups + 1)), np.bincount(groups + 1, minlength=n_groups + 1)
    for bands in found.bands:
        if (constraint := bands.comparison.constraint).among is None:
            of_rows = np.append(0, bands.pool_rates - bands.rates)[bands.comparison.codes]
            table[constraint.of] += np.bincount(groups + 1, of_rows, n_groups + 1) / sizes.clip(1)
    if len(table) == 2:
        table = table - table[::-1]
    return np.roll(table.T, -1, axis=0)


def _refusal(adjustment: Adjustment, solver: ClassSolver) -> TargetUnreachableError:
    """It names the targets of which each is part of the conflict, and the settings that bound the model."""
    names = list(dict.fromkeys(comparison.constraint.name for comparison in solver.comparisons))
    for name in names.copy():
        others = [c for c in solver.comparisons if c.constraint.name in set(names) - {name}]
        fewer = ClassSolver(adjustment, solver.probabilities, solver.rule, others)
        if fewer.binds and not search(adjustment, fewer):
            names.remove(name)
    subject = f"The target ({names[0]})" if len(names) == 1 else f"Together, the targets ({'; '.join(names)})"
    settings = adjustment.training.settings
    bounds = [f"the direction of {name!r}" for name in settings.directions or ()]
    bounds += ["keep_directions (--keep-directions)"] * bool(settings.keep_directions)
    bounds += ["max_columns (--max-columns)"] * isinstance(settings.max_columns, int)
    return TargetUnreachableError(
        f"{subject} cannot be met even on the pool. The only models that meet it are no better than a constant or a "
        "lottery, or reject the clearest cases. Allow a wider gap, merge groups, add columns or label more rows."
        + f" Or remove another constraint on the model: {', '.join(bounds)}."
        * bool(bounds)
    )


def _constraints(targets: Sequence[Any], adjustment: Adjustment) -> list[list[Constraint]]:
    """For each target, one for each rate that it compares."""
    training, constraints = adjustment.training, []
    task, seen = training.task, set(training.labels.tolist())
    for target in targets:
        groups = partition(training.pool, target.over)
        (disparity,), shared = target.disparities(task).values(), Constraint.of_target(target, training)
        rates = [rate for rate in disparity.rates if rate.true is None or rate.true in seen]
        if not rates:
            name = task.classes[disparity.rates[0].true]
            raise NotEnoughLabelsError(f"The target needs labels of {name!r}, and has none yet.")
        if len(task.classes) == 2 and not disparity.is_ratio:  # both classes have the same gap, so use the scored one
            rates = [rate._replace(given=1) for rate in rates]
        chances = dict(enumerate(_label_chances(adjustment, groups))) if target.needs_labels else {}
        rates.sort(key=lambda rate: (rate.true or 0, rate.given))
        constraints.append([replace(shared, of=k, among=chances.get(true)) for k, true in rates])
    return constraints


def _label_chances(adjustment: Adjustment, groups: Partition) -> Floats:
    training, sample = adjustment.training, adjustment.sample
    some = sample_rows(len(training.rows), SAMPLED_LABELS)
    labelled = adjustment.labelled_design(some), groups.codes(training.pool.groups[training.rows[some]])
    on_pool = adjustment.design[:, : labelled[0].shape[1]], groups.codes(sample.groups)
    weights = None if training.pool.weights is None or training.weights is None else training.weights[some]
    chances = impute(*labelled, training.labels[some], len(training.task.classes), *on_pool, weights)
    _, in_sample, in_training = np.intersect1d(sample.rows, training.rows, return_indices=True)
    chances[:, in_sample] = np.eye(len(chances))[:, training.labels[in_training]]
    return chances


def _figures(
    target: Any, training: TrainingSet, found: list[Bands], plain: list[Bands], on_pool: NDArray[Any], is_named: bool
) -> dict[str, Any]:
    """The fields of the account that are one target's own."""
    pool, task, groups = training.pool, training.task, partition(training.pool, target.over)
    table = counts.decision_table(
        on_pool, groups.codes(pool.groups), len(groups.names), len(task.classes), pool.weights
    )
    table, (bound,) = table[None, groups.judged], target.bounds()
    disparities = disparities_of(target, task)

    def gap(bands: list[Bands]) -> float:
        return worst_between(each.pool_rates[each.comparison.judged] for each in bands)

    pool_gap = gap(found)
    if not target.needs_labels and not bound.given:  # the bands may rest on a sample of the pool
        pool_gap = replace(disparities[bound.metric], is_ratio=False).of(table)
    pool_ratio = None if task.good is None else disparities["demographic_parity_ratio"].of(table)
    figure = disparities[bound.metric].of(table) if bound.is_floor else pool_gap
    if bound.given:
        pool_ratio = None
        if bound.is_floor:
            figure = pool_ratio = worst_between((b.pool_rates[b.comparison.judged].clip(0) for b in found), True)
    is_missed = bound.excess(figure) > 1e-9
    estimates = [bands.estimate() for bands in found]
    name = f"target of {target.describe().partition(', with')[0]}" if is_named else "target"
    notes, plain_gap = (
        [*small_group_notes(pool, target.over), *doubts(target, name, _worst(target, estimates), is_missed)],
        gap(plain),
    )
    if target.tightened().bounds()[0].excess(figure) < 0 and pool_gap < plain_gap and found[0] is not plain[0]:
        notes.append(
            f"On its own rows, the model meets the {name} with a wide margin. That is needed because new rows differ "
            "by chance, and a model looks fairer on the rows that it was fitted to. A larger pool needs less margin."
        )
    return {
        "target": target.describe(),
        "notes": tuple(notes),
        "pool_gap": pool_gap,
        "plain_gap": plain_gap,
        "expected_gap": None if target.needs_labels else worst_between(b.rates[b.comparison.judged] for b in found),
        "pool_ratio": pool_ratio,
        "small_groups": tuple(name for name, judged in zip(groups.names, groups.judged, strict=True) if not judged),
        "needs_audit": target.needs_labels,
    }


def use_of_groups(pool: Pool, is_changed: bool) -> str:
    """What the law may ask: how the sensitive column entered the model."""
    features = set(pool.encoder.columns) - set(pool.encoder.unused)
    if pool.sensitive_at_prediction or (pool.grouping and features & set(pool.grouping.columns)):
        return "Groups were used in fitting."  # the learner's own note names the columns, if the model reads them
    if not is_changed:
        return "Groups were used in fitting only to check the target, which changed nothing."
    return (
        "Groups were used in fitting: the points of other columns were changed to meet the target, which the "
        "law restricts in some uses. The model never reads the sensitive column."
    )


def small_group_notes(pool: Pool, over: Sequence[str]) -> Iterator[str]:
    groups, unit = partition(pool, over), "rows" if pool.people is None else "people, in effect"
    if small := [f"{groups.names[i]} ({groups.sizes[i]:,.0f} {unit})" for i in np.flatnonzero(~groups.judged)]:
        yield (
            f"These groups are too small to judge{over_phrase(over)}, so they are not held to the target, and are "
            f"moved towards it only where that is cheap: {listed(small)}."
        )


def _worst(target: Any, estimates: list[GapEstimate]) -> str | None:
    if target.needs_labels or all(estimate.is_assured for estimate in estimates):
        return None
    if (bound := target.bounds()[0]).is_floor and bound.limit < 1:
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
        yield (
            f"The {name} cannot be assured from this pool: on new rows {worst}. That is the fit's own one-sided 95% "
            "bound. The audit's interval is two-sided and computed separately, so it differs, and it gives the verdict."
        )
