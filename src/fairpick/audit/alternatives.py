"""The search for a less discriminatory alternative: other models from the same labels, audited alike."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.data import from_learner
from fairpick.audit.intervals import Interval
from fairpick.audit.proxies import find_proxies
from fairpick.audit.result import Audit, assess
from fairpick.data.projection import ProjectedPool
from fairpick.errors import TargetUnreachableError, notify
from fairpick.history import History
from fairpick.metrics.registry import metric
from fairpick.models.training import TrainingSet
from fairpick.targets.base import ConstrainedFit, FairnessTarget, bounds_of, fit
from fairpick.targets.metric_fairness import pair_rule
from fairpick.targets.partition import over_phrase
from fairpick.targets.tradeoff import tightened, usual_target

UNREACHABLE = "unreachable"
_PROXIES = 3
_QUALITY = ("accuracy", "precision", "true_positive_rate", "auc", "rmse")


def alternatives(
    training: TrainingSet,
    target: FairnessTarget | None,
    current: Callable[[], tuple[Any, ConstrainedFit]],
    history: History,
    reserved: NDArray[np.bool_],
) -> pl.DataFrame:
    """A row for each candidate, all held to one standard: ``target``, or without one the usual parity.

    ``current`` gives the fit under ``target``, which the caller may have already.
    """
    standard = target or usual_target(training)
    closeness = (rule := pair_rule(standard)) and rule.resolved(training)
    found: list[dict[str, Any]] = []
    remedy = None
    blind: dict[str, Any] = {}
    for name, labels, aim in _candidates(training, target, standard):
        try:
            fitted = current() if labels is training and aim is target else fit(aim, labels)
        except TargetUnreachableError:
            found.append({"alternative": name, "verdict": UNREACHABLE})
            continue
        data = from_learner(labels, fitted, aim, history, reserved)
        paired = zip(bounds_of(aim), standard.bounds(), strict=False)
        expected = {bound: data.expected[own] for own, bound in paired if own in data.expected}
        data = replace(data, target=standard, expected=expected, closeness=closeness or data.closeness)
        audit, account = assess(data, provisional=False, by_group=False), fitted[1].account
        remedy = audit.remedy
        flipped = [n for part in getattr(account, "targets", [account]) for n in getattr(part, "reversed_effects", ())]
        reversed_effects = ", ".join(dict.fromkeys(flipped))
        found.append({"alternative": name, **_figures(audit), "reversed_effects": reversed_effects})
        blind = blind or {"alternative": audit.rival, audit.achievement[0]: audit[audit.achievement[1]].value}
    if remedy:
        notify(remedy)
    frame = pl.DataFrame([*found, blind], infer_schema_length=None)
    return frame.select(max(map(list, found), key=len)).fill_nan(None)


def shown(found: pl.DataFrame) -> list[list[str]]:
    """The main columns of :func:`alternatives` as text, headings first."""
    aimed_at, gaps = found.columns[1], [name for name in found.columns[4:-2] if name not in _QUALITY]
    titles = [metric(key).title + over_phrase(tuple(over)) for key, *over in (name.split(":") for name in gaps)]

    def cell(row: dict[str, Any], name: str) -> str:
        if row[name] is None:
            return ""
        if row.get(f"{name}_low") is None:
            return metric(name.partition(":")[0]).format(row[name])
        return Interval(row[name], row[f"{name}_low"], row[f"{name}_high"]).format(name)

    lines = [["Model", metric(aimed_at).title, *titles, "Target", "Reversed effects"]]
    for row in found.iter_rows(named=True):
        figures = [cell(row, name) for name in (aimed_at, *gaps)]
        lines.append([row["alternative"], *figures, row["verdict"] or "", row["reversed_effects"] or ""])
    return lines


def _figures(audit: Audit) -> dict[str, Any]:
    aimed_at = audit.achievement[0]
    achieved = audit[aimed_at]
    figures = {aimed_at: achieved.value, f"{aimed_at}_low": achieved.low, f"{aimed_at}_high": achieved.high}
    figures |= {name: audit[name].value for name in _QUALITY if name in audit}
    for each in audit.verdicts:
        figures[":".join([each.limit.metric, *each.limit.over])] = each.decisive.value
    return {**figures, "verdict": audit.verdict}


def _candidates(
    training: TrainingSet, target: FairnessTarget | None, standard: FairnessTarget
) -> Iterator[tuple[str, TrainingSet, FairnessTarget | None]]:
    pool = training.pool
    yield "current", training, target
    yield ("no target", training, None) if target else ("parity", training, standard)
    if tighter := tightened(standard):
        yield "tighter limits", training, tighter
    if pair_rule(standard) or pool.grouping is None:  # without a column, other rows would count as similar
        return
    kept = not training.settings.keep_directions
    settings = replace(training.settings, keep_directions=kept)
    yield f"directions {'kept' if kept else 'not kept'}", replace(training, settings=settings), standard

    noise = 1.5 / len(pool) ** 0.5  # three standard errors of a share, at most
    strengths = [
        ((hits - proxies.chance) / (1 - proxies.chance), name)
        for proxies in find_proxies(pool, with_all=False).values()
        for name, hits in proxies.alone.items()
        if hits > proxies.chance + noise and name not in pool.grouping.columns
    ]
    strongest = list(dict.fromkeys(name for _, name in sorted(strengths, reverse=True)))
    features = [encoding.name for encoding in pool.encoder.encodings]
    for dropped in dict.fromkeys([tuple(strongest[:1]), tuple(strongest[:_PROXIES])]):
        if 0 < len(dropped) < len(features):
            without, name = _without(training, dropped, pool.sensitive_at_prediction), f"without {', '.join(dropped)}"
            yield name, without, standard
            yield f"{name}; no target", without, None
    if not pool.sensitive_at_prediction:
        yield "group read", _without(training, (), reads_groups=True), standard
    elif set(features) - set(pool.grouping.columns):
        yield "group not read", _without(training, pool.grouping.columns, reads_groups=False), standard


def _without(training: TrainingSet, columns: tuple[str, ...], reads_groups: bool) -> TrainingSet:
    pool = ProjectedPool(training.pool, columns)
    pool.sensitive_at_prediction = reads_groups
    directions = {name: way for name, way in (training.settings.directions or {}).items() if name not in columns}
    return replace(training, pool=pool, settings=replace(training.settings, directions=directions), memo={})
