"""The model that users get: a fitted record as a scikit-learn estimator."""

import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from fairpick import formatting
from fairpick._validation import check_int
from fairpick.data.block import Block
from fairpick.data.encoding.columns import Matrix
from fairpick.data.frames import as_frame, index_of, is_pandas, one_a_row, with_column
from fairpick.data.inference.screening import Screening
from fairpick.data.options import as_list
from fairpick.data.sensitive import named_values
from fairpick.data.storage import is_streamed, stream
from fairpick.errors import FairpickError
from fairpick.formatting import quoted
from fairpick.io.names import matching_columns
from fairpick.io.outputs import claim
from fairpick.models.export.explanation import NO_SCORES, Explainer, has_scores
from fairpick.models.export.points_table import points_table
from fairpick.models.export.scorecard_file import scorecard_output, write_scorecard
from fairpick.models.export.units import Scaling
from fairpick.models.fitted import Fitted, ModelSummary
from fairpick.models.scored import Groups
from fairpick.models.settings import checked_reasons
from fairpick.persistence.model_file import load_fitted, save_fitted
from fairpick.serialization import from_json, to_json

if TYPE_CHECKING:
    from fairpick.monitoring.result import Monitoring

T = TypeVar("T")
_MONITORED_ROWS = 200_000  # a judgement: tens of megabytes of a usual table at a time


