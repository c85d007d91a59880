"""Summarising a pool for the model file."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.data import AuditData
from fairpick.data.cells import as_keys, as_text
from fairpick.data.encoding.anonymity import FEWEST_HOLDERS
from fairpick.data.encoding.columns import Unread
from fairpick.data.encoding.profiles import Floats, Profile, coarse_size
from fairpick.data.groups import FEWEST_PEOPLE, Grouping, count_by_group
from fairpick.data.people import first_rows
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.weights import Weights, kish_size
from fairpick.estimation.clusters import among, rows_of_same_people
from fairpick.models.fitted import Fitted
from fairpick.models.reference import Reference, StoredTarget
from fairpick.models.scored import Scored
from fairpick.models.training import TrainingSet
from fairpick.monitoring import features
from fairpick.monitoring.performance import audited_figures
from fairpick.serialization import stored_name
from fairpick.targets.base import FairnessTarget, targets_of
from fairpick.targets.metric_fairness import pair_rule

_PEOPLE = 5000  # each is scored whenever a model is made


def summarise(fitted: Fitted, training: TrainingSet, target: FairnessTarget | None, errors: AuditData) -> Reference:
    """The reference of a model that was made from ``training``, with the evidence on its ``errors``."""
    pool, predictor = training.pool, fitted.predictor
    rows, of_columns = training.cached(("reference", len(pool)), lambda: _of_columns(pool))
    block, groups = pool.take(rows), None if fitted.grouping is None else pool.groups[rows]
    weights = among(pool.weights, rows)
    score: Profile | tuple[float, ...]
    if (chances := features.probabilities(fitted, block, groups)) is not None:
        score = _profile(features.score_of(fitted, chances), weights)
    elif fitted.task.regression:
        score = _profile(fitted.predict(block, groups), weights)
    else:
        score = _shares(fitted.predict(block, groups)[:, None] == np.arange(len(fitted.task.classes)), weights)
    is_smooth = isinstance(predictor, Scored) and predictor.base is None
    trained = 0 if is_smooth else np.average(np.isin(rows, rows_of_same_people(pool, training.rows)), weights=weights)
    kept = {*fitted.encoder.sources, *of_columns.blanks} - {
        e.name for e in fitted.encoder.encodings if isinstance(e, Unread)
    }
    return replace(
        of_columns,
        shares={name: own for name, own in of_columns.shares.items() if name in kept},
        projections={name: own for name, own in of_columns.projections.items() if name in kept},
        profiles=of_columns.profiles and {name: of_columns.profiles[name] for name in fitted.encoder.profiles},
        audited=audited_figures(errors),
        score=score,
        trained_share=math.ceil(100 * trained) / 100,
        targets=tuple(_stored(single, training) for single in targets_of(target)),
        decision=training.decision if stored_name(type(training.decision)) else None,
    )


def _of_columns(pool: Pool) -> tuple[Rows, Reference]:
    rows = pool.sample(_PEOPLE)
    if pool.people is not None:
        rows = (firsts := first_rows(pool.people))[sample_rows(len(firsts), _PEOPLE)]
    encoder, block, weights = pool.encoder, pool.take(rows), among(pool.weights, rows)
    shares = {text.name: _shares(used, weights) for text, used in features.common_words(encoder, block)}
    for category, codes in encoder.categories(block):
        levels = codes[:, None] == np.arange(len(category.levels))
        shares[category.name] = _shares(np.column_stack([levels, category.is_unknown(codes)]), weights)
    sensitive, blanks = [], {}
    for grouping, own, blank in _sensitive(pool, rows):
        sensitive.append(grouping)
        shares.setdefault(grouping.columns[0], own)
        blanks[grouping.columns[0]] = blank
    projections = {
        name: tuple(_profile(each, weights) for each in values.T)
        for name, values in features.projections(encoder, block)
    }
    size, profiles = coarse_size(round(kish_size(pool.weights_of(rows)))), _weighted_profiles(pool, rows)
    return rows, Reference(size, shares, projections, tuple(sensitive), blanks=blanks, profiles=profiles)


def _weighted_profiles(pool: Pool, rows: Rows) -> dict[str, Profile] | None:
    if pool.weights is None:
        return None
    numbers, weights = pool.encoder.numbers(frame := pool.raw(rows)), pool.weights[rows]
    return {
        name: _profile(numbers[name], weights, own.is_date)
        if name in numbers
        else Profile(_shares(as_text(frame[name]).is_null().to_numpy()[:, None], weights)[0])
        for name, own in pool.encoder.profiles.items()
    }


def _sensitive(pool: Pool, rows: Rows) -> Iterator[tuple[Grouping, tuple[float, ...], float]]:
    """Yield each sensitive column's groups that may be named, their shares of its filled cells, and its blank share."""
    if pool.grouping is None:
        return
    weights = pool.weights_of(rows)
    sizes, totals = (count_by_group(pool.groups[rows], pool.n_groups, each) for each in (None, weights))
    for name, values in pool.grouping.by_column().items():
        held = {value: float(totals[list(members)].sum()) for value, members in values.items()}
        named = [value for value, members in values.items() if sizes[list(members)].sum() >= FEWEST_PEOPLE]
        shares = tuple(round(held[value] / sum(held.values()), 2) for value in named)
        blank = round(max(1 - sum(held.values()) / float(weights.sum()), 0.0), 2)
        alone = pool.grouping.alone(name, named)
        yield replace(alone, merges=_common_merges(pool, rows, name)), shares, blank


def _common_merges(pool: Pool, rows: Rows, name: str) -> dict[str, dict[str, str]]:
    """How a sensitive column's values are merged, without those that too few people hold to be stored."""
    if pool.grouping is None or not (merges := pool.grouping.merges.get(name)):
        return {}
    if name in pool.encoder.columns:
        holders = Counter(as_keys(pool.raw(rows)[name]))
        merges = {key: value for key, value in merges.items() if holders[key] >= FEWEST_HOLDERS}
    return {name: merges}


def _stored(target: FairnessTarget, training: TrainingSet) -> StoredTarget:
    limits = tuple((b.metric, float(b.limit), b.is_floor, tuple(b.over), tuple(b.given)) for b in target.bounds())
    if (rule := pair_rule(target)) is None:
        rates: Any = {name: each.rates for name, each in target.disparities(training.task).items()}
        return StoredTarget(target.describe(), limits, bool(target.needs_labels), rates=rates)
    rule = rule.resolved(training)
    stretch: Any = None if callable(rule.distance) else rule.ruler(training.pool).stretch
    return StoredTarget(rule.describe(), limits, False, rule.radius, rule.tolerance, stretch)


def _shares(hits: NDArray[np.bool_], weights: Weights | None) -> tuple[float, ...]:
    return tuple(np.average(hits, 0, weights).round(2).tolist())


def _profile(values: Floats, weights: Weights | None, is_date: bool = False) -> Profile:
    return replace(Profile.of(values, is_date, weights), sizes=(), ladder=())
