"""The ways in which people and programs spell numbers."""

import polars as pl

MISSING_MARKS = ("", "?", "na", "n/a", "#n/a", "nan", "null")
# Beside numbers or dates these mean "no value" too: dashes, the dot of statistics packages, spreadsheet errors.
NO_VALUE = [*MISSING_MARKS, "-", "--", "–", "—", ".", "..", "n.a.", "nat", "<na>", "\\n", "none", "missing", "unknown"]
NO_VALUE += ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]

# The kinds of number, by what they reveal about the decimal mark.
WHOLE = "whole"  # 1234, 1 234
CODE = "code"  # 0012, 12E3, or too many digits for a float: an id, unless its column has fractions
EXPONENT = "exponent"  # 1e-05, inf
POINT, POINT_WHOLE, POINT_UNSURE = "point", "point whole", "point unsure"  # 1.5; 1,234,567; 1.234
COMMA, COMMA_WHOLE, COMMA_UNSURE = "comma", "comma whole", "comma unsure"  # 1,5; 1.234.567; 1,234
POINT_KINDS, COMMA_KINDS = {POINT, POINT_WHOLE}, {COMMA, COMMA_WHOLE}
FRACTIONS, UNSURE = {EXPONENT, POINT, COMMA}, {POINT_UNSURE, COMMA_UNSURE}
KINDS = {WHOLE, CODE} | UNSURE | FRACTIONS | POINT_KINDS | COMMA_KINDS

UNIT = r"%|(?:US|R|A|C)?[$€£¥￥₹₽₩]|USD|EUR|GBP|CHF"
# A cap stands for all numbers beyond it, as 90+ and <5 do. A band, such as 50-99 or 10+ years, is no number.
CAP = r"^\s*(?:(?:[<>]=?|[≤≥])\s*([^\sA-Za-z]*[0-9])|([^\sA-Za-z]*[0-9])\s*\+)\s*$"
CAPS_ARE_NUMBERS = "has caps such as 90+ or <5 among its numbers. They are read as the number itself, 90 or 5."
_LOOKALIKES = {"−": "-", "–": "-", "’": "'", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "．": "."} | {
    chr(ord("０") + digit): str(digit) for digit in range(10)
}
_LEAD = "[1-9][0-9]{0,2}"
_POWER = "([eE][+-]?[0-9]+)?"
# Most cells are of these three kinds, and need no cleaning.
_SIMPLE = {
    WHOLE: "0|[1-9][0-9]{0,14}",
    POINT_UNSURE: rf"{_LEAD}\.[0-9]{{3}}",
    POINT: rf"([0-9]+\.[0-9]*|\.[0-9]+){_POWER}",
}
_ALL = {
    WHOLE: rf"{_SIMPLE[WHOLE]}|{_LEAD}([ '][0-9]{{3}}){{1,4}}",
    CODE: "[0-9]+([eE][0-9]+)?",
    EXPONENT: "[0-9]+[eE][+-][0-9]+|(?i:inf|infinity)",
    POINT_UNSURE: _SIMPLE[POINT_UNSURE],
    COMMA_UNSURE: f"{_LEAD},[0-9]{{3}}",
    POINT_WHOLE: f"{_LEAD}(,[0-9]{{3}}){{2,4}}|[1-9][0-9]?(,[0-9]{{2}}){{1,4}},[0-9]{{3}}",
    COMMA_WHOLE: rf"{_LEAD}(\.[0-9]{{3}}){{2,4}}",
    POINT: rf"{_SIMPLE[POINT]}|{_LEAD}(,[0-9]{{2}})*([ ',][0-9]{{3}})+\.[0-9]*",
    COMMA: rf"[0-9]*,[0-9]+{_POWER}|{_LEAD}([ '.][0-9]{{3}})+,[0-9]+",
}


def kind(bare_cell: pl.Expr, *, only_simple: bool = False) -> pl.Expr:
    """The kind of each number, or of `only_simple` ones, which a cast reads; null for all other cells."""
    patterns = (_SIMPLE if only_simple else _ALL).items()
    return pl.coalesce(pl.when(bare_cell.str.contains(f"^[+-]?({form})$")).then(pl.lit(k)) for k, form in patterns)


def uncapped(cell: pl.Expr) -> pl.Expr:
    """A cap as its number, and any other cell as it is."""
    return cell.str.replace(CAP, "$1$2")


def bare(cell: pl.Expr) -> pl.Expr:
    """The cell without its unit, and with any form of minus as a leading ``-``."""
    cell = cell.str.replace_many(list(_LOOKALIKES), list(_LOOKALIKES.values()))
    cell = cell.str.replace(f"^([-+( ]*)(?:{UNIT}) *| *(?:{UNIT})([-) ]*)$", "$1$2")
    cell = cell.str.replace(r"^\((.+)\)$", "-$1")
    # A dash stands for no cents, as in 1200.-, so the first mark in 12.500,- separates thousands.
    cell = cell.str.replace("^([^.,]*[0-9])[.,]([0-9]{3})[.,]--?$", "$1 $2").str.replace("([0-9])[.,]--?$", "$1")
    return cell.str.replace(r"^([0-9][0-9.,' ]*)-$", "-$1").str.replace("^([+-]) ", "$1")


def parse(cells: pl.Series, unsure_mark: str, read_caps: bool = False) -> pl.Series:
    """Floats from any spelling; null for other cells. In 1.234 and 1,234 the decimal mark is `unsure_mark`."""
    text = pl.col("bare")
    with_comma = COMMA_KINDS | (UNSURE if unsure_mark == "," else set())
    digits = (
        pl.when(pl.col("kind").is_in(with_comma))
        .then(text.str.replace_all("[ '.]", "").str.replace(",", "."))
        .when(pl.col("kind").is_not_null())
        .then(text.str.replace_all("[ ',]", ""))
    )
    # Moving the point in the text is exact, where dividing by 100 is not.
    percent = pl.col("cell").str.contains("%", literal=True)
    value = digits.cast(pl.Float64, strict=False)
    proportion = pl.coalesce((digits + "e-2").cast(pl.Float64, strict=False), value / 100)
    cell = uncapped(pl.col("cell")) if read_caps else pl.col("cell")
    frame = cells.to_frame("cell").with_columns(bare=bare(cell)).with_columns(kind=kind(text))
    return frame.select(pl.when(percent).then(proportion).otherwise(value)).to_series()
