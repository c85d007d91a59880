"""What is compared between the pool and new rows, read from encoded rows in the same way for both."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.columns import CategoricalEncoder, Encoding, NumericEncoder, TfidfEncoder, Unread
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.encoding.profiles import Floats
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.task import Task
from fairpick.models.fitted import Fitted, in_parts
from fairpick.models.scored import Groups, ScoredClassifier

_WORDS = 30  # rarer words are in the vocabulary partly by luck, so new rows always use them less
_DIRECTIONS = 8  # a judgement: a broad shift shows along a few random directions, and each adds tests


def common_words(encoder: Encoder, block: Block) -> Iterator[tuple[TfidfEncoder, NDArray[np.bool_]]]:
    """For each text column, whether each row uses each of its commonest words."""
    for encoding, start in _starts(encoder):
        if isinstance(encoding, TfidfEncoder):
            first = start - block.width + block.sparse.shape[1]
            yield encoding, block.sparse[:, first : first + min(_WORDS, len(encoding.terms))].toarray() > 0


def projections(encoder: Encoder, block: Block) -> Iterator[tuple[str, Floats]]:
    """Random projections of each column of vectors. Directions fitted to the pool would show new rows as narrower."""
    for encoding, start in _starts(encoder):
        is_profiled = isinstance(encoding, Transformed) and set(encoding.columns) <= set(encoding.numeric)
        if not is_profiled and not isinstance(encoding, NumericEncoder | CategoricalEncoder | TfidfEncoder | Unread):
            width, weights = len(encoding.features), np.zeros((block.width, _DIRECTIONS), np.float32)
            # Model files depend on these numbers, and only the legacy generator promises to keep them.
            weights[start : start + width] = np.random.RandomState(0).standard_normal((width, _DIRECTIONS))
            yield encoding.name, (block @ weights).astype(np.float64)


def _starts(encoder: Encoder) -> Iterator[tuple[Encoding, int]]:
    starts = np.cumsum([0, *(len(encoding.features) for encoding in encoder.encodings)]).tolist()
    return zip(encoder.encodings, starts, strict=False)


def probabilities(fitted: Fitted, block: Block, groups: Groups) -> Floats | None:
    """Shape (rows, classes), if the model has them."""
    if not isinstance(predictor := fitted.predictor, ScoredClassifier):
        return None
    return np.concatenate([predictor.probabilities(*part) for part in in_parts(block, groups)])


def score_of(fitted: Fitted, chances: Floats) -> NDArray[Any]:
    """One number a row: the probability of the good outcome, or else of the second class, or of many the highest."""
    return chances.max(axis=1) if _is_highest(fitted.task) else chances[:, fitted.task.featured]


def score_name(fitted: Fitted) -> str:
    task = fitted.task
    if not isinstance(fitted.predictor, ScoredClassifier):
        return "prediction"
    return "highest probability" if _is_highest(task) else f"probability of {task.classes[task.featured]}"


def _is_highest(task: Task) -> bool:
    return task.good is None and len(task.classes) > 2
