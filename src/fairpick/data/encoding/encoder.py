"""Raw rows to features, the same way for the pool and for every new row."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.cells import as_text, notation_of
from fairpick.data.encoding.anonymity import People, few
from fairpick.data.encoding.columns import (
    CategoricalEncoder,
    Encoding,
    Matrix,
    NumericEncoder,
    TfidfEncoder,
    read_numbers,
)
from fairpick.data.encoding.embeddings import Embedding, Sentences, looks_like_one_embedding
from fairpick.data.encoding.identifiers import identifier_role, names_things
from fairpick.data.encoding.profiles import Profile
from fairpick.data.encoding.roles import ROLES, infer_roles
from fairpick.data.encoding.sentence_encoder import SentenceEncoder
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.frames import as_frame, column_name, has_names
from fairpick.data.sparse import MATRIX, holds_matrix, is_sparse, matrix_of, sparse_frame
from fairpick.errors import FairpickError
from fairpick.serialization import storable

_PARTS = ("numbers", "codes", "sparse")
IDENTIFIER, CONSTANT = "not used: an identifier", "not used: the same in every row"
_UNUSED = {"id": IDENTIFIER, "constant": CONSTANT}
_PERSONAL = "not used: its values are each held by only a few people"
PROFILE_ROWS = 20_000
_ROWS_A_LEVEL = 12  # few tables have so many rows for a typical person
_LEFT_OUT = "not used: the transformer leaves it out"


@storable("encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """The fitted encoding of a table.

    Attributes
    ----------
    columns : tuple of str
        Every column of the pool, in order.
    encodings : tuple
        One for each column that is a feature, in the order of the features.
    unused : dict
        Why each other column is not.
    named : bool
        Whether the pool's columns had names. If not, new rows are read by position.
    profiles : dict
        What each column that is read looked like, to hold new rows against. Older files have none.
    notations : dict
        The decimal mark, or the order of day and month, of columns that were read from text.
    person : tuple of str or None
        The columns that tell people apart; empty if every row is another person, and None if none was found.
    vouched : tuple of str
        The columns that the user named in ``use=``. None of their values is hidden for revealing the group.
    traits : dict or None
        The protected trait, age included, of each column that holds one. Read it as ``Pool.traits``: older files
        have None.
    """

    columns: tuple[str, ...]
    encodings: tuple[Encoding, ...]
    unused: dict[str, str]
    named: bool = True
    profiles: dict[str, Profile] = field(default_factory=dict)
    notations: dict[str, str] = field(default_factory=dict)
    person: tuple[str, ...] | None = None
    vouched: tuple[str, ...] = ()
    traits: dict[str, str] | None = None

    @classmethod
    def fit(
        cls,
        frame: pl.DataFrame,
        unused: Mapping[str, str],
        roles: Mapping[str, Any],
        named: bool,
        text_encoder: str | os.PathLike[str] | None = None,
        transformer: Any = None,
        table: Any = None,
        people: People | None = None,
        anonymous: bool = True,
        vouched: Collection[str] = (),
        notations: Mapping[str, str] | None = None,
    ) -> "Encoder":
        """Encode every column but the ``unused``, in its given role or else the one that it appears to have.

        A ``transformer`` takes the place of all that. It is handed the kind of container that the user's ``table`` is.
        ``people`` has a code for the person of each row; without it, each row is one. If ``anonymous``, values
        that few people hold are not kept. Rows with the same value in a ``vouched`` column are different people.
        """
        for name, role in roles.items():
            if role not in ROLES:
                raise FairpickError(f"Column {name!r} cannot have the role {role!r}. Choose from {', '.join(ROLES)}.")
        encodings: list[Encoding]
        notations = dict(notations or {})
        if transformer is None:
            found = _roles(frame, unused, roles)
            for name in (name for name, role in found.items() if role in ("number", "date")):
                notations |= notation_of(frame[name], found[name])
            encodings = _fit_encodings(frame, found, roles, text_encoder, people, anonymous, vouched, notations)
            unused = {**unused, **{e.name: _PERSONAL for e in encodings if _is_personal(e, frame, people)}}
            encodings = [encoding for encoding in encodings if encoding.name not in unused]
        else:
            if text_encoder is not None or any(role not in _UNUSED for role in roles.values()):
                raise FairpickError("A transformer reads the columns itself, so leave out roles and text_encoder.")
            found = {name: role for name, role in roles.items() if name not in unused}
            encodings = [Transformed.fit(transformer, table, frame, {*unused, *found})]
        read = {name for encoding in encodings for name in _inputs(encoding)}
        reasons = {n: unused.get(n) or _UNUSED.get(found.get(n, ""), _LEFT_OUT) for n in frame.columns if n not in read}
        if not any(encoding.features for encoding in encodings):
            listed = "; ".join(f"{name!r} is {reason}" for name, reason in list(reasons.items())[:10])
            raise FairpickError(f"No column is left to learn from. {listed}")
        encodings.sort(key=lambda encoding: _PARTS.index(encoding.part))
        encoder = cls(tuple(frame.columns), tuple(encodings), reasons, named, notations=notations)
        return replace(encoder, profiles=encoder._profiles(frame, people))

    def profiled(self, sample: pl.DataFrame) -> "Encoder":
        """With the summaries of a pool that has grown, from a ``sample`` with one row a person."""
        encodings = (e.profiled(sample[e.name]) if isinstance(e, CategoricalEncoder) else e for e in self.encodings)
        return replace(self, encodings=tuple(encodings), profiles=self._profiles(sample, None))

    def _profiles(self, frame: pl.DataFrame, people: People | None) -> dict[str, Profile]:
        rows = np.arange(frame.height) if people is None else np.unique(people, return_index=True)[1]
        if len(rows) > PROFILE_ROWS:
            rows = np.random.default_rng(0).choice(rows, PROFILE_ROWS, replace=False)
        names = [name for e in self.encodings if not isinstance(e, Embedding | Matrix) for name in _inputs(e)]
        dates = {encoding.name for encoding in self.encodings if getattr(encoding, "is_date", False)}
        profiles = {}
        for name in names:
            column = frame[name]
            if name in self._readers:
                profiles[name] = Profile.of(self._readers[name](column)[rows], name in dates)
            elif not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary):
                profiles[name] = Profile(round(as_text(column.gather(rows)).null_count() / len(rows), 2))
        return profiles

    @cached_property
    def _readers(self) -> dict[str, Callable[[pl.Series], NDArray[np.float64]]]:
        handed = [name for e in self.encodings if isinstance(e, Transformed) for name in e.numeric]
        return {
            **dict.fromkeys(handed, read_numbers),
            **{e.name: e.read for e in self.encodings if isinstance(e, NumericEncoder)},
        }

    def numbers(self, frame: pl.DataFrame) -> dict[str, NDArray[np.float64]]:
        """The values of each column of numbers or dates that has a profile."""
        return {name: read(column_of(frame, name)) for name, read in self._readers.items() if name in self.profiles}

    def with_text_encoder(self, source: str | os.PathLike[str]) -> "Encoder":
        """This encoder, its sentence encoder found in another place."""
        if not any(isinstance(encoding, Sentences) for encoding in self.encodings):
            raise FairpickError("The model uses no text encoder, so name none.")
        moved = [replace(e, encoder=e.encoder.at(source)) if isinstance(e, Sentences) else e for e in self.encodings]
        return replace(self, encodings=tuple(moved))

    @property
    def numeric(self) -> list[str]:
        """The columns that must hold numbers or dates."""
        return [name for encoding in self.encodings for name in getattr(encoding, "numeric", ())]

    @cached_property
    def features(self) -> list[str]:
        """A name for each feature."""
        return [feature for encoding in self.encodings for feature in encoding.features]

    @cached_property
    def sources(self) -> list[str]:
        """The column that each feature comes from."""
        return [encoding.name for encoding in self.encodings for _ in encoding.features]

    @cached_property
    def distance_scale(self) -> NDArray[np.float64]:
        """Features times this are the encoding for distances: a changed category is two standard deviations."""
        return np.array([np.sqrt(2) if e.part == "codes" else 1.0 for e in self.encodings for _ in e.features])

    def describe(self) -> dict[str, str]:
        """How each column is read, in plain words."""
        used = {name: encoding.describe() for encoding in self.encodings for name in _inputs(encoding)}
        return {name: used.get(name) or self.unused[name] for name in self.columns}

    def frame(self, rows: Any) -> pl.DataFrame:
        """New rows, in any container, under the pool's column names."""
        if MATRIX in self.columns and not self.named:
            if isinstance(rows, pl.DataFrame) and MATRIX in rows.columns:
                return rows
            return sparse_frame(rows if is_sparse(rows) else as_frame(rows).to_numpy(), _apart(self.columns))
        frame = as_frame(
            matrix_of(sparse_frame(rows)[MATRIX], len(self.columns)).toarray() if is_sparse(rows) else rows
        )
        if self.named and has_names(rows):
            return frame
        features = {name for encoding in self.encodings for name in _inputs(encoding)}
        without_sensitive = [name for name in self.columns if self.unused.get(name) != SENSITIVE]
        for names in (self.columns, without_sensitive, [name for name in self.columns if name in features]):
            if len(names) == frame.width:
                return frame.rename(dict(zip(frame.columns, names, strict=True)))
        raise FairpickError(f"The rows have {frame.width} columns, but the pool had {len(self.columns)}.")

    def encode(self, frame: pl.DataFrame) -> Block:
        """The features of ``frame``, whose columns may come in any order."""
        widths = {part: [len(e.features) for e in self.encodings if e.part == part] for part in ("numbers", "codes")}
        # Column-major: written a column at a time, and the quickest layout for a matrix-vector product.
        numbers = np.empty((frame.height, sum(widths["numbers"])), np.float32, order="F")
        codes = np.empty((frame.height, len(widths["codes"])), np.uint8, order="F")
        filled, sparse = {"numbers": 0, "codes": 0}, []
        for encoding in self.encodings:
            columns = [column_of(frame, name).alias(name) for name in _inputs(encoding)]
            values = encoding.encode(pl.DataFrame(columns) if getattr(encoding, "columns", None) else columns[0])
            if encoding.part == "sparse":
                sparse.append(values)
                continue
            start = filled[encoding.part]
            filled[encoding.part] += values.shape[1]
            (numbers if encoding.part == "numbers" else codes)[:, start : filled[encoding.part]] = values
        if not sparse:
            return Block(numbers, codes, tuple(widths["codes"]))
        from scipy.sparse import hstack

        return Block(numbers, codes, tuple(widths["codes"]), sparse[0] if len(sparse) == 1 else hstack(sparse, "csr"))


