"""Individual fairness: the metrics of Cao and Lan, on raw rows and any model's numbers."""

import math
from typing import Any

import numpy as np
import polars as pl

from fairpick._validation import check_float, check_int
from fairpick.data.frames import aligned, as_column, as_frame, index_of
from fairpick.data.pool import Pool
from fairpick.errors import FairpickError, notify
from fairpick.metrics import pairwise
from fairpick.metrics.distances import Distance, DistanceMetric, Floats, Space


def unfair_share(rows: Any, predictions: Any, *, radius: float, tolerance: float, **options: Any) -> float:
    """The share of all pairs of distinct rows that are close, yet predicted far apart. It is exact (Eq. 6).

    Parameters
    ----------
    rows : frame or 2-D array
        Raw rows.
    predictions : one number a row
    radius : float
        Rows at most this far apart are close (α).
    tolerance : float
        Predictions may differ by this much (β), in the label's unit.
    distance : {"euclidean", "mahalanobis", "unscaled"}, dict or function, optional
        As in :class:`fairpick.MetricFairness`.
    drop : list of columns, optional
        Columns that are no part of the distance: the label, and the sensitive ones.
    reference : frame, array or ActiveLearner, optional
        The table on which columns are standardised; by default ``rows``. With a learner, distances are exactly those
        of its target.

    Examples
    --------
    >>> rows = {"age": [30.0, 31.0, 60.0]}
    >>> unfair_share(rows, [100, 250, 400], radius=0.5, tolerance=50)
    0.3333333333333333
    """
    space, values = _read(rows, predictions, **options)
    return pairwise.unfair_share(space, values, _size(radius, "radius"), _size(tolerance, "tolerance"))


def unfair_share_of_close(rows: Any, predictions: Any, *, radius: float, tolerance: float, **options: Any) -> float:
    """The share of unfair pairs among the close pairs alone; NaN, with a notice, if no pair is close.

    The parameters are those of :func:`unfair_share`.
    """
    space, values = _read(rows, predictions, **options)
    unfair = pairwise.unfair_partners(space, values, _size(radius, "radius"), _size(tolerance, "tolerance")).sum()
    if close := pairwise.close_partners(space, radius).sum():
        return float(unfair / close)
    notify(f"No two rows lie within the radius {radius:g}, so the unfair share of close pairs is undefined.")
    return float("nan")


def unfair_share_bound(rows: Any, predictions: Any, *, radius: float, tolerance: float, **options: Any) -> float:
    """The smooth bound of Eq. 20: the mean over all pairs of (difference / tolerance)², with 0 for a distant pair.

    It is never below :func:`unfair_share` (Lemma 5.1), whose parameters it takes.
    """
    space, values = _read(rows, predictions, **options)
    radius, total = _size(radius, "radius"), 0.0
    tolerance = check_float(tolerance, "tolerance", 0, np.inf, open_ends="low high")
    for tile in pairwise.tiles(space, values, 0):
        low, high = tile.close_pairs(radius)
        total += (((values[high] - values[low]) / tolerance) ** 2).sum()
    return float(total / math.comb(len(space), 2))


def lipschitz_unfair_share(
    rows: Any, predictions: Any, *, tolerance: float, slope: float = 1.0, **options: Any
) -> float:
    """The share of pairs whose predictions differ by more than ``slope × distance + tolerance``.

    This is Rothblum and Yona's approximate metric fairness (Definition 3.1). ``slope`` turns a distance into the
    label's unit. The other parameters are those of :func:`unfair_share`.
    """
    space, values = _read(rows, predictions, **options)
    slope, tolerance, count = _size(slope, "slope"), _size(tolerance, "tolerance"), 0
    for tile in pairwise.tiles(space, values, tolerance):
        excess = values[tile.high] - values[tile.low, None] - tolerance
        count += int(np.count_nonzero(tile.among_apart(excess > slope * np.sqrt(tile.squared_distances.clip(0)))))
    return count / math.comb(len(space), 2)


def worst_pairs(
    rows: Any, predictions: Any, *, radius: float, tolerance: float = 0.0, n: int = 10, **options: Any
) -> pl.DataFrame:
    """The ``n`` unfair pairs whose predictions differ most, worst first, as two lines a pair.

    The columns are ``pair``, ``row`` (a position in ``rows``), ``prediction``, ``difference``, ``distance``, and then
    those of ``rows``. The parameters are those of :func:`unfair_share`.
    """
    space, values = _read(rows, predictions, **options)
    radius, tolerance = _size(radius, "radius"), _size(tolerance, "tolerance")
    pairs, distances = pairwise.worst_pairs(space, values, radius, tolerance, check_int(n, "n", 1))
    columns = {
        "pair": np.arange(1, len(pairs) + 1).repeat(2),
        "row": pairs.ravel(),
        "prediction": values[pairs.ravel()],
        "difference": np.diff(values[pairs]).repeat(2),
        "distance": distances.repeat(2),
    }
    shown = as_frame(rows)[pairs.ravel()].rename(lambda name: f"{name} (data)" if name in columns else name)
    return pl.DataFrame(columns).hstack(shown)


def _read(
    rows: Any, predictions: Any, *, distance: Distance | None = None, drop: Any = (), reference: Any = None
) -> tuple[Space, Floats]:
    predictions = aligned(predictions, index_of(rows), "the predictions")
    if getattr(predictions, "shape", ())[1:] == (1,):
        predictions = np.asarray(predictions).ravel()
    column = as_column(predictions)
    values = column.cast(pl.Float64, strict=False).to_numpy()
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise FairpickError(f"Row {bad[0]} of the predictions, {column[int(bad[0])]!r}, is not a finite number.")
    if isinstance(pool := getattr(reference, "__dict__", {}).get("pool"), Pool):
        if len(drop):
            raise FairpickError(
                "The reference learner decides which columns count. Leave out drop, or give those columns a weight of "
                "0."
            )
        if distance is None and (rule := reference.fairness and reference.fairness.pair_rule()):
            distance = rule.distance
    else:
        pool = Pool.from_table(rows if reference is None else reference, drop=drop, person=False, for_model=False)
    space = DistanceMetric.fit(pool, "euclidean" if distance is None else distance).place(rows)
    if len(space) != len(values):
        raise FairpickError(f"There are {len(space):,} rows and {len(values):,} predictions. Give one a row.")
    if len(space) < 2:
        raise FairpickError("Pairs need at least 2 rows.")
    return space, values


def _size(value: Any, name: str) -> float:
    return check_float(value, name, 0, np.inf, open_ends="high")
