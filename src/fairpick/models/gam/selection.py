"""Few columns, by projection predictive selection (Piironen and Vehtari, 2017).

A smaller scorecard is fitted to the full one's scores on the pool, so the choice costs no label. Each term may only be
rescaled, as in Breiman's non-negative garrote, so that curves keep their shapes and levels their order.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.models.gam.basis import Basis
from fairpick.models.logistic import Floats
from fairpick.models.settings import MaxColumns

# The share of the scores' variance that may be lost. More labels make a smaller part of it noise, so it falls as their
# inverse. On the benchmark suite that costs under .001 of AUC, with 300 labels and with all.
_LOST_VARIANCE, _LOST_LABELS, _LEAST_LOST = 0.01, 10, 0.001
_MAX_TERMS = 400  # a wider table has many weak columns, nearly all of which would stay
_RIDGE = 1e-3  # towards leaving each term's size as it is, so that near copies do not trade huge points


@dataclass(frozen=True, eq=False)
class Selection:
    """The ``coefficients`` of a basis, and its ``design`` on some thousands of the pool's rows."""

    basis: Basis
    design: Any
    coefficients: Floats

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The mean points of each of the basis's terms and pairs, and the covariance of those points."""
        points = np.zeros((len(self.basis.slices), self.design.shape[0], self.coefficients.shape[1]))
        for i, own in enumerate(self.basis.slices):
            points[i] = self.design[:, own] @ self.coefficients[own]
        means = points.mean(axis=1)
        centred = (points - means[:, None]).reshape(len(points), np.prod(points.shape[1:]))
        return means, centred @ centred.T / points.shape[1]

    @property
    def sizes(self) -> Floats:
        """The standard deviation of each term's and each pair's points."""
        return np.sqrt(self._moments[1].diagonal())

    def choose(self, max_columns: MaxColumns, labels: int) -> NDArray[np.bool_]:
        """Which terms and pairs stay, by forward selection. A pair stays if both of its columns do."""
        needs = self.basis.columns_read
        if max_columns == "all" or not needs or (max_columns is None and len(needs) > _MAX_TERMS):
            return np.ones(len(needs), bool)
        residual, columns = self._moments[1] / (self._moments[1].sum() or 1), set[str]()
        is_open = residual.diagonal() > 0
        while residual.sum() > np.clip(_LOST_LABELS / labels, _LEAST_LOST, _LOST_VARIANCE):
            is_open &= [len(columns | own) <= (max_columns or np.inf) for own in needs]
            gains = is_open * residual.sum(axis=1).clip(0) ** 2 / residual.diagonal().clip(1e-9)
            best = int(gains.argmax())
            if gains[best] <= 0:
                break
            columns |= needs[best]
            is_open[best] = False
            residual -= np.outer(residual[best], residual[best] / residual[best, best])
        return np.array([own <= (columns or needs[0]) for own in needs])

    def projected(self, kept: NDArray[np.bool_]) -> Floats:
        """The coefficients whose scores are nearest, with only the ``kept`` terms and pairs."""
        if kept.all():
            return self.coefficients
        means, covariance = self._moments
        own = covariance[np.ix_(kept, kept)]
        ridge = np.diag(_RIDGE * (own.diagonal() + own.diagonal().mean()) + 1e-300)
        factors = np.zeros(len(kept))
        factors[kept] = (1 + np.linalg.solve(own + ridge, covariance[np.ix_(kept, ~kept)].sum(axis=1))).clip(0)
        coefficients = self.coefficients * np.append(factors, 1)[self.basis.sources, None]
        coefficients[0] += (1 - factors) @ means
        return coefficients
