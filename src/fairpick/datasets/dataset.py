"""What every loader returns."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Dataset:
    """A labelled table, and the roles of its columns.

    Attributes
    ----------
    name : str
        The name to show.
    frame : polars.DataFrame
        The features, the sensitive columns and the target; no ids, and no column that reveals the outcome.
    target : str
        The column to predict.
    sensitive : list of str
        The sensitive column that is customary for this table; empty if it has none.
    classes : list or None
        The target's values; None for regression.
    good_outcome : object or None
        The class that a person would want.
    credit : str
        Who made the data.
    """

    name: str
    frame: pl.DataFrame = field(repr=False)
    target: str
    sensitive: list[str]
    classes: list[Any] | None = None
    good_outcome: Any = None
    credit: str = ""

    @property
    def pool(self) -> pl.DataFrame:
        """The table without its target."""
        return self.frame.drop(self.target)

    @property
    def labels(self) -> pl.Series:
        """The target, one value a row."""
        return self.frame[self.target]
