"""The model that users get: a fitted record as a scikit-learn estimator."""

import os
from collections.abc import Callable, Collection, Iterable
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from fairpick import formatting
from fairpick.data.block import Block
from fairpick.data.encoding.screening import Screening
from fairpick.data.frames import aligned, index_of
from fairpick.data.names import matching_columns
from fairpick.data.sensitive import sensitive_values
from fairpick.data.storage import is_streamed, stream
from fairpick.errors import FairpickError
from fairpick.models.fitted import Fitted, ModelSummary
from fairpick.models.persistence.model_file import load_fitted, save_fitted


class Model(BaseEstimator):
    """A finished model. It is frozen: later labels, ``fit`` and ``clone`` leave it as it is.

    Attributes
    ----------
    account : ModelSummary
        The target, how it fares on the pool, and what it cost. Print it for plain words.
    """

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    @property
    def account(self) -> ModelSummary:
        return self.fitted.account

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
        if is_streamed(X) and sensitive is not None:
            raise FairpickError("With a file or a LazyFrame, the sensitive values must be among its columns.")
        frames = (self._with_sensitive(frame, sensitive, X) for frame in self._frames(X))
        return self._scored(frames, self.fitted.decide, force)

    def _with_sensitive(self, frame: pl.DataFrame, sensitive: Any, X: Any) -> pl.DataFrame:
        grouping = self.fitted.grouping
        if grouping is not None and sensitive is not None:
            values = sensitive_values(aligned(sensitive, index_of(X), "sensitive"))
            if values.shape != (frame.height, len(grouping.columns)):
                raise FairpickError(
                    f"sensitive must give {', '.join(grouping.columns)} for each of {frame.height:,} rows."
                )
            if set(values.columns) != set(grouping.columns):
                values.columns = list(grouping.columns)
            frame = frame.with_columns(values)
        elif grouping is not None and not all(matching_columns(frame.columns, name) for name in grouping.columns):
            raise FairpickError(
                f"This model reads {' and '.join(map(repr, grouping.columns))}, which the rows lack. "
                "Pass the values as sensitive=."
            )
        return frame

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file, which ``fp.load_model`` and ``fairpick predict`` read.

        A file that is not a model is replaced only with ``force``.
        """
        save_fitted(self.fitted, path, force=force)

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Do nothing, as scikit-learn's ``FrozenEstimator`` does, so that the model can stand in a pipeline."""
        return self

    def _frames(self, X: Any) -> Iterable[pl.DataFrame]:
        return map(self.fitted.encoder.frame, stream(X, self.fitted.numeric) if is_streamed(X) else [X])

    def _scored(
        self, frames: Iterable[pl.DataFrame], score: Callable[[pl.DataFrame, Block], NDArray[Any]], force: bool
    ) -> NDArray[Any]:
        screening = Screening(self.fitted.encoder)
        parts = [score(frame, screening.encode(frame)) for frame in frames]
        screening.finish(force)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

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


class Classifier(ClassifierMixin, Model):
    """A finished model for classes."""

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, sorted as scikit-learn expects: the columns of ``predict_proba``."""
        return self.fitted.task.decode(self.fitted.task.sorted_places.argsort())

    @available_if(lambda self: hasattr(self.fitted.predictor, "probabilities"))
    def predict_proba(self, X: Any, *, force: bool = False) -> NDArray[np.float64]:
        """Shape (rows, classes). A model under a target has none: only its decisions meet the target."""
        predictor: Any = self.fitted.predictor
        chances = self._scored(self._frames(X), lambda _, block: predictor.probabilities(block), force)
        return chances[:, self.fitted.task.sorted_places.argsort()]


class Regressor(RegressorMixin, Model):
    """A finished model for numbers."""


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
