"""What a review's corrections mean for the figures.

A review lists the labels that the model doubts. Scored against the corrected labels, the model is flattered, since only
its apparent errors were checked. Scored against the labels as first given, it is understated, since some of those were
wrong. The estimate uses the labels as first given, and each interval reaches to the other reading too.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from fairpick.audit.sampling import Sample
from fairpick.data.task import Task
from fairpick.estimation.intervals import Interval
from fairpick.history import History
from fairpick.models.logistic import Floats

_PRIOR_CHECKS = 2  # of labels that proved right, as in Laplace's rule, so that one correction of one is not 100%


def relabelled_sample(sample: Sample, auxiliary: Floats | None, history: History, task: Task) -> Sample | None:
    """The sample with the labels that favour the model most; None if no review corrected a label.

    It takes the corrections. Of the labels that contradict the ``auxiliary`` prediction and were never listed, it takes
    the same share to be wrong as among the listed ones. That errs high, since the likeliest mistakes are listed first.
    """
    listed = {row: label for row, label in history.reviewed.items() if label is not None}
    corrected = [row for row, label in listed.items() if history.labels.get(row, label) != label]
    if not corrected or auxiliary is None or not sample.size:
        return None
    labels, is_corrected = sample.labels.copy(), np.isin(sample.rows, corrected) & sample.answered
    labels[is_corrected] = task.encode([history.labels[row] for row in sample.rows[is_corrected].tolist()])

    if task.regression:
        doubt = np.abs(auxiliary - sample.labels)
        doubt -= np.median(doubt[sample.answered])
    else:
        doubt = auxiliary.max(axis=1) - auxiliary[np.arange(len(labels)), sample.labels]
    is_exempt = np.isin(sample.rows, [*listed, *_held_out_since(corrected, history)])
    suspects = np.flatnonzero((doubt > 0) & sample.answered & ~is_exempt)
    n_wrong = round(len(suspects) * len(corrected) / (len(listed) + _PRIOR_CHECKS))
    wrong = suspects[np.argsort(-doubt[suspects], kind="stable")[:n_wrong]]
    labels[wrong] = task.decide(auxiliary[wrong])
    return replace(sample, labels=labels) if (labels != sample.labels).any() else None


def _held_out_since(corrected: list[int], history: History) -> list[int]:
    """The audit rows that were drawn after the last correction. They are the owner's way to fresh evidence."""
    events, rows = history.events, set(corrected)
    last = max(i for i, event in enumerate(events) if event.kind == "reviewed" and event.row in rows)
    return [event.row for event in events[last:] if event.kind == "asked" and event.purpose == "audit"]


def allowing_for_corrections(figure: Callable[..., Interval]) -> Callable[..., Interval]:
    """Widen a method's interval to hold the one that ``self.relabelled`` gives: the same metrics of that sample."""

    @wraps(figure)
    def widened(self: Any, *arguments: Any, **options: Any) -> Interval:
        found = figure(self, *arguments, **options)
        if self.relabelled is None or not found.known:
            return found
        other = figure(self.relabelled, *arguments, **options)
        lows = min(found.low, other.low), min(found.worst_case_low, other.worst_case_low)
        highs = max(found.high, other.high), max(found.worst_case_high, other.worst_case_high)
        return Interval(found.value, lows[0], highs[0], lows[1], highs[1])

    return widened
