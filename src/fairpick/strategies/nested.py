"""Nested and Nested-Append, from the journal version of "Fair Active Learning"."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick._validation import check_int
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError, NotEnoughLabelsError
from fairpick.history import History
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.strategies.base import Picks, State, notes_on
from fairpick.strategies.batch import spread, top_k
from fairpick.strategies.fal import check_lookahead_options, minmax_scale
from fairpick.strategies.fbc import CovarianceGain, group_covariances, linear_slopes
from fairpick.strategies.lookahead.measure import Measure
from fairpick.strategies.lookahead.outcomes import LookAhead, one_more
from fairpick.strategies.uncertainty import uncertainty_scores
from fairpick.strategies.validation import measure_in, training_weights, validation_round

_NOTE = "fairer_if"
_ROUNDING = 1e-12  # well above a double's rounding, and below any real difference


@dataclass(frozen=True)
class Nested:
    """Of the rows of highest entropy, the one that is expected to leave the model fairest.

    Parameters
    ----------
    shortlist : int
        How many rows of highest entropy compete. For a batch it is at least three times the batch.
    term : {"lookahead", "covariance"}
        The fairness term of :class:`FAL`, or that of :class:`FBC`.
    append : bool
        Whether a row counts twice in training if its true label made the model fairer.
    measure, n_jobs, validation
        As in :class:`FAL`; for the look-ahead only.
    """

    shortlist: int = 64
    term: str = "lookahead"
    append: bool = False
    measure: Measure = "mutual_information"
    n_jobs: int = -1
    validation: int = 100
    task: ClassVar[str] = "classes"
    needs_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_int(self.shortlist, "shortlist", 1)
        check_lookahead_options(self.measure, self.n_jobs, self.validation)
        if self.term not in ("lookahead", "covariance"):
            raise FairpickError(f"term must be 'lookahead' or 'covariance', got {self.term!r}.")

    def select(self, state: State, n: int) -> Rows | Picks:
        lookahead = LookAhead(state.training, measure_in(state, self.measure), self.n_jobs)
        if self.term == "lookahead" and (picks := validation_round(self, state, n)):
            return picks
        size = min(self.shortlist if n == 1 else max(self.shortlist, 3 * n), len(state.candidates))
        rows = top_k(state, state.candidates, uncertainty_scores(state), size)
        block, seen = state.pool.take(rows), state.model.seen
        probabilities = state.model.probabilities(block)[:, seen]
        if self.term == "lookahead":
            after = lookahead.after(rows, exact=True)
            gains = -(probabilities * after).sum(axis=1)
        else:
            gains = CovarianceGain.of(state.training).expected(block, probabilities.T)
        picked = spread(state, rows, minmax_scale(gains) - _ROUNDING * np.arange(len(rows)), n)  # ties go to entropy
        if not self.append:
            return picked
        if self.term == "lookahead":
            is_fairer = _lowers_unfairness(lookahead, picked, after[(picked[:, None] == rows).argmax(axis=1)])
        else:
            is_fairer = _lowers_covariance(state.training, picked)
        # The verdict on every possible label is kept, so that a correction needs no fit to take effect.
        return Picks(picked, [{_NOTE: np.flatnonzero(classes).tolist()} for classes in is_fairer])

    def weights(self, training: TrainingSet, ledger: History) -> Floats | None:
        weights = training_weights(self.measure, training, ledger)
        if not self.append:
            return weights
        pairs = zip(training.labels.tolist(), notes_on(ledger, training.rows), strict=True)
        copies = np.array([2.0 if label in note.get(_NOTE, ()) else 1.0 for label, note in pairs])
        return copies if weights is None else copies * weights


def _lowers_unfairness(lookahead: LookAhead, rows: Rows, after_seen: Floats) -> NDArray[np.bool_]:
    """Shape (rows, classes)."""
    model = lookahead.training.model
    after = np.full((len(rows), model.n_classes), np.inf)
    after[:, model.seen] = after_seen
    if len(unseen := np.delete(np.arange(model.n_classes), model.seen)):
        with suppress(NotEnoughLabelsError):  # some estimators refuse a class of one row
            after[:, unseen] = lookahead.by_refits(rows, unseen)
    return after < lookahead.now() - _ROUNDING


def _lowers_covariance(training: TrainingSet, rows: Rows) -> NDArray[np.bool_]:
    """Shape (rows, classes): whether the label lowers |cov(S, θᵀx)|, which Lemma 1 gives without a pass."""

    def covariance(labelled: TrainingSet) -> Any:
        with suppress(NotEnoughLabelsError):
            return np.abs(group_covariances(training) @ linear_slopes(labelled)).max()
        return np.inf

    classes = range(len(training.task.classes))
    after = np.array([[covariance(one_more(training, row, label)) for label in classes] for row in rows])
    return after < covariance(training) - _ROUNDING
