"""Predictions by the columns that hold a protected trait or age, yet are not among the sensitive ones."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.data import AuditData
from fairpick.audit.groups import ratios_to_highest, reference_groups
from fairpick.data.cells import as_keys, as_numbers, look_up, spellings
from fairpick.data.groups import FEWEST_PEOPLE, MAX_NUMERIC_VALUES, UNKNOWN, Grouping
from fairpick.data.pool import sample_rows
from fairpick.estimation.clusters import clustered_share, people_of
from fairpick.estimation.intervals import Interval, Z
from fairpick.estimation.ppi import plain_mean

_ROWS = 100_000  # enough to place the rate of a value that 1% hold within 0.03
_MOST_VALUES = 20  # a judgement: a longer table is not read
_OTHER = "(rarer values)"


@dataclass(frozen=True)
class TraitValue:
    """The rows that hold one value, among those examined, and their figures. ``is_reference`` is as for a group."""

    rows: int
    figures: dict[str, Interval]
    is_reference: bool

    def __getitem__(self, name: str) -> Interval:
        return self.figures[name]


@dataclass(frozen=True)
class Trait:
    """One column. ``is_read`` says whether the model reads it, and is None for a model from elsewhere."""

    trait: str
    is_read: bool | None
    values: dict[str, TraitValue]

    def to_dict(self) -> dict[str, Any]:
        values = {
            name: {"rows": value.rows, "figures": {key: figure.to_dict() for key, figure in value.figures.items()}}
            for name, value in self.values.items()
        }
        return {"trait": self.trait, "is_read": self.is_read, "values": values}


def find_traits(evidence: AuditData, read: list[str] | None, predictions_column: str = "") -> dict[str, Trait]:
    """Each such column's selection rates or mean predictions. ``read`` lists the model's columns, if they are known."""
    pool, out_of_sample, task = evidence.pool, evidence.out_of_sample, evidence.task
    shown = {*(pool.grouping.columns if pool.grouping else ()), predictions_column}
    names = [name for name in pool.traits if name not in shown]
    if not names:
        return {}
    chosen = sample_rows(len(out_of_sample.rows), _ROWS)
    rows, predicted = out_of_sample.rows[chosen], out_of_sample.predicted[chosen]
    persons, weights = np.unique(people_of(pool, rows), return_inverse=True)[1], pool.weights_of(rows)
    wanted = {f"predicted {name}": code for code, name in enumerate(task.classes)}
    if task.good is not None:
        wanted = {"selection_rate": task.good}

    def share(code: int, own: NDArray[np.bool_], z: float) -> Interval:
        return clustered_share(predicted[own] == code, *out_of_sample.design(chosen[own]), z * evidence.se_inflation)

    def figures(own: NDArray[np.bool_]) -> dict[str, Interval]:
        if task.regression:
            design = out_of_sample.design(chosen[own])
            return {"mean_prediction": plain_mean(predicted[own], Z * evidence.se_inflation, *design)}
        return {name: share(code, own, Z) for name, code in wanted.items()}

    def table(values: dict[str, NDArray[np.bool_]]) -> dict[str, TraitValue]:
        sizes, totals = (np.array([each[own].sum() for own in values.values()]) for each in (weights > 0, weights))
        is_value = np.array([name not in (_OTHER, UNKNOWN) for name in values], bool)
        holders = np.array([_count(persons[own]) for own in values.values()])
        is_reference = is_value.copy()
        is_reference[is_value] = reference_groups(totals[is_value], holders[is_value])
        found = [figures(own) for own in values.values()]
        if task.good is not None and is_reference.any():
            rates = [partial(share, task.good, own) for own in values.values()]
            for own, ratio in zip(found, ratios_to_highest(rates, is_reference), strict=True):
                own["impact_ratio"] = ratio
        return dict(zip(values, map(TraitValue, sizes.tolist(), found, is_reference.tolist()), strict=True))

    return {
        column.name: Trait(
            pool.traits[column.name],
            None if read is None else column.name in read,
            table({} if column.dtype.is_nested() else _values(column, persons)),
        )
        for column in pool.raw(rows)[names].iter_columns()
    }


def _count(people: NDArray[np.intp]) -> int:
    return int(np.count_nonzero(np.bincount(people)))


def common_values(column: pl.Series, people: NDArray[Any]) -> pl.DataFrame:
    """The :func:`spellings` of the values that enough people hold for them to be shown."""
    holders = pl.DataFrame({"key": as_keys(column), "person": people}).group_by("key").agg(pl.n_unique("person"))
    common = holders.filter(pl.col("person") >= FEWEST_PEOPLE, pl.col("key") != "")
    return spellings(column).filter(pl.col("key").is_in(common["key"].to_list()))


def _values(column: pl.Series, people: NDArray[Any]) -> dict[str, NDArray[np.bool_]]:
    """The rows of each common value or, of many numbers, each quartile; then of the rarer values, and the blanks."""
    if column.dtype in (pl.Date, pl.Datetime):  # a date of birth
        column = column.dt.year()
    is_blank, numbers = (as_keys(column) == "").to_numpy(), as_numbers(column).to_numpy()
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
    found = {names[code]: codes == code for code in order} | {_OTHER: (codes < 0) & ~is_blank, UNKNOWN: is_blank}
    return {name: own for name, own in found.items() if _count(people[own]) >= FEWEST_PEOPLE}
