"""A scorecard as a table for people: the points for each value of each column, in the column's own units."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.encoding.columns import CategoricalEncoder, Matrix, NumericEncoder, TfidfEncoder
from fairpick.data.encoding.transformer import Transformed
from fairpick.models.export.explanation import BASE, BOUNDS, ESTIMATOR, Explainer
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Pair, Spline, Table, Term

Lines = list[tuple[str, Floats]]  # a value as text, and its points for each output

MISSING, OTHER, OTHER_OR_MISSING = "(missing)", "(any other)", "(any other, or missing)"


def points_table(explainer: Explainer) -> pl.DataFrame:
    """The base points, then the columns whose points range most. Many classes have such a table each."""
    fitted, scored, outputs = explainer.fitted, explainer.scored, explainer.outputs
    card, ones = scored.scorecard, np.ones(len(outputs))
    encodings = {encoding.name: encoding for encoding in fitted.encoder.encodings}

    def lines(term: Term) -> Lines:
        return _lines(replace(term, values=explainer.oriented(term.values)), encodings[term.name])

    def factors(pair: Pair) -> Lines:
        first = lines(replace(pair.first, values=pair.first.values * pair.values))
        second = _lines(replace(pair.second, values=pair.second.values * ones), encodings[pair.second.name])
        both = ((pair.first.name, first), (pair.second.name, second))
        return [(f"factor for {name}: {value}", points) for name, part in both for value, points in part]

    sections = [(BASE, [(_rule(explainer), explainer.oriented(card.intercept))])]
    if scored.base is not None:
        sections.append(
            (ESTIMATOR, [(f"per unit of its {'log odds' if fitted.task.classes else 'output'}", scored.gain * ones)])
        )
    terms = [(term.name, lines(term)) for term in card.terms if term.values.any()]
    sections += sorted(terms, key=lambda section: -_reach(section[1]))
    sections += [(pair.name, factors(pair)) for pair in card.pairs if pair.values.any()]
    if scored.group_points is not None and fitted.grouping is not None:
        points = explainer.oriented(scored.group_points)
        sections.append(
            (explainer.group_term, list(zip([*fitted.grouping.names, OTHER_OR_MISSING], points, strict=True)))
        )
    if np.isfinite(bounds := getattr(scored, "bounds", np.inf)).any():
        low, high = (f"{bound:.6g}" for bound in np.asarray(bounds))
        sections.append((BOUNDS, [(f"the total is kept between {low} and {high}", 0 * ones)]))

    names, values, rows = zip(*((name, *line) for name, part in sections for line in part), strict=True)
    tables = [
        pl.DataFrame({"column": names, "value": values, "points": pl.Series(own + 0.0, nan_to_null=True)})
        for own in np.array(rows).T
    ]
    if len(outputs) == 1:
        return tables[0]
    return pl.concat(tables).with_columns(
        fitted.task.column(outputs, "class").gather(np.arange(len(outputs)).repeat(len(names)))
    )


def missing_points(spline: Spline) -> Floats:
    """A missing number counts as the pool's mean."""
    return np.array([np.interp(spline.mean, spline.knots, values) for values in spline.values.T])


def date_text(days: float) -> str:
    """Days since 1970 as an ISO date, with the time unless it is midnight."""
    moment = str(np.datetime64(round(days * 86_400_000), "ms")).replace("T", " ")
    return moment.removesuffix(".000").removesuffix(" 00:00:00")


def _rule(explainer: Explainer) -> str:
    if explainer.fitted.task.regression:
        return "the total is the prediction"
    if len(explainer.outputs) > 1:
        return "the class with the highest total is predicted"
    task = explainer.fitted.task
    low, high = (f"'{task.classes[code]}'{' (the good outcome)' * int(code == task.good)}" for code in explainer.order)
    return f"a total above 0 predicts {high}, and one below {low}"


def _reach(lines: Lines) -> float:
    return float(np.nan_to_num(np.ptp([points for _, points in lines], axis=0), nan=np.inf).max())


def _lines(term: Term, encoding: Any) -> Lines:
    if isinstance(term, Spline):
        return _knot_lines(term, encoding)
    if isinstance(term, Table):
        return _level_lines(term, encoding)
    nothing = np.zeros(term.values.shape[1])
    if isinstance(encoding, NumericEncoder):
        step = "per day after" if encoding.is_date else "per unit above"
        return [(f"{step} {_shown(encoding.mean, encoding)}", term.values[0] / encoding.scale), (MISSING, nothing)]
    if isinstance(encoding, TfidfEncoder):
        words = (f"{word} (rarity {idf:.5g})" for word, idf in zip(encoding.terms, encoding.idf, strict=True))
        return [*_highest_first(words, encoding.length * term.values), ("(none of these words)", nothing)]
    if isinstance(encoding, Matrix | Transformed):
        factors = encoding.factors[:, None] if isinstance(encoding, Matrix) else 1
        return _highest_first((f"per unit of {feature}" for feature in encoding.features), factors * term.values)
    return [(f"an embedding of {len(term.values):,} numbers: explain gives each row's points", nothing + np.nan)]


def _knot_lines(spline: Spline, number: NumericEncoder) -> Lines:
    texts = [_shown(knot, number) for knot in spline.knots]
    if not number.is_flag:
        texts[0] += " or earlier" if number.is_date else " or less"
        texts[-1] += " or later" if number.is_date else " or more"
    is_straight = np.isclose(spline.slopes[:-1], spline.slopes[1:], rtol=1e-9, atol=0).all(axis=1)
    is_bend = np.pad(~is_straight, 1, constant_values=True)
    lines = [(text, points) for text, points, kept in zip(texts, spline.values, is_bend, strict=True) if kept]
    return [*lines, (MISSING, missing_points(spline))]


def _level_lines(table: Table, category: CategoricalEncoder) -> Lines:
    levels = {text: code for code, text in enumerate(category.texts or category.levels) if text}
    levels |= dict.fromkeys(category.rare, len(category.levels))
    other, missing = table.values[[category.unknown_code, category.blank_code]]
    rest = [(OTHER_OR_MISSING, other)] if (other == missing).all() else [(OTHER, other), (MISSING, missing)]
    return [*_highest_first(levels, table.values[list(levels.values())]), *rest]


def _highest_first(texts: Iterable[str], values: Floats) -> Lines:
    return sorted(zip(texts, values, strict=True), key=lambda line: -line[1][0])


def _shown(value: float, number: NumericEncoder) -> str:
    return date_text(value) if number.is_date else f"{value:z.12g}"
