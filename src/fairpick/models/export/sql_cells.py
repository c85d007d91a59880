"""Reading a table's cells in SQL as the encoder reads them, in spite of the ways in which databases differ.

Expressions are written in the SQL that SQLite, DuckDB and PostgreSQL share, and sqlglot translates them.
"""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from fairpick.data.cells import as_keys
from fairpick.data.encoding.columns import TRUTH, NumericEncoder
from fairpick.errors import FairpickError
from fairpick.io.numbers import MISSING_MARKS, NO_VALUE
from fairpick.models.export.sql_dialects import Dialect

UNREAD = "-9e99"  # the value of a cell that cannot be read, since NULL stands for a blank
REMEDY = "Use `fairpick predict`, or export the scorecard as .csv or .xlsx."
_SPACES = "\r\t\n\xa0\u3000"
_DIGITS = "0123456789"
_NO_NUMBER = "|".join(["", *NO_VALUE, "-nan", "inf", "-inf", "infinity", "-infinity", ""])
_WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}  # ASCII's full-width forms
_FLOAT32 = 2.0**-23  # the relative error of a level that a database holds as REAL


@dataclass
class Cells:
    """Hands out the name of a helper column for each column that is read, and collects their definitions.

    ``values`` may refer to ``texts``. ``types`` says what each column must hold, and ``checked`` has the helper of
    each column in which a cell can be ``UNREAD``.
    """

    dialect: Dialect
    texts: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    checked: dict[str, str] = field(default_factory=dict)

    def number(self, number: NumericEncoder) -> str:
        """A number, or a date as days since 1970 in UTC; NULL if blank."""
        if number.name not in self.checked:
            column, text = _column(number.name), self._text(number.name)
            # Not IN, for each of which DuckDB would plan a join: that takes minutes with hundreds of columns.
            cases = [(f"REPLACE('{_NO_NUMBER}', '|' || {text} || '|', '!!') LIKE '%!!%'", "NULL")]
            if number.is_date:
                kind, read = "a date or a timestamp", self._days(column, text)
            elif number.is_flag:
                words = ((literal(word), real(bit)) for bit, words in enumerate(TRUTH) for word in words)
                is_plain = self.dialect.native("is_plain", text=text)
                kind, read = "a Boolean, or 0 and 1", case(words, case([(is_plain, double(text))]), of=text)
            else:
                # Where the pool's decimal mark was a comma, the text 1.234 must not pass as a number.
                test = self.dialect.native("is_typed" if number.notation.endswith(",") else "is_number", column=column)
                kind, read = "a number", case([(test, double(column))])
            self.types[number.name] = kind
            self.checked[number.name] = _define(self.values, "value", case(cases, f"COALESCE({read}, {UNREAD})"))
        return self.checked[number.name]

    def level(self, name: str, results: Mapping[str, str], default: str, typed: Sequence[str]) -> str:
        """The result for a cell's key. ``typed`` are the spellings of the keys in the pool."""
        listed = {key: result for key, result in results.items() if key}
        blank = results.get("", default)
        padded = {key.lstrip("0"): result for key, result in listed.items() if _takes_any_zeros(key, listed)}
        listed = {key: result for key, result in listed.items() if not (key.isdecimal() and key.lstrip("0") in padded)}
        if _are_fractions(listed):  # databases spell these differently, as 1e-07 or 1.50, so they count by value
            value, levels = self.number(NumericEncoder(name)), {float(k or 0): r for k, r in (listed | padded).items()}
            tests = (f"ABS({value} - {real(level)}) <= {real(abs(level) * _FLOAT32)}" for level in levels)
            return case([(f"{value} IS NULL", blank), *zip(tests, levels.values(), strict=True)], default)
        self.types.setdefault(name, "a category: text, a whole number or a Boolean")
        text = _define(self.values, "value", self.dialect.native("exact", text=self._text(name, results)))
        exact = dict.fromkeys(MISSING_MARKS if blank != default or padded else (), blank) | listed
        exact |= {form: results[key] for form, key in _spellings([*listed, *typed]) if key and key in results}
        whole = {f"{key}.": result for key, result in listed.items() if key.removeprefix("-").isdecimal()}
        stages = {  # a whole number may have zeros in front, or after a point
            text: exact,
            f"RTRIM({text}, '0')": whole,
            f"LTRIM({text}, '0')": padded,
            f"LTRIM(RTRIM({text}, '0'), '0')": {f"{key}.": result for key, result in padded.items()},
        }
        found = [case(zip(map(literal, own), own.values(), strict=True), of=of) for of, own in stages.items() if own]
        return f"COALESCE({', '.join(found)}, {default})" if found else default

    def _text(self, name: str, keys: Iterable[str] = ()) -> str:
        """A cell as trimmed text in lower case, blank if NULL, with as much more cleaning as the ``keys`` call for."""
        letters = set("".join(keys))
        swaps = [("I", "i")] + [("İ", "i\u0307")] * bool(letters)  # each collation lowers these in its own way
        swaps += [(space, " ") for space in _SPACES] * bool(letters)
        swaps += [(" ", " \t"), ("\t ", ""), ("\t", "")] * (" " in letters)  # a run of spaces becomes one
        text = self.dialect.native("text", column=_column(name))
        for old, new in swaps:
            text = f"REPLACE({text}, '{old}', '{new}')"
        return f"COALESCE(LOWER(TRIM({text})), '')"

    def _days(self, column: str, text: str) -> str:
        """Without a date function that ignores the session's zone, days are counted from the ISO text."""
        if self.dialect.engine.seconds:
            return f"{self.dialect.native('seconds', column=column)} / 86400e0"
        dashed = f"SUBSTR({text}, 1, 4) || '-' || SUBSTR({text}, 5, 2) || '-' || SUBSTR({text}, 7)"
        iso = _define(self.texts, "text", case([(f"LENGTH({text}) = 8", dashed)], text))
        zone = f"REPLACE(LTRIM(SUBSTR({iso}, 11), ' t{_DIGITS}:.'), ':', '')"

        def part(start: int, length: int = 2, of: str = iso) -> str:
            return f"CAST('0' || SUBSTR({of}, {start}, {length}) AS INTEGER)"

        # Years start in March, so that a leap day is a year's last.
        year, month = f"({part(1, 4)} - {case([(f'{part(6)} < 3', '1')], '0')})", f"(153 * (({part(6)} + 9) % 12) + 2)"
        seconds = case([(f"SUBSTR({iso}, 17, 1) = ':'", part(18))], "0")
        east = case([(f"{zone} LIKE '-%'", "-1")], "1")
        days = (
            f"365.2425e0 * {year} - {year} % 4 * 0.25e0 + {year} % 100 * 0.01e0 - {year} % 400 * 0.0025e0"
            f" + ({month} - {month} % 5) * 0.2e0 + {part(9)} - 719469 + ({part(12)} * 3600 + {part(15)} * 60"
            f" + {seconds} - {east} * ({part(2, of=zone)} * 3600 + {part(4, of=zone)} * 60)) / 86400e0"
        )
        faults = [
            f"NOT ({iso} LIKE '____-__-__' OR {iso} LIKE '____-__-_____:__%')",
            f"LTRIM(SUBSTR({iso}, 1, 10), '-{_DIGITS}') <> ''",
            f"LTRIM({zone}, '+-{_DIGITS}') <> '' AND {zone} <> 'z'",
            f"NOT {part(6)} BETWEEN 1 AND 12",
            f"NOT {part(9)} BETWEEN 1 AND CAST(SUBSTR('312931303130313130313031', 2 * {part(6)} - 1, 2) AS INTEGER)",
        ]
        return case(((fault, "NULL") for fault in faults), days)


