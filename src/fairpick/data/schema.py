"""What a table's columns are for: which make the groups, which name the person, and which are features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.encoding.encoder import Encoder
from fairpick.data.frames import column_name, has_names, index_of, one_a_row
from fairpick.data.groups import NO_GROUP, Grouping, notify_ungrouped
from fairpick.data.inference.people import persons_of
from fairpick.data.inference.plan import given_roles, notify_left_out, plan_columns
from fairpick.data.inference.spellings import refuse_split_groups, without_rare_merges
from fairpick.data.options import ColumnOptions
from fairpick.data.people import People, Scan
from fairpick.data.sensitive import twin_of
from fairpick.data.weights import Weights, check_usable, read_weights
from fairpick.errors import notify

_ENCODER_ROWS = 200_000  # enough to see a level that one row in 10,000 has some 20 times
_ENCODER_CELLS = 20_000_000  # 160 MB of numbers


@dataclass(frozen=True, eq=False)
class Schema:
    """How a pool is read, with each row's group, person and weight. ``restating`` columns give the group away."""

    encoder: Encoder
    grouping: Grouping | None
    groups: NDArray[np.int16]
    people: People | None = None
    restating: tuple[str, ...] = ()
    given_weights: Weights | None = None


def fit_schema(
    sample: pl.DataFrame,
    scan: Scan,
    n_rows: int,
    sensitive: pl.DataFrame | None,
    options: ColumnOptions,
    table: Any = None,
) -> Schema:
    """Fit on the :func:`encoder_rows` of a pool, and the whole of its sensitive columns.

    ``table`` is the user's own container, if the pool did not come from a file.
    """
    given, rows = given_roles(sample.columns, options, table), encoder_rows(n_rows, sample.width)
    weights, options = _weights(sample, scan, n_rows, options, table)
    grouping, groups = None, np.full(n_rows, NO_GROUP, np.int16)
    if sensitive is not None:
        grouping = Grouping.fit(sensitive, options.bands, options.merge)
        grouping.require_several()
        refuse_split_groups(grouping)
        notify_ungrouped(groups := grouping.codes(sensitive))
        grouping = without_rare_merges(grouping, sensitive)
    persons = persons_of(sample, scan, groups, given, options.person)
    sampled = persons if persons.codes is None else persons._replace(codes=persons.codes[rows])
    plan = plan_columns(sample, options, given, grouping, groups[rows], sampled)
    named = table is None or has_names(table)
    encoder = Encoder.fit(sample, plan, named, options.text_encoder, options.transformer, table, options.for_model)
    if options.proxy_label is not None:
        encoder = replace(encoder, proxy=column_name(sample.columns, options.proxy_label))
    if options.for_model:  # An audit of another model has no features to speak of.
        notify_left_out(encoder.unused, chosen=[name for name, role in given.items() if role in ("id", "constant")])
    return Schema(encoder, grouping, groups, persons.codes, plan.restating, weights)


def _weights(
    sample: pl.DataFrame, scan: Scan, n_rows: int, options: ColumnOptions, table: Any
) -> tuple[Weights | None, ColumnOptions]:
    """Each row's weight, and the options with ``weights`` as the name of the column that holds them, or None."""
    if options.weights is None:
        return None, options
    if isinstance(options.weights, str | int | np.integer):
        column = pl.concat(scan([column_name(sample.columns, options.weights)])).to_series()
        name: str | None = column.name
    else:
        column = one_a_row(options.weights, "weights", n_rows, index_of(table))
        # Values that were copied from a column make it the weight column, or it would leak in as a feature.
        others = sample.drop(column_name(sample.columns, name) for name in options.use)
        if name := twin_of(others, column.gather(encoder_rows(n_rows, sample.width))):
            notify(f"The column {name!r} holds the weights, so the model does not read it.")
    check_usable(weights := read_weights(column))
    return weights, replace(options, weights=name)


def encoder_rows(n_rows: int, n_columns: int) -> NDArray[np.intp]:
    """The rows that the encoding is fitted on."""
    return sample_rows(n_rows, min(_ENCODER_ROWS, max(10_000, _ENCODER_CELLS // n_columns)))


def sample_rows(total: int, size: int) -> NDArray[np.intp]:
    """All of ``total`` positions, or a fixed random ``size`` of them, in order."""
    if total <= size:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, size, replace=False, shuffle=False))
