"""Raw rows to features, the same way for the pool and for every new row."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.columns import Category, Encoding, Number, Words
from fairpick.data.frames import as_frame, column_name, has_names
from fairpick.data.plain import storable
from fairpick.data.roles import ROLES, infer_role
from fairpick.errors import FairpickError

_PARTS = ("numbers", "codes", "sparse")
_UNUSED = {"id": "not used: an identifier", "constant": "not used: the same in every row"}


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
    def fit(cls, frame: pl.DataFrame, unused: Mapping[str, str], roles: Mapping[str, Any], named: bool) -> "Encoder":
        """Encode every column but the ``unused``, in its given role or else the one that it appears to have."""
        for name, role in roles.items():
            if role not in ROLES:
                raise FairpickError(f"Column {name!r} cannot have the role {role!r}. Choose from {', '.join(ROLES)}.")
        found = {c.name: roles.get(c.name) or infer_role(c) for c in frame.iter_columns() if c.name not in unused}
        if all(role in _UNUSED for role in found.values()):
            # With nothing else to learn from, a run of whole numbers is a measurement after all.
            serial = [n for n, role in found.items() if role == "id" and n not in roles and frame[n].dtype.is_numeric()]
            found |= dict.fromkeys(serial, "number")
        encodings = [_fit_encoding(frame[name], role) for name, role in found.items() if role not in _UNUSED]
        reasons = {**unused, **{name: _UNUSED[role] for name, role in found.items() if role in _UNUSED}}
        if not any(encoding.features for encoding in encodings):
            listed = "; ".join(f"{name!r} is {reason}" for name, reason in list(reasons.items())[:10])
            raise FairpickError(f"No column is left to learn from. {listed}")
        return cls(tuple(frame.columns), tuple(sorted(encodings, key=lambda e: _PARTS.index(e.part))), reasons, named)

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
        used = {encoding.name: encoding.describe() for encoding in self.encodings}
        return {name: used.get(name) or self.unused[name] for name in self.columns}

    def frame(self, rows: Any) -> pl.DataFrame:
        """New rows, in any container, under the pool's column names."""
        frame = as_frame(rows)
        if self.named and has_names(rows):
            return frame
        features = set(self.sources)
        without_sensitive = [name for name in self.columns if self.unused.get(name) != SENSITIVE]
        for names in (self.columns, without_sensitive, [name for name in self.columns if name in features]):
            if len(names) == frame.width:
                return frame.rename(dict(zip(frame.columns, names, strict=True)))
        raise FairpickError(f"The rows have {frame.width} columns, but the pool had {len(self.columns)}.")

    def encode(self, frame: pl.DataFrame) -> Block:
        """The features of ``frame``, whose columns may come in any order."""
        widths = {part: [len(e.features) for e in self.encodings if e.part == part] for part in _PARTS}
        # Column-major: written a column at a time, and the quickest layout for a matrix-vector product.
        numbers = np.empty((frame.height, sum(widths["numbers"])), np.float32, order="F")
        codes = np.empty((frame.height, len(widths["codes"])), np.uint8, order="F")
        filled, sparse, names = {"numbers": 0, "codes": 0}, [], frame.columns
        present = set(names)
        for encoding in self.encodings:
            values = encoding.encode(
                frame[encoding.name if encoding.name in present else _needed(names, encoding.name)]
            )
            if encoding.part == "sparse":
                sparse.append(values)
                continue
            start = filled[encoding.part]
            filled[encoding.part] += values.shape[1]
            (numbers if encoding.part == "numbers" else codes)[:, start : filled[encoding.part]] = values
        if not sparse:
            return Block(numbers, codes, tuple(widths["codes"]))
        from scipy.sparse import hstack

        return Block(numbers, codes, tuple(widths["codes"]), hstack(sparse, format="csr"))

    def unseen(self, block: Block) -> tuple[int, list[str]]:
        """How many rows hold a category that the pool did not, and in which columns."""
        is_unseen = block.codes == np.array(block.levels, np.uint8)
        names = [encoding.name for encoding in self.encodings if encoding.part == "codes"]
        return int(is_unseen.any(axis=1).sum()), [n for n, hit in zip(names, is_unseen.any(axis=0), strict=True) if hit]


SENSITIVE = "sensitive: measured, never a feature"
DROPPED = "not used: dropped"


def _needed(columns: list[str], name: str) -> str:
    try:
        return column_name(columns, name)
    except FairpickError:
        raise FairpickError(f"The rows lack the column {name!r}, which the model needs.") from None


def _fit_encoding(column: pl.Series, role: str) -> Encoding:
    if role == "category":
        return Category.fit(column)
    return Words.fit(column) if role == "text" else Number.fit(column, is_date=role == "date")
