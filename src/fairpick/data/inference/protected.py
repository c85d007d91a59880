"""Which columns hold a protected trait, going by the names and values in ``protected.toml``."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from fairpick.data.cells import as_numbers, is_scalar, spellings
from fairpick.data.inference.headers import names_quantity, words
from fairpick.io.type_inference import FEW_VALUES

AGE = "age"
"""The one trait that stays a feature."""

_MOST_VALUES = 60  # Census lists of ethnic groups or religions are shorter, and free text is longer.
_LEAST_SHARE = 0.8  # Of the answers. A list of values cannot be complete, so a fifth may be unknown to it.


@dataclass(frozen=True)
class _Trait:
    """The patterns of one trait. ``protected.toml`` explains them."""

    name: str
    words: re.Pattern[str]
    nouns: re.Pattern[str]
    alone: re.Pattern[str]
    unless: re.Pattern[str]
    values: tuple[re.Pattern[str], ...]

    def group_of(self, value: str) -> int | None:
        """Return the position of the first of ``values`` that is found in ``value``."""
        return next((i for i, pattern in enumerate(self.values) if pattern.search(value)), None)

    def is_named_by(self, header: str, answers: Counter[str]) -> bool:
        if self.words.search(header):
            return True
        if not (found := self.nouns.search(header) or self.alone.search(header)):
            return False
        before, after = header[: found.start()], header[found.end() :].strip()
        if any(self.group_of(answer) is not None for answer in answers):
            return found.re is self.nouns or _only_qualifies(before + after)
        # A dummy column, such as race_White, has a value after the trait.
        ends_there = _only_qualifies(after) or after.startswith("of ") or self.group_of(after) is not None
        return ends_there and (found.re is self.nouns or _only_qualifies(before))

    def is_held_by(self, header: str, answers: Counter[str]) -> bool:
        groups = {answer: group for answer in answers if (group := self.group_of(answer)) is not None}
        is_covered = sum(answers[answer] for answer in groups) >= _LEAST_SHARE * answers.total()
        # Letters mean what the name says: under "charge degree", F and M are a felony and a misdemeanour.
        if all(len(answer) == 1 and answer.isascii() for answer in groups):
            is_covered &= _only_qualifies(_shared("nameless").sub("", header))
        return is_covered and len(set(groups.values())) > 1 and not self.unless.search(header)


def protected_traits(columns: Iterable[pl.Series]) -> dict[str, str]:
    """Return the trait of each column that holds one, such as "sex", "race" or ``AGE``."""
    return {column.name: trait for column in columns if (trait := _trait_of(column))}


def _trait_of(column: pl.Series) -> str | None:
    if not is_scalar(column):
        return None
    header, answers = " ".join(re.sub(r"\d+", " ", words(column.name)).split()), _answers(column)
    for trait in _traits():
        if trait.is_named_by(header, answers) and (trait.name == AGE or not _is_measurement(column, trait, header)):
            return trait.name
    return next((trait.name for trait in _traits() if answers and trait.is_held_by(header, answers)), None)


def _answers(column: pl.Series) -> Counter[str]:
    """Count the rows of each value, as words. Numbers, free text and answers such as "other" are left out."""
    answers: Counter[str] = Counter()
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        values = spellings(column).drop_nulls("text")
        if values["count"].head(_MOST_VALUES).sum() >= _LEAST_SHARE * int(values["count"].sum()):
            for text, count in values.head(_MOST_VALUES).select("text", "count").iter_rows():
                if not _shared("non_answers").match(answer := re.sub(r"^\d+ ", "", words(text))):
                    answers[answer] += count
    return answers


def _is_measurement(column: pl.Series, trait: _Trait, header: str) -> bool:
    """Return whether a column that is named after a trait measures something, as ``gender_pay_gap`` does."""
    values = as_numbers(column.drop_nulls().unique()).drop_nulls()
    if len(values) <= 2:
        return False
    if len(values) <= FEW_VALUES:
        return names_quantity(header)
    # Countries and ethnic groups may have hundreds of codes, but then the name says nothing else.
    rest, matches = (trait.words if trait.words.search(header) else trait.nouns).subn("", header)
    return not (matches and _only_qualifies(rest) and (values % 1 == 0).all())


def _only_qualifies(text: str) -> bool:
    return all(map(_shared("qualifiers").fullmatch, text.split()))


def meaning_of(value: str) -> tuple[str, int] | None:
    """Return a key that spellings of one group share, such as "M" and "Male", or None for an unknown value."""
    lists = {trait.name: trait.values for trait in _traits()} | {"": [_any_of([s]) for s in _file()["synonyms"]]}
    text = words(value)
    return next(((n, i) for n, each in lists.items() for i, group in enumerate(each) if group.fullmatch(text)), None)


def gendered_words() -> list[str]:
    return str(_file()["gendered_words"]).split()


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns) or '(?!)'})\b")


@cache
def _file() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("protected.toml").read_text(encoding="utf-8"))


@cache
def _shared(key: str) -> re.Pattern[str]:
    return _any_of(_file()[key])


@cache
def _traits() -> list[_Trait]:
    return [
        _Trait(
            name,
            **{key: _any_of(lists.get(key, ())) for key in ("words", "nouns", "alone", "unless")},
            values=tuple(_any_of([value]) for value in lists.get("values", ())),
        )
        for name, lists in _file()["traits"].items()
    ]
