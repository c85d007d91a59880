"""Any pool strategy of scikit-activeml (Kottke and others, 2021) as a fairpick strategy."""

import inspect
from typing import Any

import numpy as np

from fairpick._validation import check_int
from fairpick.data.encoding.pipelines import seeded
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError
from fairpick.models.adapters import for_codes
from fairpick.strategies.base import State

_MAX_CELLS = 50_000_000  # 400 MB as a dense array
_MODELS = ("clf", "reg", "estimator", "ensemble", "discriminator")
_COMMITTEE = 10  # scikit-learn's default for bagging


class ActiveML:
    """Runs a single-annotator pool strategy of scikit-activeml on the encoded rows, with classes coded 0, 1, ….

    It is shown the labelled rows and the candidates, never a reserved row or an audit label.

    Parameters
    ----------
    strategy : scikit-activeml pool strategy
        Such as ``UncertaintySampling()``. It is cloned for each round, and seeded by the round unless it has a seed.
    max_candidates : int, optional
        A random sample of this many candidates is shown each round. By default all are, up to 50 million cells.
    **query
        Further keywords of its ``query``. If it needs ``clf``, ``reg``, ``estimator``, ``ensemble`` or
        ``discriminator`` and none is given, one is made of the learner's estimator.

    Examples
    --------
    >>> from skactiveml.pool import Badge
    >>> strategy = ActiveML(Badge(), max_candidates=5000)
    """

    needs_dense = True

    def __init__(self, strategy: Any, *, max_candidates: int | None = None, **query: Any) -> None:
        if isinstance(strategy, type) or not callable(getattr(strategy, "query", None)):
            raise FairpickError(f"Expected a strategy of scikit-activeml, such as CoreSet(); got {strategy!r}.")
        self.strategy, self.query = strategy, query
        self.max_candidates = None if max_candidates is None else check_int(max_candidates, "max_candidates", 1)
        inner = strategy
        while hasattr(inner, "query_strategy"):  # a wrapper passes its keywords on
            inner = inner.query_strategy
        self._inner = inner
        self._keywords = inspect.signature(inner.query).parameters
        if "clf" in self._keywords or "reg" in self._keywords:
            self.task = "classes" if "clf" in self._keywords else "regression"

    def select(self, state: State, n: int) -> Rows:
        lacking = [name for name in _MODELS if name in self._keywords and name not in self.query]
        if lacking:
            _ = state.model  # until the labels give a model, this hands the round over to exploring
        training, seed = state.training, int(state.rng.integers(2**31))
        most = max(n, self.max_candidates or _MAX_CELLS // state.pool.width)
        candidates = state.candidates if len(state.candidates) <= most else np.sort(state.sample(most))
        rows = np.concatenate([candidates, training.rows])
        labels = np.concatenate([np.full(len(candidates), np.nan), training.labels])
        query = {name: _model(self._inner, name, state, seed) for name in lacking} | self.query
        picked = seeded(self.strategy, seed).query(state.pool.take(rows).dense(), labels, batch_size=n, **query)
        return rows[np.ravel(picked)]

    def __repr__(self) -> str:
        return f"ActiveML({self.strategy!r})"


def _model(strategy: Any, keyword: str, state: State, seed: int) -> Any:
    """The one kind of model that the strategy takes, or else the learner's estimator in scikit-activeml's wrapper."""
    from skactiveml import pool
    from skactiveml.classifier import MixtureModelClassifier, ParzenWindowClassifier, SklearnClassifier
    from skactiveml.regressor import SklearnNormalRegressor, SklearnRegressor
    from sklearn.ensemble import BaggingClassifier, BaggingRegressor
    from sklearn.linear_model import BayesianRidge, LogisticRegression
    from sklearn.tree import DecisionTreeRegressor

    estimator, classes = state.training.estimator, list(range(len(state.task.classes)))
    if estimator is not None:
        estimator = for_codes(estimator, state.task, state.pool.encoder)
    if isinstance(strategy, pool.FourDs):
        return MixtureModelClassifier(classes=classes, random_state=seed)
    if isinstance(strategy, pool.ProbabilisticAL) and strategy.metric is None:
        return ParzenWindowClassifier(classes=classes, random_state=seed)
    if isinstance(strategy, pool.RegressionTreeBasedAL) and not isinstance(estimator, DecisionTreeRegressor):
        estimator = DecisionTreeRegressor(min_samples_leaf=2, random_state=seed)
    if keyword == "discriminator":
        return SklearnClassifier(LogisticRegression(max_iter=1000), classes=[0, 1], random_state=seed)
    if state.task.regression:
        estimator = BayesianRidge() if estimator is None else estimator
        if keyword == "ensemble":
            estimator = BaggingRegressor(estimator, _COMMITTEE, random_state=seed)
        knows_spread = "return_std" in inspect.signature(estimator.predict).parameters
        return (SklearnNormalRegressor if knows_spread else SklearnRegressor)(estimator, random_state=seed)
    if estimator is None:
        # This strategy reads C, which newer releases of scikit-learn leave unset and warn of.
        strength = {"C": 1.0} if isinstance(strategy, pool.EpistemicUncertaintySampling) else {}
        estimator = LogisticRegression(max_iter=1000, **strength)
    if keyword == "ensemble":
        estimator = BaggingClassifier(estimator, _COMMITTEE, random_state=seed)
    return SklearnClassifier(estimator, classes=classes, random_state=seed)
