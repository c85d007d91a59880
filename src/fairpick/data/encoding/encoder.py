"""Raw rows to features, the same way for the pool and for every new row."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.cells import as_text, is_scalar
from fairpick.data.column_plan import NOT_NEEDED, NOT_TRANSFORMED, PERSONAL, SENSITIVE, ColumnPlan
from fairpick.data.encoding.anonymity import FEWEST_HOLDERS
from fairpick.data.encoding.columns import (
    CategoricalEncoder,
    Encoding,
    Matrix,
    NumericEncoder,
    TfidfEncoder,
    Unread,
    read_numbers,
)
from fairpick.data.encoding.embeddings import Embedding, Sentences
from fairpick.data.encoding.profiles import Profile
from fairpick.data.encoding.sentence_encoder import SentenceEncoder
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.frames import as_frame, column_name, has_names
from fairpick.data.people import People
from fairpick.data.redaction import Redaction
from fairpick.data.sparse import MATRIX, is_sparse, matrix_of, sparse_frame
from fairpick.errors import FairpickError

_PARTS = ("numbers", "codes", "sparse")
PROFILE_ROWS = 20_000  # enough to place a share within 0.01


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
        The protected trait, age included, of each column that holds one. Older model files have None.
    redactions : dict
        What is taken out of a column before it is read, because it reveals a group.
    proxy : str or None
        The column that holds the proxy label. It is a feature only if it is among ``vouched``.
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
    redactions: dict[str, Redaction] = field(default_factory=dict)
    proxy: str | None = None

    @classmethod
    def fit(
        cls,
        frame: pl.DataFrame,
        plan: ColumnPlan,
        named: bool = True,
        text_encoder: str | os.PathLike[str] | None = None,
        transformer: Any = None,
        table: Any = None,
        for_model: bool = True,
    ) -> "Encoder":
        """Encode each column in the role that the ``plan`` gives it.

        A ``transformer`` takes the place of the roles. It is handed the kind of container that the user's ``table`` is.
        An encoder that is ``for_model`` needs at least one feature, and keeps no value that few people hold.
        """
        encodings: list[Encoding]
        unused = plan.unused
        frame = frame.with_columns(redaction.apply(frame[name]) for name, redaction in plan.redactions.items())
        if transformer is None:
            encodings = _fit_encodings(frame, plan, text_encoder, anonymous=for_model)
            unused = unused | {e.name: PERSONAL for e in encodings if _is_personal(e, frame, plan.holders)}
            encodings = [encoding for encoding in encodings if encoding.name not in unused]
        else:
            encodings = [Transformed.fit(transformer, table, frame, set(unused))]
        read = {name for encoding in encodings for name in _inputs(encoding)}
        reasons = {name: unused.get(name, NOT_TRANSFORMED) for name in frame.columns if name not in read}
        if for_model and not any(encoding.features for encoding in encodings):
            listed = "; ".join(f"{name!r} is {reason}" for name, reason in list(reasons.items())[:10])
            raise FairpickError(
                f"No column is left to learn from. {listed}. To keep a column, name it with --use (use= in Python)."
            )
        encodings.sort(key=lambda encoding: _PARTS.index(encoding.part))
        encoder = cls(tuple(frame.columns), tuple(encodings), reasons, named, notations=plan.notations)
        profiles = encoder._profiles(frame, plan.holders)
        encoder = replace(encoder, redactions={name: each for name, each in plan.redactions.items() if name in read})
        return replace(encoder, profiles=profiles, person=plan.person, vouched=plan.vouched, traits=plan.traits)

    def reading_only(self, names: Collection[str]) -> "Encoder":
        """Return an encoder of the same blocks that neither needs nor stores anything of the other columns.

        Their features are zeros, or the code of no level. A feature made of several columns needs them all.
        """
        spare = [e for e in self._read if {e.name, *_inputs(e)}.isdisjoint(names)]
        return self.without({name: NOT_NEEDED for encoding in spare for name in _inputs(encoding)})

    def without(self, reasons: Mapping[str, str]) -> "Encoder":
        """Return an encoder of the same blocks that does not read the columns in ``reasons``."""
        encodings = tuple(
            Unread(e.name, e.part, len(e.features), _inputs(e)) if reasons.keys() >= set(_inputs(e)) else e
            for e in self.encodings
        )
        profiles = {name: profile for name, profile in self.profiles.items() if name not in reasons}
        redactions = {name: redaction for name, redaction in self.redactions.items() if name not in reasons}
        unused = {**self.unused, **reasons}
        return replace(self, encodings=encodings, unused=unused, profiles=profiles, redactions=redactions)

    @property
    def _read(self) -> list[Encoding]:
        return [encoding for encoding in self.encodings if not isinstance(encoding, Unread)]

    def unread_places(self) -> tuple[list[int], list[int]]:
        """Return the places of the features that are not read, among a block's numbers and among its codes."""
        numbers = [isinstance(e, Unread) for e in self.encodings if e.part == "numbers" for _ in e.features]
        codes = [isinstance(e, Unread) for e in self.encodings if e.part == "codes"]
        return np.flatnonzero(numbers).tolist(), np.flatnonzero(codes).tolist()

    def categories(self, block: Block) -> Iterator[tuple[CategoricalEncoder, NDArray[np.uint8]]]:
        """Yield each category column that is read, with its codes in ``block``."""
        coded = zip((e for e in self.encodings if e.part == "codes"), block.codes.T, strict=True)
        return ((encoding, codes) for encoding, codes in coded if isinstance(encoding, CategoricalEncoder))

    def profiled(self, sample: pl.DataFrame) -> "Encoder":
        """With the summaries of a pool that has grown, from a ``sample`` with one row a person."""
        encodings = (e.profiled(sample[e.name]) if isinstance(e, CategoricalEncoder) else e for e in self.encodings)
        profiles = self._profiles(sample, None)
        # A sample may miss the few blanks that the pool is known to have.
        profiles |= {
            n: replace(profiles[n], had_blanks=True) for n, earlier in self.profiles.items() if earlier.had_blanks
        }
        return replace(self, encodings=tuple(encodings), profiles=profiles)

    def _profiles(self, frame: pl.DataFrame, people: People | None) -> dict[str, Profile]:
        rows = np.arange(frame.height) if people is None else np.unique(people, return_index=True)[1]
        if len(rows) > PROFILE_ROWS:
            rows = np.random.default_rng(0).choice(rows, PROFILE_ROWS, replace=False)
        names = [name for e in self._read if not isinstance(e, Embedding | Matrix) for name in _inputs(e)]
        dates = {encoding.name for encoding in self.encodings if getattr(encoding, "is_date", False)}
        profiles = {}
        for name in names:
            column = frame[name]
            if name in self._readers:
                values = self._readers[name](column)
                profiles[name] = replace(
                    Profile.of(values[rows], name in dates), had_blanks=not np.isfinite(values).all()
                )
            elif is_scalar(column):
                is_blank = as_text(column).is_null().to_numpy()
                profiles[name] = Profile(round(float(is_blank[rows].mean()), 2), had_blanks=bool(is_blank.any()))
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
            raise FairpickError("The model uses no text encoder, so leave that option out.")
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
        used = {name: encoding.describe() for encoding in self._read for name in _inputs(encoding)}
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
        all_features = [name for name in self.columns if name in features]
        for names in (self.columns, without_sensitive, all_features, [n for n in all_features if n not in self.unused]):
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
            values = encoding.encode(_cells(encoding, frame, self.redactions))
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


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """The column of new rows that the pool called ``name``."""
    if (column := frame.get_column(name, default=None)) is not None:
        return column
    try:
        return frame[column_name(frame.columns, name)]
    except FairpickError:
        raise FairpickError(f"The rows lack the column {name!r}, which the model needs.") from None


