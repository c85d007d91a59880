"""Keep text as text when a spreadsheet opens a CSV file, by the leading apostrophe that spreadsheet users type.

Text that already starts with apostrophes gets one more, so that reading undoes exactly what writing did.
"""

import polars as pl

_FORMULA = r"\s*[=+\-@]\s*\S"
_HARMLESS = r"^\s*[+\-][0-9.,]+([eE][+\-]?[0-9]+)?%?\s*$"
# What a spreadsheet would turn into a number or a date, and save differently.
_FRAGILE = r"(0[0-9]+|[0-9]{12,}|[0-9]+[eE][0-9]+|[0-9]*\.[0-9]+|[0-9]+([\-/:][0-9]+){1,2})$"


def guard(cells: pl.Series, *, is_id: bool = False) -> pl.Series:
    """Put an apostrophe before each formula and, in a column of ids, before each id that looks like a number."""
    cell = pl.first()
    risky = cell.str.contains(f"^'*{_FORMULA}") & ~cell.str.contains(_HARMLESS)
    risky |= cell.str.contains(f"^'{'*' if is_id else '+'}{_FRAGILE}")
    return cells.to_frame().select(pl.when(risky).then("'" + cell).otherwise(cell)).to_series().alias(cells.name)


def unguard(cells: pl.Series) -> pl.Series:
    """Take off the apostrophes that `guard` puts on."""
    if not cells.str.starts_with("'").any():
        return cells
    return cells.str.replace(f"^'('*(?:{_FORMULA}|{_FRAGILE}))", "$1")