def _define(helpers: dict[str, str], kind: str, expression: str) -> str:
    return helpers.setdefault(expression, f"fairpick_{kind}_{len(helpers) + 1}")


def _are_fractions(keys: Iterable[str]) -> bool:
    """Whether all the keys are numbers as a column of floats gives them, and not all of them whole."""
    texts = pl.Series(list(keys), dtype=pl.String)
    values = texts.cast(pl.Float64, strict=False)
    return as_keys(values).equals(texts) and bool(values.is_finite().all() and texts.str.contains("[.e]").any())


def _takes_any_zeros(key: str, results: Mapping[str, str]) -> bool:
    """Whether a code is the same level with any number of leading zeros."""
    return key.isdecimal() and all(results.get(key.lstrip("0").zfill(width)) == results[key] for width in range(1, 10))


def _spellings(texts: list[str]) -> Iterable[tuple[str, str]]:
    """What LOWER may leave of these texts beyond ASCII, each with its key. It may stop at ASCII, and has no NFKC."""
    found = {form for text in texts for form in (text, text.upper(), text.lower(), text.title(), text.capitalize())}
    found |= {form.replace("'", quote) for form in found for quote in "‘’ʼ"}
    found |= {form.replace('"', "“", 1).replace('"', "”") for form in found}
    if any(unicodedata.east_asian_width(letter) in "WF" for text in texts for letter in text):
        found |= {form.translate(_WIDE) for form in found}
    found |= {unicodedata.normalize("NFD", form) for form in found}
    spaces = dict.fromkeys(map(ord, _SPACES), " ")
    forms = sorted(" ".join(filter(None, form.translate(spaces).split(" "))) for form in found if not form.isascii())
    for form, key in zip(forms, as_keys(pl.Series(forms, dtype=pl.String)), strict=True):
        form = form.replace("İ", "i\u0307")
        for lowered in (form.encode().lower().decode(), form.lower(), "".join(map(str.lower, form))):
            yield lowered, key


def case(cases: Iterable[tuple[str, str]], otherwise: str = "", of: str = "") -> str:
    if not (lines := [f"WHEN {test} THEN {result}" for test, result in cases]):
        return otherwise
    return "\n      ".join([f"CASE {of}".rstrip(), *lines, f"ELSE {otherwise} END" if otherwise else "END"])


def double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def _column(name: str) -> str:
    return f'"rows".{identifier(name)}'  # SQLite takes a bare name that it does not know for text


def identifier(name: str) -> str:
    return _quoted(name, '"')


def literal(value: Any) -> str:
    return _quoted(value, "'") if isinstance(value, str) else str(value).upper()


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise FairpickError(f"SQL cannot hold the null character in {text!r}. {REMEDY}")
    return f"{quote}{text.replace(quote, 2 * quote)}{quote}"


def real(value: Any) -> str:
    """With an exponent, since without one databases take a number for an integer or a decimal."""
    text = repr(float(value) + 0.0)
    return text if "e" in text else f"{text}e0"
