"""Levels that stand for ranges of a number, such as "<1", "50-99" and "10+ years", and their order."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"(?:(?<![\w)\]%])(-))?(\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:\.\d+)?)\s?([km]\b)?")
_BELOW = re.compile(r"^\W*(<|≤|under|below|less than|fewer than|up to)|or (less|fewer|under|below)|and (under|below)")
_ABOVE = re.compile(r"^\W*(>|≥|over|above|more than|at least)|\+|<=?$|(or|and) (more|over|above|older|up)|plus")
_CONNECTIVES = re.compile(r"\b(to|and|or|between|from|under|below|less|fewer|than|up|over|above|more|older|at|least)\b")
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6}
_FEWEST_BANDS = 3  # two levels are in order whichever comes first


def band_order(texts: Sequence[str]) -> list[int]:
    """The positions of the texts that are bands, lowest first, or nothing if the column is not one of bands.

    Most levels must be bands or plain numbers in one unit, and one at least must be a range or have an open end, since
    plain numbers in a category are codes. Other levels, such as "never" or "unknown", are left out.
    """
    bands = {place: band for place, text in enumerate(texts) if (band := _band(text.casefold()))}
    ends, units = {band[:2] for band in bands.values()}, {band[2] for band in bands.values()} - {""}
    is_most = len(bands) >= max(_FEWEST_BANDS, sum(map(bool, texts)) / 2)
    if not is_most or len(units) > 1 or all(low == high for low, high in ends):
        return []
    return sorted(bands, key=bands.__getitem__)


def _band(text: str) -> tuple[float, float, str] | None:
    """The two ends and the unit, which is the first word that is no part of the range."""
    found = _NUMBER.findall(text)
    if len(found) not in (1, 2):
        return None
    numbers = [float(sign + digits.replace(",", "")) * _MULTIPLES[suffix] for sign, digits, suffix in found]
    if len(found) == 2 and not found[0][2] and numbers[0] < float(found[1][1].replace(",", "")):
        numbers[0] *= _MULTIPLES[found[1][2]]  # as in "10-20k"
    words = re.findall(r"[^\W\d_]+", _CONNECTIVES.sub(" ", _NUMBER.sub(" ", text)))
    low, high, unit = numbers[0], numbers[-1], words[0].rstrip("s") if words else ""
    if len(found) == 1 and _BELOW.search(text):
        low = float("-inf")
    elif len(found) == 1 and _ABOVE.search(text):
        high = float("inf")
    return (low, high, unit) if low <= high else None
