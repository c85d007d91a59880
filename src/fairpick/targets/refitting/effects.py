"""The effects that the labels establish, as linear inequalities, and what a target did to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpick.models.gam.bayes import Posterior
from fairpick.models.gam.projection import Inequalities
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Table

_ESTABLISHED = 1.64  # posterior standard deviations: the sign is right with a chance of 95%


@dataclass(frozen=True)
class ChangedEffects:
    """The fields of a :class:`ModelSummary` that say which columns' effects a target reversed or added."""

    reversed_effects: tuple[str, ...] = ()
    partly_reversed: tuple[str, ...] = ()
    added_effects: tuple[str, ...] = ()

    def notes(self) -> Iterator[str]:
        partly, added = self.partly_reversed, self.added_effects
        if names := [repr(name) + " (between some values)" * (name in partly) for name in self.reversed_effects]:
            yield (
                f"To meet the target, the model reversed the effect of {', '.join(names)}, which the labels "
                "establish. keep_directions=True (--keep-directions) allows no reversal."
            )
        if added:
            yield f"The points of {', '.join(map(repr, added))} come mostly from the target, not from the labels."


def established_effects(posterior: Posterior) -> Inequalities:
    """The order of any two lines that the labels tell apart, each clear trend along its curve, and pairs' signs."""
    shape = posterior.shape
    basis, root, curves, mean = shape.basis, shape.family.root, shape.curves, posterior.mean[: len(shape.family.root)]
    errors, starts = np.linalg.norm(root, axis=1), np.array([own.start for own in basis.slices], np.intp)
    trends = starts[curves.terms]
    found = [curves[np.abs((mean[trends] * curves.contrasts).sum(axis=1)) > _ESTABLISHED * errors[trends]]]
    for i, term in enumerate(basis.terms):
        rows = basis.line_rows(i)
        if isinstance(term, Table):  # one row a line, and none for levels that were never seen
            rows = rows[np.unique(term.lines[:-1], return_index=True)[1]]
        low, high, contrasts = _clear_differences(rows @ mean, rows @ root)
        found.append(Inequalities.of(rows[high] - rows[low], contrasts, i))
    for i in range(len(basis.terms), len(basis.terms) + len(basis.pairs)):
        found.append(Inequalities.of(np.eye(len(mean))[starts[[i]]], mean[starts[i]], i))
    return Inequalities.join(found, mean.shape)


def _clear_differences(points: Floats, spread: Floats) -> tuple[Any, Any, Floats]:
    """The two lines of each established difference, and its direction among the outputs.

    Differences that follow from others are left out. With several outputs none does, so only the clearest are kept.
    """
    rises, moments = points - points[:, None], spread @ spread.T
    sizes, variances = np.linalg.norm(rises, axis=2), moments.diagonal() + moments.diagonal()[:, None] - 2 * moments
    is_clear = (sizes**2 > _ESTABLISHED**2 * variances) & (sizes > 1e-9 * sizes.max())
    if points.shape[1] == 1:
        is_above = (is_clear & (rises[..., 0] > 0)).astype(np.float32)
        low, high = np.nonzero(is_above * (is_above @ is_above == 0))
    else:
        low, high = np.nonzero(np.triu(is_clear))
        clearest = np.argsort(variances[low, high] / sizes[low, high] ** 2, kind="stable")[: len(points)]
        low, high = low[clearest], high[clearest]
    return low, high, rises[low, high] / sizes[low, high, None]
