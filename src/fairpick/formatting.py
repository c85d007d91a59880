"""Numbers, plurals and tables as text, and as HTML that follows a notebook's theme."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

_MOST_COLUMNS = 60


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def card(title: str, *parts: str) -> str:
    """``parts`` come from the functions below, which escape all text."""
    return f"<div><p><strong>{escape(title)}</strong></p>{''.join(parts)}</div>"


def table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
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
    return f"<details><summary>How the columns are read</summary>{table(['Column', 'Read as'], rows)}</details>"
