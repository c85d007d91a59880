"""Metric fairness (Cao and Lan, 2022), enforced on the unlabelled pool: similar rows get similar predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fairpick import formatting
from fairpick._validation import check_float
from fairpick.data.pool import Pool
from fairpick.data.schema import sample_rows
from fairpick.data.task import Task
from fairpick.data.weights import spread
from fairpick.errors import FairpickError, NotEnoughLabelsError, notify
from fairpick.formatting import rounded
from fairpick.metrics.distances import Distance, DistanceMetric, Floats, checked_distance, distance_key, within
from fairpick.metrics.pairwise import PAIR_ROWS, tiles, unfair_share
from fairpick.models.outliers import is_outlier
from fairpick.models.ridge import fit_ridge
from fairpick.models.training import TrainingSet
from fairpick.targets.base import Bound, FairnessTarget
from fairpick.targets.individual.summary import MetricSummary
from fairpick.targets.refitting.pool_sample import stratified_sample
from fairpick.targets.solved import SolvedTarget

if TYPE_CHECKING:
    from fairpick.targets.regression.close_pairs import ClosePairs
    from fairpick.targets.regression.refit import Refitted

_DISTANCE_ROWS = 1000  # half a million pairs, which give a radius to two digits
_ROWS_IF_STRICT = 20_000  # 25 times the pairs; a judgement of the longest wait that is bearable
_FEW_PAIRS = 200  # a count of fewer varies by over 7% by chance
_CLOSE_SHARE = 0.02  # twenty times the default max_share, so that one close pair in twenty may be unfair


@dataclass(frozen=True)
class MetricFairness(SolvedTarget):
    """Similar rows must get similar predictions. For regression.

    A pair of rows is unfair if they lie within ``radius`` of each other and their predictions differ by more than
    ``tolerance``. At most ``max_share`` of all pairs of new rows may be unfair.

    Parameters
    ----------
    radius : float, optional
        The paper's α. By default, the distance within which the most similar 2% of the pool's pairs lie.
    tolerance : float, optional
        The paper's β, in the label's unit. By default it follows from the radius and the spread of the labels. It is
        then unknown until there are labels, and moves as more arrive: each model's ``account`` holds its own.
    max_share : float
        The paper's ε.
    distance : {"euclidean", "mahalanobis", "unscaled"}, dict or function
        "euclidean" counts numbers in standard deviations, and a changed category as 2. A dict multiplies the named
        columns' differences by weights. "unscaled" counts numbers in their own units. A function gets two Polars
        frames of raw rows, of equal length, and returns a distance for each pair.

    Examples
    --------
    >>> MetricFairness(radius=1, tolerance=500).describe()
    'at most 0.1% of all pairs lie within a distance of 1 and get predictions more than 500 apart'
    """

    radius: float | None = None
    tolerance: float | None = None
    max_share: float = 0.001
    distance: Distance = "euclidean"

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            name: check_float(value, name, 0, np.inf, open_ends="low high")
            for name, value in (("radius", self.radius), ("tolerance", self.tolerance))
            if value is not None
        }
        checked["max_share"] = check_float(self.max_share, "max_share", 0, 1, open_ends="high")
        for name, value in (checked | {"distance": checked_distance(self.distance)}).items():
            object.__setattr__(self, name, value)

    def describe(self) -> str:
        near = "are among the most similar" if self.radius is None else f"lie within a distance of {self.radius:g}"
        far = (
            "a tolerance apart that the labels will set"
            if self.tolerance is None
            else f"{rounded(self.tolerance)} apart"
        )
        return f"at most {formatting.share(self.max_share)} of all pairs {near} and get predictions more than {far}"

    def bounds(self) -> Sequence[Bound]:
        return [Bound("unfair_share", self.max_share)]

    @property
    def limit_field(self) -> str:
        return "max_share"

    def pair_rule(self) -> "MetricFairness":
        return self

    def evaluated_groups(self, pool: Pool) -> NDArray[np.bool_]:
        return np.ones(pool.n_groups, bool)

    def ruler(self, pool: Pool) -> DistanceMetric:
        """The target's distance: ``.space(positions)`` places rows of the pool, and ``.place(table)`` new rows."""
        return DistanceMetric.fit(pool, self.distance)

    def validate(self, pool: Pool, task: Task) -> "MetricFairness":
        """The target with its radius. A missing tolerance waits for labels: see :meth:`resolved_parameters`."""
        if not task.regression:
            raise FairpickError("MetricFairness is for regression. For classes, choose a target such as parity.")
        if len(pool) < 2:
            raise FairpickError("MetricFairness compares pairs of rows, and the pool has only one.")
        sampled = _SampledDistances.of(self.ruler(pool))
        if self.radius is None:
            # The close pairs must far outnumber the unfair ones allowed, or the target would ask nothing.
            share = min(max(_CLOSE_SHARE, 20 * self.max_share), (1 + self.max_share) / 2)
            return replace(self, radius=_rounded(sampled.quantile(share), math.ceil))
        if np.count_nonzero(within(sampled.squared_distances, self.radius)) < self.max_share * sampled.pairs - 1:
            notify(
                f"Hardly any rows lie within the radius {self.radius:g} of each other, so any model would meet the "
                f"target. The most similar 2% of pairs lie within {rounded(sampled.quantile(_CLOSE_SHARE), 2)}."
            )
        return self

    def resolved_parameters(self, training: TrainingSet) -> tuple[float, float]:
        """The radius and the tolerance. A derived tolerance needs labels, and is that of these labels."""
        pool = training.pool
        radius = self.radius or self.validate(pool, training.task).radius or 0.0
        if self.tolerance is not None:
            return radius, self.tolerance
        key = ("typical distance", distance_key(self.distance))
        typical = training.cached(key, lambda: _SampledDistances.of(self.ruler(pool)).quantile(0.5))
        # If all labels are equal so are the predictions, and any tolerance is met.
        unit = label_spread(training) or 1.0
        return radius, _rounded(unit * min(2 * radius / typical, 1), round)

    def resolved(self, training: TrainingSet) -> "MetricFairness":
        """The target with the :meth:`resolved_parameters` in place."""
        radius, tolerance = self.resolved_parameters(training)
        return replace(self, radius=radius, tolerance=tolerance)

    def constrain(self, training: TrainingSet, pairs: list["ClosePairs"], constraints: list[Any]) -> Any:
        """Add this target to the regression solver's ``pairs``. Returns the function that writes its account."""
        pairs.append(own := self.close_pairs(training))
        return lambda found: self.account(own, found)

    def close_pairs(self, training: TrainingSet) -> "ClosePairs":
        """The rows that the target is enforced on, and its numbers."""
        from fairpick.targets.regression.close_pairs import ClosePairs

        pool, sample = training.pool, stratified_sample(training)
        # A random order, in which a row that stands for more of the pool's rows comes sooner.
        order = np.argsort(np.random.default_rng(0).exponential(pool.weights_of(sample.rows) / sample.weights))
        stages = self._stages(len(order))
        places, unused = order[: stages[-1]], order[stages[-1] :][: 2 * PAIR_ROWS]
        space = self.ruler(pool).space(rows := sample.rows[places])
        survey = None if pool.weights is None else pool.weights[rows]
        return ClosePairs(places, unused, space, stages, *self.resolved_parameters(training), self.max_share, survey)

    def account(self, pairs: "ClosePairs", found: "Refitted") -> MetricSummary:
        """What the model says of this target."""
        training, (predictions, plain) = found.regressors.training, (each[pairs.places] for each in found.predictions)
        pool, radius, tolerance = training.pool, pairs.radius, pairs.tolerance
        first, survey, block = pairs.space[:PAIR_ROWS], pairs.survey, found.regressors.sample.block
        return MetricSummary(
            labels=len(training.rows),
            target=replace(self, radius=radius, tolerance=tolerance).describe(),
            notes=tuple(found.effects.notes()),
            radius=radius,
            tolerance=tolerance,
            max_share=self.max_share,
            tolerance_is_derived=self.tolerance is None,
            rows_checked=len(pairs.places),
            pool_rows=len(pool),
            close_share=training.cached(
                ("close", radius, distance_key(self.distance)),
                lambda: unfair_share(first, block[pairs.places].row_hashes(), radius, 0, survey),
            ),
            pool_share=(pool_share := unfair_share(pairs.space, predictions, radius, tolerance, survey)),
            plain_share=unfair_share(first, plain, radius, tolerance, survey) if found.is_changed else pool_share,
            spread=spread(predictions - predictions[0], survey),
            plain_spread=spread(plain - plain[0], survey),
            label_spread=label_spread(training),
            shift=float(np.sqrt(np.average((predictions - plain) ** 2, weights=survey))),
        ).with_notes()

    def _stages(self, pool_rows: int) -> list[int]:
        """How many rows to enforce on. A share so small that a sample shows too few such pairs takes more."""
        if callable(self.distance):
            return [min(pool_rows, PAIR_ROWS // 2)]
        is_strict = self.max_share * PAIR_ROWS**2 / 2 < _FEW_PAIRS
        return sorted({min(pool_rows, PAIR_ROWS), min(pool_rows, _ROWS_IF_STRICT if is_strict else PAIR_ROWS)})


def pair_rule(target: FairnessTarget | None) -> MetricFairness | None:
    """The radius, tolerance and distance by which a target judges pairs; None if it judges none."""
    return None if target is None else target.pair_rule()


@dataclass(frozen=True, eq=False)
class _SampledDistances:
    """The distances among a sample's ``pairs``. Those of copies are left out: no model can tell them apart."""

    squared_distances: Floats
    pairs: int

    @classmethod
    def of(cls, ruler: DistanceMetric) -> "_SampledDistances":
        rows = ruler.pool.resample(_DISTANCE_ROWS)
        scan = tiles(ruler.space(rows), ruler.pool.take(rows).row_hashes(), 0)
        found = [t.squared_distances.ravel() if t.apart is None else t.squared_distances[t.apart] for t in scan]
        return cls(np.concatenate([np.zeros(0), *found]), math.comb(len(rows), 2))

    def quantile(self, share: float) -> float:
        positive = self.squared_distances[~within(self.squared_distances, 0)]
        return math.sqrt(np.quantile(positive, share, method="lower")) if len(positive) else 1.0


def label_spread(training: TrainingSet) -> float:
    """An estimate of the labels' standard deviation over the whole pool, outliers aside.

    Rows chosen actively are more varied than the pool, so the part that a linear model explains is taken on the pool.
    """
    if len(training.rows) < 2:
        raise NotEnoughLabelsError("The tolerance is derived from the labels, and needs at least 2. Label more rows.")
    is_kept = ~is_outlier(training.labels)
    rows, labels = training.rows[is_kept], training.labels[is_kept]
    if np.ptp(labels) == 0:
        return 0.0
    some = sample_rows(len(rows), PAIR_ROWS)
    pool, labelled = training.pool, training.pool.take(rows[some])
    weights = np.ones(len(rows)) if pool.weights is None or training.weights is None else training.weights[is_kept]
    slopes = fit_ridge(labelled.matrix(), labels[some], weights[some])[:-1]
    unexplained = max(np.cov(labels, aweights=weights) - np.cov(labelled @ slopes, aweights=weights[some]), 0)
    return math.sqrt(unexplained + (pool.take(pool.resample(PAIR_ROWS)) @ slopes).var(ddof=1))


def _rounded(value: float, to_whole: Any) -> float:
    """To two significant digits, so that the number shown is the number used."""
    digits = 1 - math.floor(math.log10(value))
    return float(f"{to_whole(round(value * 10.0**digits, 4))}e{-digits}")
