"""Column names and values as plain words, so that one pattern matches every way of writing them."""

import re

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_QUANTITY = re.compile(
    r"\b(age|rank(ing)?|score|(second|minute|hour|day|week|month|year)s|year|times|count|amount|total|sum|mean|avg"
    r"|average|rate|ratio|share|pct|percent(age|ile)?|position|points|distance|duration|cost|price|spend|income)\b"
)


def words(text: str) -> str:
    """Return ``PatientID`` and ``patient_id`` as "patient id", and ``Patient #`` as "patient no"."""
    return " ".join(re.findall(r"[^\W_]+", _CAMEL_CASE.sub(" ", text).replace("#", " no").lower()))


def names_quantity(header: str) -> bool:
    """Return whether a column's name speaks of something counted or measured, as ``days_since_login`` does."""
    return bool(_QUANTITY.search(words(header)))
