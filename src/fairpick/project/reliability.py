"""Who is reliable: each labeller against the others, and against a model that has not seen their labels.

Every test compares a person with the rest of the team, who get rows that are just as hard. None compares with a fixed
standard, which honest people would miss on the rows that a strategy picks.
"""

import datetime
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairpick.data.schema import sample_rows
from fairpick.errors import NotEnoughLabelsError
from fairpick.estimation.intervals import simultaneous
from fairpick.metrics.agreement import krippendorff_alpha, tolerance
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.training import TrainingSet
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import PAGE, EventStore
from fairpick.project.record import RULING, person
from fairpick.targets.partition import partition

_LEVEL = 0.02  # for each kind of finding, the chance that anyone in a team of equals gets it; both stay under 5%
_FEWEST_LABELS, _FEWEST_IN_GROUP, _FEWEST_PAIRS = 20, 10, 5  # judgements of when a normal approximation holds
_MOST_FITS, _MOST_LABELS = 5, 1500  # judgements, which keep `status` quick
_BREAK_SECONDS = 300  # a judgement: a longer time between two answers is a pause
_MOST_LOGIT = 3  # so that no one answer decides


@dataclass(kw_only=True)
class LabellerQuality:
    """One person's answers. A figure is None if there is nothing to make it from.

    Attributes
    ----------
    answers, skips : int
        ``answers`` includes the skips.
    rulings : int
        How many rows they have settled in a review. These are not among their answers, but are discarded with them.
    seconds : float or None
        The median time an answer, at the page.
    compared : int
        How often another person labelled the same row.
    agreement : float or None
        The share of those comparisons that agree.
    model_agreement : float or None
        The share of their labels that a model fitted without them agrees with.
    treats_differently : str or None
        A group that they label differently from the rest of the team, beyond chance.
    flagged : bool
    reasons : list of str
        Why, in plain words.
    discarded : bool
    """

    answers: int
    skips: int
    seconds: float | None
    rulings: int = 0
    compared: int = 0
    agreement: float | None = None
    model_agreement: float | None = None
    treats_differently: str | None = None
    flagged: bool = False
    reasons: list[str] = field(default_factory=list)
    discarded: bool = False


@dataclass(frozen=True)
class Reliability:
    """The team's Krippendorff's ``alpha``, without discarded answers; the ``rows`` that it rests on; each labeller."""

    alpha: float | None
    rows: int
    labellers: dict[str, LabellerQuality]


class _Labels(NamedTuple):
    """Named people's own labels, one a person and row, in the order of rows."""

    rows: NDArray[np.intp]
    who: NDArray[np.intp]
    values: NDArray[Any]


def assess_team(store: EventStore, training: TrainingSet | None) -> Reliability:
    """Without ``training``, which lends its pool and its settings, no model is fitted."""
    with store.reading():
        record = store.record
        named = [entry for row in sorted(record.answers) for entry in record.annotations(row).values() if entry.who]
        discarded = set(record.discarded)
        ruled = {(person(e.who), row) for row in record.answers for e in record.given(row) if e.purpose == RULING}
    rulings = Counter(who for who, _ in ruled)
    own: dict[str, list[StoredEvent]] = {}
    for entry in sorted(named, key=lambda entry: entry.at):
        own.setdefault(person(entry.who), []).append(entry)
    codes = {who: code for code, who in enumerate(sorted(own))}
    people = [
        LabellerQuality(
            answers=len(own[who]),
            skips=sum(entry.label is None for entry in own[who]),
            seconds=_pace(own[who]),
            rulings=rulings[who],
            discarded=who in discarded,
        )
        for who in codes
    ]
    told = [entry for entry in named if entry.label is not None]
    labels = _Labels(
        np.array([entry.row for entry in told], np.intp),
        np.array([codes[person(entry.who)] for entry in told], np.intp),
        store.task.encode([entry.label for entry in told]),
    )
    in_use = np.array([not quality.discarded for quality in people], bool)
    units = [unit for unit in _by_row(labels.rows, np.flatnonzero(in_use[labels.who])) if len(unit) > 1]
    alpha = krippendorff_alpha([labels.values[unit].tolist() for unit in units], interval=store.task.regression)
    if len(people) > 1 and told:
        _compare(people, labels, in_use, store, training)
    return Reliability(alpha, len(units), {str(own[who][0].who): people[code] for who, code in codes.items()})


def _pace(entries: list[StoredEvent]) -> float | None:
    times = [datetime.datetime.fromisoformat(entry.at) for entry in entries if entry.source == PAGE]
    gaps = [gap for a, b in itertools.pairwise(times) if (gap := (b - a).total_seconds()) < _BREAK_SECONDS]
    return median(gaps) if gaps else None


