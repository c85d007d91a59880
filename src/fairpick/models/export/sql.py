"""A scorecard as one SELECT in standard SQL, which reads raw cells as the encoder does.

It has no helper columns, which standard SQL could not drop again, and no joins, which would reorder the rows.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.cells import as_keys
from fairpick.data.encoding.columns import TRUTH, CategoricalEncoder, NumericEncoder
from fairpick.data.groups import Grouping
from fairpick.data.io.numbers import MISSING_MARKS, NO_VALUE
from fairpick.errors import FairpickError
from fairpick.formatting import quoted
from fairpick.models.export.explanation import Explainer
from fairpick.models.export.points_table import date_text, missing_points
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Spline, Table, Term

HEADER = "-- A fairpick scorecard."
_ADVICE = """ It scores the table "rows".
-- A number or a date that cannot be read gives NULL. Some quoted text holds tabs and line breaks: keep them.
"""
_SPACES = "\r\t\n\xa0\u3000"
_DIGITS = "0123456789"
_NO_NUMBER = (*NO_VALUE, "-nan", "inf", "-inf", "infinity", "-infinity")
_MOST_ADDENDS = 50  # in one run: engines limit the depth of an expression
_WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_REMEDY = "Use `fairpick predict`, or export the scorecard as .csv or .xlsx."


def scorecard_sql(explainer: Explainer) -> str:
    """``prediction`` and ``score`` come first, so that the table's own columns of those names cannot shadow them."""
    _check(explainer)
    task, outputs = explainer.fitted.task, explainer.outputs
    names = [_name(f"score_{output}") for output in outputs] if len(outputs) > 1 else ["score"]
    totals = ",\n".join(f"    {_total(explainer, i)}\n    AS {name}" for i, name in enumerate(names))
    if task.regression:
        ends = zip("<>", getattr(explainer.scored, "bounds", ()), strict=True)
        cuts = [(f"score {sign} {_real(end)}", _real(end)) for sign, end in ends if math.isfinite(end)]
        chosen = f"{_case(cuts, 'score') if cuts else 'score'} AS prediction"
    else:
        labels = [_literal(label) for label in task.column(task.classes, "")]
        # Of equal scores, the class that the user listed first wins.
        scores = [names[place] for place in task.sorted_places] if len(names) > 1 else []
        tests = [" AND ".join(f"{own} >= {other}" for other in scores if other != own) for own in scores]
        tests = tests or (["score <= 0", "score > 0"] if explainer.order[1] else ["score >= 0", "score < 0"])
        chosen = f"{_case(zip(tests, labels, strict=True))} AS prediction"
        if scores:
            own = _case(zip(tests, scores, strict=True)) if task.good is None else scores[task.good]
            chosen += f",\n    {own} AS score"
    return (
        f"{HEADER}{_ADVICE}SELECT * FROM (\n  SELECT\n    {chosen},\n    scored.*\n  FROM (SELECT\n{totals},\n"
        '    "rows".*\n  FROM "rows") AS scored\n) AS decided\n'
    )


def _check(explainer: Explainer) -> None:
    fitted = explainer.fitted
    if explainer.scored.base is not None:
        raise FairpickError(f"SQL cannot hold this model, since a part of it is an estimator, not points. {_REMEDY}")
    for encoding in fitted.encoder.encodings:
        if not isinstance(encoding, NumericEncoder | CategoricalEncoder):
            raise FairpickError(
                f"SQL holds only numbers, dates and categories, and the model reads {encoding.name!r} as "
                f"{encoding.describe()}. {_REMEDY}"
            )
    read = {*explainer.scored.scorecard.columns, *(fitted.grouping.columns if fitted.grouping else ())}
    counts = Counter(name.encode().lower() for name in read)
    if alike := sorted(name for name in read if counts[name.encode().lower()] > 1):
        raise FairpickError(f"SQL cannot tell the columns {quoted(alike)} apart. {_REMEDY}")


def _total(explainer: Explainer, output: int) -> str:
    scored, grouping = explainer.scored, explainer.fitted.grouping
    card = scored.scorecard
    encodings = {encoding.name: encoding for encoding in explainer.fitted.encoder.encodings}

    def own(values: Floats) -> Floats:
        return explainer.oriented(values)[..., output]

    addends = [_real(own(card.intercept))]
    addends += [_term(term, own(term.values), encodings[term.name]) for term in card.terms if term.values.any()]
    for pair in card.pairs:
        factors = [_term(term, term.values[:, 0], encodings[term.name]) for term in (pair.first, pair.second)]
        addends.append(" * ".join([_real(own(pair.values)[0]), *factors]))
    if scored.group_points is not None and grouping is not None:
        addends.append(_group(grouping, own(scored.group_points)))
    return _sum(addends)


