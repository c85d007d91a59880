"""How new rows join a pool: which of them are new, and their features, groups and people."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.data.block import Block
from fairpick.data.cells import as_keys, as_text
from fairpick.data.column_plan import CONSTANT, DROPPED, IDENTIFIER, OUR_OWN, PERSON, PROXY, ROW_ID, WEIGHT
from fairpick.data.conforming import conform, widened
from fairpick.data.encoding.columns import MAX_LEVELS, CategoricalEncoder, NumericEncoder
from fairpick.data.encoding.encoder import PROFILE_ROWS, Encoder
from fairpick.data.groups import FEWEST_PEOPLE, Grouping, notify_ungrouped
from fairpick.data.growth import Run
from fairpick.data.inference.added_rows import Findings, Sample, new_findings
from fairpick.data.inference.identifiers import names_people
from fairpick.data.inference.people import SAME_GROUP
from fairpick.data.inference.plan import notify_left_out
from fairpick.data.inference.revealing import notify_of_stand_ins, pooling_notice
from fairpick.data.inference.screening import Screening
from fairpick.data.inference.spellings import refuse_split_groups
from fairpick.data.people import People, first_rows
from fairpick.data.pool import Pool, Rows
from fairpick.data.repeats import NEW, Repeats, Table, by_id, by_position, hashes, rows_like
from fairpick.data.schema import sample_rows
from fairpick.data.weights import Weights, read_weights, weight_column
from fairpick.errors import FairpickError, notify
from fairpick.formatting import count, quoted, rounded

_RECENT_ROWS = 2000  # of the pool, which show what its columns are like
_PROFILE_STEP = 1.01  # a sample reads the whole pool, so it is drawn again only at each such step of its size
_PART_ROWS = 200_000  # a judgement: tens of megabytes of a usual table at a time
_OTHER_SCALE = 10  # times the pool's mean weight, or that share of it; a judgement, as strata seldom differ more
_ANYWAY = "pass --force, or force=True in Python."


class Joined(NamedTuple):
    """The position of each row that was given, which of them are new, and the ``run`` of those, if any."""

    rows: Rows
    is_new: NDArray[np.bool_]
    run: Run | None


@dataclass(frozen=True)
class PoolTable:
    """The `Table` of a pool that has no other."""

    pool: Pool

    def __len__(self) -> int:
        return len(self.pool)

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        parts = np.array_split(np.arange(len(self)), len(self) // _PART_ROWS + 1)
        return (self.take(rows, columns) for rows in parts)

    def take(self, rows: ArrayLike, columns: Sequence[str] | None = None) -> pl.DataFrame:
        frame = self.pool.raw(np.asarray(rows, np.intp))
        return frame if columns is None else frame[list(columns)]


def join(
    pool: Pool,
    table: Table,
    edges: Sequence[int],
    frame: pl.DataFrame,
    *,
    sensitive: pl.DataFrame | None = None,
    weights: pl.Series | None = None,
    id_column: str | None = None,
    positions: Rows | None = None,
    needed: Collection[str] = (),
    copies: bool = False,
    force: bool = False,
) -> Joined:
    """What ``frame`` adds to a pool whose runs lie between the ``edges``. The pool itself stays as it is.

    ``sensitive`` and ``weights`` have the values that are no columns of the pool. ``positions`` are what the rows' own
    row ids say, or ``NEW``. With ``copies``, a row is new though it equals one of the pool's. With ``force``, rows that
    are unlike the pool join it too.
    """
    encoder, grouping, n_rows = pool.encoder, pool.grouping, len(pool)
    recent = table.take(np.arange(max(n_rows - _RECENT_ROWS, 0), n_rows))
    grouped_by = grouping.columns if grouping is not None and sensitive is None else ()
    needed = {*needed, *grouped_by, *(encoder.person or ()), *filter(None, [id_column])}
    needed |= {name for name in encoder.columns if encoder.unused.get(name, PERSON) == PERSON}
    named = weight_column(encoder) if weights is None else None
    frame = conform(frame, recent.schema, {*needed, *filter(None, [named])}, encoder.notations)
    weights = weights if named is None else frame[named]
    if (weights is None) != (pool.given_weights is None):
        raise FairpickError("Give weights for the new rows if the pool was given weights, and only then.")
    given_weights = None if weights is None else read_weights(weights, lambda row: f"New row {row + 1:,}")
    compared = [column.name for column in frame if column.name != id_column and _is_compared(column, encoder, needed)]
    if id_column is not None:
        repeats = by_id(table, frame, id_column, compared)
        _check_ids(repeats, id_column, force)
    elif copies or frame.is_empty():
        repeats = Repeats(np.full(frame.height, NEW, np.intp))
    else:
        positions = np.full(frame.height, NEW, np.intp) if positions is None else positions
        repeats = by_position(table, frame[compared], positions, edges)
        _check_ids(repeats, ROW_ID, force)
    rows, is_new = repeats.rows, repeats.rows == NEW
    if not is_new.any():
        return Joined(rows, is_new, None)
    rows[is_new] = n_rows + np.arange(np.count_nonzero(is_new))
    frame, recent = frame.filter(is_new), widened(recent, frame.schema)

    if given_weights is not None and pool.given_weights is not None and not force:
        _check_scale(given_weights[is_new], pool.given_weights)
    screening = Screening(encoder)
    block = screening.encode(frame)
    screening.judge(force, "add", "added")
    groups = np.full(frame.height, -1, np.int16)
    if grouping is not None:
        values = frame[list(grouping.columns)] if sensitive is None else sensitive.filter(is_new)
        grouping = _with_new_groups(grouping, values, force)
        notify_ungrouped(groups := grouping.codes(values))
    people, person = _people(pool, table, frame, recent, groups, id_column)
    encoder, block, recoded = _with_new_levels(pool, table, frame, recent, block, people)
    holders = None if people is None else _latest(pool.people, len(pool), people)
    sample = Sample(pl.concat([recent, frame]), np.append(pool.groups[-recent.height :], groups), holders)
    found = new_findings(encoder, grouping, sample, recent.height)
    if pool.sensitive_at_prediction:
        encoder = _without(encoder, found._replace(restating=[]), force)
    else:
        encoder = _with_pooled_levels(pool, _without(encoder, found, force), found.pooled, block, recoded)
    _notify_of_constants(encoder, frame, recent)
    encoder = replace(encoder, person=person)
    if int(math.log(n_rows + frame.height, _PROFILE_STEP)) > int(math.log(n_rows, _PROFILE_STEP)):
        encoder = encoder.profiled(_sample(pool, table, frame, people))
    added = Pool(encoder, grouping, groups, block, frame.__getitem__, pool.sensitive_at_prediction, people)
    added.given_weights = None if given_weights is None else given_weights[is_new]
    return Joined(rows, is_new, Run(added, recoded, tuple(found.reasons)))


def _sample(pool: Pool, table: Table, frame: pl.DataFrame, people: People | None) -> pl.DataFrame:
    """The first rows of a uniform sample of the grown pool's people."""
    rows = np.arange(len(pool) + frame.height)
    if people is not None:
        rows = first_rows(np.append(rows[: len(pool)] if pool.people is None else pool.people, people).astype(np.int32))
    rows = rows[sample_rows(len(rows), PROFILE_ROWS)]
    earlier = widened(table.take(rows[rows < len(pool)]), frame.schema)
    return pl.concat([earlier, frame[rows[rows >= len(pool)] - len(pool)]])


