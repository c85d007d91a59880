"""The ways in which people and programs spell dates."""

import polars as pl

# The kinds of date, by what they reveal about the order of day and month.
DATE, DAY_FIRST, MONTH_FIRST, UNSURE = "date", "day first", "month first", "date unsure"
KINDS = {DATE, DAY_FIRST, MONTH_FIRST, UNSURE}

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 9)}
# A quick test that spares most other text the full reading.
ROUGH_SHAPE = f"^[0-9]{{1,4}}[-/.年] ?[0-9]{{1,2}}[-/.月] ?[0-9]|(?i-u:{'|'.join(_MONTHS)}).*[0-9]{{2}}"
_TIME = (
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?<zone>[+-][0-9]{2})(?::?(?<zone_minute>[0-9]{2}))?)?)?"
)
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,2}|[0-9]{4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. 年]) ?"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]{1,2}(?<c>[0-9]{1,2}|[0-9]{4})日?" + _TIME + "$"
)
# A year of two digits is taken to lie from 1940 to 2039.
_FIRST_SHORT_YEAR = 1940


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int32, strict=False)


def _month(part: str) -> pl.Expr:
    return pl.coalesce(_number(part), pl.col(part).replace_strict(_MONTHS, default=None, return_dtype=pl.Int32))


def _day(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)


def simple(cell: pl.Expr) -> pl.Expr:
    """The moment in each cell of the commonest forms, such as 2024-01-31 and 2024-01-31T14:05Z; null for the rest."""
    found = cell.str.extract(r"^(\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)(Z|\+00:00)?$")
    padded = found.str.replace("T", " ").str.replace("^.{10}$", "$0 00:00").str.replace("^.{16}$", "$0:00")
    return padded.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)


def is_timed(moment: pl.Expr) -> pl.Expr:
    return (moment != moment.dt.truncate("1d")).fill_null(False)


def readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell as a moment, read ``day_first`` and ``month_first``; null where it is none. Zones become UTC."""
    parts = cells.str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    year_first, digits = pl.col("a").str.contains("^[0-9]{4}$"), pl.col("c").str.len_bytes()
    short_year = _FIRST_SHORT_YEAR + (_number("c") - _FIRST_SHORT_YEAR) % 100
    dotted = pl.col("mark") == "."
    # 1.2.10 is a version, and 01.02.10 a date.
    version = dotted & (pl.col("a").str.len_bytes() + pl.col("b").str.len_bytes() < 4)
    year = pl.when(digits == 4).then(_number("c")).when((digits == 2) & ~version).then(short_year)
    iso = _day(_number("a"), _month("b"), _number("c"))
    day_first, month_first = _day(year, _month("b"), _number("a")), _day(year, _month("a"), _number("b"))
    named = _number("a").is_null() | _number("b").is_null()
    sure = pl.when(year_first).then(iso).when(named).then(pl.coalesce(day_first, month_first)).when(dotted)
    only = sure.then(pl.coalesce(day_first, month_first))

    hour = pl.when(pl.col("half").is_null()).then(_number("hour")).otherwise(_number("hour") % 12)
    hour += pl.when(pl.col("half") == "pm").then(12).otherwise(0)
    west = pl.col("zone").str.starts_with("-")
    zone = _number("zone") * 60 + pl.when(west).then(-1).otherwise(1) * _number("zone_minute").fill_null(0)
    minutes = (hour * 60 + _number("minute")).fill_null(0) - zone.fill_null(0)
    microseconds = (pl.col("second").cast(pl.Float64).fill_null(0) * 1e6).round().cast(pl.Int64)
    time = pl.duration(minutes=minutes, microseconds=microseconds, time_unit="us")
    return parts.select(
        pl.coalesce(only, day).cast(pl.Datetime("us")).add(time).alias(name)
        for name, day in [("day_first", day_first), ("month_first", month_first)]
    )


def kinds(cells: pl.Series) -> pl.DataFrame:
    """Each cell's ``kind``, null if it is no date, and whether it is ``timed``."""
    day_first, month_first = pl.col("day_first"), pl.col("month_first")
    moment = pl.coalesce(day_first, month_first)
    proofs = {DATE: day_first == month_first, UNSURE: day_first != month_first}
    proofs |= {DAY_FIRST: day_first.is_not_null(), MONTH_FIRST: month_first.is_not_null()}
    kind = pl.coalesce(pl.when(proof).then(pl.lit(kind)) for kind, proof in proofs.items())
    return readings(cells).select(kind=kind, timed=is_timed(moment))