def _sum(addends: list[str]) -> str:
    if len(addends) <= _MOST_ADDENDS:
        return "\n    + ".join(addends)
    return _sum([f"({_sum(addends[i : i + _MOST_ADDENDS])})" for i in range(0, len(addends), _MOST_ADDENDS)])


def _term(term: Term, points: Floats, encoding: Any) -> str:
    if isinstance(term, Table):
        by_key = {key: _real(points[code]) for key, code in encoding.codes.items()}
        return _look_up(term.name, by_key, _real(points[encoding.unknown_code]), encoding.spellings)
    if not isinstance(term, Spline):
        return _piecewise(encoding, np.empty(0), np.array([[encoding.mean, 0, points[0] / encoding.scale]]), 0)
    slopes = [0, *np.diff(points) / np.diff(term.knots), 0]
    pieces = np.column_stack([np.append(term.knots[0], term.knots), np.append(points[0], points), slopes])
    missing = missing_points(Spline(term.name, 0, points[:, None], term.knots, term.mean, term.scale))[0]
    return _piecewise(encoding, term.knots, pieces, missing)


def _piecewise(number: NumericEncoder, cuts: Floats, pieces: Floats, missing: float) -> str:
    """A function of a number or a date. Each piece around the ``cuts`` is a start, its points there, and a slope."""
    text = _text(number.name)
    cases = [(_is_among(text, _NO_NUMBER), _real(missing))]
    if number.is_date:
        return _case(cases, _of_date(text, cuts, pieces))
    for bit, words in enumerate(TRUTH if number.is_flag else ()):
        start, level, slope = pieces[np.searchsorted(cuts, bit, "right")]
        cases.append((_is_among(text, words), _real(level + slope * (bit - start))))
    cases.append((f"LTRIM({text}, '{_DIGITS}.+-e') <> ''", "NULL"))  # SQLite would read any text as 0
    value = f"CAST({_column(number.name)} AS DOUBLE PRECISION)"
    *lines, last = (
        _real(level) + (f" + {_real(slope)} * ({value} - {_real(start)})" if slope else "")
        for start, level, slope in pieces
    )
    return _case([*cases, *zip((f"{value} < {_real(cut)}" for cut in cuts), lines, strict=True)], last)


def _is_among(text: str, words: Iterable[str]) -> str:
    """Not IN, for each of which DuckDB would plan a join: minutes, with hundreds of columns."""
    return f"'|{'|'.join(words)}|' LIKE '%|' || {text} || '|%'"


def _of_date(text: str, cuts: Floats, pieces: Floats) -> str:
    """Engines share no date function, so days are counted from the ISO text, in years that start in March."""
    digits = f"REPLACE(REPLACE({text}, '-', ''), 't', ' ')"

    def field(start: int, length: int) -> str:
        return f"CAST('0' || SUBSTR({digits}, {start}, {length}) AS INTEGER)"

    year = f"({field(1, 4)} - CASE WHEN {field(5, 2)} < 3 THEN 1 ELSE 0 END)"
    month = f"(153 * (({field(5, 2)} + 9) % 12) + 2)"
    days = [
        f"365.2425e0 * {year} - {year} % 4 / 4e0 + {year} % 100 / 100e0 - {year} % 400 / 400e0",
        f"({month} - {month} % 5) / 5e0 + {field(7, 2)} - 719469",
        f"{field(10, 2)} / 24e0 + {field(13, 2)} / 1440e0 + {field(16, 2)} / 86400e0",
    ]
    tests = [f"{digits} < '{date_text(cut).replace('-', '')}'" for cut in cuts]

    def by_piece(values: Floats) -> str:
        *earlier, last = map(_real, values)
        return _case(zip(tests, earlier, strict=True), last) if tests else last

    starts, levels, slopes = pieces.T
    is_date = f"{text} LIKE '____-__-__%' OR ({text} LIKE '________' AND LTRIM({text}, '{_DIGITS}') = '')"
    return _case([(is_date, f"{by_piece(levels - slopes * starts)} + {by_piece(slopes)} * ({_sum(days)})")])


def _look_up(name: str, results: Mapping[str, str], default: str, typed: Sequence[str]) -> str:
    """The result for a cell's key. SQL trims, lowers and squeezes; what else folds to a key is listed beside it."""
    text = _text(name, results)
    padded = {key.lstrip("0"): result for key, result in results.items() if _takes_any_zeros(key, results)}
    listed = {key: result for key, result in results.items() if not (key.isdecimal() and key.lstrip("0") in padded)}
    blank = listed.pop("", default)
    exact = dict.fromkeys(MISSING_MARKS if blank != default or padded else (), blank) | listed
    spelled = _spellings(list(listed), typed)
    exact |= {
        s: results[key]
        for s, key in zip(spelled, as_keys(pl.Series(spelled, dtype=pl.String)), strict=True)
        if key and key in results
    }
    stages = {
        text: exact,
        f"RTRIM({text}, '0')": {
            f"{key}.": result for key, result in listed.items() if key.removeprefix("-").isdecimal()
        },
        f"LTRIM({text}, '0')": padded,
        f"TRIM({text}, '0')": {f"{key}.": result for key, result in padded.items()},
    }
    cases = [
        _case(((_literal(s) if s.isascii() else f"LOWER({_literal(s)})", result) for s, result in found.items()), of=of)
        for of, found in stages.items()
        if found
    ]
    return f"COALESCE({', '.join(cases)}, {default})" if cases else default


