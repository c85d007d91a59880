"""What a table's columns are for: which make the groups, which name the person, and which are features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.encoding.encoder import DROPPED, RESTATED, SENSITIVE, Encoder
from fairpick.data.encoding.roles import infer_role
from fairpick.data.encoding.transformer import identifiers
from fairpick.data.frames import coded_columns, column_name, has_names
from fairpick.data.groups import NO_GROUP, Grouping, notify_ungrouped
from fairpick.data.inference.protected import AGE, protected_traits
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.people import People, Scan, find_people, first_rows, people_by_id
from fairpick.data.sensitive import restating_columns
from fairpick.errors import FairpickError, notify

PROTECTED = "not used: a protected trait"
PROXY = "the proxy label: a prior, never a feature"
PERSON = "not used: it tells which rows are one person's"
OUR_OWN = "not used: fairpick wrote it"

ROW_ID = "row_id"
STATE_COLUMNS = ("label_status", "label_use", "labeller", "label_time")
"""What an export of labels adds to the data, beside the label."""

_ENCODER_ROWS = 200_000
_ENCODER_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Schema:
    """How a pool is read, with each row's group and person. ``restating`` columns give the group away."""

    encoder: Encoder
    grouping: Grouping | None
    groups: NDArray[np.int16]
    people: People | None = None
    restating: tuple[str, ...] = ()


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
    names, rows = sample.columns, encoder_rows(n_rows, sample.width)
    unused = {column_name(names, name): DROPPED for name in options.drop}
    unused |= {column_name(names, name): PROXY for name in as_list(options.proxy_label)}
    roles = {column_name(names, name): role for name, role in (options.roles or {}).items()}
    if options.transformer is None:
        roles = {name: "category" for name in coded_columns(table) if name in names} | roles
    used = [column_name(names, name) for name in options.use]
    vouched = [*roles, *used]
    if STATE_COLUMNS[0] in names and STATE_COLUMNS[1] in names:
        unused = {name: OUR_OWN for name in (ROW_ID, *STATE_COLUMNS) if name in names and name not in vouched} | unused
    for name in used:
        if name in unused:
            raise FairpickError(f"The column {name!r} is both dropped and to be used. Choose one.")
        if name not in roles and options.transformer is None and infer_role(sample[name]) == "id":
            roles[name] = "number" if sample[name].dtype.is_numeric() else "category"

    grouping, groups = None, np.full(n_rows, NO_GROUP, np.int16)
    if sensitive is not None:
        grouping = Grouping.fit(sensitive, options.bands)
        grouping.require_several()
        notify_ungrouped(groups := grouping.codes(sensitive))
    people, told_by, person = _people(sample, scan, groups, roles, options.person)
    if person is not None and person not in used:
        unused.setdefault(person, PERSON)

    measured = [] if grouping is None else [name for name in grouping.columns if name in names]
    others = [name for name in names if name not in measured and name != person and roles.get(name) != "id"]
    restating = []
    if grouping is not None and others:
        firsts = slice(None) if people is None else first_rows(people[rows])
        restating = restating_columns(sample[others][firsts], groups[rows][firsts], grouping)
    if options.sensitive_at_prediction:
        used += [*measured, *restating]
    elif all(name in restating or name in unused for name in others):
        used += restating  # there would be nothing to learn from
    unused = {name: SENSITIVE for name in measured if name not in used} | unused
    traits = protected_traits(sample)
    protected = [name for name in others if options.for_model and traits.get(name, AGE) != AGE]
    for reason, found, cause in (
        (RESTATED, restating, "restating the sensitive column"),
        (PROTECTED, protected, "protected traits"),
    ):
        if found := [name for name in found if name not in used and name not in unused]:
            unused |= dict.fromkeys(found, reason)
            notify(
                f"Left out of the features, as {cause}: {', '.join(map(repr, found))}. "
                "To keep one, name it with --use (use= in Python)."
            )
    if options.transformer is not None:
        ids = identifiers(sample.drop(list(unused)))
        if hidden := [name for name in ids if name not in used and name not in roles]:
            notify(f"Kept from the transformer, as ids: {', '.join(map(repr, hidden))}. Name one in use= to keep it.")
        roles = {name: role for name, role in roles.items() if name not in ids or role == "id"}
        roles |= dict.fromkeys(hidden, "id")
    encoder = Encoder.fit(
        sample,
        unused,
        roles,
        table is None or has_names(table),
        options.text_encoder,
        options.transformer,
        table,
        people=None if people is None else people[rows],
        anonymous=options.for_model,
        vouched=names if options.person is False else vouched,
        notations=options.notations,
    )
    encoder = replace(encoder, person=told_by, vouched=tuple(used), traits=traits)
    return Schema(encoder, grouping, groups, people, tuple(restating))


def encoder_rows(n_rows: int, n_columns: int) -> NDArray[np.intp]:
    """The rows that the encoding is fitted on."""
    return sample_rows(n_rows, min(_ENCODER_ROWS, max(10_000, _ENCODER_CELLS // n_columns)))


def _people(
    sample: pl.DataFrame, scan: Scan, groups: NDArray[np.int16], roles: dict[str, Any], person: Any
) -> tuple[People | None, tuple[str, ...] | None, str | None]:
    """Each row's person, `Encoder.person`, and the id column that says so."""
    if person is False:
        return None, (), None
    if person is not None:
        return people_by_id(scan, name := column_name(sample.columns, person)), (name,), name
    if (found := find_people(sample, scan, groups, roles)) is None:
        return None, None, None
    people, columns, is_id = found
    column = columns[0] if is_id else None
    going_by = "rows that are copies of each other, or nearly" if column is None else f"the column {column!r}"
    notify(
        f"The {len(people):,} rows are counted as {people.max() + 1:,} people, going by {going_by}. "
        "If that is wrong, name the column that tells people apart with --person (person= in Python)."
    )
    return people, columns, column


def sample_rows(total: int, size: int) -> NDArray[np.intp]:
    """All of ``total`` positions, or a fixed random ``size`` of them, in order."""
    if total <= size:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, size, replace=False, shuffle=False))
