"""Predictions by the columns that are named for a protected trait, yet are not among the sensitive ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.clusters import among, clustered_share, people_of
from fairpick.audit.data import AuditData
from fairpick.audit.intervals import Interval, Z
from fairpick.audit.ppi import plain_mean
from fairpick.data.cells import as_keys, as_numbers, look_up, spellings
from fairpick.data.groups import MAX_NUMERIC_VALUES, Grouping
from fairpick.data.pool import sample_rows
from fairpick.data.sensitive import protected_columns

FEWEST_PEOPLE = 10  # a value that fewer hold could single them out
_ROWS = 100_000
_MOST_VALUES = 20
_OTHER, _BLANK = "(rarer values)", "(blank)"


@dataclass(frozen=True)
class TraitValue:
    """The rows that hold one value, among those examined, and their figures by name."""

    rows: int
    figures: dict[str, Interval]

    def __getitem__(self, name: str) -> Interval:
        return self.figures[name]


@dataclass(frozen=True)
class Trait:
    """One column. ``is_read`` says whether the model reads it, and is None for a model from elsewhere."""

    is_read: bool | None
    values: dict[str, TraitValue]

    def to_dict(self) -> dict[str, Any]:
        values = {
            name: {"rows": value.rows, "figures": {key: figure.to_dict() for key, figure in value.figures.items()}}
            for name, value in self.values.items()
        }
        return {"is_read": self.is_read, "values": values}


def find_traits(evidence: AuditData, read: list[str] | None, predictions_column: str = "") -> dict[str, Trait]:
    """Each such column's selection rates or mean predictions. ``read`` lists the model's columns, if they are known."""
    pool, out_of_sample, task = evidence.pool, evidence.out_of_sample, evidence.task
    shown = {*(pool.grouping.columns if pool.grouping else ()), predictions_column}
    names = [name for name in protected_columns(list(pool.encoder.columns)) if name not in shown]
    if not names:
        return {}
    chosen = sample_rows(len(out_of_sample.rows), _ROWS)
    rows, predicted, people = (
        out_of_sample.rows[chosen],
        out_of_sample.predicted[chosen],
        among(out_of_sample.people, chosen),
    )
    weights, z = evidence.group_weights[out_of_sample.groups[chosen]], Z * evidence.se_inflation
    wanted = {f"predicted {name}": code for code, name in enumerate(task.classes)}
    if task.good is not None:
        wanted = {"selection_rate": task.good}

    def figures(own: NDArray[np.bool_]) -> dict[str, Interval]:
        if task.regression:
            return {"mean_prediction": plain_mean(predicted[own], z, among(people, own))}
        return {n: clustered_share(predicted[own] == k, among(people, own), weights[own], z) for n, k in wanted.items()}

    found = {}
    for column in pool.raw(rows)[names].iter_columns():
        values = {} if column.dtype.is_nested() else _values(column, people_of(pool, rows))
        table = {value: TraitValue(int(own.sum()), figures(own)) for value, own in values.items()}
        found[column.name] = Trait(None if read is None else column.name in read, table)
    return found


def common_values(column: pl.Series, people: NDArray[Any]) -> pl.DataFrame:
    """The :func:`spellings` of the values that enough people hold for them to be shown."""
    holders = pl.DataFrame({"key": as_keys(column), "person": people}).group_by("key").agg(pl.n_unique("person"))
    common = holders.filter(pl.col("person") >= FEWEST_PEOPLE, pl.col("key") != "")
    return spellings(column).filter(pl.col("key").is_in(common["key"].to_list()))


def _values(column: pl.Series, people: NDArray[Any]) -> dict[str, NDArray[np.bool_]]:
    """The rows of each common value or, of many numbers, each quartile; then of the rarer values, and the blanks."""
    is_blank, numbers = (as_keys(column) == "").to_numpy(), as_numbers(column).cast(pl.Float64).to_numpy()
    if np.isfinite(filled := numbers[~is_blank]).all() and len(np.unique(filled)) > MAX_NUMERIC_VALUES:
        frame = pl.DataFrame({column.name: numbers})
        # In a column of mostly zeros, the zeros get a band of their own.
        quartiles = np.quantile(filled, [0.25, 0.5, 0.75]).clip(np.unique(filled)[1])
        cuts = [float(f"{cut:.4g}") for cut in quartiles]
        bands = Grouping.fit(frame, {column.name: cuts})
        names, codes = bands.names, bands.codes(frame).astype(np.int32)
        order = sorted(range(len(names)), key=lambda code: numbers[codes == code].min())
    else:
        common = common_values(column, people).head(_MOST_VALUES)
        names, codes = common["text"].to_list(), look_up(column, {key: i for i, key in enumerate(common["key"])}, -1)
        order = list(range(len(names)))
    found = {names[code]: codes == code for code in order} | {_OTHER: (codes < 0) & ~is_blank, _BLANK: is_blank}
    return {name: own for name, own in found.items() if len(np.unique(people[own])) >= FEWEST_PEOPLE}
