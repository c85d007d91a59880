"""The scorecards among which a target may choose, as linear functions on a sample of the pool."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fairpick.data.groups import FEWEST_PEOPLE
from fairpick.models.gam.basis import Basis
from fairpick.models.gam.lines import with_evidence
from fairpick.models.gam.projection import Family, Inequalities
from fairpick.models.gam.selection import Selection
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.predictors import OWN_LEAD
from fairpick.models.training import TrainingSet
from fairpick.targets.refitting.effects import ChangedEffects, established_effects
from fairpick.targets.refitting.pool_sample import StratifiedSample, out_of_sample_scores, stratified_sample

_MAX_LINEAR = 400  # of the words or other wide features, those that vary most may change
_KEPT_CELLS = 2**24  # a design of up to 128 MB is kept, since a report solves for ten targets with it
_RIDGE = 1.0  # in rows, since the levels of a column add up to a constant
_GROUP_FREEDOM = 10.0  # a group's own points move so many times as freely as labels allow, so other points hardly do
# In standard deviations of the scores:
_DIP = 0.01  # a smaller reversal between two values is rounding on a scorecard
_MATERIAL = 0.125  # a term that varies less is seldom anyone's reason


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Scores on the pool's sample are ``design @ coefficients``. The plain model's coefficients are :attr:`start`.

    The design has three parts: the columns of the additive model's basis that may change; an indicator for each group,
    if the model may read it; and the rest of the plain score, which can only be scaled. That rest is the part of a
    user's estimator that is not additive, or else the part of a very wide model that may not change.

    Attributes
    ----------
    plain : array of shape (the basis's design columns, outputs)
        The additive model's coefficients.
    kept : bool array
        Which of the basis's terms and pairs the scorecard has.
    survey : array or CSR array
        The basis's design on a few thousand rows of the pool.
    on_sample : callable
        Gives that design on the whole sample, which a model without a target never needs.
    """

    training: TrainingSet
    model: Any
    sample: StratifiedSample
    basis: Basis
    plain: Floats
    kept: NDArray[np.bool_]
    survey: Any
    on_sample: Callable[[], Any]
    reads_groups: bool
    _designs: dict[int, Floats] = field(default_factory=dict)  # shared by copies that differ in their coefficients

    @classmethod
    def of(cls, training: TrainingSet, model: Any) -> Self:
        """With every column."""
        pool, posterior, sample = training.pool, training.posterior, stratified_sample(training)
        basis, everything = posterior.shape.basis, np.ones(len(posterior.basis.names), bool)
        survey = basis.design(training.survey, compact=True)
        design = partial(basis.design, sample.block, compact=True)
        is_small = len(sample.rows) * len(posterior.mean) <= _KEPT_CELLS
        on_sample = partial(training.derived, "design", design) if is_small else cache(design)
        return cls(
            training, model, sample, basis, posterior.mean, everything, survey, on_sample, pool.sensitive_at_prediction
        )

    def reduced(self, coefficients: Floats | None = None) -> Self:
        """With the few columns that these coefficients need; by default, that the plain model needs."""
        if self.training.estimator is not None:
            return self
        plain = Selection(self.basis, self.survey, self.plain)
        chosen = plain if coefficients is None else replace(plain, coefficients=self._in_basis(coefficients))
        # More labels do not make a column matter of which a target has left only a trace.
        labels = len(self.training.rows) if coefficients is None else 1
        if (kept := chosen.choose(self.training.settings.max_columns, labels)).all():
            return self
        posterior, lead = self.training.posterior, self.basis.linear_start
        few = replace(self, plain=posterior.levelled(plain.projected(kept)), kept=kept)
        if self.basis.pairs:  # a term and its pair may be scaled apart, which could bend their sum
            monotone = few.family.under(self.curves).projection[0]
            few = replace(few, plain=np.vstack([monotone[:lead], few.plain[lead:]]))
        return few

    @cached_property
    def _free(self) -> NDArray[np.intp]:
        """The basis's design columns that may change."""
        lead, width = self.basis.linear_start, len(self.plain)
        if width - lead <= _MAX_LINEAR:
            return np.arange(width)
        wide = self.survey[:, lead:]
        variances = (wide**2).mean(axis=0) - wide.mean(axis=0) ** 2
        return np.append(np.arange(lead), lead + np.sort(np.argsort(-variances, kind="stable")[:_MAX_LINEAR]))

    @cached_property
    def _groups(self) -> NDArray[np.intp]:
        """The groups that get points of their own."""
        return np.flatnonzero((self.training.pool.effective_sizes >= FEWEST_PEOPLE) & self.reads_groups)

    @cached_property
    def _free_design(self) -> Floats:
        design = self.on_sample() if len(self._free) == len(self.plain) else self.on_sample()[:, self._free]
        return design if isinstance(design, np.ndarray) else design.toarray()

    def labelled_design(self, some: NDArray[np.intp]) -> Floats:
        """Some of the labelled rows, in the basis's columns of :attr:`design`."""
        design = self.basis.design(self.training.block[some], compact=True)[:, self._free]
        return design if isinstance(design, np.ndarray) else design.toarray()

    @cached_property
    def _rest(self) -> tuple[Floats, Floats | None]:
        """The coefficients of the plain score's additive part, by least squares for an estimator; and the rest."""
        own = self.plain[self._free]
        if self.training.estimator is None:
            is_whole = len(own) == len(self.plain)
            return own, None if is_whole else self.on_sample() @ self.plain - self._free_design @ own
        scores = self.training.calibration(out_of_sample_scores(self.training, self.sample, self.estimator_scores))
        some = self.sample.sketch[0]
        design = self._free_design[some]
        own = np.linalg.solve(design.T @ design + _RIDGE * np.eye(len(own)), design.T @ scores[some])
        return own, scores - self._free_design @ own

    @cached_property
    def estimator_scores(self) -> Floats:
        return self.model.scores(self.sample.block)

    @cached_property
    def design(self) -> Floats:
        # Column-major, like the rest of the design, so that stacking them transposes nothing.
        more = [(self._groups[:, None] == self.sample.groups).T] * bool(len(self._groups))
        if (rest := self._rest[1]) is not None:
            return np.hstack([self._free_design, *more, rest])
        if (groups := len(self._groups)) not in self._designs:
            self._designs[groups] = np.hstack([self._free_design, *more]) if more else self._free_design
        return self._designs[groups]

    @cached_property
    def start(self) -> Floats:
        (own, rest), outputs = self._rest, self.plain.shape[1]
        if self.training.estimator is not None and not self.training.task.regression:
            # A trace of the additive model parts the rows that trees tie, and changes no decision of theirs.
            reach = np.abs(self._free_design @ self.plain[self._free]).max() + 1e-12
            own = own + self.plain[self._free] * self.training.calibration.slope * OWN_LEAD / 4 / reach
        return np.vstack([own, np.zeros((len(self._groups), outputs)), np.eye(0 if rest is None else outputs, outputs)])

    @cached_property
    def family(self) -> Family:
        """The posterior around :attr:`start`, under the owner's directions, with no points for dropped columns."""
        shape = self.training.posterior.shape
        family = Family(self.start, self._root, shape.family.inequalities)
        dropped = np.flatnonzero(~np.append(self.kept, True)[self.basis.sources[self._free]])
        return family.given(np.eye(len(self.start))[dropped])

    @cached_property
    def sketch(self) -> Floats:
        """The design on the sample's sketch."""
        return self._shared("sketch", lambda: np.ascontiguousarray(self.design[self.sample.sketch[0]]))

    @cached_property
    def leverages(self) -> Floats:
        """The posterior variance of each sketched row's score. Every column counts, as the few were chosen from all."""
        return self._shared("leverages", lambda: ((self.sketch @ self._root) ** 2).sum(axis=1))

    def _shared(self, name: str, compute: Callable[[], Floats]) -> Floats:
        """If the posterior's covariance covers the whole design, every adjustment to these labels has the same."""
        is_covered = len(self.start) == len(self.training.posterior.covariance)
        return self.training.derived(name, compute) if is_covered else compute()

    @cached_property
    def slope(self) -> Floats:
        """Its inner product with any coefficients is the slope of their additive scores on the plain model's."""
        additive = self.sketch[:, : len(self._free)] - self.sketch[:, : len(self._free)].mean(axis=0)
        plain = additive @ self.start[: len(self._free)]
        slope = additive.T @ plain / (np.vdot(plain, plain) or 1)
        return np.pad(slope, ((0, len(self.start) - len(slope)), (0, 0)))

    @cached_property
    def _root(self) -> Floats:
        """A square root of the posterior covariance of all the design's coefficients."""
        root = self.training.posterior.shape.family.root
        rests = 0 if self._rest[1] is None else self.plain.shape[1]
        if len(self._free) + len(self._groups) > len(root):
            root = self._extended(root)
        # With two classes, the rest of the score grows and shrinks with the additive part. Otherwise its gain stays 1.
        is_tied = rests == 1 and not self.training.task.regression
        return np.vstack([root, self.slope[: len(root)].T @ root if is_tied else np.zeros((rests, root.shape[1]))])

    def _extended(self, root: Floats) -> Floats:
        """With rows for the wide features and the groups' points, by Laplace's approximation."""
        training, posterior, free = self.training, self.training.posterior, len(self._free)
        if training.task.regression:
            curvature = 1 / posterior.noise
        else:
            chances = to_probabilities(self.sketch @ self.start)
            curvature = (chances * (1 - chances)).mean(axis=1, keepdims=True)
        weighted = self.sketch * np.sqrt(curvature * len(training.rows) / len(self.sketch))
        lead, wide, groups, _ = np.hsplit(weighted, [len(root), free, free + len(self._groups)])
        if wide.size:
            # Given the wide features, the rest is as well known as the labels make it. The posterior's own variance is
            # far larger where they can stand in for it, as one-hot columns do for the intercept.
            sizes, axes = np.linalg.eigh((lead @ root).T @ (lead @ root))
            root = root @ axes / np.sqrt(sizes.clip(1))
        more = np.hstack([wide, groups / _GROUP_FREEDOM])
        follows = -root @ (root.T @ (lead.T @ more))  # how the leading coefficients give way to each of the others
        fresh = more + lead @ follows
        prior = np.repeat([1 / posterior.fits[0].linear_variance, 1e-3], [wide.shape[1], groups.shape[1]])
        precision = fresh.T @ fresh + np.diag(prior) / posterior.labelled.units[1] ** 2
        own = np.linalg.inv(np.linalg.cholesky(precision)).T
        root = np.block([[root, follows @ own], [np.zeros((len(own), root.shape[1])), own]])
        if groups.size:  # the groups' points average 0, which is where equal rates cost the fewest errors
            root[free:] -= np.average(root[free:], axis=0, weights=training.pool.group_sizes[self._groups])
        return root

    @cached_property
    def effects(self) -> Inequalities:
        """Those that the labels establish."""
        return self._shared_by_start(established_effects(self.training.posterior))

    @cached_property
    def curves(self) -> Inequalities:
        """The directions of the plain model's monotone curves."""
        return self._shared_by_start(self.training.posterior.shape.curves)

    def _shared_by_start(self, inequalities: Inequalities) -> Inequalities:
        """A user's estimator may have other shapes than the additive model. A target is not held to those."""
        return inequalities if self.training.estimator is None else inequalities[inequalities.slack(self.start) >= 0]

    def _gain(self, coefficients: Floats) -> float:
        return 1.0 if self._rest[1] is None else float(coefficients[-1, -1])

    def _in_basis(self, coefficients: Floats) -> Floats:
        """The scorecard's coefficients: beside a user's estimator, only what is added to its calibrated scores."""
        gain, is_own = self._gain(coefficients), self.training.estimator is None
        whole = self.plain * gain * is_own
        whole[self._free] = coefficients[: len(self._free)]
        if not is_own:
            whole[self._free] -= gain * self._rest[0]
            whole[0] += gain * self.training.calibration.bias
        return whole

    def fields(self, coefficients: Floats) -> dict[str, Any]:
        """Those of a ``Scored`` whose scores are ``design @ coefficients``."""
        training, whole, points = self.training, self._in_basis(coefficients), None
        if (of_groups := coefficients[len(self._free) :][: len(self._groups)]).any():
            points = np.zeros((training.pool.n_groups + 1, whole.shape[1]))
            points[self._groups] = of_groups
        if training.estimator is not None:
            gain = self._gain(coefficients) * training.calibration.slope
            return {"scorecard": self.basis.scorecard(whole), "base": self.model, "gain": gain, "group_points": points}
        card, sample = self.basis.scorecard(whole, self._in_use(whole)), self.sample
        card = with_evidence(card, self.basis, self.family.root, sample.block, sample.weights, training.block)
        return {"scorecard": card, "group_points": points}

    def _in_use(self, whole: Floats) -> NDArray[np.bool_]:
        """The kept terms and pairs, less the columns that a constraint has left without points."""
        sizes = Selection(self.basis, self.survey, whole).sizes
        is_live = self.kept & (sizes > 1e-6 * sizes.max(initial=0))
        if self.training.settings.max_columns == "all" or not is_live.any():
            return self.kept
        columns = set().union(*(own for own, live in zip(self.basis.columns_read, is_live, strict=True) if live))
        return self.kept & [own <= columns for own in self.basis.columns_read]

    def reversals(self, coefficients: Floats) -> Floats:
        """For each of the basis's terms and pairs, how far these coefficients reverse it, in the scores' spread."""
        dips, spread = np.zeros(len(self.kept)), (self.survey @ self.plain).std(axis=0).mean() + 1e-300
        np.maximum.at(dips, self.effects.terms, -self.effects.slack(coefficients) / spread)
        return dips * (dips > _DIP)

    def changed_effects(self, coefficients: Floats) -> ChangedEffects:
        names, is_reversed = np.array(self.basis.names), self.reversals(coefficients) > 0
        after = self.plain.copy()
        after[self._free] = coefficients[: len(self._free)]
        sizes = (Selection(self.basis, self.survey, each).sizes for each in (self.plain, after, after - self.plain))
        old, new, change = sizes
        is_material = new > _MATERIAL * (self.survey @ after).std(axis=0).mean()
        is_added = is_material & (new > old) & (change > old)
        is_partly = change**2 < old**2 + new**2  # the points still correlate with the plain ones
        chosen = is_reversed, is_reversed & is_partly, is_added & ~is_reversed
        return ChangedEffects(*(tuple(names[own].tolist()) for own in chosen))