def _is_compared(column: pl.Series, encoder: Encoder, needed: Collection[str]) -> bool:
    """Not what another export of the same row may give otherwise: a column that is never read, or the line's number."""
    if column.dtype == pl.Object or column.name in needed:
        return column.dtype != pl.Object
    reason = encoder.unused[column.name]
    if reason == IDENTIFIER and column.dtype.is_integer() and not column.has_nulls() and len(column):
        return not (column[0] in (0, 1) and (column.diff().drop_nulls() == 1).all())
    return reason not in (DROPPED, PROXY, WEIGHT, OUR_OWN) and column.null_count() < len(column)


def _check_ids(repeats: Repeats, id_column: str, force: bool) -> None:
    if not repeats.changed:
        return
    found = f"The pool has the {id_column!r} of {count(repeats.changed, 'row')} already, but with other values"
    if not force and 2 * repeats.changed > np.count_nonzero(repeats.rows != NEW):
        raise FairpickError(
            f"{found}. If these are new rows, give them ids of their own. To leave them out and add the rest, {_ANYWAY}"
        )
    notify(f"{found}. The pool's values stay.")


def _check_scale(new: Weights, earlier: Weights) -> None:
    """Refuse weights that seem scaled otherwise, such as to a mean of 1: they would mute these rows, or the pool's."""
    mean, usual = new.mean(), earlier.mean()
    if mean > max(earlier.max(), usual * _OTHER_SCALE) or 0 < mean < min(
        earlier[earlier > 0].min(), usual / _OTHER_SCALE
    ):
        raise FairpickError(
            f"The new rows' weights average {rounded(mean, 3)}, and the pool's {rounded(usual, 3)}. Put them on the "
            f"pool's scale. If they are on it already, {_ANYWAY}"
        )


