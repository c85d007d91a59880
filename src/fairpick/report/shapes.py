"""A scorecard's terms as shape functions, ready to be drawn small."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairpick.formatting import number, rounded
from fairpick.models.export.explanation import BASE, BOUNDS, ESTIMATOR, Explainer
from fairpick.models.export.points_table import OTHER_OR_MISSING, date_text, points_table
from fairpick.models.fitted import Fitted
from fairpick.models.scorecard import Spline

_MOST_SHAPES, _MOST_BARS = 12, 6
_RARITY = re.compile(r" \(rarity [\d.]+\)$")  # of a word: needed to compute with, but not to read


@dataclass(frozen=True)
class Shape:
    """One column's ``points``: at ``knots`` whose first and last are the ``values``, or else for each of those."""

    column: str
    values: list[str]
    points: list[float]
    knots: list[float]
    hidden: int = 0  # values between the highest and the lowest that are not listed


@dataclass(frozen=True)
class Shapes:
    """The strongest columns' shapes.

    Attributes
    ----------
    towards : str or None
        The class that higher points favour.
    others, pairs : list of str
        The further columns with points, and the pairs of columns that give points together.
    is_adjustment : bool
        Whether the points are only what a target adds to an estimator's score.
    """

    shapes: list[Shape]
    towards: str | None
    others: list[str]
    pairs: list[str]
    is_adjustment: bool

    @property
    def reach(self) -> float:
        """The scale that all the plots share."""
        return max((abs(points) for shape in self.shapes for points in shape.points), default=0) or 1

    def text(self, points: float) -> str:
        return "+" * (points > 0) + number(points, None, digits=3, scale=self.reach)


def find_shapes(fitted: Fitted) -> Shapes:
    """The points of the good outcome or, without one, of the last class."""
    explainer, task = Explainer(fitted), fitted.task
    table, card, outputs = points_table(explainer), explainer.scored.scorecard, explainer.outputs
    towards = None if task.regression else task.classes[task.featured]
    output, sign = (outputs.index(towards), 1) if towards in outputs else (0, -1)
    lines = len(table) // len(outputs)
    pairs = [pair.name for pair in card.pairs if pair.values.any()]
    table = table.slice(output * lines, lines).filter(~pl.col("column").is_in([BASE, BOUNDS, ESTIMATOR, *pairs]))
    splines = {term.name: term for term in card.terms if isinstance(term, Spline)}
    encodings = {encoding.name: encoding for encoding in fitted.encoder.encodings}

    def shape(name: str) -> Shape:
        if name in splines and not getattr(encodings[name], "is_flag", False):
            knots, is_date = splines[name].knots, getattr(encodings[name], "is_date", False)
            ends = [date_text(round(end)) if is_date else rounded(end, 4) for end in knots[[0, -1]]]
            points = sign * explainer.oriented(splines[name].values)[:, output]
            return Shape(name, ends, points.tolist(), knots.tolist())
        own = table.filter(column=name).select("value", sign * pl.col("points").alias("points")).drop_nulls()
        rows = sorted((row for row in own.rows() if row[1] or row[0] != OTHER_OR_MISSING), key=lambda row: -row[1])
        hidden = max(len(rows) - _MOST_BARS, 0)
        del rows[_MOST_BARS // 2 : _MOST_BARS // 2 + hidden]
        return Shape(name, [_RARITY.sub("", value) for value, _ in rows], [points for _, points in rows], [], hidden)

    names = table["column"].unique(maintain_order=True).to_list()
    shapes = [found for name in names[:_MOST_SHAPES] if np.any((found := shape(name)).points)]
    others = [name for name in names if name not in {each.column for each in shapes}]
    return Shapes(shapes, None if towards is None else str(towards), others, pairs, explainer.scored.base is not None)
