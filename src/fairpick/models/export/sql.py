"""A scorecard as one SELECT, in steps: read the cells, give points, add them up, and decide.

It has no joins, which would reorder the rows.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.cells import as_keys
from fairpick.data.encoding.columns import TRUTH, CategoricalEncoder, NumericEncoder
from fairpick.data.groups import Grouping
from fairpick.errors import FairpickError, notify
from fairpick.formatting import quoted
from fairpick.models.export.explanation import NEGLIGIBLE, Explainer
from fairpick.models.export.reasons import LevelWording, NumberWording, Wording, points_at
from fairpick.models.export.sql_cells import REMEDY, UNREAD, Cells, case, double, identifier, literal, real
from fairpick.models.export.sql_dialects import TESTED, Dialect
from fairpick.models.export.units import Scaling, Units, decision_rule
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Spline, Table, Term

_REASONS = 4  # more are "not likely to be helpful", says the commentary to Regulation B, 12 CFR 1002.9(b)(2)
_MOST_RANKED = 60  # reasons: SQL ranks them by comparing every two, so the query grows with their square
_MOST_ADDENDS = 50  # in one run: SQLite limits the depth of an expression to 1,000

Step = dict[str, str]  # the columns that a step adds, by name


def scorecard_sql(explainer: Explainer, scaling: Scaling | None = None, dialect: str | None = None) -> str:
    _check(explainer)
    units, cells = Units.of(explainer, scaling), Cells(own := Dialect.named(dialect))
    steps, results = _Query(explainer, units, cells).build()
    steps[:0] = [{name: text for text, name in helpers.items()} for helpers in (cells.texts, cells.values)]
    steps = [step for step in steps if step]
    taken = set() if own.engine.renames else {name.lower() for name in explainer.fitted.encoder.columns}
    results = {f"fairpick_{name}" if name.lower() in taken else name: text for name, text in results.items()}

    def select(columns: Step, source: int, is_last: bool = False) -> str:
        added = [f"{text} AS {identifier(name) if is_last else name}" for name, text in columns.items()]
        helpers = ", ".join(name for step in steps for name in step)
        rest = f'"rows".*{f" EXCEPT ({helpers})" * (is_last and own.engine.can_drop)}'
        table = f'fairpick_step_{source} AS "rows"' if source else '"rows"'
        return "SELECT\n    " + ",\n    ".join([*added, rest] if is_last else [rest, *added]) + f"\n  FROM {table}"

    tables = (f"fairpick_step_{i + 1} AS (\n  {select(step, i)}{own.engine.barrier}\n)" for i, step in enumerate(steps))
    last = select(results, len(steps), is_last=True)
    query = f"WITH {', '.join(tables)}\n" + (f"SELECT * FROM ({last}) AS decided" if own.engine.renames else last)
    reads_dates = any(getattr(explainer.encodings.get(name), "is_date", False) for name in cells.types)
    return f"{_head(explainer, units, cells, results)}{own.translate(query, reads_dates)}\n"


def _check(explainer: Explainer) -> None:
    if explainer.has_remainder:
        raise FairpickError(f"SQL cannot hold this model, since a part of it is an estimator, not points. {REMEDY}")
    for name in explainer.columns:
        if not isinstance(encoding := explainer.encodings[name], NumericEncoder | CategoricalEncoder):
            raise FairpickError(
                f"SQL holds only numbers, dates and categories, and the model reads {name!r} as "
                f"{encoding.describe()}. {REMEDY}"
            )
    read = {*explainer.columns, *(grouping.columns if (grouping := explainer.fitted.grouping) else ())}
    counts = Counter(name.encode().lower() for name in read)
    if alike := sorted(name for name in read if counts[name.encode().lower()] > 1):
        raise FairpickError(f"SQL cannot tell the columns {quoted(alike)} apart. {REMEDY}")


def _head(explainer: Explainer, units: Units, cells: Cells, results: Step) -> str:
    """What the query needs and gives, as a comment. What the user must act on is a notice too."""
    name, notations, notices = cells.dialect.name, explainer.fitted.encoder.notations, []
    if formatted := [column for column in cells.checked if notations.get(column, "") not in ("", ".")]:
        notices.append(
            f"Convert {quoted(formatted)} first: the query reads typed numbers and dates, and the pool had another "
            "form. Drop currency signs, and give a percentage as a fraction and a duration in days."
        )
    if name not in TESTED:
        notices.append(
            f"The {name} dialect is only parsed, never run, in fairpick's tests. Compare with predict, in UTC."
        )
    if explainer.fitted.task.good is not None and len(explainer.reasons) > _MOST_RANKED:
        notices.append(
            f"The query gives no reasons, since it can rank only {_MOST_RANKED}. Group columns with --reason."
        )
    for notice in notices:
        notify(notice)
    shadowed = [column for column in explainer.fitted.encoder.columns if column.lower() in results]
    lines = [
        f'A fairpick scorecard, in {name} SQL. It reads these columns of the table or view "rows":',
        *(f"  {column!r}: {kind}" for column, kind in cells.types.items()),
        "A blank is NULL, and a timestamp without a zone is in UTC. A number or a date that cannot be read gives no",
        "decision: either the query fails, or the prediction is NULL and fairpick_unread names the column.",
        f"It adds {', '.join(map(repr, results))}.",
        *(f"{text[0].upper()}{text[1:]}." for text in (units.meaning, decision_rule(explainer, units)) if text),
        *(f"The table's own column {column!r} follows the result of that name." for column in shadowed),
        *notices,
        "Some quoted text holds tabs and line breaks: keep them.",
    ]
    return "".join(f"-- {line}\n" for line in lines)


@dataclass(frozen=True)
class _Query:
    explainer: Explainer
    units: Units
    cells: Cells

    def build(self) -> tuple[list[Step], Step]:
        """The steps that follow the reading of the cells, and the results."""
        explainer, task = self.explainer, self.explainer.fitted.task
        has_reasons = task.good is not None and 0 < len(explainer.reasons) <= _MOST_RANKED
        points = [
            [self._points(names, i) for names in explainer.reasons.values()] for i in range(len(explainer.outputs))
        ]
        first: Step = {}
        if has_reasons:
            output = int(explainer.explained(np.zeros((1, len(points))))[0])
            first = {f"fairpick_points_{i}": text for i, text in enumerate(points[output], 1)}
            points[output] = list(first)
            first |= {f"fairpick_words_{i}": self._words(each) for i, each in enumerate(explainer.wordings, 1)}
        unread = ((f"{value} = {UNREAD}", literal(name)) for name, value in self.cells.checked.items())
        first["fairpick_unread"] = case(unread, "CAST(NULL AS VARCHAR)")
        bases = self.units.threshold + self.units.factor * explainer.card.intercept
        totals = {
            f"fairpick_total_{i}": case([("fairpick_unread IS NULL", _sum([double(real(base)), *own]))])
            for i, (base, own) in enumerate(zip(bases, points, strict=True), 1)
        }
        results, tests = self._decision(list(totals))
        if has_reasons:
            is_adverse = case((test, str(int(code != task.good))) for code, test in enumerate(tests))
            ranks, reasons = self._reasons(points[output], f"{is_adverse} = 1")
            totals, results = totals | ranks, results | reasons
        return [first, totals], results

    def _decision(self, totals: list[str]) -> tuple[Step, list[str]]:
        """The prediction and the scores; and a test for each class, of which the first that holds decides."""
        task, total = self.explainer.fitted.task, totals[0]
        if task.regression:
            ends = zip("<>", getattr(self.explainer.scored, "bounds", ()), strict=True)
            cuts = [(f"{total} {sign} {real(end)}", real(end)) for sign, end in ends if math.isfinite(end)]
            return {"prediction": case(cuts, total), "score": total}, []
        scores = {"score": total}
        if len(totals) == 1:
            tests = [
                f"{total} {sign} {real(self.units.threshold)}"
                for sign in (("<=", ">") if self.units.above else (">=", "<"))
            ]
        else:
            by_code = [totals[place] for place in task.sorted_places]
            tests = [" AND ".join(f"{own} >= {other}" for other in by_code if other != own) for own in by_code]
            scores = {"score": case(zip(tests, by_code, strict=True)) if task.good is None else by_code[task.good]}
            scores |= {f"score_{name}": own for name, own in zip(self.explainer.outputs, totals, strict=True)}
        labels = map(literal, task.column(task.classes, ""))
        return {"prediction": case(zip(tests, labels, strict=True)), **scores}, tests

    def _reasons(self, points: list[str], is_adverse: str) -> tuple[Step, Step]:
        """The rank of each reason, and the sentences of the first few, as ``Explainer.adverse_reasons`` gives them."""
        factor = self.units.factor * self.explainer.against
        worse, ranks, reasons = ">" if factor > 0 else "<", {}, {}
        unavoidable = factor * self.explainer.unavoidable
        points = [own + f" + {real(-part)}" * bool(part) for own, part in zip(points, unavoidable, strict=True)]
        for i, own in enumerate(points):
            before = (f"{other} {worse}{'=' * (j < i)} {own}" for j, other in enumerate(points) if j != i)
            ranks[f"fairpick_rank_{i + 1}"] = _sum(["1", *(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in before)])
        for place in range(1, _REASONS + 1):
            cases = (
                (
                    f"{rank} = {place}" + f" AND {own} {worse} {real(factor * NEGLIGIBLE)}" * (place > 1),
                    f"fairpick_words_{i}",
                )
                for i, (rank, own) in enumerate(zip(ranks, points, strict=True), 1)
            )
            reasons[f"reason_{place}"] = case([(is_adverse, case(cases))])
        return ranks, reasons

    def _points(self, names: Sequence[str], output: int) -> str:
        """The points of these columns. Each has half of the points of its pairs."""
        explainer, factor, addends = self.explainer, self.units.factor, []
        for name in names:
            if name == explainer.group_term and explainer.group_points is not None and explainer.fitted.grouping:
                addends.append(self._group(explainer.fitted.grouping, factor * explainer.group_points[:, output]))
                continue
            addends += [self._term(term, factor, output) for term in explainer.columns[name]]
            offset = explainer.offset(name)[output]
            for pair in explainer.card.pairs:
                if name in (pair.first.name, pair.second.name):
                    weight = factor * pair.values[0, output] / 2
                    addends.append(f"{self._term(pair.first, weight, 0)} * {self._term(pair.second, 1, 0)}")
                    offset += explainer.offset(pair.name)[output] / 2
            addends += [real(factor * offset)] * bool(offset)
        return _sum(addends)

    def _term(self, term: Term, factor: float, output: int) -> str:
        points, encoding = factor * term.values[:, output], self.explainer.encodings[term.name]
        if isinstance(term, Table):
            return self._by_level(encoding, list(map(real, points)))
        value = self.cells.number(encoding)
        if not isinstance(term, Spline):
            return f"COALESCE({real(points[0] / encoding.scale)} * ({value} - {real(encoding.mean)}), 0)"
        knots, curve = term.knots, points[: len(term.knots)]
        pieces = [real(curve[0])] + [
            real(level) + f" + {real(slope)} * ({value} - {real(start)})" * bool(slope)
            for start, level, slope in zip(knots, curve, np.diff(curve) / np.diff(knots), strict=False)
        ]
        cases = _special_cases(term, value, list(map(real, points[len(knots) :])))
        cases.setdefault(f"{value} IS NULL", real(factor * points_at(term, encoding, np.array([term.mean]))[0, output]))
        return case(
            [*cases.items(), *zip((f"{value} < {real(k)}" for k in knots), pieces, strict=True)], real(curve[-1])
        )

    def _by_level(self, category: CategoricalEncoder, by_code: list[str]) -> str:
        results = {key: by_code[code] for key, code in category.codes.items()}
        return self.cells.level(category.name, results, by_code[category.unknown_code], category.spellings)

    def _words(self, wording: Wording) -> str:
        texts = list(map(literal, wording.texts))
        if isinstance(wording, LevelWording):
            return self._by_level(self.explainer.encodings[wording.table.name], texts)
        if not isinstance(wording, NumberWording):
            return texts[0]
        value, (low, high, missing, *specials) = self.cells.number(wording.number), texts
        cases = _special_cases(wording.term, value, specials) | {f"{value} IS NULL": missing}
        if math.isfinite(wording.best):
            cases[f"{value} < {real(wording.best)}"] = low
        return case(cases.items(), low if wording.best == math.inf else high)

    def _group(self, grouping: Grouping, points: Floats) -> str:
        """Each column's value gets a code, and the codes are the digits of the group's number."""
        digits, numbers, radix = [], np.zeros(len(grouping), np.int64), 1
        for i, name in enumerate(grouping.columns):
            values = list(dict.fromkeys(group[i] for group in grouping.groups))
            if cuts := grouping.bands.get(name):
                alone = Grouping((name,), tuple((value,) for value in values), {name: cuts})
                *codes, top = map(
                    str, alone.codes(pl.DataFrame({name: [None, np.nextafter(cuts[0], -np.inf), *cuts]})) + 1
                )
                value = self.cells.number(NumericEncoder(name, notation=self.explainer.fitted.numeric[name]))
                tests = [f"{value} IS NULL", *(f"{value} < {real(cut)}" for cut in cuts)]
                digit = case(zip(tests, codes, strict=True), top)
            else:
                by_key = {key: str(code) for code, key in enumerate(as_keys(pl.Series(values)), 1)}
                merges = grouping.merges.get(name, {})
                into = as_keys(pl.Series(list(merges.values()), dtype=pl.String))
                merged = {key: by_key.get(other, "0") for key, other in zip(merges, into, strict=True)}
                # A database may hold yes and no as truth values, or those as bits.
                truths = {word: by_key[key] for words in TRUTH for key in by_key if key in words for word in words}
                digit = self.cells.level(
                    name, (truths if len(by_key.keys() - {""}) == 2 else {}) | by_key | merged, "0", values
                )
            digits.append(f"{real(radix)} * {digit}")
            numbers += [radix * (values.index(group[i]) + 1) for group in grouping.groups]
            radix *= len(values) + 1
        cases = zip(map(str, numbers), map(real, points[:-1]), strict=True)
        return case(cases, real(points[-1]), of=f"({_sum(digits)})")


def _special_cases(term: Any, value: str, results: list[str]) -> dict[str, str]:
    """The model compares standardised values in float32, so a special value is a very narrow range."""
    cases = {}
    for special, result in zip(getattr(term, "specials", ()), results, strict=True):
        if math.isnan(special):
            cases[f"{value} IS NULL"] = result
            continue
        encoded = np.float32((special - term.mean) / term.scale)
        neighbours = np.nextafter(encoded, np.array([-np.inf, np.inf], np.float32)).astype(np.float64)
        low, high = (neighbours + float(encoded)) / 2 * term.scale + term.mean
        cases[f"{value} BETWEEN {real(min(low, special))} AND {real(max(high, special))}"] = result
    return cases


def _sum(addends: list[str]) -> str:
    if len(addends) <= _MOST_ADDENDS:
        return "\n      + ".join(addends)
    return _sum([f"({_sum(addends[i : i + _MOST_ADDENDS])})" for i in range(0, len(addends), _MOST_ADDENDS)])
