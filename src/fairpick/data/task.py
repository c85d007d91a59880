"""What is being predicted: one of some classes, or a number."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_numbers
from fairpick.data.frames import is_missing, plain_value
from fairpick.errors import FairpickError
from fairpick.history import Label
from fairpick.io import numbers

MAX_CLASSES = 100  # a judgement: a few hundred labels cannot teach more, and the page's keys have two digits
MAX_MAGNITUDE = 1e100  # squared errors must stay finite


class Task(ABC):
    """What is predicted. Labels are *encoded* as class codes or as floats."""

    regression: ClassVar[bool]
    kind: ClassVar[str]  # as a strategy's ``task`` names it
    estimator_type: ClassVar[str]
    main_metric: ClassVar[str]
    classes: tuple[Label, ...] = ()
    good_outcome: Label | None = None

    @staticmethod
    def define(classes: Iterable[Any] | None, regression: bool, good_outcome: Any = None) -> "Task":
        """The task that a user's options describe, checked."""
        if (classes is not None) == bool(regression):
            raise FairpickError("Give either classes=[...] or regression=True.")
        if classes is not None:
            return Classification.of(classes, good_outcome)
        if good_outcome is not None:
            raise FairpickError("good_outcome names a class, and regression has none.")
        return Regression()

    @property
    def keywords(self) -> dict[str, Any]:
        """The inverse of :meth:`define`."""
        return {"classes": self.classes or None, "regression": not self.classes, "good_outcome": self.good_outcome}

    @property
    def good(self) -> int | None:
        """The code of the good outcome, if there is one."""
        return None if self.good_outcome is None else self.classes.index(self.good_outcome)

    @property
    def featured(self) -> int:
        """The code of the class that single figures speak of: the good outcome, or else the last."""
        return len(self.classes) - 1 if self.good is None else self.good

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {key: code for code, name in enumerate(self.classes) for key in (_key(name), name)}

    @property
    def sorted_places(self) -> NDArray[np.intp]:
        """The place of each class among the classes as scikit-learn sorts them."""
        keys = [(isinstance(name, str), name) for name in self.classes]
        return np.array([sorted(keys).index(key) for key in keys], np.intp)

    def describe(self) -> str:
        return ", ".join(map(str, self.classes)) or "a number"

    def shown(self, label: Any) -> Any:
        """A class by its name, whatever its type. A number or None stays as it is."""
        return str(label) if self.classes and label is not None else label

    def text_columns(self, *names: str | None) -> list[str]:
        """Those of these columns of labels that a file's reader must leave as typed, lest the class "01" become 1."""
        return [name for name in names if name is not None and self.classes]

    def is_blank(self, value: Any) -> bool:
        """Whether a cell holds no label. A class may itself be called "NA"."""
        return is_missing(value) or (_key(value) in numbers.MISSING_MARKS and _key(value) not in self._codes)

    @abstractmethod
    def label(self, value: Any, where: str, decimal_mark: str = ".") -> Label:
        """The label that ``value`` stands for (" YES" for "yes", "1.0" for 1); ``where`` names it in the error."""

    @abstractmethod
    def read(self, column: pl.Series, where: Callable[[int], str]) -> NDArray[Any]:
        """A column with a label in every row, encoded."""

    @abstractmethod
    def encode(self, labels: Sequence[Label]) -> NDArray[Any]: ...

    @abstractmethod
    def decode(self, encoded: NDArray[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def column(self, labels: Sequence[Label | None], name: str) -> pl.Series:
        """Labels as a column for a file. Its type is the same whichever labels occur."""

    @abstractmethod
    def expected(self, model: Any, block: Any) -> NDArray[Any]:
        """What a model expects of each row's label: the classes' probabilities, or the number."""

    @abstractmethod
    def decide(self, expected: NDArray[Any]) -> NDArray[Any]:
        """The encoded predictions of least expected loss."""


@dataclass(frozen=True)
class Classification(Task):
    """One of some classes, of which a person would want the ``good_outcome``."""

    regression, kind, estimator_type, main_metric = False, "classes", "classifier", "accuracy"
    classes: tuple[Label, ...] = ()
    good_outcome: Label | None = None

    @classmethod
    def of(cls, classes: Iterable[Any], good_outcome: Any) -> "Classification":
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
        good = None if good_outcome is None else cls(names).label(good_outcome, "good_outcome (--good-outcome)")
        return cls(names, good)

    def label(self, value: Any, where: str, decimal_mark: str = ".") -> Label:
        value = plain_value(value)
        code = self._codes.get(value if value in self._codes else _key(value)) if isinstance(value, Label) else None
        if code is None:
            raise FairpickError(f"{where}: {value!r} is not one of the classes {', '.join(map(repr, self.classes))}.")
        return self.classes[code]

    def read(self, column: pl.Series, where: Callable[[int], str]) -> NDArray[Any]:
        firsts, text = column.arg_unique(), column.cast(pl.String)
        codes = self.encode([self.label(column[row], where(row)) for row in firsts])
        return text.replace_strict(text.gather(firsts), pl.Series(codes)).to_numpy()

    def encode(self, labels: Sequence[Label]) -> NDArray[Any]:
        return np.array([self._codes[label] for label in labels], np.intp)

    def decode(self, encoded: NDArray[Any]) -> NDArray[Any]:
        is_uniform = len(set(map(type, self.classes))) == 1 and not isinstance(self.classes[0], str)
        return np.array(self.classes, dtype=None if is_uniform else object)[encoded]

    def column(self, labels: Sequence[Label | None], name: str) -> pl.Series:
        if len(set(map(type, self.classes))) > 1:
            return pl.Series(name, [None if label is None else str(label) for label in labels], pl.String)
        return pl.Series(name, labels, pl.Series(self.classes).dtype)

    def expected(self, model: Any, block: Any) -> NDArray[Any]:
        return model.probabilities(block)

    def decide(self, expected: NDArray[Any]) -> NDArray[Any]:
        return expected.argmax(axis=1)


@dataclass(frozen=True)
class Regression(Task):
    """A number."""

    regression, kind, estimator_type, main_metric = True, "regression", "regressor", "rmse"

    def label(self, value: Any, where: str, decimal_mark: str = ".") -> Label:
        value = plain_value(value)
        try:
            number = typed_number(value, ",") if decimal_mark == "," and isinstance(value, str) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = typed_number(value, decimal_mark, f"{where}: ") if isinstance(value, str) else math.nan
        if not abs(number) <= MAX_MAGNITUDE:
            raise FairpickError(f"{where}: {value!r} is not a finite number.")
        return number

    def read(self, column: pl.Series, where: Callable[[int], str]) -> NDArray[Any]:
        values = as_numbers(column).cast(pl.Float64).to_numpy()
        for row in np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))[:1].tolist():
            raise FairpickError(f"{where(row)}: {column[row]!r} is not a finite number.")
        return values

    def encode(self, labels: Sequence[Label]) -> NDArray[Any]:
        return np.array(labels, np.float64)

    def decode(self, encoded: NDArray[Any]) -> NDArray[Any]:
        return encoded

    def column(self, labels: Sequence[Label | None], name: str) -> pl.Series:
        return pl.Series(name, labels, pl.Float64)

    def expected(self, model: Any, block: Any) -> NDArray[Any]:
        return model.predict(block)

    def decide(self, expected: NDArray[Any]) -> NDArray[Any]:
        return expected


