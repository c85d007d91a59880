"""The report's scorecard: every line of the exported table, and each number's curve, ready to be drawn."""

import math
from dataclasses import dataclass

import polars as pl

from fairpick.formatting import UNDEFINED, number
from fairpick.models.export.explanation import BASE, BOUNDS, Explainer
from fairpick.models.export.points_table import points_table
from fairpick.models.export.units import Units, decision_rule
from fairpick.models.fitted import Fitted
from fairpick.models.scorecard import Spline

_DIGITS = 3  # of the largest points, so that a sum by hand is off by about a thousandth of them a column


@dataclass(frozen=True)
class Line:
    """A line of ``Model.scorecard``. What is not known is None."""

    value: str
    points: float | None
    share: float | None
    labels: int | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Shape:
    """One term's lines. Of a number, those from the ``start`` on are its points at ``knots``."""

    column: str
    lines: list[Line]
    knots: list[float]
    start: int
    kind: str  # "curve", "pair", "words", "rates" (points for each unit) or "lines"

    @property
    def has_evidence(self) -> bool:
        return any(line.share is not None for line in self.lines)


@dataclass(frozen=True)
class Card:
    """The points for one output. ``towards`` is the class that they speak for, and None for a number."""

    towards: str | None
    base: float
    shapes: list[Shape]


@dataclass(frozen=True)
class Shapes:
    """A whole scorecard, with the signs of the exported file.

    Attributes
    ----------
    cards : list of Card
        One, or with more than two classes one for each.
    rule : str
        How totals become predictions.
    is_adjustment : bool
        Whether the points are only what a target adds to an estimator's score.
    instability : float or None
        The expected share of decisions that another sample of labels would change.
    """

    cards: list[Card]
    rule: str
    is_adjustment: bool
    instability: float | None

    @property
    def kinds(self) -> set[str]:
        return {shape.kind for shape in self.cards[0].shapes}

    def axis(self) -> tuple[float, float]:
        """The scale that all the plots share."""
        drawn = (shape for card in self.cards for shape in card.shapes if shape.kind in ("curve", "lines"))
        reach = max((abs(line.points) for shape in drawn for line in shape.lines if line.points), default=1)
        return -reach, reach

    @staticmethod
    def text(points: float | None, scale: float | None) -> str:
        """Rounded as points of the size ``scale`` are. Points that get multiplied keep more digits of their own."""
        if points is None:
            return UNDEFINED
        # Log odds keep two decimals even where one line passes 10.
        digits = _DIGITS + 2 if scale is None else _DIGITS + (scale >= 10)
        text = number(points, None, digits=digits, scale=scale)
        return "+" * (points > 0 and bool(text.strip("0.,"))) + text


def find_shapes(fitted: Fitted) -> Shapes:
    explainer = Explainer(fitted)
    table, outputs = points_table(explainer), explainer.outputs
    parts = table.iter_slices(len(table) // len(outputs))
    cards = [_card(explainer, part, towards) for part, towards in zip(parts, outputs, strict=True)]
    rule = ", but ".join([decision_rule(explainer, Units.of(explainer, None)), *table.filter(column=BOUNDS)["value"]])
    instability = fitted.account.instability
    known = None if instability is None or math.isnan(instability) else instability
    return Shapes(cards, rule, not explainer.has_reasons, known)


def _card(explainer: Explainer, table: pl.DataFrame, towards: object) -> Card:
    pairs, shapes = {pair.name for pair in explainer.card.pairs}, []
    for (name,), part in table.filter(~pl.col("column").is_in([BASE, BOUNDS])).group_by("column", maintain_order=True):
        lines = [Line(*row) for row in part.select("value", "points", "share", "labels", "low", "high").iter_rows()]
        term, knots = next(iter(explainer.columns.get(name, ())), None), []
        start = 0
        if name in pairs:
            kind = "pair"
        elif part["value"].str.contains(r"^(plus, )?per (unit|day) ").any():
            kind = "rates"
        elif isinstance(term, Spline) and not explainer.encodings[name].is_flag:
            kind, knots = "curve", term.knots.tolist()
            start = sum(value < knots[0] for value in term.specials)
        else:
            kind = "words" if getattr(explainer.encodings.get(name), "idf", None) is not None else "lines"
        shapes.append(Shape(name, lines, knots, start, kind))
    return Card(None if towards is None else str(towards), table["points"][0], shapes)
