"""The labels at one moment of a campaign, and the models that they give."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.task import Task
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.decision.rules import DecisionRule, rule_or_default
from fairpick.models.gam import bayes
from fairpick.models.gam.basis import Basis, bends_for
from fairpick.models.gam.many_labels import SAMPLED_LABELS
from fairpick.models.gam.selection import Selection
from fairpick.models.logistic import Floats, fit_logistic
from fairpick.models.outliers import Doubts, find_doubts
from fairpick.models.platt import Platt, fit_platt
from fairpick.models.predictors import LinearClassifier, LinearRegressor
from fairpick.models.proxy import Proxy
from fairpick.models.ridge import fit_ridge
from fairpick.models.settings import ModelSettings

T = TypeVar("T")

NEGLIGIBLE_SHARE = 0.02  # of some rows: with fewer labelled, it does not matter that a model has memorised those
_FOLDS = 5  # the usual number for cross-validation when each fold costs a refit
_BASIS_ROWS, _SURVEY_ROWS = 10_000, 3000  # enough to place a share within 0.01, and within 0.02
_PROXY_CELLS = 100_000  # rows times classes, which the proxy's fit takes its time by


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What a model is made from. Audit labels are never here.

    Attributes
    ----------
    pool : Pool
    task : Task
    estimator : scikit-learn estimator or None
        Unfitted. None stands for the additive model.
    rows : int array of shape (labels,)
        The labelled rows, in the pool's order.
    labels : array of shape (labels,)
        Class codes or numbers.
    weights : array of shape (labels,) or None
        Each label's weight in the fit, from the survey weights and from the strategy.
    seed : int
    memo : dict
        Lasts as long as the learner; see :meth:`cached`.
    settings : ModelSettings
        The decision rule and the model's other options, already checked.
    proxy : Proxy or None
    drawn : dict
        For each row that was drawn with a recorded chance, how many of the pool's rows it stands for.
    confirmed : set of int
        The rows whose number someone checked.
    """

    pool: Pool
    task: Task
    estimator: Any
    rows: Rows
    labels: NDArray[Any]
    weights: Floats | None = None
    seed: int = 0
    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    settings: ModelSettings = field(default_factory=ModelSettings)
    proxy: Proxy | None = None
    drawn: Mapping[int, float] = field(default_factory=dict, repr=False)
    confirmed: frozenset[int] = frozenset()

    @property
    def decision(self) -> DecisionRule:
        """The decision rule in force, which may be the default one."""
        return rule_or_default(self.settings.decision)

    @property
    def directions(self) -> dict[str, int]:
        """By column, 1 if more of it makes the good outcome likelier or the number larger, and −1 for the reverse."""
        return {name: 1 if way == "up" else -1 for name, way in (self.settings.directions or {}).items()}

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """``compute()``, once for the learner's life. It must depend only on the pool, the settings and ``key``."""
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]

    def derived(self, name: str, compute: Callable[[], T]) -> T:
        """``compute()``, once for these labels. It may depend on neither the target nor ``keep_directions``."""
        if name not in (known := vars(self).setdefault("_derived", {})):
            known[name] = compute()
        return known[name]

    @cached_property
    def block(self) -> Block:
        """The labelled rows, encoded."""
        return self.pool.take(self.rows)

    @cached_property
    def model(self) -> Any:
        """The plain model that the papers' strategies steer by, which is not the model that users get.

        It is the estimator, or else L2 logistic regression with C = 1, or ridge, with no decision rule or target.
        It has ``predict(block)``, and for classes ``probabilities(block)``.
        """
        return self.fit(self.rows, self.labels, self.weights)

    @cached_property
    def posterior(self) -> bayes.Posterior:
        """The additive model of these labels, whatever the estimator."""
        self._require_enough(self.labels if self.weights is None else self.labels[self.weights > 0])
        pool, n_classes = self.pool, len(self.task.classes)
        shape = frozenset(self.directions), bends_for(pool.encoder, len(self.rows), n_classes if n_classes > 2 else 1)
        basis = self.cached(
            ("basis", shape), lambda: Basis.fit(pool.encoder, pool.take(pool.sample(_BASIS_ROWS)), *shape)
        )

        def fit_proxy() -> Floats | None:
            if (proxy := self.proxy) is None:
                return None
            rows = proxy.known[sample_rows(len(proxy.known), min(_BASIS_ROWS, _PROXY_CELLS // max(n_classes, 1)))]
            if proxy.is_score:  # A fit to the ranks stands in for the log odds of the second class.
                ranks = proxy.normal_scores()[rows]
                return bayes.fit_proxy(basis, pool.take(rows), ranks if self.task.featured else -ranks, 0)
            return bayes.fit_proxy(basis, pool.take(rows), proxy.values[rows].astype(self.labels.dtype), n_classes)

        knowledge = bayes.Knowledge(self.cached(("proxy", shape), fit_proxy), self.directions, self.task.featured)
        return bayes.fit(basis, self.block, self.labels, n_classes, self.weights, knowledge, self.is_confirmed)

    def proxy_decisions(self, predicted: NDArray[Any] | None = None) -> Floats | None:
        """What the proxy label decides for each row of the pool: class codes or numbers, and NaN where it is blank.

        A score is cut at the decision rule's rate. Without a rate it selects as many rows as the model, whose decisions
        on the pool are ``predicted``, or else half of them.
        """
        if (proxy := self.proxy) is None:
            return None
        if proxy.is_score:
            return proxy.cut(self.decision.threshold(self.task), self.task.featured, predicted, self.pool.weights_of())
        return proxy.values if self.proxy_line is None else np.polyval(self.proxy_line, proxy.values)

    @cached_property
    def proxy_line(self) -> Floats | None:
        """For regression, the least-squares line from the proxy label to the labels, if it is on another scale.

        It is taken to be so if, as it stands, it predicts the labels worse than their mean does.
        """
        if self.proxy is None or not self.task.regression:
            return None
        is_used = ~np.isnan(self.proxy.values[self.rows]) & ~self.doubts.isolated
        values, labels = self.proxy.values[self.rows[is_used]], self.labels[is_used]
        if len(np.unique(values)) < 2 or np.mean((values - labels) ** 2) <= labels.var():
            return None
        weights = self.population_weights[is_used]
        return np.polyfit(values, labels, 1, w=None if np.isnan(weights).any() else np.sqrt(weights))

    @cached_property
    def is_confirmed(self) -> NDArray[np.bool_]:
        return np.isin(self.rows, list(self.confirmed))

    @cached_property
    def doubts(self) -> Doubts:
        """Which of ``rows`` have a number that may be mistyped."""
        if not self.task.regression or not len(self.rows):
            return Doubts(*np.zeros((2, len(self.rows)), bool))
        return find_doubts(self.block, self.labels, self.is_confirmed)

    @cached_property
    def population_weights(self) -> Floats:
        """How much of the population each of ``rows`` stands for; NaN if it has no recorded chance."""
        weights, is_drawn = np.full(len(self.rows), np.nan), np.isin(self.rows, list(self.drawn))
        weights[is_drawn] = [self.drawn[row] for row in self.rows[is_drawn].tolist()]
        return weights * self.pool.weights_of(self.rows)

    @cached_property
    def left_out(self) -> Floats:
        """The base model's scores for ``rows``, each as if its person had not been labelled: shape (rows, outputs)."""
        if self.estimator is None:
            return self.posterior.left_out(self._people)
        scores = np.empty_like(self.model.scores(self.block))
        for fold, model in self.fold_models.items():
            own = self.folds == fold
            # Where the estimator cannot do without a fold, the default model can.
            scores[own] = self.posterior.left_out(self._people)[own] if model is None else model.scores(self.block[own])
        return scores

    @cached_property
    def fold_shifts(self) -> Floats:
        """How each labelled row's base scores change when the model is refitted without its fold.

        Decisions are judged by these, and not by :attr:`left_out`. If a model is weak or has tied scores, leaving out
        one row sends it across the threshold against its own label, so the model seems far worse than chance (Parker,
        Günter and Bedo, 2007). A fold's other rows move the score more than its own label does, which prevents that.
        With very many labels, :attr:`left_out` itself leaves out folds.
        """
        return self._shifts_of(self._scores_of_few_columns)

    @cached_property
    def full_fold_shifts(self) -> Floats:
        """Like :attr:`fold_shifts`, for the model that still has every column."""
        return self._shifts_of(lambda posterior: posterior.scorecard.scores(self.block))

    @cached_property
    def _fold_posteriors(self) -> list[tuple[NDArray[np.bool_], bayes.Posterior]]:
        folds = self.folds == np.unique(self.folds)[:, None]
        return [(fold, self.posterior.refit(~fold)) for fold in folds if self.posterior.labelled.weights[~fold].any()]

    def _shifts_of(self, scores_of: Callable[[bayes.Posterior], Floats]) -> Floats:
        if self.estimator is not None:
            return self.left_out - self.model.scores(self.block)
        if len(self.rows) > SAMPLED_LABELS:
            return self.left_out - self.posterior.design @ self.posterior.mean
        whole = scores_of(self.posterior)
        shifts = np.zeros_like(whole)
        for fold, posterior in self._fold_posteriors:
            change = scores_of(posterior) - whole
            # A threshold that is set on the pool would follow a change in the level of all scores.
            shifts[fold] = (change - change.mean(axis=0))[fold]
        return shifts

    def keeping(self, kept: NDArray[np.bool_]) -> "TrainingSet":
        """Only some of the labels, from which every model is fitted afresh."""
        weights = None if self.weights is None else self.weights[kept]
        return replace(self, rows=self.rows[kept], labels=self.labels[kept], weights=weights)

    def judged_on(self, rows: Rows) -> "TrainingSet":
        """Only those of the labels that are among ``rows``, with the models and the left-out scores of them all."""
        if (kept := np.isin(self.rows, rows)).all() or len(self.rows) <= SAMPLED_LABELS:
            return self
        some = self.keeping(kept)
        vars(some).update(posterior=self.posterior, left_out=self.left_out[kept], fold_shifts=self.fold_shifts[kept])
        return some

    def _scores_of_few_columns(self, posterior: bayes.Posterior) -> Floats:
        """The labelled rows' scores by the columns that this posterior would keep."""
        basis = posterior.basis
        selection = Selection(basis, basis.design(self.survey, compact=True), posterior.mean)
        coefficients = selection.projected(selection.choose(self.settings.max_columns, len(self.rows)))
        return basis.design(self.block, compact=True) @ coefficients

    @cached_property
    def survey(self) -> Block:
        """Some of the pool's rows, encoded: enough to know a term's variance to a few per cent."""
        return self.cached("survey", lambda: self.pool.take(self.pool.resample(_SURVEY_ROWS)))

    @cached_property
    def fold_models(self) -> dict[int, Any]:
        """For each of ``folds``, the plain model of the other labels; None if they are too few."""
        models = dict.fromkeys(np.unique(self.folds).tolist())
        for fold in models:
            with suppress(NotEnoughLabelsError):
                models[fold] = self.keeping(self.folds != fold).model
        return models

    @cached_property
    def calibration(self) -> Platt:
        """From the base model's scores to calibrated logits. Only a user's classifier needs any change."""
        if self.estimator is None or self.task.regression:
            return Platt(1.0, np.zeros(1))
        return fit_platt(self.left_out, self.labels, None if self.pool.weights is None else self.weights)

    @property
    def _people(self) -> NDArray[Any]:
        return self.rows if self.pool.people is None else self.pool.people[self.rows]

    def fit(self, rows: Rows, labels: NDArray[Any], weights: Floats | None = None) -> Any:
        """The plain model that other labels would give. A row of weight 0 is left out."""
        if weights is not None:
            rows, labels, weights = rows[weights > 0], labels[weights > 0], weights[weights > 0]
        self._require_enough(labels)
        block = self.pool.take(rows)
        if self.estimator is not None:
            from fairpick.models.adapters import fit_estimator

            encoder, groups = self.pool.encoder, self.pool.groups[rows]
            return fit_estimator(self.estimator, self.task, encoder, block, labels, weights, groups)
        if self.task.regression:
            return LinearRegressor(fit_ridge(block.matrix(), labels, weights))
        seen, codes = np.unique(labels, return_inverse=True)
        return LinearClassifier(seen, len(self.task.classes), fit_logistic(block.matrix(), codes, weights))

    @cached_property
    def folds(self) -> NDArray[np.intp]:
        """A fold for each labelled row, with the labels spread evenly over them, for cross-validation.

        The rows of one person share a fold.
        """
        labels = self.labels if self.task.regression else self.task.sorted_places[self.labels]
        _, firsts, person = np.unique(self._people, return_index=True, return_inverse=True)
        return (np.argsort(np.argsort(labels[firsts], kind="stable")) % _FOLDS)[person]

    def is_same(self, other: "TrainingSet") -> bool:
        """Whether two moments of one campaign give the same model."""
        pairs: Any = ((self.rows, other.rows), (self.labels, other.labels), (self.weights, other.weights))
        choices = [(t.settings, t.drawn, t.confirmed) for t in (self, other)]
        return choices[0] == choices[1] and all(np.array_equal(mine, theirs) for mine, theirs in pairs)

    def unseen_classes(self, labels: NDArray[Any]) -> str:
        seen = set(labels.tolist())
        return " or ".join(repr(name) for code, name in enumerate(self.task.classes) if code not in seen)

    def _require_enough(self, labels: NDArray[Any]) -> None:
        if self.task.regression:
            if len(labels) < 2:
                raise NotEnoughLabelsError(f"A model needs at least 2 labels, and has {len(labels)}. Label more rows.")
        elif len(labels) == 0:
            raise NotEnoughLabelsError("There are no labels to train on yet. A model needs labels of two classes.")
        elif (labels == labels[0]).all():
            raise NotEnoughLabelsError(
                f"A model needs labels of two classes. So far there are {len(labels):,} of "
                f"{self.task.classes[labels[0]]!r} and none of {self.unseen_classes(labels)}. Label more rows."
            )