def _takes_any_zeros(key: str, results: Mapping[str, str]) -> bool:
    """Whether a code is the same level with any number of leading zeros."""
    return key.isdecimal() and all(results.get(key.lstrip("0").zfill(width)) == results[key] for width in range(1, 10))


def _spellings(keys: list[str], typed: Sequence[str]) -> list[str]:
    """Other ways to write these keys, beyond ASCII: SQLite's LOWER stops there, and no engine has NFKC."""
    found = {form for key in (*keys, *typed) for form in (key, key.upper(), key.lower(), key.title(), key.capitalize())}
    found |= {form.replace("'", quote) for form in found for quote in "‘’ʼ"}
    found |= {form.replace('"', "“", 1).replace('"', "”") for form in found}
    if any(unicodedata.east_asian_width(letter) in "WF" for text in typed for letter in text):
        found |= {form.translate(_WIDE) for form in found}
    found |= {unicodedata.normalize("NFD", form) for form in found}
    lowered = {form.replace("İ", "i\u0307").encode().lower().decode() for form in found if not form.isascii()}
    return sorted(
        {" ".join(filter(None, form.translate(dict.fromkeys(map(ord, _SPACES), " ")).split(" "))) for form in lowered}
    )


def _group(grouping: Grouping, points: Floats) -> str:
    """Each column's value gets a code, and the codes are the digits of the group's number."""
    digits, numbers, radix = [], np.zeros(len(grouping), np.int64), 1
    for i, name in enumerate(grouping.columns):
        values = list(dict.fromkeys(group[i] for group in grouping.groups))
        if cuts := grouping.bands.get(name):
            alone = Grouping((name,), tuple((value,) for value in values), {name: cuts})
            codes = alone.codes(pl.DataFrame({name: [np.nextafter(cuts[0], -np.inf), *cuts]})) + 1.0
            digit = _piecewise(NumericEncoder(name), np.array(cuts), np.outer(codes, [0, 1, 0]), 0)
        else:
            by_key = {key: str(code) for code, key in enumerate(as_keys(pl.Series(values)), 1)}
            # A database may hold yes and no as truth values, or those as bits.
            truths = {word: by_key[key] for words in TRUTH for key in by_key if key in words for word in words}
            digit = _look_up(name, (truths if len(by_key) == 2 else {}) | by_key, "0", values)
        digits.append(f"{_real(radix)} * {digit}")
        numbers += [radix * (values.index(group[i]) + 1) for group in grouping.groups]
        radix *= len(values) + 1
    cases = zip(map(str, numbers), map(_real, points[:-1]), strict=True)
    return _case(cases, _real(points[-1]), of=f"({_sum(digits)})")


def _text(name: str, keys: Iterable[str] = ()) -> str:
    """A cell as trimmed text in lower case, blank if NULL, with as much more cleaning as the ``keys`` call for."""
    text, letters = f"CAST({_column(name)} AS VARCHAR)", set("".join(keys))
    swaps = [("İ", "i\u0307")] * ("\u0307" in letters)  # engines would drop the dot
    if " " in letters:
        swaps += [*((space, " ") for space in _SPACES), (" ", " \t"), ("\t ", ""), ("\t", "")]
    for old, new in swaps:
        text = f"REPLACE({text}, '{old}', '{new}')"
    spaces = f", ' {_SPACES}'" if letters and " " not in letters else ""
    return f"COALESCE(LOWER(TRIM({text}{spaces})), '')"


def _case(cases: Iterable[tuple[str, str]], otherwise: str = "", of: str = "") -> str:
    lines = [f"CASE {of}".rstrip(), *(f"WHEN {test} THEN {result}" for test, result in cases)]
    return "\n        ".join([*lines, f"ELSE {otherwise} END" if otherwise else "END"])


def _column(name: str) -> str:
    return f'"rows".{_name(name)}'  # SQLite takes a bare name that it does not know for text


def _name(name: str) -> str:
    return _quoted(name, '"')


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise FairpickError(f"SQL cannot hold the null character in {text!r}. {_REMEDY}")
    return f"{quote}{text.replace(quote, 2 * quote)}{quote}"


def _literal(value: Any) -> str:
    return _quoted(value, "'") if isinstance(value, str) else str(value).upper()


def _real(value: Any) -> str:
    """With an exponent, since without one engines take a number for an integer or a decimal."""
    text = repr(float(value) + 0.0)
    return text if "e" in text else f"{text}e0"
