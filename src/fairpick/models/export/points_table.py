"""A scorecard as a table for people: the points for each value of each column, in the column's own units."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.encoding.columns import CategoricalEncoder, Matrix, NumericEncoder, TfidfEncoder
from fairpick.data.encoding.transformer import Transformed
from fairpick.models.export.explanation import BASE, BOUNDS, ESTIMATOR, NEGLIGIBLE, Explainer
from fairpick.models.export.reasons import level_texts, points_at, shown
from fairpick.models.export.units import Scaling, Units, decision_rule
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import WITHHELD, Pair, Spline, Table, Term

THRESHOLD, EVERY_ROW = "(threshold)", "(every row)"
MISSING, OTHER, OTHER_OR_MISSING = "(missing)", "(any other)", "(any other, or missing)"
_BETWEEN = " | "  # the levels of one line, which often hold commas and slashes themselves
_Z = 1.96  # standard errors in half of a 95% interval
_SCHEMA = {
    **dict.fromkeys(["column", "value"], pl.String),
    **{"points": pl.Float64, "share": pl.Float64, "labels": pl.Int64, "low": pl.Float64, "high": pl.Float64},
}


@dataclass(frozen=True)
class Line:
    """A value as text, and its points for each output. ``rows`` are those of the term's values that it stands for."""

    value: str
    points: Floats
    rows: Sequence[int] = ()
    share: float | None = None
    labels: int | None = None
    error: Floats | float = np.nan