def _with_new_groups(grouping: Grouping, values: pl.DataFrame, force: bool) -> Grouping:
    grown = grouping.extended(values)
    for (name, before), after in zip(grouping.by_column().items(), grown.by_column().values(), strict=True):
        new = [value for value in after if value not in before]
        is_recoded = len(new) > 1 and as_text(values[name]).n_unique() - as_text(values[name]).has_nulls() == len(new)
        if is_recoded and not force and name not in grouping.bands:
            raise FairpickError(
                f"The sensitive column {name!r} holds {', '.join(map(repr, new[:3]))} here, and "
                f"{', '.join(map(repr, list(before)[:3]))} in the pool. Write it as the pool's is. "
                f"If these are all new groups, {_ANYWAY}"
            )
    if not force:
        refuse_split_groups(grown, grouping)
    if names := grown.names[len(grouping) :]:
        notify(f"The new rows bring new groups: {', '.join(map(repr, names))}.")
    return grown


def _people(
    pool: Pool,
    table: Table,
    frame: pl.DataFrame,
    recent: pl.DataFrame,
    groups: NDArray[np.int16],
    id_column: str | None,
) -> tuple[People | None, tuple[str, ...] | None]:
    """Each new row's person, and the columns that say so."""
    encoder = pool.encoder
    if (names := encoder.person) is not None:
        return (_linked(pool, table, frame[list(names)])[0] if names else None), names
    # Ids that were all different so far may begin to repeat.
    for name in (name for name, reason in encoder.unused.items() if reason == IDENTIFIER and name != id_column):
        if names_people(recent[name]) and _is_compared(frame[name], encoder, ()):
            people, first = _linked(pool, table, frame[[name]])
            is_again = first != len(pool) + np.arange(frame.height)
            if people is not None and (np.append(pool.groups, groups)[first] == groups)[is_again].mean() >= SAME_GROUP:
                notify(f"Rows with the same {name!r} are counted as one person's from now on.")
                return people, (name,)
    return None, None


def _linked(pool: Pool, table: Table, keys: pl.DataFrame) -> tuple[People | None, Rows]:
    """Each new row's person, and that person's first row. A blank id is a person of its own."""
    positions = len(pool) + np.arange(keys.height)
    is_blank = as_keys(keys.to_series()) == "" if keys.width == 1 else pl.repeat(False, keys.height, eager=True)
    rows, theirs = rows_like(table, keys.filter(~is_blank))
    _, firsts, key = np.unique(np.append(theirs, hashes(keys)), return_index=True, return_inverse=True)
    first = np.where(is_blank.to_numpy(), positions, np.append(rows, positions)[firsts[key[len(rows) :]]])
    if pool.people is None and (first == positions).all():
        return None, first
    is_old, so_far = first < len(pool), len(pool) if pool.people is None else int(pool.people.max()) + 1
    people = np.empty(keys.height, np.int32)
    people[is_old] = first[is_old] if pool.people is None else pool.people[first[is_old]]
    people[~is_old] = so_far + np.unique(first[~is_old], return_inverse=True)[1]
    return people, first


