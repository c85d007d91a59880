"""Columns that name someone or something, told by their header and by the form of their values."""

import re
from typing import Literal

import numpy as np
import polars as pl

from fairpick.data.cells import as_text
from fairpick.data.inference.headers import names_quantity, words
from fairpick.io.type_inference import FEW_VALUES

_FEW_PEOPLE = 10  # a column "phone" or "customer code" with fewer values tells a kind
_ROWS_A_CATEGORY = 15  # an id of an unknown thing with fewer rows a value may well be a person's

_ID = "id|uid|uuid|guid|identifier"
_SERIAL = "nbr|no|nr|number|key|code|ref"
# Those whom a row is about. A doctor or a judge is shared by many such people, as a place is.
_PERSON = (
    "person|individual|patient|pat|pt|subject|subj|participant|respondent|customer|cust|client|user|member|subscriber"
    "|applicant|candidate|employee|emp|worker|staff|student|pupil|borrower|claimant|beneficiary|policyholder|holder"
    "|account|defendant|offender|inmate|citizen|resident|tenant|voter|donor|passenger|driver|player|guest|contact"
    "|resp|interviewee|panell?ist|volunteer|enrollee|kunden?|personal|cliente|paciente"
)
# Alone, as the header of whole numbers. "staff" or "account" may head a count or a sum.
_ONE_PERSON = re.compile(rf"(?!(staff|personal|account|contact|guest|passenger|resident|pt|emp|resp)$)({_PERSON})")
# A name such as "days since last login" or "brand of phone" is about a contact or an id, and is not one.
_PREPOSITION = re.compile(r"\w (since|with|without|on|per|by|from|to|at|in|via|until)\b|\b(number|type|brand) of\b")
_CONTACT = re.compile(r"(login|name|e ?mail|phone|telefon|tel|mobile|passport)( \d)?$")
_PLACE_CODE = re.compile(r"\b(zip ?(code|\d)?|post(al)? ?code|plz|cep|fips|naics|(area|pin|sic) ?code)$")
_FEWEST_DIGITS = 6  # in a phone number without its area code
# The middle half of evenly spread ids covers 0.51 of the range from the 1st to the 99th percentile. For normal
# measurements it covers 0.29, and for skewed ones less.
_LEAST_EVENNESS = 0.35
_COUNTER = re.compile(r"\b(rows?|rownames|record|case|obs(ervation)?|serial|seq(uence)?|num|idx)\b|^[x\d]*$")
_THING = (
    "ward|unit|clinic|hospital|site|branch|store|shop|office|school|department|dept|team|region|district|county|state"
    "|city|country|area|zone|location|product|plan|category|type|group|source|channel"
)
_DOCUMENT = "national|tax|passport|social security|national insurance|nhs|medical record|licen[cs]e|id card|identity"
# A header is matched as lower-case words. Its end counts: "email opens" is a number, and "work email" an address.
_PERSON_HEADER = re.compile(
    rf"(\b({_PERSON}|{_DOCUMENT}) ?({_ID}|{_SERIAL}|num)|\bid ({_PERSON})|^({_ID}|pid|id ?(number|no))"
    r"|\b(ssn|mrn|nino|cpf|dni|pesel|bsn|aadhaar|iban|passport|user ?name|login|e ?mail( ?address)?)"
    r"|\b((tele|cell ?)?phone|telefon|tel|mobile)( ?(number|num|nbr|no|nr))?|身份证号?码?|手机号?码?|电话)( hash| \d)?$"
)
_NAME_HEADER = re.compile(rf"(^|\b(full|legal|{_PERSON}) ?)name$|^({_PERSON}|nom|nombre|姓名|氏名)$")
# These tell who someone is, but different people share them.
_PERSONAL_HEADER = re.compile(
    r"\b((first|last|given|family|middle|maiden|sur|fore|nick|vor|nach|f|l) ?name|name (first|last)|prénom|apellidos?"
    rf"|address( line)?)( ?\d)?$|(^|\b({_PERSON}) ?)name$"
)
_PERSON_VALUE = (
    r"^([^@\s]+@[^@\s]+\.\w+"  # email
    r"|\+\d[\d ()-]{8,}\d|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0\d{2,4}[ -]\d{3,4}[ -]?\d{3,4}"  # phone
    r"|\d{3}-\d\d-\d{4}|[A-Z]{2}( ?\d\d){3} ?[A-D]|\d{17}[\dX]|\d{3}\.\d{3}\.\d{3}-\d\d)$"  # US, UK, China, Brazil
)
_FULL_NAME = r"^(\p{L}[\p{L}.'’-]*(,? \p{L}[\p{L}.'’-]*){1,4}|\p{Han}{2,5})$"