def points_table(explainer: Explainer, scaling: Scaling | None = None) -> pl.DataFrame:
    """The base points, then the columns whose points range most. Many classes have such a table each."""
    sections, outputs = _sections(explainer, Units.of(explainer, scaling)), explainer.outputs
    records = [
        (name, line.value, line.points[i], line.share, line.labels, low[i], high[i])
        for i in range(len(outputs))
        for name, lines in sections
        for line in lines
        for low, high in [(line.points - _Z * line.error, line.points + _Z * line.error)]
    ]
    table = pl.DataFrame(records, _SCHEMA, orient="row").with_columns((pl.selectors.float() + 0.0).fill_nan(None))
    if len(outputs) == 1:
        return table
    classes = explainer.fitted.task.column(outputs, "class")
    return table.insert_column(3, classes.gather(np.arange(len(outputs)).repeat(len(table) // len(outputs))))


def _sections(explainer: Explainer, units: Units) -> list[tuple[str, list[Line]]]:
    fitted, card, ones = explainer.fitted, explainer.card, np.ones(len(explainer.outputs))
    rule = decision_rule(explainer, units)
    sections = [(BASE, [Line(units.meaning or rule, units.threshold + units.factor * card.intercept)])]
    if units.meaning:
        sections.append((THRESHOLD, [Line(rule, units.threshold * ones)]))
    if explainer.linear is None and explainer.has_remainder:
        unit = f"per unit of its {'log odds' if fitted.task.classes else 'output'}"
        sections.append((ESTIMATOR, [Line(unit, units.factor * explainer.scored.gain * ones)]))
    elif explainer.has_remainder:
        sections.append((ESTIMATOR, [Line("what it adds to these lines: explain gives each row's", np.nan * ones)]))
    columns = [(name, _column_lines(explainer, name, units.factor)) for name in explainer.columns]
    sections += sorted((each for each in columns if each[1]), key=lambda section: -_reach(section[1]))
    sections += [(pair.name, _pair_lines(explainer, pair, units.factor)) for pair in card.pairs]
    if explainer.group_points is not None and fitted.grouping is not None:
        names = [*fitted.grouping.names, OTHER_OR_MISSING]
        sections.append((explainer.group_term, list(map(Line, names, units.factor * explainer.group_points))))
    if np.isfinite(bounds := getattr(explainer.scored, "bounds", np.inf)).any():
        low, high = (f"{bound:.6g}" for bound in np.asarray(bounds))
        sections.append((BOUNDS, [Line(f"the total is kept between {low} and {high}", 0 * ones)]))
    return sections


def _reach(lines: list[Line]) -> float:
    return float(np.nan_to_num(np.ptp([line.points for line in lines], axis=0), nan=np.inf).max())


def _column_lines(explainer: Explainer, name: str, factor: float) -> list[Line]:
    terms, encoding = explainer.columns[name], explainer.encodings[name]
    lines = [line for term in terms for line in _lines(replace(term, values=factor * term.values), encoding)]
    if len(terms) > 1:  # the curve has the line for a blank, to which the straight line adds nothing
        lines[-2:] = [replace(lines[-2], value=f"plus, {lines[-2].value}")]
    # Beside a user's estimator, the evidence is that of the adjustment alone.
    if explainer.scored.base is None and (evidence := explainer.scored.scorecard.evidence.get(name)):
        errors = np.abs(factor * explainer.oriented(evidence.errors))
        lines = [_with_evidence(line, evidence, errors) for line in lines]
    return lines + _offset_lines(factor * explainer.offset(name))


def _with_evidence(line: Line, evidence: Any, errors: Floats) -> Line:
    if not (rows := list(line.rows)):
        return line
    share, counts = float(evidence.shares[rows].sum()), evidence.labels[rows]
    labels = None if WITHHELD in counts else int(counts.sum())
    error = errors[rows].max(axis=0)  # 0 for a value that the pool lacks, whose points are not estimated
    return replace(line, share=share, labels=labels, error=np.where(error > 0, error, np.nan))


def _pair_lines(explainer: Explainer, pair: Pair, factor: float) -> list[Line]:
    sides = ((pair.first, factor * pair.values), (pair.second, np.ones_like(pair.values)))
    lines = [
        replace(line, value=f"factor for {term.name}: {line.value}")
        for term, weight in sides
        for line in _lines(replace(term, values=term.values * weight), explainer.encodings[term.name])
    ]
    return lines + _offset_lines(factor * explainer.offset(pair.name))


def _offset_lines(points: Floats) -> list[Line]:
    return [Line(EVERY_ROW, points)] if np.abs(points).max() > NEGLIGIBLE else []


def _lines(term: Term, encoding: Any) -> list[Line]:
    if isinstance(term, Spline):
        return _knot_lines(term, encoding)
    if isinstance(term, Table):
        return _level_lines(term, encoding)
    nothing = np.zeros(term.values.shape[1])
    if isinstance(encoding, NumericEncoder):
        step = f"{'per day after' if encoding.is_date else 'per unit above'} {shown(encoding.mean, encoding)}"
        return [Line(step, term.values[0] / encoding.scale), Line(MISSING, nothing)]
    if isinstance(encoding, TfidfEncoder):
        words = (f"{word} (rarity {idf:.5g})" for word, idf in zip(encoding.terms, encoding.idf, strict=True))
        return [
            *_highest_first(map(Line, words, encoding.length * term.values)),
            Line("(none of these words)", nothing),
        ]
    if isinstance(encoding, Matrix | Transformed):
        factors = encoding.factors[:, None] if isinstance(encoding, Matrix) else 1
        return _highest_first(map(Line, (f"per unit of {name}" for name in encoding.features), factors * term.values))
    return [Line(f"an embedding of {len(term.values):,} numbers: explain gives each row's points", nothing + np.nan)]


def _knot_lines(spline: Spline, number: NumericEncoder) -> list[Line]:
    texts = [shown(knot, number) for knot in spline.knots]
    if not number.is_flag:
        for end, sign, words in ((0, -1, ("less", "earlier")), (-1, 1, ("more", "later"))):
            beyond = [shown(value, number) for value in spline.specials if sign * (value - spline.knots[end]) >= 0]
            texts[end] += f" or {words[number.is_date]}" + (f", except {' and '.join(beyond)}" if beyond else "")
    texts += [MISSING if np.isnan(value) else f"exactly {shown(value, number)}" for value in spline.specials]
    lines = [Line(text, spline.values[row], [row]) for row, text in enumerate(texts)]
    if MISSING not in texts:
        lines.append(Line(MISSING, points_at(spline, number, np.array([spline.mean]))[0]))
    places = [*spline.knots, *spline.specials, np.nan][: len(lines)]
    return [lines[i] for i in np.argsort(places, kind="stable")]


def _level_lines(table: Table, category: CategoricalEncoder) -> list[Line]:
    """Levels that share their points are one line, which names them all."""
    line_of = list(table.lines or range(len(table.values)))
    other, blank = category.unknown_code, category.blank_code
    if (table.values[other] == table.values[blank]).all():
        line_of = [line_of[other] if line == line_of[blank] else line for line in line_of]
    named = level_texts(category) + [(len(category.levels), text) for text in category.rare]
    named += [(other, OTHER_OR_MISSING)] if line_of[other] == line_of[blank] else [(other, OTHER), (blank, MISSING)]
    names, rows = defaultdict(list), defaultdict(list)
    for code, text in named:
        names[line_of[code]].append(text)
    for code, line in enumerate(line_of):
        rows[line].append(code)
    last = list(dict.fromkeys([line_of[other], line_of[blank]]))
    lines = {line: Line(_BETWEEN.join(names[line]), table.values[rows[line][0]], rows[line]) for line in sorted(names)}
    rest = [lines.pop(line) for line in last]
    return [*(lines.values() if table.is_ordered else _highest_first(lines.values())), *rest]


def _highest_first(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: -line.points[0])
