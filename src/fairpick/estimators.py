"""scikit-learn estimators for labels that one has already. Each fits by way of a learner that is given every label."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fairpick.data.frames import as_column, index_of, is_pandas
from fairpick.data.leaks import leak_notes
from fairpick.errors import FairpickError, notify
from fairpick.io.numbers import MISSING_MARKS
from fairpick.learner import ActiveLearner, learner_of_labels
from fairpick.model import Classifier, Model, Regressor
from fairpick.models.decision.rules import DecisionRule
from fairpick.models.fitted import Fitted
from fairpick.models.settings import MaxColumns
from fairpick.targets.base import FairnessTarget

if TYPE_CHECKING:
    from fairpick.audit.result import Audit


@dataclass(kw_only=True, eq=False, repr=False)
class _Scorecard(Model):
    """A model that ``fit`` makes anew. Its parameters are passed to :class:`ActiveLearner` under the same names."""

    fairness: FairnessTarget | Sequence[FairnessTarget] | None = None
    sensitive: Any = None
    max_columns: MaxColumns = None
    directions: Mapping[str, str] | None = None
    keep_directions: bool | None = None
    reasons: Mapping[str, Sequence[str]] | None = None
    proxy_label: str | None = None
    sensitive_at_prediction: bool = False
    bands: Mapping[str, Sequence[float]] | None = None
    merge: Mapping[str, Mapping[Any, Any]] | None = None
    person: Any = None
    drop: Sequence[Any] = ()
    use: Sequence[Any] = ()
    roles: Mapping[Any, Any] | None = None
    text_encoder: str | os.PathLike[str] | None = None

    _records: ClassVar[tuple[str, ...]] = ("fitted_", "fairness", "decision")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None) -> Self:  # type: ignore[override]
        """Fit the scorecard, set its decision rule, and make it meet the target.

        Parameters
        ----------
        X : pandas or Polars frame, 2-D array or sparse matrix
            Raw rows. Categories, blanks, dates and text need no preparation.
        y : one label a row
            A row whose label is missing is not trained on, but counts towards the decision rule and the target.
        sample_weight : column, or one value a row, optional
            Survey weights, as for :class:`ActiveLearner`. Only their ratios matter, so they add no evidence.
        sensitive_features : one value a row, or a frame of several, optional
            The groups, if the parameter ``sensitive`` does not name them among the columns.
        """
        if sensitive_features is not None and self.sensitive is not None:
            raise FairpickError("The groups are given twice. Set the parameter sensitive, or pass sensitive_features.")
        if y is None:
            raise FairpickError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if is_pandas(y, "DataFrame") and y.shape[1] == 1:
            y = y.iloc[:, 0]
        if not (is_pandas(y, "Series") or isinstance(y, pl.Series)):  # these keep their index and their type
            y = column_or_1d(np.asarray(y, object if isinstance(y, list) else None), warn=True)
        _check_index(X, y=y, sample_weight=sample_weight, sensitive_features=sensitive_features)
        options = self.get_params(deep=False) | self._task_options(y)
        if sensitive_features is not None:
            options["sensitive"] = sensitive_features
        learner = learner_of_labels(X, y, weights=sample_weight, **options)
        training = learner.training_set()
        if np.shape(self.sensitive)[:1] == (len(training.pool),):
            raise FairpickError(
                "The parameter sensitive takes names of columns. Pass each row's group to fit, as sensitive_features. "
                "Parameters are saved with an estimator, so everyone's group would be in its file."
            )
        self.fitted_, self._learner = learner.fitted(), learner
        for note in leak_notes(training.pool, training.task, training.rows, training.labels):
            notify(note)
        return self

    def _task_options(self, y: Any) -> dict[str, Any]:
        raise NotImplementedError

    @property
    def fitted(self) -> Fitted:  # type: ignore[override]
        check_is_fitted(self)
        return self.fitted_

    @property
    def learner_(self) -> ActiveLearner:
        """The learner that holds the training rows, for ``tradeoff``, ``alternatives`` and ``fp.write_report``."""
        check_is_fitted(self)
        if "_learner" not in vars(self):
            raise _NoRowsError(
                "This needs the training rows, which are left out when an estimator is saved or copied. "
                "Fit it again, or measure it on new rows with monitor(X, y)."
            )
        return self._learner

    def audit(self) -> "Audit":
        """How the model does on new rows, by cross-validation, with 95% intervals and the verdict on the target."""
        return self.learner_.audit()

    def __getstate__(self) -> dict[str, Any]:
        """Without the training rows, since a saved model is handed to people who may not see them."""
        return {name: value for name, value in super().__getstate__().items() if name != "_learner"}

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    # A finished model is frozen, and shows its account. These behave as any other estimator does.
    __sklearn_clone__ = BaseEstimator.__sklearn_clone__
    __repr__ = BaseEstimator.__repr__
    _repr_html_ = BaseEstimator._repr_html_
    _repr_mimebundle_ = BaseEstimator._repr_mimebundle_


def _check_index(X: Any, **columns: Any) -> None:
    """pandas pairs rows by index, and scikit-learn's scores and splits by position, so the two must agree."""
    for name, column in columns.items():
        own, index = index_of(column), index_of(X)
        if own is not None and index is not None and len(own) == len(index) and not own.equals(index):
            raise FairpickError(
                f"The index of {name} differs from that of X. To pair them by index, pass {name}.loc[X.index]. "
                f"To pair them by position, pass {name}.to_numpy()."
            )


