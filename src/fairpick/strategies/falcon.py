"""Falcon (Tae et al., VLDB 2024): a bandit chooses how to hunt for rows of the cells that would close the gap."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from fairpick._validation import check_float, check_int
from fairpick.data.pool import Rows
from fairpick.history import History, Status
from fairpick.metrics import counts
from fairpick.metrics.disparities import GroupRate
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.strategies.base import Picks, State, notes_on
from fairpick.strategies.batch import spread, top_k
from fairpick.strategies.uncertainty import uncertainty_scores
from fairpick.strategies.validation import NOTE, is_validation
from fairpick.targets.base import bounds_of, disparities_of

_RISKS = (0.3, 0.4, 0.5, 0.6, 0.7)  # the paper's

Cell = list[int]  # a group and a class


@dataclass(frozen=True)
class Falcon:
    """Grows the (group, class) cells that would close the gap, and keeps out rows that come back with another label.

    The gap is that of the learner's target: demographic parity unless it is equal opportunity or equalized odds.

    Parameters
    ----------
    fair_share : float
        The paper's λ: the chance that a round serves fairness. Other rounds take uncertain rows.
    validation_share : float
        For a gap that needs labels: the share of the rows asked for that are drawn at random to measure it, and are
        not trained on. Demographic parity is measured on the pool, and needs none.
    warm_up : int
        How many rows a bandit asks for, its arms equally likely, before it follows its rewards.
    """

    fair_share: float = 0.5
    validation_share: float = 0.25
    warm_up: int = 20
    task: ClassVar[str] = "classes"
    needs_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_float(self.fair_share, "fair_share", 0, 1)
        check_float(self.validation_share, "validation_share", 0, 1, open_ends="high")
        check_int(self.warm_up, "warm_up")

    def select(self, state: State, n: int) -> Picks:
        probabilities = state.pool.apply(state.model.probabilities)
        gap, cells = _widest_gap(state, probabilities.argmax(axis=1))
        validation = self._validation_rows(state, n)
        is_left = state.available.copy()
        is_left[validation] = False
        rows, n = np.flatnonzero(is_left), n - len(validation)
        note: dict[str, Any] = {"gap": gap}
        notes = [note | {NOTE: True}] * len(validation)
        if n == 0:
            return Picks(validation, notes)
        cells = [cell for cell in cells if np.count_nonzero(state.pool.groups[rows] == cell[0]) >= n]
        if cells and state.rng.random() < self.fair_share:
            arm_proba = self._arm_proba(state.ledger, cells, gap)
            arm = int(state.rng.choice(len(arm_proba), p=arm_proba))
            (group, label), risk = cells[arm // len(_RISKS)], _RISKS[arm % len(_RISKS)]
            scores = (state.pool.groups[rows] == group) - np.abs(probabilities[rows, label] - (1 - risk))
            picked = top_k(state, rows, scores, n)
            note = note | {"cells": cells, "arm": arm, "chance": float(arm_proba[arm]), "wanted": label}
        else:
            picked = spread(state, rows, uncertainty_scores(state)[is_left[state.available]], n)
        return Picks(np.concatenate([validation, picked]), notes + [note] * n)

    def weights(self, training: TrainingSet, ledger: History) -> Floats:
        pairs = zip(training.labels.tolist(), notes_on(ledger, training.rows), strict=True)
        return np.array([note.get("wanted", label) == label and NOTE not in note for label, note in pairs], float)

    def _validation_rows(self, state: State, n: int) -> Rows:
        if state.target is None or not state.target.needs_labels:
            return np.zeros(0, np.intp)
        asked = np.concatenate([state.training.rows, state.pending, state.ledger.rows(Status.SKIPPED, "train")])
        notes = [note for note in notes_on(state.ledger, asked) if "gap" in note]
        due = round(self.validation_share * (len(notes) + n)) - sum(NOTE in note for note in notes)
        if due <= 0:
            return np.zeros(0, np.intp)
        return top_k(state, state.candidates, state.rng.random(len(state.candidates)), min(due, n))

    def _arm_proba(self, history: History, cells: list[Cell], gap: float) -> Floats:
        """EXP3's probability of each arm, replayed from the history. Each set of cells has a bandit of its own."""
        asks = [event for event in history.events if event.note and "gap" in event.note]
        rounds = [*{event.round: event.note or {} for event in asks}.values(), {"gap": gap}]

        def is_own(note: Mapping[str, Any]) -> bool:
            return [list(cell) for cell in note.get("cells", ())] == cells

        plays = [(note, max(note["gap"] - later["gap"], 0)) for note, later in pairwise(rounds) if is_own(note)]
        arms, best = len(cells) * len(_RISKS), max((gain for _, gain in plays), default=0)
        if best == 0 or sum(is_own(event.note or {}) for event in asks) < self.warm_up:
            return np.full(arms, 1 / arms)
        gamma = min(1, np.sqrt(arms * np.log(arms) * best / np.expm1(1)))
        rewards = np.zeros((len(cells), len(_RISKS)))
        for note, gain in plays:
            cell, risk = divmod(note["arm"], len(_RISKS))
            nearness = np.clip(1 - np.abs(np.arange(len(_RISKS)) - risk) / 2, 0, 1)  # neighbours get half
            rewards[cell] += nearness * gain / best / note["chance"]
        odds = np.exp(gamma * (rewards - rewards.max()).ravel() / arms)
        return (1 - gamma) * odds / odds.sum() + gamma / arms


def _compared_rates(state: State) -> list[GroupRate]:
    known = disparities_of(state.target, state.task)
    return [rate for bound in bounds_of(state.target) if bound.metric in known for rate in known[bound.metric].rates]


def _widest_gap(state: State, decided: Rows) -> tuple[float, list[Cell]]:
    """The gap that the target concerns, and the cells whose growth would close it; none if there is no gap to see."""
    pool, target, n_classes = state.pool, state.target, len(state.task.classes)
    needs_labels = target is not None and target.needs_labels
    if needs_labels:
        training = state.training
        held = is_validation(state.ledger, training.rows)
        rows = training.rows[held]
        table = counts.confusion_table(
            training.labels[held], decided[rows], pool.groups[rows], pool.n_groups, n_classes
        )
        rates = np.einsum("kgk->kg", counts.rates(table)).copy()  # each class's recall in each group
        compared = [each.true for each in _compared_rates(state)]
        if compared and None not in compared:
            rates[[code not in compared for code in range(n_classes)]] = np.nan
    else:
        rates = counts.rates(counts.decision_table(decided, pool.groups, pool.n_groups, n_classes)).T
    if target is not None:
        rates[:, ~target.evaluated_groups(pool)] = np.nan
    gaps = np.nan_to_num(counts.gap(rates))
    if gaps.max() == 0:
        return 0.0, []
    label = int(gaps.argmax())
    low, high = int(np.nanargmin(rates[label])), int(np.nanargmax(rates[label]))
    if needs_labels:
        return float(gaps[label]), [[low, label]]
    lacking = int(np.argmax(rates[:, low] - rates[:, high]))
    return float(gaps[label]), sorted([[low, label], [high, lacking]])
