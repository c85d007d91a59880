"""A finished model as a plain record: raw rows in, decisions out, with its own account."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.groups import NO_GROUP, Grouping
from fairpick.data.task import Task
from fairpick.errors import notify
from fairpick.models.predictors import Predictor
from fairpick.serialization import storable

_CHUNK_ROWS = 50_000


@storable("model summary")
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
    notes : tuple of str
        Whatever else a reader must know, in plain words.
    """

    labels: int
    target: str = "none"
    nearly_constant: bool = False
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


@storable("fitted")
@dataclass(frozen=True, eq=False)
class Fitted:
    """Everything that a prediction needs. ``grouping`` is set only if the model reads the sensitive columns."""

    task: Task
    encoder: Encoder
    predictor: Predictor
    account: ModelSummary
    grouping: Grouping | None = None

    @property
    def numeric(self) -> dict[str, str]:
        """The columns of new rows that must hold numbers or dates, each with the pool's notation."""
        names = [*self.encoder.numeric, *(self.grouping.bands if self.grouping else ())]
        return {name: self.encoder.notations.get(name, "") for name in names}

    def with_text_encoder(self, source: str | os.PathLike[str] | None) -> "Fitted":
        """This model, its sentence encoder found in another place if one is given."""
        return self if source is None else replace(self, encoder=self.encoder.with_text_encoder(source))

    def decide(self, frame: pl.DataFrame, block: Block) -> NDArray[Any]:
        """Class names or numbers for the rows of ``frame``, which ``block`` encodes."""
        groups = None if self.grouping is None else self.grouping.codes(frame)
        if groups is not None and (groups == NO_GROUP).any():
            notify("Some rows have no sensitive value, or one that the pool did not: decided without the target.")
        parts = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(block), _CHUNK_ROWS)]
        chunks = [self.predictor.predict(block[part], None if groups is None else groups[part]) for part in parts]
        return self.task.decode(np.concatenate(chunks) if chunks else self.task.encode([]))