SENSITIVE = "sensitive: measured, never a feature"
RESTATED = "not used: it only restates the sensitive column"
DROPPED = "not used: dropped"


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """The column of new rows that the pool called ``name``."""
    if (column := frame.get_column(name, default=None)) is not None:
        return column
    try:
        return frame[column_name(frame.columns, name)]
    except FairpickError:
        raise FairpickError(f"The rows lack the column {name!r}, which the model needs.") from None


def _inputs(encoding: Encoding) -> tuple[str, ...]:
    return getattr(encoding, "columns", None) or (encoding.name,)


def _is_personal(encoding: Encoding, frame: pl.DataFrame, people: People | None) -> bool:
    """Whether nothing of a column can be stored. The mean and the scale of two numbers give both away."""
    if not isinstance(encoding, NumericEncoder):
        return not encoding.features
    is_known = np.isfinite(encoding.read(frame[encoding.name]))
    if is_known.all():
        return False
    holders = int(is_known.sum()) if people is None else len(np.unique(people[is_known]))
    return holders < few(frame.height if people is None else len(np.unique(people)))


def _roles(frame: pl.DataFrame, unused: Mapping[str, str], given: Mapping[str, Any]) -> dict[str, str]:
    columns = [column for column in frame.iter_columns() if column.name not in unused]
    inferred = infer_roles(column for column in columns if column.name not in given and not holds_matrix(column))
    found = {c.name: MATRIX if holds_matrix(c) else given.get(c.name) or inferred[c.name] for c in columns}
    if all(role in _UNUSED for role in found.values()):
        # With nothing else to learn from, a run of whole numbers is a measurement after all.
        serial = [n for n, role in found.items() if role == "id" and n not in given and frame[n].dtype.is_numeric()]
        found |= dict.fromkeys(serial, "number")
    return found


