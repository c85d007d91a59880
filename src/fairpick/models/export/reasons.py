"""Reasons in words: what is said of a column when its value counts against a row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block, is_blank
from fairpick.data.encoding.columns import CategoricalEncoder, NumericEncoder
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Spline, Table, Term


@dataclass(frozen=True)
class Wording:
    """What is said when a term counts against a row. This kind has one sentence for every row."""

    texts: list[str]

    def choose(self, block: Block) -> NDArray[np.integer]:
        """Each row's position in ``texts``."""
        return np.zeros(len(block), np.intp)


@dataclass(frozen=True)
class LevelWording(Wording):
    """A sentence for each code of a category."""

    table: Table

    def choose(self, block: Block) -> NDArray[np.integer]:
        return block.codes[:, self.table.position]


@dataclass(frozen=True)
class NumberWording(Wording):
    """Sentences for a value under ``best``, for one from there on, for a blank, and for each special value."""

    term: Term
    number: NumericEncoder
    best: float

    def choose(self, block: Block) -> NDArray[np.integer]:
        values = block.numbers[:, self.term.position]
        chosen = (values >= np.float32((self.best - self.number.mean) / self.number.scale)).astype(np.intp)
        if isinstance(self.term, Spline):
            rows, specials = self.term.is_special(block).nonzero()
            chosen[rows] = 3 + specials
        return np.where(is_blank(values), 2, chosen)


def wording(
    name: str, terms: Sequence[Term], encoding: Any, partners: Collection[str], merit: Floats, judges: bool
) -> Wording:
    """The sentences for one column.

    ``partners`` are the columns that it is paired with. Points times ``merit``, of shape (outputs,), speak for a row.
    Only if the model ``judges``, which needs a good outcome, can a value be "too" low or high.
    """
    if partners:  # which way is better then depends on the other column
        return Wording([f"{name} is unfavourable, given {' and '.join(partners)}"])
    if terms and isinstance(terms[0], Table):
        return LevelWording([_level(name, encoding, code) for code in range(len(terms[0].values))], terms[0])
    if not isinstance(encoding, NumericEncoder) or not merit.any():
        return Wording([f"{name} {'is unfavourable' if judges else 'counts most'}"])
    term = terms[0]
    specials = [f"{name} is {shown(value, encoding)}" for value in getattr(term, "specials", ())]
    if encoding.is_flag:
        return NumberWording([f"{name} is no", f"{name} is yes", f"{name} is missing", *specials], term, encoding, 0.5)
    sides = ("early", "recent") if encoding.is_date else ("low", "high")
    texts = [*(f"{name} is {'too ' * judges}{side}" for side in sides), f"{name} is missing", *specials]
    return NumberWording(texts, term, encoding, _best_value(terms, encoding, merit))


def _best_value(terms: Sequence[Term], number: NumericEncoder, merit: Floats) -> float:
    """Values under it are too low and the others too high, whatever the curve's shape. At an end it is infinite."""
    first = terms[0]
    places = first.knots if isinstance(first, Spline) else number.mean + number.scale * np.array([-1.0, 1])
    merits = sum(points_at(term, number, places) for term in terms) @ merit
    if isinstance(first, Spline) and merits.max() <= 0:  # only a special value can help, such as no defaults at all
        special_merits = np.where(np.isnan(first.specials), -np.inf, first.values[len(places) :] @ merit)
        if special_merits.max(initial=0) > 0:
            return first.specials[special_merits.argmax()]
    if merits.max() in (merits[0], merits[-1]):
        return np.inf if merits[-1] == merits.max() else -np.inf
    return float(places[merits.argmax()])


def points_at(term: Term, number: NumericEncoder, values: Floats) -> Floats:
    """A number's points at these values, none of them taken as special. Shape (values, outputs)."""
    if isinstance(term, Spline):
        return np.column_stack([np.interp(values, term.knots, points) for points in term.curve.T])
    return np.outer((values - number.mean) / number.scale, term.values[0])


def shown(value: float, number: NumericEncoder) -> str:
    """A value in its column's own units. A date is in ISO form, with the time unless it is midnight."""
    if np.isnan(value):
        return "missing"
    if not number.is_date:
        return f"{value:z.12g}"
    moment = str(np.datetime64(round(value * 86_400_000), "ms")).replace("T", " ")
    return moment.removesuffix(".000").removesuffix(" 00:00:00")


def _level(name: str, category: CategoricalEncoder, code: int) -> str:
    if code == category.blank_code:
        return f"{name} is missing"
    if code >= len(category.levels):
        return f"{name} has an uncommon value"
    return f"{name} is {' or '.join(text for own, text in level_texts(category) if own == code)}"


def level_texts(category: CategoricalEncoder) -> list[tuple[int, str]]:
    """Each level's code, which pooled levels share, and its usual spelling."""
    texts = zip(category.levels, category.texts or category.levels, strict=True)
    return [(category.codes[key], text) for key, text in texts if key]