def _with_new_levels(
    pool: Pool, table: Table, frame: pl.DataFrame, recent: pl.DataFrame, block: Block, people: People | None
) -> tuple[Encoder, Block, dict[int, NDArray[np.uint8]]]:
    """A value becomes a level once enough people hold it, those who were in the pool before included."""
    grown, recoded, codes = {}, {}, block.codes.copy(order="F")
    categories = [encoding for encoding in pool.encoder.encodings if encoding.part == "codes"]
    for place, category in enumerate(categories):
        if not isinstance(category, CategoricalEncoder) or len(category.levels) >= MAX_LEVELS:
            continue
        if not category.is_unknown(codes[:, place]).any():
            continue
        name, earlier = category.name, pool.apply(partial(_codes_at, place))
        unknown = np.flatnonzero(category.is_unknown(earlier))
        rows = np.union1d(unknown, np.arange(len(pool) - recent.height, len(pool)))
        cells = widened(table.take(rows, [name]), frame.schema).to_series()
        holders: Any = None if people is None else np.append(rows if pool.people is None else pool.people[rows], people)
        holds_groups = name in pool.traits or (pool.grouping is not None and name in pool.grouping.columns)
        wider = category.extended(pl.concat([cells, frame[name]]), holders, FEWEST_PEOPLE if holds_groups else 0)
        if gained := len(wider.levels) - len(category.levels):
            earlier[earlier >= len(category.levels)] += gained
            earlier[rows] = wider.encode(cells)[:, 0]
            grown[name], recoded[place], codes[:, place] = wider, earlier, wider.encode(frame[name])[:, 0]
    if grown:
        notify(f"The model now reads new values of {', '.join(map(repr, grown))}.")
    encodings = tuple(grown.get(e.name, e) if e.part == "codes" else e for e in pool.encoder.encodings)
    levels = tuple(len(encoding.features) for encoding in encodings if encoding.part == "codes")
    return replace(pool.encoder, encodings=encodings), replace(block, codes=codes, levels=levels), recoded


def _latest(earlier: People | None, n_earlier: int, people: People) -> People:
    """The people of the pool's recent rows and then of the new ones."""
    recent = np.arange(max(n_earlier - _RECENT_ROWS, 0), n_earlier)
    return np.append(recent if earlier is None else earlier[recent], people).astype(np.int32)


def _without(encoder: Encoder, found: Findings, force: bool) -> Encoder:
    """The encoder without the columns that the new rows show to hold a protected trait, or to restate the group."""
    # Only a column's own numbers or codes can be cleared from the rows that are stored.
    own = {e.name for e in encoder.encodings if isinstance(e, NumericEncoder | CategoricalEncoder)}
    reasons = {name: reason for name, reason in found.reasons.items() if name in own or name in encoder.unused}
    if (stuck := found.reasons.keys() - reasons.keys()) and not force:
        raise FairpickError(
            f"In the new rows, {quoted(sorted(stuck))} holds a protected trait or gives the group away, and the model "
            f"reads it. Start again and drop it. To add the rows anyway, {_ANYWAY}"
        )
    notify_left_out(reasons, chosen=[name for name in reasons if encoder.unused.get(name) == reasons[name]])
    return replace(encoder.without(reasons), traits=(encoder.traits or {}) | found.traits)


def _with_pooled_levels(
    pool: Pool,
    encoder: Encoder,
    pooled: dict[str, tuple[str, ...]],
    block: Block,
    recoded: dict[int, NDArray[np.uint8]],
) -> Encoder:
    """The encoder with these levels ``pooled``. Their codes are changed in ``block`` and in ``recoded``."""
    changed = {}
    for place, category in enumerate(encoding for encoding in encoder.encodings if encoding.part == "codes"):
        if isinstance(category, CategoricalEncoder) and category.name in pooled:
            changed[category.name] = fewer = category.pooling(pooled[category.name])
            codes = np.arange(len(fewer.features) + 1, dtype=np.uint8)
            codes[: len(fewer.levels)] = [fewer.codes[key] for key in fewer.levels]
            recoded[place] = codes[recoded[place] if place in recoded else pool.apply(partial(_codes_at, place))]
            block.codes[:, place] = codes[block.codes[:, place]]
    if changed:
        notify_of_stand_ins([pooling_notice(category, category.pooled) for category in changed.values()])
    return replace(encoder, encodings=tuple(changed.get(encoding.name, encoding) for encoding in encoder.encodings))


def _codes_at(place: int, block: Block) -> NDArray[np.uint8]:
    return block.codes[:, place]


def _notify_of_constants(encoder: Encoder, frame: pl.DataFrame, recent: pl.DataFrame) -> None:
    constants = [name for name, reason in encoder.unused.items() if reason == CONSTANT and frame[name].count()]
    if varied := [name for name in constants if len(set(hashes(pl.concat([recent[:1], frame])[[name]]))) > 1]:
        notify(
            f"The model goes on without {', '.join(map(repr, varied))}, which did not vary in the pool's first rows."
        )