def _cells(encoding: Encoding, frame: pl.DataFrame, redactions: Mapping[str, Redaction]) -> pl.DataFrame | pl.Series:
    if isinstance(encoding, Unread):
        return frame
    columns = [column_of(frame, name).alias(name) for name in _inputs(encoding)]
    columns = [redactions[column.name].apply(column) if column.name in redactions else column for column in columns]
    return pl.DataFrame(columns) if getattr(encoding, "columns", None) else columns[0]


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
    return holders < FEWEST_HOLDERS


def _fit_encodings(
    frame: pl.DataFrame, plan: ColumnPlan, text_encoder: str | os.PathLike[str] | None, anonymous: bool
) -> list[Encoding]:
    roles = plan.roles
    if text_encoder is not None and "text" not in roles.values():
        raise FairpickError("A text encoder is named, but no column is read as text. Give one the role 'text'.")
    sentences = None if text_encoder is None else SentenceEncoder.find(text_encoder)
    joint = [name for name, role in roles.items() if role == "embedding" and frame[name].dtype.is_numeric()]
    encodings: list[Encoding] = [Embedding.fit(frame[joint])] if joint else []
    for name in (name for name in roles if name not in joint):
        column, role = frame[name], roles[name]
        if role == MATRIX:
            encodings.append(Matrix.fit(column, _apart(frame.columns)))
        elif role == "text" and sentences is not None:
            encodings.append(Sentences.fit(column, sentences))
        elif role == "text":
            ids = [frame[other] for other in plan.names]
            encodings.append(TfidfEncoder.fit(column, plan.holders, name in plan.independent, ids))
        elif role in ("number", "date"):
            number = NumericEncoder.fit(column, role == "date", plan.notations.get(name, ""))
            encodings.append(replace(number, marks_blanks=False) if name in plan.unmarked else number)
        elif role == "category" and not anonymous:
            encodings.append(CategoricalEncoder.of_every_value(column))
        elif role == "category":
            category = CategoricalEncoder.fit(
                column, plan.holders, name in plan.independent, plan.fewest_holders.get(name, 0)
            )
            encodings.append(category.pooling(plan.pooled.get(name, ())))
        else:
            encodings.append(Embedding.fit(column))
    return encodings


def _apart(columns: Sequence[str]) -> list[int]:
    """The positions in a sparse pool that are columns of their own, such as the sensitive one."""
    return [int(name) for name in columns if name.isdecimal()]
