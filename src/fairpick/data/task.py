"""What is being predicted: one of some classes, or a number."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.frames import is_missing, plain_value
from fairpick.data.io import numbers
from fairpick.errors import FairpickError
from fairpick.history import Label
from fairpick.serialization import storable

MAX_CLASSES = 100
MAX_MAGNITUDE = 1e100  # squared errors must stay finite


@storable("task")
@dataclass(frozen=True)
class Task:
    """The classes and the one that a person would want; with no classes, regression."""

    classes: tuple[Label, ...] = ()
    good_outcome: Label | None = None

    @classmethod
    def define(cls, classes: Iterable[Any] | None, regression: bool, good_outcome: Any = None) -> "Task":
        """The task that a user's options describe, checked."""
        if (classes is not None) == bool(regression):
            raise FairpickError("Give either classes=[...] or regression=True.")
        if classes is None:
            if good_outcome is not None:
                raise FairpickError("good_outcome names a class, and regression has none.")
            return cls()
        is_list = isinstance(classes, Iterable) and not isinstance(classes, str)
        if isinstance(classes, set | frozenset):  # whose order changes from one process to the next
            classes = sorted(classes, key=str)
        names = tuple(plain_value(name) for name in classes) if is_list else ()
        if not 2 <= len(names) <= MAX_CLASSES:
            raise FairpickError(
                f"classes must list between 2 and {MAX_CLASSES} classes, got {len(names) or classes!r}."
            )
        if any(is_missing(name) or not isinstance(name, Label) or not _key(name) for name in names):
            raise FairpickError(f"Each class must be a word, a number or a truth value, got {list(names)}.")
        if len(set(names)) < len(names) or len(set(map(_key, names))) < len(names):
            raise FairpickError(f"The classes {list(names)} must differ by more than case and spacing.")
        return cls(
            names, None if good_outcome is None else cls(names).label(good_outcome, "good_outcome (--good-outcome)")
        )

    @property
    def regression(self) -> bool:
        return not self.classes

    @property
    def good(self) -> int | None:
        """The code of the good outcome, if there is one."""
        return None if self.good_outcome is None else self.classes.index(self.good_outcome)

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {key: code for code, name in enumerate(self.classes) for key in (_key(name), name)}

    def is_blank(self, value: Any) -> bool:
        """Whether a cell holds no label. A class may itself be called "NA"."""
        return is_missing(value) or (_key(value) in numbers.MISSING_MARKS and _key(value) not in self._codes)

    def label(self, value: Any, where: str) -> Label:
        """The label that ``value`` stands for (" YES" for "yes", "1.0" for 1); ``where`` names it in the error."""
        value = plain_value(value)
        if self.regression:
            try:
                number = float(value)
            except (TypeError, ValueError, OverflowError):
                number = typed_number(value, where=f"{where}: ") if isinstance(value, str) else math.nan
            if not abs(number) <= MAX_MAGNITUDE:
                raise FairpickError(f"{where}: {value!r} is not a finite number.")
            return number
        code = self._codes.get(value if value in self._codes else _key(value)) if isinstance(value, Label) else None
        if code is None:
            raise FairpickError(f"{where}: {value!r} is not one of the classes {', '.join(map(repr, self.classes))}.")
        return self.classes[code]

    def encode(self, labels: Sequence[Label]) -> NDArray[Any]:
        """Checked labels as class codes, or as floats."""
        if self.regression:
            return np.array(labels, np.float64)
        return np.array([self._codes[label] for label in labels], np.intp)

    def decode(self, predictions: NDArray[Any]) -> NDArray[Any]:
        """Class codes as class names; numbers as they are."""
        if self.regression:
            return predictions
        is_uniform = len(set(map(type, self.classes))) == 1 and not isinstance(self.classes[0], str)
        return np.array(self.classes, dtype=None if is_uniform else object)[predictions]

    def column(self, labels: Sequence[Label | None], name: str) -> pl.Series:
        """Labels as a column for a file. Its type is the same whichever labels occur."""
        if len(set(map(type, self.classes))) > 1:
            return pl.Series(name, [None if label is None else str(label) for label in labels], pl.String)
        return pl.Series(name, labels, pl.Float64 if self.regression else pl.Series(self.classes).dtype)


@lru_cache(maxsize=1024)
def typed_number(text: str, decimal_mark: str = ".", where: str = "") -> float:
    """The number that a person typed, in any spelling that a file may have.

    In 1,234 and 1.234 the mark may be decimal or not. It is taken only if it is the person's own ``decimal_mark``,
    or if a dollar or pound sign shows that a comma parts thousands.
    """
    cell = pl.Series("cell", [text := text.strip()])
    foreign = numbers.COMMA_UNSURE if decimal_mark == "." else numbers.POINT_UNSURE
    if re.search(r"(?<!R)[$£]\d+,\d{3}\b", text):
        decimal_mark = "."
    elif pl.select(numbers.kind(numbers.bare(pl.lit(cell)))).item() == foreign:
        mark = "," if decimal_mark == "." else "."
        whole, fraction = text.replace(mark, ""), text.replace(mark, decimal_mark)
        raise FairpickError(f"{where}{text!r} can be read in two ways. Type {whole} or {fraction}.")
    if (number := numbers.parse(cell, decimal_mark).item()) is None:
        raise FairpickError(f"{where}{text[:40]!r} is not a number. Type one such as 12 or 3{decimal_mark}5.")
    return float(number)


def _key(value: Any) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(str(value).casefold().split()))
