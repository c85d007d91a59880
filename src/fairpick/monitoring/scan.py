"""One pass over new rows, which keeps uniform samples of them in bounded memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.block import Block
from fairpick.data.cells import as_keys, as_text
from fairpick.data.encoding.encoder import column_of
from fairpick.data.groups import FEWEST_PEOPLE
from fairpick.data.inference.people import find_people
from fairpick.data.inference.screening import Screening
from fairpick.data.labels import has_label
from fairpick.data.repeats import hashes
from fairpick.data.schema import encoder_rows
from fairpick.data.weights import Weights, read_weights, relative, weight_column
from fairpick.io.names import find_column, matching_columns
from fairpick.metrics.pairwise import PAIR_ROWS
from fairpick.migrations.models import reference_of
from fairpick.models.fitted import Fitted
from fairpick.monitoring import features

_DECISIONS, _LABELS, _PEOPLE = 1_000_000, 50_000, 20_000  # to place a share within 0.001, 0.005 and 0.01
_DRAW = "draw"

# Kept columns are named by kind, since the user's own names could be anything.
NUMBER, BLANK, CODE, WORDS, VECTOR, GROUP = "number: ", "blank: ", "code: ", "words: ", "vector: ", "group: "
GIVEN = "given: "


class Reservoir:
    """Bottom-k sampling: the rows with the least draws stay, and of rows with one draw the first."""

    def __init__(self, size: int) -> None:
        self._size, self._parts = size, list[pl.DataFrame]()

    def add(self, rows: pl.DataFrame) -> None:
        self._parts.append(rows)
        if sum(map(len, self._parts)) > 2 * self._size:
            self._parts = [self.rows()]

    def rows(self) -> pl.DataFrame:
        """In the order in which they came."""
        rows = pl.concat(self._parts, how="vertical_relaxed").filter(pl.col(_DRAW).is_first_distinct())
        if rows.height <= self._size:
            return rows
        return rows.filter(pl.col(_DRAW) <= np.partition(rows[_DRAW].to_numpy(), self._size - 1)[self._size - 1])


def weights_in(rows: pl.DataFrame) -> Weights | None:
    """The survey weights of rows that a scan kept, with a mean of 1. None if they count equally."""
    return relative(rows["weight"].to_numpy())


def typed_columns(fitted: Fitted, label: str | None, weights: str | None = None) -> dict[str, str]:
    """``Fitted.numeric``, with the other numbers that monitoring reads."""
    bands = [name for grouping in reference_of(fitted).sensitive for name in grouping.bands]
    bands += filter(None, [weights or weight_column(fitted.encoder)])
    return dict.fromkeys([*bands, *([label] if label and fitted.task.regression else [])], "") | fitted.numeric


class Scan:
    """Scores the parts of one table as ``predict`` does.

    Attributes
    ----------
    sensitive, lacking : list of str
        The pool's sensitive columns that the rows have, and the others.
    given : list of str
        The columns that a target holds equal.
    is_scored : bool
        False if the model reads a sensitive column that they lack.
    people : Reservoir
        Each person's first row, as the pool's profiles took it: what drift is tested on.
    decisions, reserve, labelled, pairs : Reservoir
        Rows for the rates; for the labels to stand for; with labels; and with raw cells for a target on pairs.
    """

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.reference, self.screening = fitted, reference_of(fitted), Screening(fitted.encoder)
        self.rows = self.labels = self._read = 0
        self.sensitive: list[str] = []
        self.lacking: list[str] = []
        self.given = self.reference.given
        self.is_scored = True
        self.people, self.decisions, self.pairs = Reservoir(_PEOPLE), Reservoir(_DECISIONS), Reservoir(PAIR_ROWS)
        self.reserve, self.labelled = Reservoir(_LABELS), Reservoir(_LABELS)
        self._person: list[str] = []  # the columns in which one person's rows are equal

    @property
    def has_labels(self) -> bool:
        """Whether there are enough labels for figures that give no single one away."""
        return self.labels >= FEWEST_PEOPLE

    def add(self, frame: pl.DataFrame, labels: pl.Series | None, weights: pl.Series | None = None) -> None:
        """Take in the next part, with its columns of labels and of weights if it has them."""
        weight = pl.ones(frame.height, eager=True).alias("weight")
        if weights is not None:
            weight = pl.Series("weight", read_weights(weights, lambda row: f"New row {self._read + row + 1:,}"))
            self._read += frame.height
            frame, labels = frame.filter(weight > 0), None if labels is None else labels.filter(weight > 0)
            weight = weight.filter(weight > 0)
        if frame.is_empty():
            return
        fitted, names = self.fitted, [grouping.columns[0] for grouping in self.reference.sensitive]
        self.sensitive = [name for name in names if matching_columns(frame.columns, name)]
        self.lacking = [name for name in names if name not in self.sensitive]
        read = [name for name in self.lacking if name in fitted.encoder.columns and name not in fitted.encoder.unused]
        self.is_scored = not read and not (self.lacking and fitted.grouping)
        frame = frame.with_columns(pl.lit(None, pl.String).alias(name) for name in read)  # so that the rest encodes
        block = self.screening.encode(frame)
        groups = [column_of(frame, name).alias(GROUP + name) for name in self.sensitive]
        draws = pl.int_range(self.rows, self.rows + frame.height, eager=True).hash().alias(_DRAW)
        people = self._people(frame, groups, draws).alias("person")
        measured = pl.DataFrame([people.alias(_DRAW), weight, *groups, *self._measures(frame, block)])
        self.rows += frame.height
        if not self.is_scored:
            self.people.add(measured)
            return

        codes = fitted.groups(frame)
        predicted, chances = fitted.predict(block, codes), features.probabilities(fitted, block, codes)
        score = predicted if chances is None else features.score_of(fitted, chances)
        self.people.add(measured.with_columns(score=score))
        given = [
            column_of(frame, name).alias(GIVEN + name) for name in self.given if matching_columns(frame.columns, name)
        ]
        decided = pl.DataFrame([draws, people, weight, pl.Series("predicted", predicted), *groups, *given])
        self.decisions.add(decided)
        if any(target.stretch is not None for target in self.reference.targets):
            self.pairs.add(decided.with_columns(frame.to_struct("cells")))
        if labels is not None:
            decided = decided if chances is None else decided.with_columns(pl.Series("chances", chances))
            self.reserve.add(decided)
            self._add_labels(decided, labels)

    def _add_labels(self, decided: pl.DataFrame, labels: pl.Series) -> None:
        task = self.fitted.task
        if (is_given := has_label(labels, task)).any():
            read = task.read(labels.filter(is_given), lambda _: f"A label in column {labels.name!r}")
            self.labelled.add(decided.filter(is_given).with_columns(label=read))
            self.labels += len(read)

    def _measures(self, frame: pl.DataFrame, block: Block) -> Iterator[pl.Series]:
        encoder = self.fitted.encoder
        numbers = encoder.numbers(frame) or {
            e.name: e.read(column_of(frame, e.name)) for e in encoder.encodings if hasattr(e, "read")
        }
        categories = list(encoder.categories(block))
        measures: dict[str, Any] = {NUMBER + name: values for name, values in numbers.items()}
        for name in {*encoder.profiles, *(category.name for category, _ in categories)} - numbers.keys():
            measures[BLANK + name] = as_text(column_of(frame, name)).is_null()
        measures |= {CODE + category.name: codes for category, codes in categories}
        measures |= {WORDS + text.name: used.astype(np.uint8) for text, used in features.common_words(encoder, block)}
        measures |= {VECTOR + name: values for name, values in features.projections(encoder, block)}
        return (pl.Series(name, measures[name]) for name in sorted(measures))

    def _people(self, frame: pl.DataFrame, groups: list[pl.Series], draws: pl.Series) -> pl.Series:
        """A hash for each row's person. The first part decides how people are told apart."""
        if not self.rows:
            self._person = _person_columns(self.fitted.encoder.person, frame, groups)
        if len(self._person) != 1:
            return pl.Series(hashes(frame[self._person])) if self._person else draws
        ids = as_keys(frame[self._person[0]])
        return draws.zip_with(ids == "", ids.hash())


def _person_columns(of_pool: tuple[str, ...] | None, frame: pl.DataFrame, groups: list[pl.Series]) -> list[str]:
    """The columns that tell people apart: the pool's, so that both tables are counted alike.

    Where the pool gives no rule that these rows can follow, an alarm must still not rest on a few people whom the file
    repeats. So an id counts, and so do copies if most rows have one. A few common rows, such as "no record", do not.
    """
    if of_pool is not None and all(matching_columns(frame.columns, name) for name in of_pool):
        return [find_column(frame.columns, name) for name in of_pool]
    keys = pl.DataFrame([as_keys(group) for group in groups] or [pl.zeros(frame.height, eager=True)]).hash_rows()
    codes, sample = keys.rank("dense").to_numpy().astype(np.int16), frame[encoder_rows(*frame.shape)]
    if (found := find_people(sample, lambda names: [frame[names]], codes, {}, however_few=True)) is None:
        return []
    people, columns, is_id = found
    return list(columns) if is_id or of_pool or np.median(np.bincount(people)) > 1 else []
