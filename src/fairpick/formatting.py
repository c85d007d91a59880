"""Results as text, as JSON, and as HTML that follows a notebook's theme."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from decimal import Decimal
from html import escape
from typing import Any

UNDEFINED = "–"
_MOST_COLUMNS = 60  # a judgement: a longer table would fill a notebook


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """As in "a, b and 3 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def quoted(names: Iterable[object]) -> str:
    """As in "'a' and 'b'"."""
    return " and ".join(map(repr, names))


def number(value: float | None, decimals: int | None = 3, *, digits: int = 4, scale: float | None = None) -> str:
    """With ``decimals=None``, as many as show so many significant ``digits`` of it, or of the ``scale`` beside it."""
    if value is None or not math.isfinite(value):
        return UNDEFINED
    if decimals is None:
        size = scale or abs(value)
        if size and not 1e-6 <= size < 1e12:
            return f"{value:.{digits}g}".replace("-", "−")
        decimals = max(0, digits - 1 - math.floor(math.log10(size))) if size else 0
    return f"{value:z,.{decimals}f}".replace("-", "−")


def rounded(value: float, digits: int = 6) -> str:
    """To so many significant digits, without an exponent or trailing zeros."""
    whole, point, decimals = f"{Decimal(f'{value:.{digits}g}'):f}".partition(".")
    return f"{int(whole):,}{point}{decimals}"


def percent(value: float | None, decimals: int = 1) -> str:
    return UNDEFINED if value is None or not math.isfinite(value) else f"{number(100 * value, decimals)}%"


def share(value: float) -> str:
    """A percentage to three significant digits, however small."""
    return f"{rounded(100 * value, 3)}%"


def text_table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def card(title: str, *parts: str) -> str:
    """``parts`` come from the functions below, which escape all text."""
    return f"<div><p><strong>{escape(title)}</strong></p>{''.join(parts)}</div>"


def html_table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(c)}</{tag}>' for c in cells) + "</tr>"

    return f"<table>{line(head, 'th') if head else ''}{''.join(line(cells, 'td') for cells in body)}</table>"


def bullets(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"


def columns(readings: Mapping[str, str]) -> str:
    """How each column is read, folded away."""
    rows = list(readings.items())
    if len(rows) > _MOST_COLUMNS:
        rows[_MOST_COLUMNS:] = [(f"and {len(rows) - _MOST_COLUMNS:,} more", "")]
    return f"<details><summary>How the columns are read</summary>{html_table(['Column', 'Read as'], rows)}</details>"


def plain(value: Any) -> Any:
    """A result as JSON values. A record is its ``to_dict`` or else its fields, and an unknown number is None."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if is_dataclass(value) or isinstance(value, Mapping):
        return {key: plain(item) for key, item in (value if isinstance(value, Mapping) else vars(value)).items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_text(value: Any, *, ensure_ascii: bool = True) -> str:
    """By default in ASCII, which reaches a program unchanged through any terminal or pipe."""
    return json.dumps(plain(value), indent=2, ensure_ascii=ensure_ascii, allow_nan=False, default=str)


class Printable(ABC):
    """A result that shows itself in a terminal and in a notebook as an opening, some tables and some remarks."""

    @abstractmethod
    def _parts(self) -> tuple[str, Iterable[list[list[str]]], Sequence[str]]:
        """The opening, the tables with their headings first, and the remarks."""

    def to_json(self) -> str:
        """``to_dict`` as text."""
        return json_text(self)

    def __repr__(self) -> str:
        opening, tables, remarks = self._parts()
        return "\n\n".join([opening, *map(text_table, tables), "\n".join(remarks)]).rstrip()

    def _repr_html_(self) -> str:
        opening, tables, remarks = self._parts()
        return card(opening, *(html_table(head, body) for head, *body in tables), bullets(remarks))
