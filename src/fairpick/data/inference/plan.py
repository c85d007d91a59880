"""Making the plan of a pool's columns."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data import column_plan as reasons
from fairpick.data.cells import notation_of
from fairpick.data.column_plan import ROLES, ROW_ID, STATE_COLUMNS, ColumnPlan
from fairpick.data.encoding.embeddings import looks_like_one_embedding
from fairpick.data.frames import coded_columns, column_name
from fairpick.data.groups import FEWEST_PEOPLE, Grouping
from fairpick.data.inference.identifiers import holds_names
from fairpick.data.inference.people import Persons, has_independent_rows, holders_by_ids
from fairpick.data.inference.protected import AGE, protected_traits
from fairpick.data.inference.restating import restating_columns
from fairpick.data.inference.revealing import Revealing, without_stand_ins
from fairpick.data.inference.roles import infer_role, infer_roles
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.people import People, first_rows
from fairpick.data.sparse import MATRIX, holds_matrix
from fairpick.errors import FairpickError, notify
from fairpick.formatting import listed

_REASON_OF_ROLE = {"id": reasons.IDENTIFIER, "constant": reasons.CONSTANT}
_TO_KEEP = " To keep such a column, name it with --use (use= in Python)."
_NOTICES = {
    reasons.RESTATED: "The model does not read columns that restate the sensitive column: {}." + _TO_KEEP,
    reasons.PROTECTED: "The model does not read columns that hold protected traits: {}." + _TO_KEEP,
    reasons.REVEALING: "The model does not read columns that nearly reveal the group: {}." + _TO_KEEP,
    reasons.IDENTIFIER: "The model does not read columns that hold ids: {}." + _TO_KEEP,
    reasons.CONSTANT: "The model does not read columns that are the same in every row: {}.",
    reasons.PERSONAL: "The model does not read columns whose values too few people share: {}.",
    reasons.OUR_OWN: "The model does not read columns that fairpick's own export wrote: {}." + _TO_KEEP,
}
_MOST_NAMED = 100  # A table of pixels may have thousands of constant columns. `learner.columns` lists them all.


def given_roles(names: list[str], options: ColumnOptions, table: Any) -> dict[str, str]:
    """Return the roles that the user gave, by option or by the column types of a pandas ``table``."""
    roles = {column_name(names, name): role for name, role in (options.roles or {}).items()}
    for name, role in roles.items():
        if role not in ROLES:
            raise FairpickError(f"Column {name!r} cannot have the role {role!r}. Choose from {', '.join(ROLES)}.")
    coded = coded_columns(table) if options.transformer is None else ()
    return {name: "category" for name in coded if name in names} | roles


def plan_columns(
    sample: pl.DataFrame,
    options: ColumnOptions,
    given: Mapping[str, str],
    grouping: Grouping | None,
    groups: NDArray[np.int16],
    persons: Persons,
) -> ColumnPlan:
    """Decide what each column is read as. ``groups`` and ``persons`` are those of the rows in ``sample``."""
    names = sample.columns
    used = [column_name(names, name) for name in options.use]
    unused = _set_aside(names, options, used, given)
    if persons.id_column is not None and persons.id_column not in used:
        unused.setdefault(persons.id_column, reasons.PERSON)

    measured = [] if grouping is None else [name for name in grouping.columns if name in names]
    others = [name for name in names if name not in (*measured, persons.id_column) and given.get(name) != "id"]
    restating = find_restating(sample, others, grouping, groups, persons.codes)
    vouched = list(used)
    if options.sensitive_at_prediction:
        vouched += [*measured, *restating]
    elif all(name in restating or name in unused for name in others):
        vouched += restating  # There would be nothing else to learn from.
    traits = protected_traits(sample)
    withheld = {name: reasons.PROTECTED for name in others if options.for_model and traits.get(name, AGE) != AGE}
    withheld |= dict.fromkeys(restating, reasons.RESTATED) | dict.fromkeys(measured, reasons.SENSITIVE)
    unused = {name: reason for name, reason in withheld.items() if name not in vouched} | unused

    candidates = [column for column in sample if column.name not in unused]
    if options.transformer is None:
        roles = _roles(candidates, given, used)
    else:
        roles = _roles_for_transformer(candidates, options, given, vouched)
    unused |= {name: _REASON_OF_ROLE[role] for name, role in roles.items() if role in _REASON_OF_ROLE}
    roles = {name: role for name, role in roles.items() if name not in unused}
    notations = dict(options.notations or {})
    for name in (name for name, role in roles.items() if role in ("number", "date") and options.transformer is None):
        notations |= notation_of(sample[name], roles[name])
    plan = ColumnPlan(roles, unused, notations, traits, tuple(vouched), tuple(restating), persons.columns)
    plan = replace(plan, fewest_holders=dict.fromkeys([*measured, *restating, *traits], FEWEST_PEOPLE))
    plan = _with_holders(plan, sample, persons.codes, names if options.person is False else [*given, *used])
    if grouping is None or options.sensitive_at_prediction or not options.for_model:
        return plan
    judged = {name: role for name, role in roles.items() if name not in vouched}
    revealing = Revealing(grouping, groups, persons.codes)
    return without_stand_ins(plan, sample, judged, revealing, is_transformed=options.transformer is not None)


def find_restating(
    frame: pl.DataFrame, names: list[str], grouping: Grouping | None, groups: NDArray[np.int16], people: People | None
) -> list[str]:
    """Return those of ``names`` that give the group away, judged on one row of each person."""
    if grouping is None or not names:
        return []
    firsts = slice(None) if people is None else first_rows(people)
    return restating_columns(frame[names][firsts], groups[firsts], grouping)


def notify_left_out(unused: Mapping[str, str], chosen: Collection[str] = ()) -> None:
    """Name every column that a guess left out. The user has ``chosen`` the others, and knows."""
    for reason, notice in _NOTICES.items():
        if names := [repr(name) for name, own in unused.items() if own == reason and name not in chosen]:
            notify(notice.format(listed(names, _MOST_NAMED)))


def _set_aside(names: list[str], options: ColumnOptions, used: list[str], given: Mapping[str, str]) -> dict[str, str]:
    """Return the reasons of the columns that the options or an export of ours give another use."""
    unused = {column_name(names, name): reasons.DROPPED for name in options.drop}
    proxies = (column_name(names, name) for name in as_list(options.proxy_label))
    unused |= {name: reasons.PROXY for name in proxies if name not in used}
    if options.weights is not None:
        named = (column_name(names, name) for name in (*options.person_column, *as_list(options.proxy_label)))
        if options.weights in (*used, *named):
            raise FairpickError(f"The column {options.weights!r} holds the weights, so it cannot have another use too.")
        unused[options.weights] = reasons.WEIGHT
    if both := [name for name in used if name in unused]:
        raise FairpickError(f"The column {both[0]!r} is both dropped and to be used. Choose one.")
    is_export = STATE_COLUMNS[0] in names and STATE_COLUMNS[1] in names
    written = (ROW_ID, *STATE_COLUMNS, *reasons.IMPUTED_COLUMNS)
    ours = [name for name in written if is_export and name in names and name not in (*given, *used)]
    return dict.fromkeys(ours, reasons.OUR_OWN) | unused


def _roles(columns: list[pl.Series], given: Mapping[str, str], used: Collection[str]) -> dict[str, str]:
    inferred = infer_roles(column for column in columns if column.name not in given and not holds_matrix(column))
    roles = {c.name: MATRIX if holds_matrix(c) else given.get(c.name) or inferred[c.name] for c in columns}
    has_features = any(role not in _REASON_OF_ROLE or name in used for name, role in roles.items())
    for column in (column for column in columns if inferred.get(column.name) == "id"):
        # With nothing else to learn from, a run of whole numbers is a measurement after all.
        if column.name in used or (column.dtype.is_numeric() and not has_features):
            roles[column.name] = "number" if column.dtype.is_numeric() else "category"
    if not any(roles[column.name] == "embedding" and column.dtype.is_numeric() for column in columns):
        floats = pl.DataFrame([c for c in columns if inferred.get(c.name) == "number" and c.dtype.is_float()])
        roles |= dict.fromkeys(looks_like_one_embedding(floats, floats.columns), "embedding")
    return roles


def _roles_for_transformer(
    columns: list[pl.Series], options: ColumnOptions, given: Mapping[str, str], vouched: Collection[str]
) -> dict[str, str]:
    """Return what each column seems to be. Ids are hidden, since a transformer would carry them into the model file."""
    roles: dict[str, str] = {}
    for column in columns:
        with contextlib.suppress(FairpickError):  # The transformer may read what fairpick cannot.
            roles[column.name] = infer_role(column)
    ids = [name for name, role in roles.items() if role == "id"]
    if options.text_encoder is not None or any(r not in _REASON_OF_ROLE and n not in ids for n, r in given.items()):
        raise FairpickError("A transformer reads the columns itself, so leave out roles and text_encoder.")
    # A list of short texts may look like ids, and there is nothing else to learn from.
    kept = ids if len(ids) == len(columns) else [*vouched, *given]
    roles = {name: role for name, role in roles.items() if role != "constant" and not (role == "id" and name in kept)}
    return roles | {c.name: given[c.name] for c in columns if given.get(c.name) in _REASON_OF_ROLE}


def _with_holders(plan: ColumnPlan, sample: pl.DataFrame, people: People | None, vouched: list[str]) -> ColumnPlan:
    """Add what the encoder needs to count the people who hold a value."""
    has_text = "text" in plan.roles.values()
    names = tuple(
        column.name for column in sample if has_text and column.name not in plan.roles and holds_names(column)
    )
    if people is not None:
        return replace(plan, holders=people, independent=tuple(plan.roles), names=names)
    simple = [name for name, role in plan.roles.items() if role in ("number", "date", "category")]
    categories = [name for name in simple if plan.roles[name] == "category"]
    independent = [name for name in categories if has_independent_rows(sample, name, simple, name in vouched)]
    ids = [] if plan.person == () else [name for name, reason in plan.unused.items() if reason == reasons.IDENTIFIER]
    return replace(plan, holders=holders_by_ids(sample, ids), independent=independent, names=names)
