"""Target leakage: columns that are the label, or give it away."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.cells import as_keys
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.inference.restating import balanced_rows, determines
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.task import Task
from fairpick.errors import notify
from fairpick.history import Label

_SLACK = 0.16  # of the runs test: about one label in 25 may disagree
_MOST_LABELS = 2000  # a judgement: a leak shows in far fewer, and the check must stay quick
_LABEL_CORRELATION, _LEAST_LABELS = 0.995, 20  # judgements: honest columns seldom come so near, nor by chance
_MOST_ALIKE = 2  # more columns of yes and no are a questionnaire
_LABEL_NAME = re.compile(r"(.*[\W_])?(label|target|outcome|truth)|y|class", re.IGNORECASE)


def label_like_columns(sample: pl.DataFrame, task: Task) -> list[str]:
    """The columns that look like the label before any is known: they hold the classes, or bear a label's name."""
    classes = set(as_keys(pl.Series([str(name) for name in task.classes], dtype=pl.String)))
    few = (c for c in sample if not c.dtype.is_nested() and c.head(1000).n_unique() <= 4 * len(classes))
    values = {column.name: set(as_keys(column.unique())) - {""} for column in few}
    alike = [name for name, found in values.items() if found == classes]
    named = [name for name in sample.columns if _LABEL_NAME.fullmatch(name) and (task.regression or name in values)]
    return list(dict.fromkeys([*(alike if len(alike) <= _MOST_ALIKE else ()), *named]))


def leak_notes(pool: Pool, task: Task, rows: Rows, labels: NDArray[Any]) -> list[str]:
    """A warning, if some column alone gives the labels of ``rows``, or very nearly."""
    some = pool.one_a_person(rows)
    some = some[sample_rows(len(some), _MOST_LABELS) if task.regression else balanced_rows(labels[some])]
    if len(some) < _LEAST_LABELS:
        return []
    labels, found = labels[some], {}
    for name, values, is_ordered in _columns(pool.encoder, pool.take(rows[some])):
        if (
            (is_ordered and _tracks(values, labels))
            if task.regression
            else determines(values, labels, is_ordered, _SLACK)
        ):
            found[name] = repr(name)
    warning = (
        f"The labels can be predicted almost perfectly from {' and from '.join(found.values())} alone. If it is filled "
        "in only after the outcome, the model will fail on new rows, so start again with --drop (drop= in Python)."
    )
    return [warning] if found else []


def notify_of_leaks(pool: Pool, task: Task, labels: Mapping[int, Label]) -> None:
    """:func:`leak_notes` as a notice, from labels by row."""
    for note in leak_notes(pool, task, np.fromiter(labels, np.intp), task.encode(list(labels.values()))):
        notify(note)


def _columns(encoder: Encoder, block: Block) -> Iterator[tuple[str, NDArray[Any], bool]]:
    """Each number and each category, with its column's name and whether it is ordered."""
    for name, values in zip(encoder.sources, block.numbers.T, strict=False):
        yield name, values, True
    for encoding, codes in zip([e for e in encoder.encodings if e.part == "codes"], block.codes.T, strict=True):
        yield encoding.name, codes, False


def _tracks(values: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Whether one is a rising or falling function of the other, by Spearman's correlation."""
    ranks = [pl.Series(each).rank().to_numpy() for each in (values, labels)]
    return all(map(np.ptp, ranks)) and bool(abs(np.corrcoef(ranks)[0, 1]) >= _LABEL_CORRELATION)
