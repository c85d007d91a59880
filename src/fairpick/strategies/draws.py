"""Random draws with known chances, and the weights that those chances give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.weights import NEGLIGIBLE, kish_size
from fairpick.estimation.multiframe import Draws, has_chance
from fairpick.history import History
from fairpick.models.logistic import Floats
from fairpick.strategies.base import Picks, State, notes_on

_CANDIDATES = 1000  # at least; a random subset, so that a draw costs the same on a pool of any size
_DUE_A_COPY = 10  # copies get one place in a batch, and one more for each so many that their share of it would be


def candidate_count(n: int) -> int:
    return max(_CANDIDATES, 10 * n)


def draw(
    state: State, n: int, rows: Rows, hashes: Floats, utility: Floats, order: Rows, kept: Floats | None = None
) -> Picks:
    """Systematic sampling with unequal probabilities (Madow, 1949): ``n`` of ``rows``, spread along ``order``.

    ``rows`` are a random subset of the candidates, which each entered with the chance ``kept``, by default the same
    for all. Each pick notes its ``chance`` at any one of the batch's places, and how many rows it was drawn ``among``.
    The places are shuffled, so those chances hold for any first part of the batch too.
    Survey weights multiply the ``utility``, so that the labels are spent as they would be on the population itself.
    """
    among, utility = len(state.candidates), utility * state.pool.weights_of(rows)
    note = {"among": among} | ({} if state.pool.weights is None else {"by_weight": True})
    _, firsts, point = np.unique(hashes[order], return_index=True, return_inverse=True)
    together = np.argsort(firsts[point], kind="stable")  # neighbours whose chances add up to 1 are never both drawn
    order = order[together]
    inclusion = _inclusion(utility[order], point[together], n)
    places = np.searchsorted(np.cumsum(inclusion)[:-1], np.arange(n) + state.rng.uniform(1e-9, 1 - 1e-9))
    picked = order[places := state.rng.permutation(places)]
    chances = inclusion[places] / n * (len(rows) / among if kept is None else kept[picked])
    return Picks(rows[picked], [{"chance": float(f"{chance:.8g}"), **note} for chance in chances.tolist()])


def _inclusion(utility: Floats, point: NDArray[np.intp], n: int) -> Floats:
    """Probabilities that add up to ``n``, by ``utility``. Copies of a row share a ``point``, and count as one."""
    sizes, totals = np.bincount(point), np.bincount(point, utility).astype(np.float64)
    places = np.maximum(sizes * n // (len(point) * _DUE_A_COPY), 1)
    if (lacking := n - places.sum()) >= 0:
        shares = places + lacking * (sizes - places) / max((sizes - places).sum(), 1)
    else:
        shares = _capped(totals, places, n)
    return shares[point] * np.where(shares[point] > 1, 1 / sizes[point], utility / totals[point])


def _capped(utility: Floats, caps: NDArray[np.intp], total: int) -> Floats:
    """``total`` shared out in proportion to ``utility``, with no share above its cap."""
    is_full = np.zeros(len(utility), bool)
    while True:
        shares = np.where(is_full, caps, utility * (total - caps[is_full].sum()) / utility[~is_full].sum())
        if (shares <= caps).all():
            return shares
        is_full |= shares > caps


def balance(sizes: NDArray[Any]) -> Floats:
    """The utility of a row of each group, if the groups share the labels half by size and half in equal parts."""
    return (1 + sizes.sum() / np.count_nonzero(sizes) / np.maximum(sizes, 1)) / 2


def cold_start(state: State, n: int) -> Picks:
    """Stratified random rows: half in equal parts for the groups, half by their size."""
    groups = state.pool.groups[state.candidates] + 1  # rows without a group make one more
    utility = balance(np.bincount(groups, state.pool.weights_of(state.candidates)))
    kept = np.minimum(2 * utility * candidate_count(n) / len(groups), 1).astype(np.float32)
    some = state.rng.permutation(np.flatnonzero(state.rng.random(len(groups), np.float32) < kept[groups]))
    rows, groups = state.candidates[some], groups[some]
    hashes, order = state.pool.take(rows).row_hashes(), np.argsort(groups, kind="stable")
    return draw(state, n, rows, hashes, (utility / kept)[groups], order, kept[groups])


def label_weights(pool: Pool, history: History, rows: Rows) -> Floats | None:
    """The weights of the labelled ``rows`` in the likelihood, which make the fit one to the population.

    A row counts by its survey weight, less what the draw has done already: one that was drawn in proportion to its
    weight counts once, until the pool runs short of heavy rows. Those rows, and the others, add up to Kish's effective
    size, so that the posterior is no surer than they allow.
    """
    if pool.weights is None:
        return None
    weights, notes = pool.weights[rows], notes_on(history, rows)
    is_counted = weights > NEGLIGIBLE
    is_drawn = is_counted & np.array(["by_weight" in note for note in notes], bool)
    if draws := [note for note, drawn in zip(notes, is_drawn, strict=True) if drawn]:
        # Drawn without replacement at a steady hazard h, a row is in the sample with the chance 1 − exp(−h).
        elapsed = -np.log1p(-len(draws) / (max(len(draws), *(note["among"] for note in draws)) + 0.5))
        hazards = elapsed * np.array([note["chance"] * note["among"] for note in draws])
        weights[is_drawn] *= np.expm1(-hazards / weights[is_drawn]) / np.expm1(-hazards)
    for part in filter(np.any, (is_drawn, is_counted & ~is_drawn)):
        weights[part] *= kish_size(weights[part]) / weights[part].sum()
    return weights * is_counted


def draw_weights(history: History, rows: Rows, reserved: NDArray[np.bool_]) -> dict[int, float]:
    """For those of the labelled ``rows`` that have a chance, how many of the pool's rows each stands for.

    They stand for all but the rows labelled in other ways. Draws without an answer count as missing at random.
    """
    asked = rows[np.isin(rows, list(history.asks))]
    asks = [ask for row in asked.tolist() if has_chance(ask := history.asks[row])]
    if not asks:
        return {}
    drawn = [ask.row for ask in asks]
    others, eligible = np.setdiff1d(rows, drawn), ~reserved
    eligible[others] = False
    draws = Draws.among(asks, history, eligible)
    is_reached = draws.is_reached[draws.runs_of(drawn)]
    weights = draws.weights()
    # Runs that are not reached yet are taken to be like the others.
    size = max(draws.sizes[draws.is_reached].sum() + weights[~is_reached].sum(), 1)
    return dict(zip(drawn, (weights * (len(reserved) - len(others)) / size).tolist(), strict=True))