class Model(BaseEstimator):
    """A finished model. It is frozen: later labels, ``fit`` and ``clone`` leave it as it is.

    Attributes
    ----------
    account : ModelSummary
        The target, how it fares on the pool, and what it cost. Print it for plain words.
    n_features_in_ : int
        How many columns the table had, whether or not the model reads them.
    feature_names_in_ : array of str
        Their names, if they had any.
    """

    _records: ClassVar[tuple[str, ...]] = ("fitted",)  # the attributes that hold fairpick's own objects

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    @property
    def account(self) -> ModelSummary:
        return self.fitted.account

    @property
    def n_features_in_(self) -> int:
        encoder = self.fitted.encoder
        widths = (each.width for each in encoder.encodings if isinstance(each, Matrix) and not encoder.named)
        return next(widths, len(encoder.columns))

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self.fitted.encoder.named:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(self.fitted.encoder.columns, object)

    def predict(self, X: Any, *, sensitive: Any = None, force: bool = False) -> NDArray[Any]:
        """One class name or number for each raw row.

        Parameters
        ----------
        X : frame, 2-D array, sparse matrix, LazyFrame or path
            Named columns may come in any order, and others are ignored.
        sensitive : one value a row, optional
            Only for a model made with ``sensitive_at_prediction=True``, if the values are not a column of ``X``.
        force : bool, default False
            Score rows even if they are unlike the pool: in other units, under swapped headers, or with a blank column.
        """
        return self.fitted.task.decode(self._array(X, self.fitted.predict, sensitive, force))

    def scorecard(
        self, *, pdo: float | None = None, base_score: float | None = None, base_odds: float | None = None
    ) -> pl.DataFrame:
        """The points for each value of each column, in the column's own units.

        Parameters
        ----------
        pdo, base_score, base_odds : float, optional
            Any of them asks for a lender's units: a total of ``base_score`` (600) means calibrated odds of
            ``base_odds`` (50) to 1 for the good outcome, and every ``pdo`` (20) points more double them. The line
            ``(threshold)`` then gives the total that decides.

        Returns
        -------
        polars.DataFrame
            ``column``, ``value`` and ``points``, and with more than two classes ``class``. A row's score is the base
            plus its points in each column. Between two listed numbers, points lie on a straight line. ``share`` is a
            line's share of the pool, ``labels`` its number of labels, and ``low`` and ``high`` a 95% interval for its
            points. They are null where they are not known, and so is a count that could give a label away.
        """
        return points_table(Explainer(self.fitted), Scaling.of(pdo, base_score, base_odds))

    def explain(
        self,
        X: Any,
        top: int | None = 4,
        *,
        reasons: Mapping[str, Sequence[str]] | None = None,
        sensitive: Any = None,
        force: bool = False,
    ) -> pl.DataFrame:
        """The columns that count most against each row, the worst first.

        Against means away from the good outcome, or without one towards a lower score. An estimator that is not
        linear has no reasons: a notice says so.

        Parameters
        ----------
        X, sensitive, force
            As in :meth:`predict`.
        top : int or None, default 4
            The most lines a row. None gives all and then the base points, which together add up to the score.
        reasons : dict, optional
            Columns that count, and are named, together, as in ``{"Recent late payments": ["late_1", "late_2"]}``. By
            default, the groups that the model was made with.

        Returns
        -------
        polars.DataFrame
            ``row`` (the position in ``X``), ``column``, ``points`` and, where those count against the row, the
            ``reason`` in words. With more than two classes, ``class`` says whose points they are: the good outcome's,
            or without one the predicted class's, its strongest first.
        """
        fitted = self.fitted
        if reasons is not None:
            fitted = replace(fitted, reasons=checked_reasons(reasons, list(fitted.encoder.columns)))
        explainer, top = Explainer(fitted), None if top is None else check_int(top, "top", 1)
        explainer.notify_if_no_reasons()
        parts = self._parts(
            X, lambda block, groups: (len(block), explainer.explain(block, groups, top)), sensitive, force
        )
        starts = np.cumsum([0, *(rows for rows, _ in parts[:-1])]).tolist()
        return pl.concat(
            lines.with_columns(pl.col("row") + start) for start, (_, lines) in zip(starts, parts, strict=True)
        )

    def monitor(
        self, X: Any, labels: Any = None, *, sensitive: Any = None, weights: Any = None, ignore: Collection[str] = ()
    ) -> "Monitoring":
        """Drift by column and in the score, rates by group, and the verdict on each target, on new rows.

        Parameters
        ----------
        X : frame, 2-D array, sparse matrix, LazyFrame or path
            As in :meth:`predict`. Groups are compared if it has the sensitive columns.
        labels : column, or one value a row
            True labels, missing where unknown. They add the errors, and the verdict on a target that needs them.
        sensitive : one value a row, optional
            If the values are not a column of ``X``.
        weights : column, or one value a row, optional
            Survey weights. By default those in the pool's weight column, if ``X`` has it.
        ignore : collection of str
            Columns whose drift is expected, such as a date.
        """
        from fairpick.migrations.models import reference_of
        from fairpick.monitoring.result import monitor
        from fairpick.monitoring.scan import typed_columns

        fitted, ignore = self.fitted, [str(name) for name in as_list(ignore)]
        label, weight = (given if isinstance(given, str) else None for given in (labels, weights))
        if is_streamed(X):
            if sensitive is not None or labels is not label or weights is not weight:
                raise FairpickError("With a file or a LazyFrame, labels, weights and groups must be its columns.")
            parts = map(fitted.encoder.frame, stream(X, typed_columns(fitted, label, weight)))
            return monitor(fitted, parts, label, ignore, weights=weight)
        frame = fitted.encoder.frame(X)
        if sensitive is not None and (names := [each.columns[0] for each in reference_of(fitted).sensitive]):
            frame = frame.with_columns(named_values(sensitive, names, frame.height, index_of(X)))
        named = {"labels": labels, "weights": weights}
        for what, given in named.items():
            if not isinstance(given, str | None):
                frame, named[what] = with_column(frame, one_a_row(given, what, frame.height, index_of(X), partial=True))
        return monitor(fitted, frame.iter_slices(_MONITORED_ROWS), named["labels"], ignore, weights=named["weights"])

    def _unread(self, X: Any) -> list[str]:
        """The columns of a pandas frame that need no converting, which would take longer than scoring does."""
        encoder, grouping = self.fitted.encoder, self.fitted.grouping
        if not (encoder.named and is_pandas(X, "DataFrame")):
            return []
        unread = [name for name in encoder.unused if name in X and not (grouping and name in grouping.columns)]
        return unread if len(unread) < X.shape[1] else []

    def _with_sensitive(self, frame: pl.DataFrame, sensitive: Any, X: Any) -> pl.DataFrame:
        grouping = self.fitted.grouping
        if grouping is not None and sensitive is not None:
            frame = frame.with_columns(named_values(sensitive, list(grouping.columns), frame.height, index_of(X)))
        elif grouping is not None and not all(matching_columns(frame.columns, name) for name in grouping.columns):
            raise FairpickError(
                f"This model reads {quoted(grouping.columns)}, which the rows lack. Pass the values as sensitive=."
            )
        return frame

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file, which ``fp.load_model`` and ``fairpick predict`` read.

        A file that is not a model is replaced only with ``force``.
        """
        save_fitted(self.fitted, path, force=force)

    def save_scorecard(
        self,
        path: str | os.PathLike[str],
        *,
        pdo: float | None = None,
        base_score: float | None = None,
        base_odds: float | None = None,
        dialect: str | None = None,
        force: bool = False,
    ) -> None:
        """Write the scorecard as a table (.csv, .xlsx), or as a SELECT from a table named ``rows`` (.sql).

        Parameters
        ----------
        pdo, base_score, base_odds : float, optional
            A lender's units, as in :meth:`scorecard`.
        dialect : str, optional
            The query's database, such as "postgres" or "mysql". By default it is written in the SQL that SQLite,
            DuckDB and PostgreSQL share.
        force : bool, default False
            Replace a file that is not an untouched scorecard.
        """
        with claim(scorecard_output(path), force=force):
            write_scorecard(self.fitted, path, Scaling.of(pdo, base_score, base_odds), dialect)

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Do nothing, as scikit-learn's ``FrozenEstimator`` does, so that the model can stand in a pipeline."""
        return self

    def _parts(self, X: Any, score: Callable[[Block, Groups], T], sensitive: Any, force: bool) -> list[T]:
        """``score`` of each part of the rows, once they have all passed the screening."""
        if is_streamed(X) and sensitive is not None:
            raise FairpickError("With a file or a LazyFrame, the sensitive values must be among its columns.")
        fitted, parts = self.fitted, []
        unread = self._unread(X)
        screening = Screening(fitted.encoder, lambda: as_frame(X[unread] if unread else pl.DataFrame()))
        for rows in stream(X, fitted.numeric) if is_streamed(X) else [X.drop(columns=unread) if unread else X]:
            frame = self._with_sensitive(fitted.encoder.frame(rows), sensitive, X)
            parts.append(score(screening.encode(frame), fitted.groups(frame)))
        screening.finish(force)
        return parts

    def _array(
        self, X: Any, score: Callable[[Block, Groups], NDArray[Any]], sensitive: Any, force: bool
    ) -> NDArray[Any]:
        parts = self._parts(X, score, sensitive, force)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def __getstate__(self) -> dict[str, Any]:
        """fairpick's objects as the JSON of a model file, so that skops and MLflow need to trust this class alone."""
        state, foreign = dict(vars(self)), list[Any]()

        def set_aside(value: Any) -> int:
            foreign.append(value)
            return len(foreign) - 1

        records = {name: state.pop(name) for name in self._records if name in state}
        return state | {"_json": json.dumps(to_json(records, set_aside)), "_foreign": foreign}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if text := state.pop("_json", None):
            state |= from_json(json.loads(text), state.pop("_foreign").__getitem__)
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"{type(self).__name__}({self.account.labels:,} labels, target: {self.account.target})"

    def _repr_html_(self) -> str:
        first, *rest = str(self.account).splitlines()
        title = f"{type(self).__name__}. {first}"
        return formatting.card(title, formatting.bullets(rest), formatting.columns(self.fitted.encoder.describe()))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def _has_scores(model: Model) -> bool:
    """An estimator that is not fitted yet will have them."""
    return not model.__sklearn_is_fitted__() or has_scores(model.fitted)