class _NoRowsError(FairpickError, AttributeError):
    """Tools that list an estimator's attributes expect an ``AttributeError`` for one that it lacks."""


@dataclass(kw_only=True, eq=False, repr=False)
class ScorecardClassifier(_Scorecard, Classifier):
    """A scorecard for classes: a Bayesian additive model that meets a fairness target, fitted on labelled rows.

    Once fitted, it has every method of :class:`Classifier`. The same rows always give the same model.

    Parameters
    ----------
    fairness : target, list of targets, or None
        By default there is none.
    sensitive : column or list of columns
        The groups, if they are columns of ``X``. Otherwise pass ``sensitive_features`` to :meth:`fit`.
    decision : Rate, Costs or None
        By default each row gets its likeliest class, so a rare class may go to almost nobody.
    good_outcome, max_columns, directions, keep_directions, reasons, proxy_label
        As for :class:`ActiveLearner`.
    sensitive_at_prediction, bands, merge, person, drop, use, roles, text_encoder
        How the columns are read, likewise.

    Examples
    --------
    >>> import fairpick as fp
    >>> credit = fp.datasets.load_german_credit()
    >>> card = fp.ScorecardClassifier(sensitive=credit.sensitive, max_columns=4)
    >>> card.fit(credit.pool, credit.frame[credit.target]).audit().evidence
    'left out'
    """

    decision: DecisionRule | None = None
    good_outcome: Any = None

    def _task_options(self, y: Any) -> dict[str, Any]:
        classes = sorted(value for value in as_column(y).unique().drop_nulls().drop_nans() if str(value).strip())
        check_classification_targets(classes * 2)  # it warns if most of the values that it is given are distinct
        if marks := [name for name in classes if str(name).strip().lower() in MISSING_MARKS]:
            notify(f"The label {marks[0]!r} is read as a class. If it means that there is no label, use None instead.")
        if len(classes) < 2:
            raise FairpickError(f"A model needs labels of more than one class, and y has only {classes}.")
        return {"classes": classes}


@dataclass(kw_only=True, eq=False, repr=False)
class ScorecardRegressor(_Scorecard, Regressor):
    """A scorecard for a number. Once fitted, it has every method of :class:`Regressor`.

    It has the parameters of :class:`ScorecardClassifier`, apart from ``decision`` and ``good_outcome``.
    """

    def _task_options(self, y: Any) -> dict[str, Any]:
        return {"regression": True}
