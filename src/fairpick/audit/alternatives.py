"""The search for a less discriminatory alternative: other models from the same labels, audited alike."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.data import AuditData, from_learner
from fairpick.audit.proxies import find_proxies
from fairpick.audit.result import Audit, assess
from fairpick.audit.tradeoff import usual_target
from fairpick.data.growth import without_columns
from fairpick.errors import TargetUnreachableError, notify
from fairpick.estimation.intervals import Interval
from fairpick.formatting import quoted
from fairpick.history import History
from fairpick.metrics.registry import metric
from fairpick.models.training import TrainingSet
from fairpick.targets.base import ConstrainedFit, FairnessTarget, fit, predictions_on_pool
from fairpick.targets.partition import over_phrase

T = TypeVar("T")

UNREACHABLE = "unreachable"
_PROXIES = 3  # a judgement: without more columns, the alternative is another model altogether
_QUALITY = ("accuracy", "precision", "true_positive_rate", "auc", "rmse")
_SAME = 1e-3  # figures are shown to three digits
_MEANINGS = {
    "directions kept": "may not reverse a column's effect to meet the target",
    "directions not kept": "may reverse any column's effect to meet the target",
    "group read": "reads the sensitive column when it decides, which the law restricts in some uses",
    "group not read": "decides without the sensitive column",
}


def alternatives(
    training: TrainingSet,
    target: FairnessTarget | None,
    current: Callable[[], tuple[Any, ConstrainedFit]],
    history: History,
    reserved: NDArray[np.bool_],
) -> pl.DataFrame:
    """A row for each candidate, all held to one standard: ``target``, or without one the usual parity.

    Candidates that decide every row of the pool alike share a row. ``current`` gives the fit under ``target``, which
    the caller may have already.
    """
    standard = target or usual_target(training)
    resolved = standard.resolved(training)
    found: list[dict[str, Any]] = []
    remedy = None
    blind: dict[str, Any] = {}
    seen: list[tuple[NDArray[Any], dict[str, Any]]] = []
    for name, labels, aim in _candidates(training, target, standard):
        try:
            fitted = current() if labels is training and aim is target else fit(aim, labels)
        except TargetUnreachableError:
            found.append({"alternative": name, "verdict": UNREACHABLE})
            continue
        on_pool = predictions_on_pool(labels, fitted[1].predictor)
        if twin := next((row for decisions, row in seen if np.allclose(decisions, on_pool, 1e-9, 0)), None):
            twin["same_as"] = " / ".join(filter(None, [twin["same_as"], name]))
            continue
        data = from_learner(labels, fitted, aim, history, reserved, cost=False)
        data = replace(data, target=resolved, closeness=resolved.pair_rule() or data.closeness)
        audit = assess(data, provisional=False, by_group=False)
        if not seen:
            ours, remedy = (audit, data), audit.remedy
            blind = {"alternative": audit.rival, audit.achievement[0]: audit[audit.achievement[1]].value}
        row = {"alternative": name, **_figures(audit), "reversed_effects": ", ".join(data.reversed_effects)}
        found.append(
            row
            | {
                "same_as": "",
                "better": bool(found) and found[0]["verdict"] != UNREACHABLE and _is_better(audit, data, *ours),
            }
        )
        seen.append((data.on_pool, found[-1]))
    if remedy:
        notify(remedy)
    frame = pl.DataFrame([*found, blind], infer_schema_length=None)
    return frame.select(max(map(list, found), key=len)).fill_nan(None)


def _is_better(audit: Audit, data: AuditData, current: Audit, current_data: AuditData) -> bool:
    """Pareto dominance, by the estimates: no worse in quality, in any target's figure or in reversed effects.

    A model that reads the group is worse in one way than a model that does not.
    """
    if data.pool.sensitive_at_prediction > current_data.pool.sensitive_at_prediction:
        return False
    if not set(data.reversed_effects) <= set(current_data.reversed_effects):
        return False

    def merits(of: Audit) -> NDArray[np.float64]:
        name = of.achievement[0]
        quality = of[name].value if metric(name).higher_is_better else -of[name].value
        return np.array([quality, *(each.decisive.value * (1 if each.limit.is_floor else -1) for each in of.verdicts)])

    theirs, ours = merits(audit), merits(current)
    gains = np.where(np.isclose(theirs, ours, rtol=_SAME, atol=0), 0, theirs - ours)
    return bool((gains >= 0).all() and (gains.any() or len(data.reversed_effects) < len(current_data.reversed_effects)))


def better_in_words(found: pl.DataFrame) -> str:
    """A sentence on the :func:`alternatives` that are better than the current model in every way, if any is."""
    if not (names := [row["alternative"] for row in found.iter_rows(named=True) if row.get("better")]):
        return ""
    return (
        "By these estimates, the following are better than the current model in some way and worse in none: "
        f"{quoted(names)}."
    )


def names_in_words(found: pl.DataFrame) -> str:
    """What the less obvious names among the :func:`alternatives` mean."""
    names = " / ".join(filter(None, [*found["alternative"], *found["same_as"]])).split(" / ")
    return " ".join(f"The model {name!r} {_MEANINGS[name]}." for name in names if name in _MEANINGS)


def shown(found: pl.DataFrame) -> list[list[str]]:
    """The main columns of :func:`alternatives` as text, headings first."""
    aimed_at = found.columns[1]
    gaps = [name for name in found.columns[4 : found.columns.index("verdict")] if name not in _QUALITY]

    def title(name: str) -> str:
        head, _, given = name.partition(":given=")
        key, *over = head.split(":")
        return metric(key).title + over_phrase(over, given.split(",") if given else ())

    def cell(row: dict[str, Any], name: str) -> str:
        """A column's largest figure sets the precision of all its cells."""
        if row[name] is None:
            return ""
        as_text = partial(metric(name.partition(":")[0]).format, scale=max(found[name].drop_nulls().abs()))
        if row.get(f"{name}_low") is None:
            return as_text(row[name])
        figure = Interval(row[name], row[f"{name}_low"], row[f"{name}_high"])
        return figure.format(name, lambda end, _: as_text(end))

    lines = [["Model", metric(aimed_at).title, *map(title, gaps), "Target", "Reversed effects", "Decides the same as"]]
    for row in found.iter_rows(named=True):
        remarks = (row[name] or "" for name in ("verdict", "reversed_effects", "same_as"))
        lines.append([row["alternative"], *(cell(row, name) for name in (aimed_at, *gaps)), *remarks])
    return lines