class Classifier(ClassifierMixin, Model):
    """A finished model for classes."""

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, sorted as scikit-learn expects: the columns of ``predict_proba``."""
        return self.fitted.task.decode(self.fitted.task.sorted_places.argsort())

    @available_if(_has_scores)
    def decision_function(self, X: Any, *, sensitive: Any = None, force: bool = False) -> NDArray[np.float64]:
        """The scores that :meth:`predict` decides by, with the decision rule and the target in them.

        Of two classes, shape (rows,): above 0 means ``classes_[1]``. Of more, shape (rows, classes): the highest wins.
        """
        scores = self._array(X, Explainer(self.fitted).scores, sensitive, force)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(_has_scores)
    def predict_proba(self, X: Any, *, sensitive: Any = None, force: bool = False) -> NDArray[np.float64]:
        """Calibrated probabilities, of shape (rows, classes). Under a rule or a target, the likeliest may not win."""
        return self._array(X, Explainer(self.fitted).probabilities, sensitive, force)

    def __getattr__(self, name: str) -> Any:
        if name in ("decision_function", "predict_proba"):
            raise _NoScoresError(NO_SCORES)
        return object.__getattribute__(self, name)  # raises the original error, such as NotFittedError


class _NoScoresError(FairpickError, AttributeError):
    """scikit-learn asks ``hasattr`` which methods a model has."""


class Regressor(RegressorMixin, Model):
    """A finished model for numbers."""

    def predict_interval(
        self, X: Any, level: float = 0.9, *, sensitive: Any = None, force: bool = False
    ) -> NDArray[np.float64]:
        """Conformal intervals, of shape (rows, 2), that hold a share ``level`` of the labels."""
        return self.fitted.interval(self._array(X, self.fitted.predict, sensitive, force), level)


def as_estimator(fitted: Fitted) -> Model:
    return Regressor(fitted) if fitted.task.regression else Classifier(fitted)


def load_model(
    path: str | os.PathLike[str], *, trusted: Collection[str] = (), text_encoder: str | os.PathLike[str] | None = None
) -> "Model":
    """Read a model file. No code in the file is run.

    Parameters
    ----------
    path : path
        Written by ``model.save`` or by ``fairpick export --model``.
    trusted : collection of str
        Full names of types from outside scikit-learn that the file may hold. The error for a file that needs some
        lists them.
    text_encoder : name on Hugging Face, or folder
        Where the model's sentence encoder is now, if not where it was.

    Returns
    -------
    Model
        It gives the decisions of the model that was saved.
    """

    return as_estimator(load_fitted(path, trusted).with_text_encoder(text_encoder))
