"""Predictions by the columns that hold a protected trait or age, yet are not among the sensitive ones.

Each is audited as if it were the sensitive column, so its table follows the same rules on small groups and ratios.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.data import AuditData, from_predictions
from fairpick.audit.groups import GroupFigures, group_table
from fairpick.audit.ordering import natural_order
from fairpick.audit.result import metrics_of
from fairpick.data.cells import as_keys, as_numbers, look_up, spellings
from fairpick.data.groups import FEWEST_PEOPLE, MAX_NUMERIC_VALUES, NO_GROUP, Grouping
from fairpick.data.pool import Pool, sample_rows
from fairpick.history import History
from fairpick.targets.partition import partition

_ROWS = 100_000  # enough to place the rate of a value that 1% hold within 0.03
_MOST_VALUES = 20  # a judgement: a longer table is not read
_OTHER = "(rarer values)"


@dataclass(frozen=True)
class Trait:
    """One column. ``is_read`` says whether the model reads it, and is None for a model from elsewhere."""

    trait: str
    is_read: bool | None
    values: dict[str, GroupFigures]


def find_traits(evidence: AuditData, read: list[str] | None, predictions_column: str = "") -> dict[str, Trait]:
    """Each such column's selection rates or mean predictions. ``read`` lists the model's columns, if they are known."""
    pool, out_of_sample, task = evidence.pool, evidence.out_of_sample, evidence.task
    shown = {*(pool.grouping.columns if pool.grouping else ()), predictions_column}
    if not (names := [name for name in pool.traits if name not in shown]):
        return {}
    chosen = sample_rows(len(out_of_sample.rows), _ROWS)
    cells, (people, weights) = pool.raw(out_of_sample.rows[chosen]), out_of_sample.design(chosen)
    wanted = [f"predicted {name}" for name in task.classes] or ["mean_prediction"]
    if task.good is not None:
        wanted = ["selection_rate", "impact_ratio"]

    def table(column: pl.Series) -> dict[str, GroupFigures]:
        if column.dtype.is_nested():
            return {}
        own = Pool(pool.encoder, *_grouped(column), pool.encoded, cells.__getitem__, False, people, weights)
        data = from_predictions(own, task, None, out_of_sample.predicted[chosen], History(len(own), {}))
        data, groups = replace(data, se_inflation=evidence.se_inflation), partition(own)
        # A mixture of values is no group, however large, so no ratio is taken against it.
        groups = replace(groups, sizes=groups.sizes * [name != _OTHER for name in groups.names])
        lines = group_table(metrics_of(data), groups, groups.compared)
        return {value: replace(line, figures={name: line[name] for name in wanted}) for value, line in lines.items()}

    return {
        name: Trait(pool.traits[name], None if read is None else name in read, table(cells[name])) for name in names
    }


def _grouped(column: pl.Series) -> tuple[Grouping, NDArray[np.int16]]:
    """A group for each common value and one for the rest or, of many numbers, for each quartile; and its codes."""
    if column.dtype in (pl.Date, pl.Datetime):  # a date of birth
        column = column.dt.year()
    distinct = column.unique()
    values = np.unique(as_numbers(distinct).filter(as_keys(distinct) != "").to_numpy())
    if np.isfinite(values).all() and len(values) > MAX_NUMERIC_VALUES:
        numbers = as_numbers(column)
        # In a column of mostly zeros, the zeros get a band of their own.
        quartiles = np.quantile(numbers.drop_nulls().to_numpy(), [0.25, 0.5, 0.75]).clip(values[1])
        bands = Grouping.fit(numbers.to_frame(), {column.name: [float(f"{cut:.4g}") for cut in quartiles]})
        bands = replace(bands, groups=tuple(natural_order(dict(zip(bands.names, bands.groups, strict=True))).values()))
        return bands, bands.codes(numbers.to_frame())
    common = spellings(column).drop_nulls("text").filter(pl.col("count") >= FEWEST_PEOPLE).head(_MOST_VALUES)
    codes = look_up(column, {key: code for code, key in enumerate(common["key"])} | {"": NO_GROUP}, len(common))
    return Grouping((column.name,), tuple((text,) for text in (*common["text"], _OTHER)), {}), codes.astype(np.int16)
