"""Whether true labels show that a model is clearly worse than at its audit, or than a constant.

A figure is clearly worse than another if their 95% intervals do not overlap. Long tails widen the intervals of
two RMSEs alike, so the comparison of a number with a constant is paired instead.
"""

import math
from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

import polars as pl

from fairpick.audit.classification import ClassificationMetrics
from fairpick.audit.data import AuditData
from fairpick.audit.regression import RegressionMetrics
from fairpick.audit.result import Audit
from fairpick.data.groups import FEWEST_PEOPLE
from fairpick.estimation.intervals import Interval, Z
from fairpick.estimation.ppi import plain_mean
from fairpick.metrics.registry import metric

Stored = Mapping[str, tuple[float, float, float]]

# An AUC that is surely under this counts as chance, even if the model had no audit or a vague one. Shuffled labels give
# 0.5, and 0.05 is the half-width of an AUC's interval from about 500 labels.
_CHANCE_AUC = 0.55


def audited_figures(evidence: AuditData) -> dict[str, tuple[float, float, float]]:
    """The figures that a model file keeps. They have two digits, rounded outwards, so that they give no label away."""
    if evidence.sample.size < FEWEST_PEOPLE:
        return {}
    aim = evidence.aim
    if evidence.task.regression:
        figures = {aim.figure: RegressionMetrics(evidence).rmse(())}
    else:
        measures = ClassificationMetrics(evidence)
        figures = {aim.figure: aim.estimates(measures)[0]}
        if measures.good is not None and "precision" not in figures:
            figures["precision"] = measures.precision(measures.good, ())
        if evidence.reserve.scores is not None:
            figures["auc"] = measures.auc(())
    return {
        name: (
            _rounded(each.value, ROUND_HALF_EVEN),
            _rounded(each.low, ROUND_FLOOR),
            _rounded(each.high, ROUND_CEILING),
        )
        for name, each in figures.items()
        if each.known and math.isfinite(each.width)
    }


def main_figure(audit: Audit) -> str:
    """What the decision rule aims at; or precision, if outcomes came back only for those who got the good one."""
    aim = audit.achievement[0]
    return "precision" if not audit[aim].known and "precision" in audit and audit["precision"].known else aim


def degradation(audit: Audit, audited: Stored, labelled: pl.DataFrame) -> Iterator[str]:
    """A sentence for each way in which the ``audit`` of new rows is clearly worse, from its ``labelled`` rows."""
    for name in (main_figure(audit), "auc"):
        if name not in audit or not (now := audit[name]).known:
            continue
        rivals = []
        if name in audited and _is_worse(name, now, Interval(*audited[name])):
            rivals.append(f"when the model was made, about {Interval(*audited[name]).format(name)}")
        aim, baseline = audit.achievement
        is_paired_loss = name == "rmse" and now.value > audit[baseline].value and _errs_more_than_the_mean(labelled)
        if is_paired_loss or (name == aim and audit[baseline].known and _is_worse(name, now, audit[baseline])):
            rivals.append(f"{audit.rival} would get, {audit[baseline].format(baseline)}")
        figure = f"{metric(name).title} is {now.format(name)}"
        if rivals:
            yield f"{figure}. That is worse than {'; and worse than '.join(rivals)}."
        elif name == "auc" and now.high < _CHANCE_AUC:
            yield f"{figure}, so the scores rank the rows hardly better than chance, if at all."


def _is_worse(name: str, figure: Interval, rival: Interval) -> bool:
    return figure.high < rival.low if metric(name).higher_is_better else figure.low > rival.high


def _errs_more_than_the_mean(labelled: pl.DataFrame) -> bool:
    label, weight = pl.col("label"), pl.col("weight")
    excess = (pl.col("predicted") - label) ** 2 - (label.dot(weight) / weight.sum() - label) ** 2
    people = labelled.select("person", "weight", excess=excess).group_by("person").mean().sort("excess")
    return plain_mean(people["excess"].to_numpy(), Z, None, people["weight"].to_numpy()).low > 0


def _rounded(value: float, direction: str) -> float:
    return float(Context(prec=2, rounding=direction).create_decimal(value))