def _by_row(rows: NDArray[np.intp], places: NDArray[np.intp]) -> list[list[int]]:
    return [list(unit) for _, unit in itertools.groupby(places.tolist(), rows.__getitem__)]


def _compare(
    people: list[LabellerQuality],
    labels: _Labels,
    in_use: NDArray[np.bool_],
    store: EventStore,
    training: TrainingSet | None,
) -> None:
    """Fill in each person's agreement, and flag those whose evidence, by Stouffer's sum, is beyond chance."""
    regression = store.task.regression
    limit = tolerance(labels.values.tolist()) if regression else 0
    units = _by_row(labels.rows, np.arange(len(labels.rows)))
    pairs = np.array([pair for unit in units for pair in itertools.combinations(unit, 2)], np.intp).reshape(-1, 2)
    apart = np.abs(np.diff(labels.values[pairs], axis=1)[:, 0])
    apart, pair_of = apart if regression else np.sign(apart), labels.who[pairs]
    scores = {} if training is None else dict(_scores_without(labels, in_use, training))
    critical = simultaneous(len(people), _LEVEL)
    for code, quality in enumerate(people):
        counts = in_use | (np.arange(len(people)) == code)
        kept, theirs = counts[pair_of].all(axis=1), (pair_of == code).any(axis=1)
        quality.compared = int((kept & theirs).sum())
        if quality.compared:
            quality.agreement = fmean(apart[kept & theirs] <= limit)
        evidence = {"the other labellers": _rank_sum_z(apart[kept], theirs[kept])}
        is_own = labels.who == code
        if code in scores and is_own.any():
            errors = np.abs(_expected(scores[code], regression) - labels.values)
            quality.model_agreement = fmean(errors[is_own] <= limit)
            some = _own_and_rest(labels, code, in_use)
            evidence["a model fitted without their labels"] = (
                _rank_sum_z(errors[some], is_own[some])
                if regression
                else _flatter_slope_z(scores[code][some], labels.values[some], is_own[some])
            )
        found = {what: z for what, z in evidence.items() if z is not None}
        if is_own.sum() >= _FEWEST_LABELS and sum(found.values()) > critical * math.sqrt(len(found)):
            quality.flagged = True
            with_whom = " and with ".join(what for what, z in found.items() if z > 1)
            quality.reasons.append(f"agrees less than the rest do with {with_whom}")
    if scores and store.settings.grouping is not None:
        _compare_groups(people, labels, in_use, scores, store)


