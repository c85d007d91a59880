"""Values and words from which a sensitive value nearly follows, as "female" follows from "Wife" and from "she".

A model could meet a fairness target by reading them, and would then treat people by their group under another name.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys, as_numbers, as_text
from fairpick.data.column_plan import REVEALING, ColumnPlan
from fairpick.data.encoding.columns import CategoricalEncoder, common_words, words_of
from fairpick.data.groups import Grouping
from fairpick.data.inference.protected import gendered_words
from fairpick.data.people import People, first_rows
from fairpick.data.redaction import Redaction
from fairpick.errors import notify
from fairpick.formatting import listed

# A value reveals a group if people outside the group hold it under a tenth as often as chance would have it. That
# takes in Adult's Husband (0.00) and Wife (0.00), and leaves mostly male trades such as Craft-repair (0.16).
_REVEALING = 0.1
_STILL_REVEALING = 0.25  # Pooled levels must pass with room to spare, or Husband with a few others would do.
_FEWEST_EXPECTED = 5  # the usual least expected count of a contingency table
_FALSE_ALARMS = 0.05  # in a column, shared among its values by Bonferroni's correction
_MOST_PEOPLE = 50_000  # enough to judge a value that one in 2,000 holds
_MOST_WORDS = 5000  # a judgement: ten times the words that TF-IDF keeps, as a sentence encoder reads them all


class Revealing:
    """Judges values by who holds them, among one row of each person."""

    def __init__(self, grouping: Grouping, groups: NDArray[np.int16], people: People | None) -> None:
        rows = np.arange(len(groups)) if people is None else first_rows(people)
        rows = rows[groups[rows] >= 0]
        self.rows = rows[:: len(rows) // _MOST_PEOPLE + 1]
        self._groups = groups[self.rows]
        # For each group and each sensitive value: whether the group has the value, and whether it has another one.
        values = [(i, value) for i, own in enumerate(grouping.by_column().values()) for value in own]
        self._has = np.array([[group[i] == value for i, value in values] for group in grouping.groups])
        self._has_other = np.array([[group[i] not in (value, "") for i, value in values] for group in grouping.groups])
        sizes = np.bincount(self._groups, minlength=len(grouping))
        self._share_other = sizes @ self._has_other / np.maximum(sizes @ (self._has | self._has_other), 1)

    def _counts(
        self, codes: NDArray[np.integer], holders: NDArray[np.integer] | slice = slice(None)
    ) -> NDArray[np.intp]:
        """Return the number of holders of each code in each group."""
        shape = int(codes.max(initial=0)) + 1, len(self._has)
        cells = codes.astype(np.intp) * shape[1] + self._groups[holders]
        return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)

    def _reveal(self, counts: NDArray[np.intp], limit: float = _REVEALING) -> NDArray[np.bool_]:
        others = counts @ self._has_other
        expected = counts @ (self._has | self._has_other) * self._share_other
        # By chance, none of the expected people turn up with a probability of exp(-expected).
        is_clear = expected >= max(_FEWEST_EXPECTED, math.log(len(counts) / _FALSE_ALARMS))
        return np.asarray((is_clear & (others < limit * expected)).any(axis=1))

    def by_any_value(self, column: pl.Series) -> bool:
        """Return whether some value of a column reveals a group."""
        _, codes = np.unique(column.gather(self.rows).hash().to_numpy(), return_inverse=True)
        return bool(self._reveal(self._counts(codes)).any())

    def by_blanks(self, column: pl.Series) -> bool:
        """Return whether being blank, or being filled in, reveals a group."""
        is_blank = column.is_null() if column.dtype.is_integer() else as_text(column).is_null()
        return bool(is_blank.any()) and self.by_any_value(is_blank)

    def levels(self, category: CategoricalEncoder, column: pl.Series) -> tuple[str, ...]:
        """Return the levels to pool: those that reveal a group, and the rarest others until together they do not."""
        counts = self._counts(category.encode(column.gather(self.rows))[:, 0])[: len(category.levels)]
        if not len(counts) or not (is_pooled := self._reveal(counts)).any():
            return ()
        for code in np.argsort(counts.sum(axis=1), kind="stable"):
            if is_pooled.sum() > 1 and not self._reveal(counts[is_pooled].sum(axis=0)[None], _STILL_REVEALING)[0]:
                break
            is_pooled[code] = True
        return tuple(category.levels[code] for code in np.flatnonzero(is_pooled))

    def words(self, column: pl.Series, candidates: list[str]) -> tuple[str, ...]:
        """Return the ``candidates`` that reveal a group. If "she" does, "he" goes too, so that they are read alike."""
        used = words_of(as_text(column.gather(self.rows)).str.to_lowercase())
        used = used.with_columns(pl.col("word").cast(pl.Enum(candidates), strict=False)).drop_nulls().unique()
        counts = self._counts(used["word"].to_physical().to_numpy(), used["row"].to_numpy())
        found = [candidates[code] for code in np.flatnonzero(self._reveal(counts))]
        return tuple(dict.fromkeys([*found, *(gendered_words() if set(found) & set(gendered_words()) else ())]))


def without_stand_ins(
    plan: ColumnPlan, sample: pl.DataFrame, roles: Mapping[str, str], revealing: Revealing, *, is_transformed: bool
) -> ColumnPlan:
    """Return the plan with whatever reveals a group pooled, removed or left out, among the columns in ``roles``."""
    left_out, unmarked, pooled, redactions, notices = [], [], {}, {}, []
    for name, role in roles.items():
        column, independent = sample[name], name in plan.independent
        if role == "text":
            ids = [sample[other] for other in plan.names]
            candidates = common_words(column, plan.holders, independent, ids)["word"].head(_MOST_WORDS).to_list()
            if words := revealing.words(column, candidates):
                redactions[name] = Redaction(words=words)
                notices.append(
                    f"The words {listed([repr(w) for w in words if w in candidates])} are removed from {name!r}."
                )
        elif role == "category" and revealing.by_any_value(column):
            category = CategoricalEncoder.fit(column, plan.holders, independent)
            if (levels := revealing.levels(category, column)) and levels == category.levels:
                left_out.append(name)
            elif levels and not (is_transformed and column.dtype.is_numeric()):
                pooled[name] = levels
                notices.append(pooling_notice(category, levels))
                if is_transformed:
                    redactions[name] = Redaction((), levels, str(column.filter(as_keys(column) == max(levels))[0]))
        elif role == "number" and _is_flag(column) and revealing.by_any_value(as_numbers(column).fill_null(-1)):
            left_out.append(name)
        elif role in ("number", "date") and not is_transformed and revealing.by_blanks(column):
            unmarked.append(name)
            notices.append(f"Blanks in {name!r} are read as its mean.")
    if len(left_out) + len(plan.unused) == sample.width:
        left_out = []  # There would be nothing else to learn from.
    if notices:
        notify_of_stand_ins(notices)
    return replace(
        plan,
        roles={name: role for name, role in plan.roles.items() if name not in left_out},
        unused=plan.unused | dict.fromkeys(left_out, REVEALING),
        pooled=pooled,
        unmarked=tuple(unmarked),
        redactions=redactions,
    )


def pooling_notice(category: CategoricalEncoder, levels: tuple[str, ...]) -> str:
    texts = dict(zip(category.levels, category.texts or category.levels, strict=True))
    return (
        f"In {category.name!r}, {listed([repr(texts[key]) if key else 'blanks' for key in levels])} are read as one "
        "value."
    )


def notify_of_stand_ins(changes: list[str]) -> None:
    notify(
        f"Some values nearly reveal a person's group. {' '.join(changes)} To keep a column as it is, name it with "
        "--use (use= in Python)."
    )


def _is_flag(column: pl.Series) -> bool:
    """Return whether a column has two numbers, such as 0 and 1. Its first rows settle that for most columns."""
    return column.head(100).n_unique() <= 4 and as_numbers(column.unique()).drop_nulls().n_unique() == 2