def _fit_encodings(
    frame: pl.DataFrame,
    roles: dict[str, str],
    given: Mapping[str, Any],
    text_encoder: str | os.PathLike[str] | None,
    people: People | None,
    anonymous: bool,
    vouched: Collection[str],
    notations: Mapping[str, str],
) -> list[Encoding]:
    if text_encoder is not None and "text" not in roles.values():
        raise FairpickError("A text encoder is named, but no column is read as text. Give one the role 'text'.")
    sentences = None if text_encoder is None else SentenceEncoder.find(text_encoder)
    joint = [name for name, role in roles.items() if role == "embedding" and frame[name].dtype.is_numeric()]
    if not joint:
        joint = [n for n, role in roles.items() if role == "number" and n not in given and frame[n].dtype.is_float()]
        joint = looks_like_one_embedding(frame, joint)
    encodings: list[Encoding] = [Embedding.fit(frame[joint])] if joint else []
    for name in (name for name, role in roles.items() if role not in _UNUSED and name not in joint):
        column, role = frame[name], roles[name]
        if role == MATRIX:
            encodings.append(Matrix.fit(column, _apart(frame.columns)))
        elif role == "text" and sentences is not None:
            encodings.append(Sentences.fit(column, sentences))
        elif role == "text":
            ids = [other for other in frame if roles.get(other.name, "id") == "id" and _holds_names(other)]
            encodings.append(TfidfEncoder.fit(column, people, ids))
        elif role in ("number", "date"):
            encodings.append(NumericEncoder.fit(column, role == "date", notations.get(name, "")))
        elif role == "category" and not anonymous:
            encodings.append(CategoricalEncoder.of_every_value(column))
        elif role == "category":
            independent = people is not None or _has_independent_rows(frame, name, roles, name in vouched)
            encodings.append(CategoricalEncoder.fit(column, people, independent))
        else:
            encodings.append(Embedding.fit(column))
    return encodings


def _holds_names(column: pl.Series) -> bool:
    is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
    return (
        is_text
        and identifier_role(column.drop_nulls().unique(maintain_order=True).cast(pl.String), len(column)) == "id"
    )


def _has_independent_rows(frame: pl.DataFrame, name: str, roles: Mapping[str, str], is_vouched: bool) -> bool:
    """Whether the rows of one value are different people. One person's are few, or agree in many other columns."""
    counts = frame[name].unique_counts().to_numpy()
    if len(counts) <= _ROWS_A_LEVEL or _holds_names(frame[name]):
        return False
    if is_vouched or names_things(name):
        return True
    others = [other for other, role in roles.items() if other != name and role in ("number", "date", "category")][:10]
    is_fixed = (frame[[name, other]].n_unique() <= 1.2 * len(counts) for other in others)
    return bool(np.median(counts) >= _ROWS_A_LEVEL) and 3 * sum(is_fixed) <= len(others)


def _apart(columns: Sequence[str]) -> list[int]:
    """The positions in a sparse pool that are columns of their own, such as the sensitive one."""
    return [int(name) for name in columns if name.isdecimal()]
