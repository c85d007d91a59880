"""Survey weights: how many people of the population each row stands for."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_numbers, as_text, is_scalar
from fairpick.data.column_plan import WEIGHT
from fairpick.data.encoding.encoder import Encoder
from fairpick.errors import FairpickError, notify

Weights = NDArray[np.floating[Any]]

# What a weight of 0 is held as, so that no mean divides by zero. It is lost in the rounding of any printed figure.
NEGLIGIBLE = 1e-14
# Weights that leave under a tenth of the rows' information are far beyond those of ordinary surveys, and often a slip.
_LEAST_EFFICIENCY = 0.1


def weight_column(encoder: Encoder) -> str | None:
    return next((name for name, reason in encoder.unused.items() if reason == WEIGHT), None)


def read_weights(column: pl.Series, where: Callable[[int], str] = "Position {:,}".format) -> Weights:
    """The weights as numbers. One that is blank, negative or not finite is refused, and ``where`` names its row."""
    if not is_scalar(column) or column.dtype.is_temporal():
        raise FairpickError(f"The weights in {column.name!r} must be one number a row, but they are {column.dtype}.")
    weights = as_numbers(column).to_numpy()
    for row in np.flatnonzero(~(weights >= 0))[:1].tolist():
        found = "blank" if as_text(column[row : row + 1])[0] is None else repr(column[row])
        raise FairpickError(
            f"{where(row)}: the weight in {column.name!r} is {found}. Give every row a finite weight of 0 or more."
        )
    return weights


def relative(weights: Weights | None) -> Weights | None:
    """The weights scaled to a mean of 1, or None if they are all equal. Only their ratios ever matter."""
    if weights is None or not len(weights) or weights.min() == weights.max():
        return None
    scaled = weights / weights.max()  # first, since the sum of huge weights would overflow
    return np.maximum(scaled / scaled.mean(), NEGLIGIBLE)


def kish_size(weights: Weights) -> float:
    """Kish's effective sample size: how many rows of equal weight would tell a mean as well."""
    return float(weights.sum() ** 2 / (weights @ weights))


def spread(values: Weights, weights: Weights | None) -> float:
    """The weighted standard deviation."""
    return float(np.sqrt(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)))


def quantiles(values: Weights, shares: Weights, weights: Weights | None) -> Weights:
    """Weighted quantiles. NumPy interpolates between values only if there are no weights."""
    return np.quantile(values, shares, weights=weights, method="linear" if weights is None else "inverted_cdf")


def check_usable(weights: Weights) -> None:
    """Refuse weights that stand for nobody, and give notice of those that leave little of the rows' information."""
    if not weights.any():
        raise FairpickError("Every weight is zero, so the rows stand for nobody.")
    scaled = relative(weights[weights > 0])
    if scaled is not None and (size := kish_size(scaled)) < _LEAST_EFFICIENCY * len(scaled):
        notify(
            f"The weights are so uneven that {len(scaled):,} rows tell as much as {size:,.0f} of equal weight would. "
            f"The largest, {weights.max():,g} at position {weights.argmax():,}, is {scaled.max() / len(scaled):.0%} "
            "of the total. Check it, and consider trimming the largest weights."
        )


def kish_terms(codes: NDArray[Any], n_groups: int, people: NDArray[Any] | None, weights: Weights | None) -> Weights:
    """For each group, and last for the rows of none: the total weight, and the sum of its people's squared totals.

    The square of the first over the second is Kish's effective size. Both add up over groups.
    """
    of_person: Any = weights if people is None else np.bincount(people, weights)[people]
    squares = of_person if weights is None else weights * of_person
    return np.roll([np.bincount(codes + 1, each, n_groups + 1) for each in (weights, squares)], -1, 1).astype(float)


def resampled(weights: Weights, size: int) -> NDArray[np.intp]:
    """``size`` positions in order, each repeated in proportion to its weight, by systematic sampling (Madow, 1949)."""
    order = np.random.default_rng(0).permutation(len(weights))  # or a period in the rows could match the step
    ends = np.cumsum(weights[order])
    return np.sort(order[ends.searchsorted((np.arange(size) + 0.5) * ends[-1] / size)])