def _own_and_rest(labels: _Labels, code: int, rest: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The places of one person's labels, and of one label a row by the ``rest``."""
    is_own = labels.who == code
    return np.concatenate([np.flatnonzero(is_own), _one_a_row(labels, rest[labels.who] & ~is_own)])


def _one_a_row(labels: _Labels, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
    places = np.flatnonzero(chosen)
    return places[np.unique(labels.rows[places], return_index=True)[1]]


def _scores_without(labels: _Labels, in_use: NDArray[np.bool_], like: TrainingSet) -> Iterator[tuple[int, Floats]]:
    """For each person, the default model's scores for all the labels: fitted without theirs, and each row left out.

    In a large team, several people are left out together.
    """
    block = like.pool.take(labels.rows)
    folds = np.arange(len(in_use)) % _MOST_FITS
    for fold in np.unique(folds[labels.who]):
        places = _one_a_row(labels, (in_use & (folds != fold))[labels.who])
        if len(places) < _FEWEST_LABELS:
            continue
        places = places[sample_rows(len(places), _MOST_LABELS)]
        training = replace(like, estimator=None, rows=labels.rows[places], labels=labels.values[places], weights=None)
        try:
            scores = training.posterior.scorecard.scores(block)
        except NotEnoughLabelsError:
            continue
        is_trained = np.isin(labels.rows, training.rows)
        scores[is_trained] = training.left_out[np.searchsorted(training.rows, labels.rows[is_trained])]
        yield from ((code, scores) for code in np.flatnonzero(folds == fold).tolist())


def _expected(scores: Floats, regression: bool) -> NDArray[Any]:
    return scores[:, 0] if regression else to_probabilities(scores).argmax(axis=1)


def _rank_sum_z(values: Floats, is_own: NDArray[np.bool_]) -> float | None:
    """The normal score of Wilcoxon's rank-sum test for larger ``values`` among one's own."""
    own, rest = values[is_own], values[~is_own]
    if min(len(own), len(rest)) < _FEWEST_PAIRS or values.min() == values.max():
        return None
    from scipy import stats  # slow to import, so only a team with answers to compare waits for it

    test = stats.mannwhitneyu(own, rest, use_continuity=False, method="asymptotic")
    return math.copysign(stats.norm.isf(max(test.pvalue / 2, math.ulp(0))), test.statistic - len(own) * len(rest) / 2)


def _flatter_slope_z(scores: Floats, codes: NDArray[np.intp], is_own: NDArray[np.bool_]) -> float | None:
    """Rao's score test that one's own labels follow the model's logits less steeply than the others' do.

    A row that the model is unsure of has logits near 0, and so counts for little.
    """
    if min(is_own.sum(), (~is_own).sum()) < _FEWEST_LABELS:
        return None
    logits = np.log(np.maximum(to_probabilities(scores), 1e-300))
    logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -_MOST_LOGIT)
    given = logits[np.arange(len(codes)), codes]

    def moments(slope: float) -> tuple[Floats, Floats]:
        chances = np.exp(slope * logits)
        chances /= chances.sum(axis=1, keepdims=True)
        mean = (chances * logits).sum(axis=1)
        return given - mean, (chances * logits**2).sum(axis=1) - mean**2

    residuals, variances = min(map(moments, np.linspace(0, 3, 31)), key=lambda each: abs(each[0].sum()))
    if not 0 < variances[is_own].sum() < variances.sum():
        return None
    contrast = is_own - variances[is_own].sum() / variances.sum()
    spread = max(contrast**2 @ variances, contrast**2 @ residuals**2)
    return float(-contrast @ residuals / math.sqrt(spread))


def _compare_groups(
    people: list[LabellerQuality],
    labels: _Labels,
    in_use: NDArray[np.bool_],
    scores: dict[int, Floats],
    store: EventStore,
) -> None:
    """Difference in differences of the model's residuals: one group against the others, one person against the rest.

    The plainest case is named first and leaves the rest, so that their colleagues do not seem to lean the other way.
    """
    task, pool = store.task, store.folder.pool
    shown = partition(pool)
    groups, names = shown.codes(pool.groups[labels.rows]), shown.names
    outcomes = [0] if task.regression else [task.good] if task.good is not None else range(len(task.classes))
    outcomes = outcomes[-1:] if len(task.classes) == 2 else outcomes
    critical = simultaneous(2 * len(people) * len(outcomes) * (len(names) if len(names) > 2 else 1), _LEVEL)
    rest = in_use & ~np.array([quality.flagged for quality in people])

    def leanings(code: int) -> Iterator[tuple[float, int, int, int]]:
        some = _own_and_rest(labels, code, rest)
        is_own, values, fitted = labels.who[some] == code, labels.values[some], scores[code][some]
        for outcome in outcomes:
            if task.regression:
                residuals = np.argsort(np.argsort(values - fitted[:, 0])) / len(some)  # ranks, against wild numbers
            else:
                residuals = (values == outcome) - to_probabilities(fitted)[:, outcome]
            # Of two groups, the smaller is named.
            for group in range(len(names)) if len(names) > 2 else np.argsort(shown.sizes)[:1].tolist():
                inside = groups[some] == group
                cells = [residuals[(is_own == a) & (inside == b)] for a in (True, False) for b in (True, False)]
                if min(map(len, cells)) >= _FEWEST_IN_GROUP:
                    variance = sum(max(cell.var(ddof=1), residuals.var()) / len(cell) for cell in cells)
                    gap = cells[0].mean() - cells[1].mean() - cells[2].mean() + cells[3].mean()
                    yield gap / math.sqrt(variance or 1), code, group, outcome

    unnamed = {code for code in scores if in_use[code]}
    while found := [each for code in sorted(unnamed) for each in leanings(code) if abs(each[0]) > critical]:
        found.sort(key=lambda each: abs(each[0]))
        # Of two people who differ, neither can be called the odd one.
        is_pair = bool(rest.sum() == 2 and rest[found[-1][1]])
        for z, code, group, outcome in {each[1]: each for each in found}.values() if is_pair else found[-1:]:
            unnamed.remove(code)
            what = "higher numbers" if z > 0 else "lower numbers"
            if not task.regression:
                what = f"{task.classes[outcome]!r} {'more' if z > 0 else 'less'} often"
            quality, rest[code] = people[code], False
            quality.treats_differently, quality.flagged = names[group], quality.flagged or not is_pair
            quality.reasons.append(f"gives the group {names[group]} {what} than the rest do, for similar rows")