@lru_cache(maxsize=1024)
def typed_number(text: str, decimal_mark: str = ".", where: str = "") -> float:
    """The number that a person typed, in any spelling that a file may have.

    In 1,234 and 1.234 the mark may be decimal or not. It is taken only if it is the person's own ``decimal_mark``,
    or if a dollar or pound sign shows that a comma separates thousands. Money seldom has three decimals, so
    €12.500 is refused rather than read as 12.5.
    """
    cell = pl.Series("cell", [text := text.strip()])
    mark, foreign = (",", numbers.COMMA_UNSURE) if decimal_mark == "." else (".", numbers.POINT_UNSURE)
    two_ways = f"{where}{text!r} can be read in two ways."
    if re.search(r"\d\s*[-–−]\W*$", text):
        raise FairpickError(f"{two_ways} Put a minus first, or leave the dash out.")
    if parts := re.fullmatch(rf"\D*([1-9][\d\s'’]{{3,}})[{mark}](\d{{3}})\D*", text):
        raise FairpickError(f"{two_ways} Type {parts[1]}{parts[2]} or {parts[1]}{decimal_mark}{parts[2]}.")
    bare = pl.select(numbers.bare(pl.lit(cell))).item()
    kind = pl.select(numbers.kind(pl.lit(bare))).item()
    is_money = re.search(numbers.UNIT, text) and "%" not in text
    if re.search(r"(?<!R)[$£][-\s]*\d+,\d{3}\b", text):
        decimal_mark = "."
    elif kind == foreign or (kind in numbers.UNSURE and is_money):
        whole, fraction = re.sub("[.,]", "", bare), re.sub("[.,]", decimal_mark, bare)
        unit = "%" * ("%" in text)
        raise FairpickError(f"{two_ways} Type {whole}{unit} or {fraction}{unit}.")
    if (number := numbers.parse(cell, decimal_mark).item()) is None:
        raise FairpickError(f"{where}{text[:40]!r} is not a number. Type one such as 12 or 3{decimal_mark}5.")
    return float(number)


def _key(value: Any) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(str(value).casefold().split()))
