"""Checks of the numbers and row positions that users pass."""

from collections.abc import Iterator, KeysView
from numbers import Integral, Real
from typing import Any

import numpy as np

from fairpick.errors import FairpickError


def check_int(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise FairpickError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def check_float(value: Any, name: str, low: float, high: float, *, open_ends: str = "") -> float:
    """``value`` as a float. ``open_ends`` holds "low", "high" or both, for bounds that are not allowed themselves."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    barred = [bound for end, bound in (("low", low), ("high", high)) if end in open_ends]
    if not is_number or not low <= value <= high or value in barred:
        lower, upper = "above" if "low" in open_ends else "at least", "below" if "high" in open_ends else "at most"
        limits = f"{lower} {low:g}" + (f" and {upper} {high:g}" if np.isfinite(high) else "")
        raise FairpickError(f"{name} must be a number {limits}, got {value!r}.")
    return float(value)


def positions(rows: Any, n_rows: int) -> list[int]:
    """One position in the pool or several, as a list."""
    try:
        array = np.atleast_1d(list(rows) if isinstance(rows, set | range | KeysView | Iterator) else rows)
    except ValueError:
        raise FairpickError("Give the rows as one flat list; np.concatenate joins several batches.") from None
    if array.size == 0:
        return []
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise FairpickError(
            f"Rows are whole-number positions in the pool, as ask returns them; got {array.ravel()[:3]}."
        )
    if len(outside := array[(array < 0) | (array >= n_rows)]):
        raise FairpickError(f"There is no row {outside[0]}: positions in the pool run from 0 to {n_rows - 1}.")
    return array.tolist()


def typed_figure(figure: str, text: str, example: str) -> float:
    """The number or percentage with which ``text``, the value of an option, ends."""
    digits = figure.strip()
    try:
        return float(f"{digits[:-1].strip()}e-2" if digits.endswith("%") else digits)
    except ValueError:
        raise FairpickError(f"{text!r} should end in a number, as in {example}.") from None