def names_people(column: pl.Series) -> bool:
    """Whether each value stands for one person, as an email address or a patient's id does, and a ward's does not."""
    if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Categorical, pl.Enum)):
        return False
    return _are_people(column.drop_nulls().unique(maintain_order=True), column.count())


def identifier_role(distinct: pl.Series, rows: int) -> Literal["id", "category"] | None:
    """The role of a column that names people or things, from its ``distinct`` values; None for any other column."""
    header, count = words(distinct.name), len(distinct)
    is_personal = distinct.dtype == pl.String and count >= _FEW_PEOPLE and _PERSONAL_HEADER.search(header)
    if is_personal or _are_people(distinct, rows):
        return "id"
    if (count <= rows / 2 and names_things(distinct.name)) or _PLACE_CODE.search(header):
        return "category"
    if _is_about_something(distinct):
        return None
    if re.search(rf"\b({_ID})$|^id |^index$|^unnamed 0$", header):
        return "category" if count < rows and count <= max(FEW_VALUES, rows / _ROWS_A_CATEGORY) else "id"
    is_numbering = count > max(FEW_VALUES, rows / 2) and re.search(rf"\b({_SERIAL})$", header)
    return "id" if is_numbering and not _crowds_like_measurements(distinct) else None


def holds_names(column: pl.Series) -> bool:
    """Whether a column of text identifies people, as their names or addresses do."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    return identifier_role(column.drop_nulls().unique(maintain_order=True).cast(pl.String), len(column)) == "id"


def names_things(header: str) -> bool:
    """Whether a header is that of a place's or a thing's id, which many people have in common."""
    return bool(re.search(rf"\b({_THING}) ?({_ID}|{_SERIAL})$", words(header)) or _PLACE_CODE.search(words(header)))


def is_serial(column: pl.Series) -> bool:
    """Whether distinct, crowded whole numbers only count the rows. A rank starts low, and is in no order."""
    header = words(column.name)
    is_counter = column.is_sorted() or column.is_sorted(descending=True) or (column >= 1000).all()
    return not names_quantity(header) and bool(is_counter or _COUNTER.search(header))


def _are_people(distinct: pl.Series, rows: int) -> bool:
    header, is_many = words(distinct.name), len(distinct) >= min(_FEW_PEOPLE, rows)
    if distinct.dtype.is_numeric():
        if not is_many or not (_PERSON_HEADER.search(header) or _ONE_PERSON.fullmatch(header)):
            return False
        numbers = distinct.cast(pl.Float64).drop_nans()
        if _is_about_something(distinct) or (numbers % 1 != 0).any():
            return False
        # A column "mobile" holds phone numbers only if they are long enough, and minutes or years otherwise.
        return not _CONTACT.search(header) or (numbers >= 10 ** (_FEWEST_DIGITS - 1)).sum() > 0.8 * len(numbers)
    values = as_text(distinct.head(1000)).drop_nulls()

    def mostly(pattern: str) -> bool:
        return values.str.contains(pattern).sum() > 0.8 * len(values)

    is_named = _PERSON_HEADER.search(header) or (_NAME_HEADER.search(header) and mostly(rf"{_FULL_NAME}|^\S*\d\S*$"))
    if re.search(r"(phone|tel|mobile|mail)$", header) or _is_about_something(distinct):
        is_named = is_named and mostly(r"@|(\d\D{0,2}){6}")
    return bool(is_many and is_named) or mostly(_PERSON_VALUE)


def _is_about_something(distinct: pl.Series) -> bool:
    """Whether the name is that of a measurement, though it ends as an id's does."""
    header = words(distinct.name)
    return bool(_PREPOSITION.search(header)) or (names_quantity(header) and not re.search(rf"\b({_ID})$", header))


def _crowds_like_measurements(distinct: pl.Series) -> bool:
    if not distinct.dtype.is_numeric():
        return False
    first, lower, upper, last = np.quantile(distinct.to_numpy(), [0.01, 0.25, 0.75, 0.99])
    return bool(upper - lower < _LEAST_EVENNESS * (last - first))
