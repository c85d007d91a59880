"""A finished model as a plain record: raw rows in, decisions out, with its own account."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.groups import NO_GROUP, Grouping
from fairpick.data.task import Task
from fairpick.errors import FairpickError, notify
from fairpick.models.predictors import Predictor

if TYPE_CHECKING:
    from fairpick.models.conformal import Conformal
    from fairpick.models.reference import Reference

_CHUNK_ROWS = 50_000  # 40 MB if an estimator makes 100 features dense


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """What a model can say of itself without an audit. Each kind of target adds its figures.

    Attributes
    ----------
    labels : int
        How many labels it was trained on.
    target : str
        The fairness target, in plain words.
    nearly_constant : bool
        Whether it gives almost everyone the same answer.
    instability : float or None
        For classes, the expected share of decisions that another sample of as many labels would change.
    reversed_effects, added_effects : tuple of str
        The columns whose established effect a group target reversed, and others whose points come mostly from it.
    partly_reversed : tuple of str
        Those of ``reversed_effects`` that are reversed only between some values.
    notes : tuple of str
        Whatever else a reader must know, in plain words.
    """

    labels: int
    target: str = "none"
    nearly_constant: bool = False
    instability: float | None = None
    reversed_effects: tuple[str, ...] = ()
    partly_reversed: tuple[str, ...] = ()
    added_effects: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def figures(self) -> list[str]:
        """The target's figures, as sentences."""
        return []

    def from_labels(self) -> list[str]:
        """The fields that are estimates from the labels."""
        return []

    def __str__(self) -> str:
        return "\n".join(
            [f"Trained on {self.labels:,} labels. Fairness target: {self.target}.", *self.figures(), *self.notes]
        )


@dataclass(frozen=True, eq=False)
class Fitted:
    """Everything that a prediction needs.

    Attributes
    ----------
    grouping : Grouping or None
        Set only if the model reads the sensitive columns.
    centres : dict
        Each term's mean points on the pool, from which the points that users see are measured.
    reasons : dict
        By a reason's name, the columns that count together under it.
    """

    task: Task
    encoder: Encoder
    predictor: Predictor
    account: ModelSummary
    grouping: Grouping | None = None
    conformal: "Conformal | None" = None
    reference: "Reference | None" = None
    centres: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    reasons: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def numeric(self) -> dict[str, str]:
        """The columns of new rows that must hold numbers or dates, each with the pool's notation."""
        names = [*self.encoder.numeric, *(self.grouping.bands if self.grouping else ())]
        return {name: self.encoder.notations.get(name, "") for name in names}

    def with_text_encoder(self, source: str | os.PathLike[str] | None) -> "Fitted":
        """This model, its sentence encoder found in another place if one is given."""
        return self if source is None else replace(self, encoder=self.encoder.with_text_encoder(source))

    def naming_only(self, named: NDArray[np.bool_]) -> "Fitted":
        """This model without the other groups, whose rows it then decides as it does rows of no group."""
        predictor: Any = self.predictor
        if self.grouping is None or getattr(predictor, "group_points", None) is None:
            return self
        predictor = replace(predictor, group_points=predictor.group_points[np.append(named, True)])
        return replace(self, predictor=predictor, grouping=self.grouping.keeping(named))

    def groups(self, frame: pl.DataFrame) -> NDArray[np.int16] | None:
        """Each row's group, if the model reads it."""
        groups = None if self.grouping is None else self.grouping.codes(frame)
        if groups is not None and (groups == NO_GROUP).any():
            notify("Some rows have a blank or new sensitive value, so they are decided without the target.")
        return groups

    def predict(self, block: Block, groups: NDArray[np.int16] | None) -> NDArray[Any]:
        """Class codes or numbers."""
        chunks = [self.predictor.predict(*part) for part in in_parts(block, groups)]
        return np.concatenate(chunks) if chunks else self.task.encode([])

    def decide(self, frame: pl.DataFrame, block: Block) -> NDArray[Any]:
        """Class names or numbers for the rows of ``frame``, which ``block`` encodes."""
        return self.task.decode(self.predict(block, self.groups(frame)))

    def interval(self, predictions: NDArray[np.float64], level: float) -> NDArray[Any]:
        """Shape (rows, 2)."""
        if self.conformal is None:
            raise FairpickError(
                "An earlier release made this model, so it has no prediction intervals. "
                "Export the model from its project again, or train it anew."
            )
        return self.conformal.interval(predictions, level)


def in_parts(
    block: Block, groups: NDArray[np.int16] | None, most_rows: int = _CHUNK_ROWS
) -> Iterator[tuple[Block, NDArray[np.int16] | None]]:
    """So few rows at a time that an estimator may make them dense."""
    step = min(most_rows, _CHUNK_ROWS)
    for start in range(0, len(block), step):
        part = slice(start, start + step)
        yield block if len(block) <= step else block[part], None if groups is None else groups[part]
