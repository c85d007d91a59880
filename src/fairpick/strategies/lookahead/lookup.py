"""The logits of many linear models on a block, with its categories looked up and not multiplied.

Category columns are joined while they have few combinations. A row's categories then cost two or three additions a
model, where their indicators would cost a multiplication each.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block, join_codes
from fairpick.models.logistic import Floats

_MOST_COMBINATIONS = 1024  # so that a table stays in the cache
_ROWS_A_COMBINATION = 16  # with fewer, a table costs more to fill than it saves


@dataclass(frozen=True, eq=False)
class Lookup:
    """A block whose category columns are joined.

    Attributes
    ----------
    numbers : array of shape (rows, numeric features)
    codes : list of arrays of shape (rows,)
        Each row's combination, in each joined column.
    features : list of arrays of shape (columns joined, combinations)
        The features that are set in each combination; -1 stands for none.
    safety : list of arrays of shape (combinations,)
        The least safety of a row with that combination. It ascends, so models nearby need only a table's start.
    sparse : CSR matrix or None
    """

    numbers: Floats
    codes: list[NDArray[np.intp]]
    features: list[NDArray[np.intp]]
    safety: list[Floats]
    sparse: Any

    @classmethod
    def of(cls, block: Block, safety: Floats, dtype: Any) -> "Lookup":
        codes: list[NDArray[np.intp]] = []
        features: list[NDArray[np.intp]] = []
        start, most = block.numbers.shape[1], min(_MOST_COMBINATIONS, len(block) // _ROWS_A_COMBINATION)
        for column, count in zip(block.codes.T, block.levels, strict=True):
            own = np.append(np.arange(start, start + count), -1)
            start += count
            for place, (joined, held) in enumerate(zip(codes, features, strict=True)):
                pairs, first, second = join_codes(joined, column, len(own))
                if len(first) <= most:
                    codes[place], features[place] = pairs, np.vstack([held[:, first], own[second]])
                    break
            else:
                codes.append(column.astype(np.intp))
                features.append(own[None])
        least = [np.full(held.shape[1], np.inf) for held in features]
        for place, lowest in enumerate(least):
            np.minimum.at(lowest, codes[place], safety)
            order = np.argsort(lowest)
            codes[place], features[place] = np.argsort(order)[codes[place]], features[place][:, order]
            lowest.sort()
        numbers = np.ascontiguousarray(block.numbers, dtype)
        return cls(numbers, codes, features, least, None if block.sparse is None else block.sparse.astype(dtype))

    def tables(self, coefficients: Floats, distance: float) -> "Tables":
        """For models of shape (features + 1, models), the intercept last, that are within ``distance``."""
        padded = np.zeros((len(coefficients) + 1, coefficients.shape[1]), coefficients.dtype)
        padded[:-1] = coefficients
        points = []
        for held, safety in zip(self.features, self.safety, strict=True):
            first, *others = held[:, : np.searchsorted(safety, distance, side="right")]
            points.append(padded.take(first, axis=0))
            for features in others:
                points[-1] += padded.take(features, axis=0)
        words = padded[-2 - (0 if self.sparse is None else self.sparse.shape[1]) : -2]
        thresholds = np.subtract(-padded[-2], points[-1], out=points.pop()) if points else -padded[-2]
        return Tables(self, padded[: self.numbers.shape[1]], words, points, thresholds)


@dataclass(frozen=True, eq=False)
class Tables:
    """Models as a lookup reads them. The last joined column and the intercept make a threshold, which saves a sum."""

    lookup: Lookup
    numbers: Floats
    words: Floats
    points: list[Floats]
    thresholds: Floats

    def sides(self, rows: slice) -> tuple[Floats, Floats]:
        """Scores of shape (rows, models), and thresholds. A logit is the one less the other."""
        lookup = self.lookup
        scores = lookup.numbers[rows] @ self.numbers
        for codes, table in zip(lookup.codes, self.points, strict=False):
            scores += table.take(codes[rows], axis=0)
        if lookup.sparse is not None:
            scores += lookup.sparse[rows] @ self.words
        return scores, self.thresholds.take(lookup.codes[-1][rows], axis=0) if lookup.codes else self.thresholds
