"""The proxy label: a cheap and doubtful label or score for each row, and the decisions that it stands for."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_numbers, as_text
from fairpick.data.frames import column_name, one_a_row
from fairpick.data.labels import has_label, label_column
from fairpick.data.pool import Pool
from fairpick.data.task import Regression, Task
from fairpick.errors import FairpickError
from fairpick.models.decision.thresholds import Rule
from fairpick.models.logistic import Floats

ColumnName = str | int | np.integer

_COMPARED_ROWS = 200  # two columns that agree on so many rows are taken to be the same


@dataclass(frozen=True, eq=False)
class Proxy:
    """One value for each row of the pool, NaN where it is blank.

    The values are class codes, or numbers for regression. If ``is_score``, there are two classes, and a higher value
    means that the task's featured class is likelier.
    """

    values: Floats
    is_score: bool = False

    @classmethod
    def read(cls, column: pl.Series, task: Task) -> Self:
        """Read a column as labels or, if it holds numbers that are not the two classes, as scores."""
        try:
            return cls(_read_as(column, task))
        except FairpickError as error:
            if task.regression or as_numbers(column).count() < as_text(column).count() / 2:
                raise
            if len(task.classes) > 2:
                advice = "Turn each score into one of the classes, or make the column a feature and not the proxy label"
                raise FairpickError(f"{error} A score can be a proxy label only for two classes. {advice}.") from None
        return cls(_read_as(column, Regression()), is_score=True)

    def extended(self, column: pl.Series, task: Task) -> Self:
        """With the values of new rows, which must be of the same kind."""
        return replace(self, values=np.append(self.values, _read_as(column, Regression() if self.is_score else task)))

    @property
    def known(self) -> NDArray[np.intp]:
        """The rows that have a value."""
        return np.flatnonzero(~np.isnan(self.values))

    def normal_scores(self) -> Floats:
        """Van der Waerden's scores: each value's mid-rank as a standard normal quantile, so no scale matters."""
        from scipy.special import ndtri

        known, scores = self.known, np.full(len(self.values), np.nan)
        _, place, counts = np.unique(self.values[known], return_inverse=True, return_counts=True)
        scores[known] = ndtri((counts.cumsum() - (counts - 1) / 2) / (len(known) + 1))[place]
        return scores

    def cut(self, rule: Rule, featured: int, predicted: NDArray[Any] | None, weights: Floats) -> Floats:
        """Class codes from scores, at the rule's rate, or at the rate of the model whose decisions are ``predicted``.

        The model's rate is used where the rule fixes none, or where some scores are blank, so that both select equally
        many of the rows that have a score. A fixed lottery orders tied rows, since a coarse score has many ties.
        """
        known, other = self.known, 1 - featured
        share = max(rule.low[featured], 1 - rule.high[other])
        if not rule.has_cap or (predicted is not None and len(known) < len(self.values)):
            share = 0.5 if predicted is None else np.average(predicted[known] == featured, weights=weights[known])
        lots = np.random.default_rng(0).random(len(self.values))
        highest_first = known[np.lexsort((lots[known], -self.values[known]))]
        decisions = np.full(len(self.values), np.nan)
        reached = weights[highest_first].cumsum() - weights[highest_first] / 2
        decisions[highest_first] = np.where(reached < share * weights[known].sum(), featured, other)
        return decisions


def proxy_labels(given: Any, pool: Pool, task: Task, index: Any) -> Proxy | None:
    """The proxy label that a user gave as a column or as values. By default it is the pool's own column."""
    encoder = pool.encoder
    if given is None and (given := encoder.proxy) is None:
        return None
    if isinstance(given, ColumnName):
        if (name := column_name(list(encoder.columns), given)) not in (*encoder.unused, *encoder.vouched):
            raise FairpickError(f"The proxy label {name!r} is a feature of this pool. Name it where you make the pool.")
        column = pool.column(name)
    else:
        column = one_a_row(given, "proxy_label", len(pool), index)
    proxy = Proxy.read(column, task)
    if not len(proxy.known) or np.nanmin(proxy.values) == np.nanmax(proxy.values):
        raise FairpickError(f"The proxy label {column.name!r} is the same in every row, or blank, so it says nothing.")
    if not isinstance(given, ColumnName):
        _refuse_a_feature(proxy, pool, Regression() if proxy.is_score else task)
    return proxy


def _read_as(column: pl.Series, task: Task) -> Floats:
    """The task's class codes or numbers, NaN where blank."""
    rows, values = has_label(column, task).arg_true(), np.full(len(column), np.nan)
    if len(rows):
        values[rows] = task.read(column.gather(rows), lambda i: f"The proxy label {column.name!r}, row {rows[i]:,}")
    return values


def _refuse_a_feature(proxy: Proxy, pool: Pool, task: Task) -> None:
    rows, encoder = np.union1d(proxy.known[:_COMPARED_ROWS], pool.sample(_COMPARED_ROWS)), pool.encoder
    values = [None if np.isnan(v) else task.classes[int(v)] if task.classes else v for v in proxy.values[rows].tolist()]
    used = [name for name in encoder.columns if name not in (*encoder.unused, *encoder.vouched)]
    if name := label_column(pool.raw(rows)[used], values, task):
        raise FairpickError(
            f"The pool's column {name!r} holds the proxy label. Pass proxy_label={name!r}, and name it in use= too if "
            "the model may read it."
        )
