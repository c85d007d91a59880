"""Keep text as text when a spreadsheet opens a CSV file, by the leading apostrophe that spreadsheet users type.

Text that already starts with apostrophes gets one more, so that reading undoes exactly what writing did. It does so
in workbooks too, since a CSV file may come back saved as one.
"""

import polars as pl

_FORMULA = r"\s*[=+\-@]\s*\S"
_HARMLESS = r"^\s*[+\-][0-9.,]+([eE][+\-]?[0-9]+)?%?\s*$"
_SIGNED_WORD = r"^[+\-][\w ]+$"
# What a spreadsheet would turn into a number or a date, and save differently.
_FRAGILE = r"(0[0-9]+|[0-9]{12,}|[0-9]+[eE][0-9]+|[0-9]*\.[0-9]+|[0-9]+([\-/:][0-9]+){1,2})$"
_GUARDED = f"^'('*(?:{_FORMULA}|{_FRAGILE}))"


def escape_formulas(cells: pl.Series, *, formulas: bool = True, ids: bool = False, classes: bool = False) -> pl.Series:
    """Put an apostrophe before `formulas`, before `ids` that look like numbers, and before what looks guarded.

    Programs compare `classes` letter by letter, so one such as ``-ve``, which can run nothing, is left as it is.
    """
    # Any white space, apostrophe or sign sorts into one of these ranges, and comparing is quicker than a pattern.
    suspects = cells if ids else cells.filter((cells < ".") | ((cells >= "=") & (cells < "A")) | (cells > "\x7f"))
    if suspects.is_empty():
        return cells
    cell = pl.first()
    risky = cell.str.contains(_GUARDED)
    if formulas:
        harmless = f"{_HARMLESS}|{_SIGNED_WORD}" if classes else _HARMLESS
        risky |= cell.str.contains(f"^{_FORMULA}") & ~cell.str.contains(harmless)
    if ids:
        risky |= cell.str.contains(f"^{_FRAGILE}")
    found = suspects.unique().to_frame().filter(risky).to_series()
    return cells.replace(found, "'" + found) if len(found) else cells


def unescape_formulas(cells: pl.DataFrame) -> pl.DataFrame:
    """Take off the apostrophes that `escape_formulas` puts on."""
    marked = cells.select(pl.all().str.starts_with("'").any())
    return cells.with_columns(cells[column.name].str.replace(_GUARDED, "$1") for column in marked if column.item())
