"""Group fairness metrics on any model's predictions, in any container."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.cells import as_keys
from fairpick.data.frames import aligned, as_column, index_of
from fairpick.data.groups import Grouping, notify_ungrouped
from fairpick.data.sensitive import sensitive_values
from fairpick.data.task import MAX_CLASSES
from fairpick.errors import FairpickError, notify
from fairpick.metrics import counts
from fairpick.metrics.disparities import standard_disparities


@dataclass(frozen=True)
class Tally:
    """Raw predictions, and true labels if given, counted into a confusion table of ``metrics.counts``.

    Without true labels, every row counts under the first true class.
    """

    table: counts.Table
    grouping: Grouping
    classes: list[str]

    @classmethod
    def of(cls, predictions: Any, sensitive: Any, truth: Any = None, good_outcome: Any = None) -> "Tally":
        given = {"the labels": truth, "the predictions": predictions, "sensitive": sensitive}
        index = next((index_of(values) for values in given.values() if index_of(values) is not None), None)
        given = {what: aligned(values, index, what) for what, values in given.items() if values is not None}
        frame = sensitive_values(given.pop("sensitive", []))
        keys = {what: _class_keys(values) for what, values in given.items()}
        for what, column in keys.items():
            if len(column) != frame.height:
                raise FairpickError(f"There are {len(column):,} of {what} and {frame.height:,} sensitive values.")
            if (column == "").any():
                raise FairpickError(f"Row {(column == '').arg_max()} of {what} is missing.")
        classes = sorted({key for column in keys.values() for key in column.unique()})
        if len(classes) > MAX_CLASSES:
            raise FairpickError(f"Group measures take classes, not scores; got {len(classes):,} different values.")
        if len(keys) == 2 and len(classes) > 2 and len(classes) == sum(column.n_unique() for column in keys.values()):
            raise FairpickError(f"The labels and the predictions share no class: {classes}. Write both in one way.")
        if good_outcome is not None and (good := _class_keys([good_outcome])[0]) not in classes:
            if len(classes) > 1:
                raise FairpickError(f"good_outcome {good_outcome!r} is not among the classes {classes}.")
            classes.append(good)
        grouping = Grouping.fit(frame).complete()
        grouping.require_several()
        groups = grouping.codes(frame)
        notify_ungrouped(groups)
        *true, predicted = (column.cast(pl.Enum(classes)).to_physical().to_numpy() for column in keys.values())
        labels = true[0] if true else np.zeros_like(predicted)
        return cls(counts.confusion_table(labels, predicted, groups, len(grouping), len(classes)), grouping, classes)

    def code(self, good_outcome: Any) -> int:
        if good_outcome is None:
            raise FairpickError("Name good_outcome: the class that a person would want.")
        return self.classes.index(_class_keys([good_outcome])[0])

    def disparity(self, name: str, good: int | None = None) -> float:
        return standard_disparities(len(self.classes), good)[name].of(self.table)

    def by_group(self, values: counts.Table) -> dict[Any, float]:
        names = [group if len(group) > 1 else group[0] for group in self.grouping.groups]
        return dict(zip(names, values.tolist(), strict=True))

    def notify_undefined(self, true_classes: list[int]) -> None:
        for code in true_classes:
            for group in np.flatnonzero(self.table[code].sum(axis=1) == 0):
                name, label = self.grouping.names[group], self.classes[code]
                notify(f"Group {name!r} has no row labelled {label!r}, so its rate among such rows is undefined.")


def _class_keys(values: Any) -> pl.Series:
    column = as_column(values)
    return as_keys(column.cast(pl.Int8) if column.dtype == pl.Boolean else column)


def selection_rates(predictions: Any, sensitive: Any, *, good_outcome: Any) -> dict[Any, float]:
    """Each group's share of the good outcome. With several sensitive columns, the keys are tuples."""
    tally = Tally.of(predictions, sensitive, good_outcome=good_outcome)
    return tally.by_group(counts.rates(tally.table[0])[:, tally.code(good_outcome)])


def demographic_parity_gap(predictions: Any, sensitive: Any) -> float:
    """The widest difference between two groups' rates of any predicted class.

    Parameters
    ----------
    predictions : one class a row
    sensitive : one value a row, or a table of several, whose intersections are the groups

    Examples
    --------
    >>> demographic_parity_gap(["yes", "yes", "no", "no"], ["a", "a", "b", "b"])
    1.0
    """
    return Tally.of(predictions, sensitive).disparity("demographic_parity_gap")


def demographic_parity_ratio(predictions: Any, sensitive: Any, *, good_outcome: Any) -> float:
    """The lowest group's rate of the good outcome over the highest's. The four-fifths rule asks for 0.8."""
    tally = Tally.of(predictions, sensitive, good_outcome=good_outcome)
    return tally.disparity("demographic_parity_ratio", tally.code(good_outcome))


def true_positive_rates(labels: Any, predictions: Any, sensitive: Any, *, good_outcome: Any) -> dict[Any, float]:
    """Of each group's rows that deserve the good outcome, the share that get it; NaN, with a notice, if it has none."""
    tally = Tally.of(predictions, sensitive, labels, good_outcome)
    good = tally.code(good_outcome)
    tally.notify_undefined([good])
    return tally.by_group(counts.rates(tally.table[good])[:, good])


def equal_opportunity_gap(labels: Any, predictions: Any, sensitive: Any, *, good_outcome: Any) -> float:
    """The widest difference between two groups' true-positive rates, among the groups that have one."""
    by_group = true_positive_rates(labels, predictions, sensitive, good_outcome=good_outcome)
    return float(counts.gap(np.array(list(by_group.values()))))


def equalized_odds_gap(labels: Any, predictions: Any, sensitive: Any) -> float:
    """The widest parity gap among the rows of one true class: for two classes, in true or in false positives."""
    tally = Tally.of(predictions, sensitive, labels)
    tally.notify_undefined(np.flatnonzero(tally.table.sum(axis=(1, 2))).tolist())
    return tally.disparity("equalized_odds_gap")
