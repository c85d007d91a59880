"""How much of the differences between groups' rates is only the pool's sampling noise."""

import numpy as np

from fairpick.models.logistic import Floats

_CERTAIN = 3.09  # standard errors: one pool in a thousand


def shrunk_rates(rates: Floats, sizes: Floats) -> Floats | None:
    """Empirical Bayes estimates of the true rates; None if Pearson's test shows that the groups differ.

    Both arrays have shape (rates, groups). A group of size 0 is left out, and gets the pooled rate.
    """
    pooled = (rates * sizes).sum(axis=1, keepdims=True) / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-12)
    deviations = np.where(sizes > 0, rates - pooled, 0)
    statistic = (sizes * deviations**2 / np.maximum(pooled * (1 - pooled), 1e-12)).sum(axis=1)
    freedom = np.maximum(np.count_nonzero(sizes, axis=1) - 1, 1)
    variance = 2 / (9 * freedom)  # of the cube root of chi-squared over its freedom (Wilson and Hilferty, 1931)
    if (np.cbrt(statistic / freedom) > 1 - variance + _CERTAIN * np.sqrt(variance)).any():
        return None
    return pooled + (1 - freedom / np.maximum(statistic, freedom))[:, None] * deviations
