"""The model beside the proxy label, which is often the rule in use today: in quality and in fairness."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.classification import ClassificationMetrics
from fairpick.audit.conditional import ConditionalMetrics
from fairpick.audit.data import AuditData
from fairpick.audit.findings import Finding, caution
from fairpick.audit.improvement import improvement_intervals
from fairpick.audit.regression import RegressionMetrics
from fairpick.audit.scoring import Predictions
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.formatting import percent
from fairpick.metrics.registry import metric
from fairpick.models.logistic import Floats
from fairpick.questions.improvement import Improvement
from fairpick.targets.base import Bound
from fairpick.targets.partition import Partition

Compared = tuple[Bound, Partition, NDArray[np.bool_]]  # a measure, its groups, and those that it covers


@dataclass(frozen=True)
class ProxyComparison:
    """Both are judged on the rows that have a proxy label.

    Attributes
    ----------
    improvement : Interval
        In the figure that the decision rule aims at. Above 0, the model is better.
    fairness : dict of dict of Interval
        By the measure's title: the figure of the "model", and that of the "proxy" label.
    text : str
        All of it, as sentences.
    """

    improvement: Interval
    fairness: dict[str, dict[str, Interval]]
    text: str


def compare_with_proxy(
    evidence: AuditData, proxy: Floats, bounds: Sequence[Compared]
) -> tuple[ProxyComparison, list[Finding]]:
    """The comparison with the ``proxy``'s decisions, and what it finds that should withhold a good verdict."""
    is_known, lead = ~np.isnan(proxy), improvement_intervals(evidence)[0]
    rows, kind = evidence.out_of_sample.rows, RegressionMetrics if evidence.task.regression else ClassificationMetrics
    kept = is_known[rows]

    def measures(own: Any, predicted: NDArray[Any], **changes: Any) -> Any:
        counted = {n: replace(p := getattr(own, n), is_counted=is_known[p.rows]) for n in ("reserve", "sampled")}
        everyone = Predictions.of(evidence.pool, rows[kept], predicted[kept].astype(evidence.on_pool.dtype))
        return kind(replace(own, proxy=None, out_of_sample=everyone, **counted, **changes))

    ours = measures(evidence, evidence.out_of_sample.predicted)
    theirs = measures(evidence.of_proxy(), proxy[rows], is_fitted_to_pool=False, optimism=None, se_inflation=1.0)
    said, fairness = [Improvement().sentence(lead, evidence.aim)] if lead.known else [], {}
    for bound, groups, compared in bounds:
        with suppress(FairpickError):  # the rows with a proxy label may not allow the given columns to be held equal
            model, other = (_gap(each, bound, groups, compared) for each in (ours, theirs))
            fairness[title := metric(bound.metric).in_text + bound.scope] = {"model": model, "proxy": other}
            if model.known and other.known:
                figures = f"{other.format(bound.metric)}, against {model.parts(bound.metric)[0]}"
                said += [f"The proxy label's {title} is {figures} for the model."]
    said += _how_it_decides(evidence, ours, theirs)
    if not is_known.all():
        said += [f"This comparison covers the {percent(is_known.mean(), 0)} of rows that have a proxy label."]
    findings = [caution("worse than the proxy")] if lead.high < 0 else []
    if len(evidence.task.classes) == 2:
        given, withheld = (theirs.precision(code, ()) for code in (1, 0))
        # The share of the second class among the rows that the proxy gives it, and among the others.
        findings += [caution("reversed proxy")] * (given.high < 1 - withheld.high)
    return ProxyComparison(lead, fairness, " ".join(said)), findings


def _gap(measures: Any, bound: Bound, groups: Partition, compared: NDArray[np.bool_]) -> Interval:
    measures = ConditionalMetrics(measures.evidence, bound, groups) if bound.given else measures
    return measures.gap(metric(bound.metric).key, list(compress(groups.members, compared)))


def _how_it_decides(evidence: AuditData, ours: Any, theirs: Any) -> Iterator[str]:
    """What a reader must know to take the comparison as like for like, or not."""
    task, rule = evidence.task, evidence.decision
    if evidence.proxy_is_converted:
        how = "converted to the labels' scale by least squares" if task.regression else "cut to select as many rows"
        yield f"The proxy label is a score, {how}."
    elif not task.regression and rule.threshold(task).has_cap:
        code = rule.featured(task)
        own, other = (percent(each.selection(code, ()).value, 0) for each in (ours, theirs))
        if own != other:
            yield f"It gives {task.classes[code]!r} to {other} of rows and the model to {own}, which affects precision."
