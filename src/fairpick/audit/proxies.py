"""Which columns stand in for a sensitive one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.pool import Pool
from fairpick.estimation.clusters import people_of
from fairpick.models.logistic import fit_logistic
from fairpick.models.predictors import LinearClassifier

_ROWS = 20_000  # enough to place a share within 0.01
_FEWEST_PEOPLE = 20  # a judgement: a rarer value leaves under ten in each half to learn from
_TOLERANCE = 0.1  # of the log likelihood of thousands of rows, which moves a hit rate by about 0.0001
_BINS = 10  # deciles, by convention


@dataclass(frozen=True)
class Proxies:
    """How often a sensitive column's value can be predicted, with each value counting equally.

    Attributes
    ----------
    chance : float
        Without any column.
    together : float or None
        From all the columns at once, if that was fitted.
    alone : dict
        From each column alone, most telling first. Free text and embeddings are not listed.
    """

    chance: float
    together: float | None
    alone: dict[str, float]


def find_proxies(pool: Pool, with_all: bool) -> dict[str, Proxies]:
    """The proxies of each sensitive column. Every prediction is checked on people that it was not learnt from."""
    if pool.grouping is None:
        return {}
    rows, found = pool.resample(_ROWS), {}
    block = pool.take(rows)
    columns = dict(_binned(pool.encoder, block))
    people = np.unique(people_of(pool, rows), return_inverse=True)[1]
    halves = np.random.default_rng(0).permutation(people.max() + 1)[people] % 2 == 0
    for sensitive, values in pool.grouping.by_column().items():
        common = [
            members
            for members in values.values()
            if np.count_nonzero(np.bincount(people[np.isin(pool.groups[rows], members)])) >= _FEWEST_PEOPLE
        ]
        if len(common) < 2:
            continue
        value_of = np.full(pool.n_groups + 1, -1)
        for code, members in enumerate(common):
            value_of[list(members)] = code
        true = value_of[pool.groups[rows]]
        alone = {name: _hit_rate(_predict_from_one(bins, true, halves), true) for name, bins in columns.items()}
        together = _hit_rate(_predict_from_all(block, columns, true, halves), true) if with_all else None
        found[sensitive] = Proxies(1 / len(common), together, dict(sorted(alone.items(), key=lambda item: -item[1])))
    return found


def _binned(encoder: Encoder, block: Block) -> Iterator[tuple[str, NDArray[Any]]]:
    codes, start = iter(block.codes.T), 0
    for encoding in encoder.encodings:
        if encoding.part == "codes":
            yield encoding.name, next(codes).astype(np.intp)
        elif encoding.part == "numbers":
            if 0 < len(encoding.features) <= 2:  # the number, and whether it is missing
                values = block.numbers[:, start]
                cuts = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1), method="lower"))
                # A value at a cut gets a bin of its own, so that a column of mostly zeros keeps its few others apart.
                yield encoding.name, np.searchsorted(cuts, values) + np.searchsorted(cuts, values, "right")
            start += len(encoding.features)


def _predict_from_one(bins: NDArray[np.intp], true: NDArray[np.intp], halves: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each row, the value in which its bin is commonest, going by the other half of the rows."""
    shape = 2, bins.max() + 1, true.max() + 2
    cells = np.ravel_multi_index((halves, bins, true + 1), shape)
    tables = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)[:, :, 1:]
    return (tables / tables.sum(axis=1, keepdims=True).clip(1)).argmax(axis=2)[1 - halves, bins]


def _predict_from_all(
    block: Block, columns: dict[str, NDArray[Any]], true: NDArray[np.intp], halves: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """As :func:`_predict_from_one`, by logistic regression on every feature and bin."""
    if columns:
        bins = np.column_stack(list(columns.values()))
        block = replace(block, codes=bins.astype(block.codes.dtype), levels=tuple((bins.max(axis=0) + 1).tolist()))
    predicted = np.zeros(len(true), np.intp)
    for half in (halves, ~halves):
        learnt = np.flatnonzero(half & (true >= 0))[: 2 * _ROWS // (true.max() + 1)]
        counts = np.bincount(true[learnt], minlength=true.max() + 1)
        if np.count_nonzero(counts) > 1:
            seen, codes = np.unique(true[learnt], return_inverse=True)
            fitted = fit_logistic(block[learnt].matrix().astype(np.float32), codes, tolerance=_TOLERANCE)
            chances = LinearClassifier(seen, len(counts), fitted).probabilities(block[~half])
            predicted[~half] = (chances / counts.clip(1)).argmax(axis=1)
    return predicted


def _hit_rate(predicted: NDArray[np.intp], true: NDArray[np.intp]) -> float:
    known = true >= 0
    return float(np.mean(np.bincount(true[known], predicted[known] == true[known]) / np.bincount(true[known]).clip(1)))