def _figures(audit: Audit) -> dict[str, Any]:
    aimed_at = audit.achievement[0]
    achieved = audit[aimed_at]
    figures = {aimed_at: achieved.value, f"{aimed_at}_low": achieved.low, f"{aimed_at}_high": achieved.high}
    figures |= {name: audit[name].value for name in _QUALITY if name in audit}
    for each in audit.verdicts:
        given = [f"given={','.join(each.limit.given)}"] * bool(each.limit.given)
        figures[":".join([each.limit.metric, *each.limit.over, *given])] = each.decisive.value
    return {**figures, "verdict": audit.verdict}


def _candidates(
    training: TrainingSet, target: FairnessTarget | None, standard: FairnessTarget
) -> Iterator[tuple[str, TrainingSet, FairnessTarget | None]]:
    pool = training.pool
    yield "current", training, target
    yield ("no target", training, None) if target else ("parity", training, standard)
    if tighter := standard.tightened():
        yield "tighter limits", training, tighter
    if standard.pair_rule() or pool.grouping is None:  # without a column, other rows would count as similar
        return
    for kept, name in ((True, "directions kept"), (False, "directions not kept")):
        if kept is not training.settings.keep_directions:
            yield name, _changed(training, settings=replace(training.settings, keep_directions=kept)), standard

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
        yield "group read", _changed(training, pool=_changed(pool, sensitive_at_prediction=True)), standard
    elif set(features) - set(pool.grouping.columns):
        yield "group not read", _without(training, pool.grouping.columns, reads_groups=False), standard


def _changed(original: T, **changes: Any) -> T:
    """A copy that keeps what has been computed, such as the posterior. None of that may depend on the ``changes``."""
    vars(changed := copy.copy(original)).update(changes)
    return changed


def _without(training: TrainingSet, columns: tuple[str, ...], reads_groups: bool) -> TrainingSet:
    pool = without_columns(training.pool, columns)
    pool.sensitive_at_prediction = reads_groups
    directions = {name: way for name, way in (training.settings.directions or {}).items() if name not in columns}
    return replace(training, pool=pool, settings=replace(training.settings, directions=directions), memo={})
