"""Raw rows to features, the same way for the pool and for every new row."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.columns import Category, Encoding, Number, Words
from fairpick.data.embeddings import Embedding, Sentences, looks_like_one_embedding
from fairpick.data.frames import as_frame, column_name, has_names
from fairpick.data.plain import storable
from fairpick.data.roles import ROLES, infer_role
from fairpick.data.sentences import SentenceEncoder
from fairpick.data.sparse import MATRIX, Matrix, holds_matrix, is_sparse, matrix_of, sparse_frame
from fairpick.data.transformed import Transformed
from fairpick.errors import FairpickError

_PARTS = ("numbers", "codes", "sparse")
_UNUSED = {"id": "not used: an identifier", "constant": "not used: the same in every row"}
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
    """

    columns: tuple[str, ...]
    encodings: tuple[Encoding, ...]
    unused: dict[str, str]
    named: bool = True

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
        people: NDArray[np.int32] | None = None,
    ) -> "Encoder":
        """Encode every column but the ``unused``, in its given role or else the one that it appears to have.

        A ``transformer`` takes the place of all that. It is handed the kind of container that the user's ``table`` is.
        ``people`` has a code for the person of each row; without it, each row is one.
        """
        for name, role in roles.items():
            if role not in ROLES:
                raise FairpickError(f"Column {name!r} cannot have the role {role!r}. Choose from {', '.join(ROLES)}.")
        encodings: list[Encoding]
        if transformer is None:
            found = _roles(frame, unused, roles)
            encodings = _fit_encodings(frame, found, roles, text_encoder)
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
        return cls(tuple(frame.columns), tuple(sorted(encodings, key=lambda e: _PARTS.index(e.part))), reasons, named)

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
        filled, sparse, names = {"numbers": 0, "codes": 0}, [], frame.columns
        present = set(names)
        for encoding in self.encodings:
            columns = [frame[n] if n in present else frame[_needed(names, n)].rename(n) for n in _inputs(encoding)]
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

    def unseen(self, block: Block) -> tuple[int, list[str]]:
        """How many rows hold a category that the pool did not, and in which columns."""
        is_unseen = block.codes == np.array(block.levels, np.uint8)
        names = [encoding.name for encoding in self.encodings if encoding.part == "codes"]
        return int(is_unseen.any(axis=1).sum()), [n for n, hit in zip(names, is_unseen.any(axis=0), strict=True) if hit]


SENSITIVE = "sensitive: measured, never a feature"
RESTATED = "not used: it only restates the sensitive column"
DROPPED = "not used: dropped"


def _needed(columns: list[str], name: str) -> str:
    try:
        return column_name(columns, name)
    except FairpickError:
        raise FairpickError(f"The rows lack the column {name!r}, which the model needs.") from None


def _inputs(encoding: Encoding) -> tuple[str, ...]:
    return getattr(encoding, "columns", None) or (encoding.name,)


def _roles(frame: pl.DataFrame, unused: Mapping[str, str], given: Mapping[str, Any]) -> dict[str, str]:
    columns = (column for column in frame.iter_columns() if column.name not in unused)
    found = {c.name: MATRIX if holds_matrix(c) else given.get(c.name) or infer_role(c) for c in columns}
    if all(role in _UNUSED for role in found.values()):
        # With nothing else to learn from, a run of whole numbers is a measurement after all.
        serial = [n for n, role in found.items() if role == "id" and n not in given and frame[n].dtype.is_numeric()]
        found |= dict.fromkeys(serial, "number")
    return found


def _fit_encodings(
    frame: pl.DataFrame, roles: dict[str, str], given: Mapping[str, Any], text_encoder: str | os.PathLike[str] | None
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
        elif role == "text":
            encodings.append(Words.fit(column) if sentences is None else Sentences.fit(column, sentences))
        elif role in ("number", "date"):
            encodings.append(Number.fit(column, is_date=role == "date"))
        else:
            encodings.append(Category.fit(column) if role == "category" else Embedding.fit(column))
    return encodings


def _apart(columns: Sequence[str]) -> list[int]:
    """The positions in a sparse pool that are columns of their own, such as the sensitive one."""
    return [int(name) for name in columns if name.isdecimal()]
