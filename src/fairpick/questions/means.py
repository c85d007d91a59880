"""The true mean of the labels, and the gap between groups' means."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.groups import FEWEST_PEOPLE, Grouping
from fairpick.data.options import as_list
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.data.weights import NEGLIGIBLE
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.formatting import percent, quoted
from fairpick.history import Label
from fairpick.metrics.adjusted import AdjustedMeans, given_columns
from fairpick.models.logistic import Floats
from fairpick.questions.base import EVERYONE, Question, as_number, with_interval
from fairpick.targets.partition import over_phrase

_NAMED_GROUPS = 4  # more would not fit in a sentence that can be read aloud


class Contrasts(NamedTuple):
    """Each estimate's name, its ``weights`` of shape (rows, estimates), and the ``regression`` that they come from."""

    names: list[str]
    weights: Floats
    regression: AdjustedMeans


class GroupQuestion(Question):
    """A question that is answered by the least-squares regression of the labels on the groups and other columns."""

    of: Label | None
    given: Any = ()
    log = False
    is_difference: ClassVar[bool]

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The columns that make the groups."""

    @abstractmethod
    def sentence(self, estimates: Mapping[str, Interval]) -> str:
        """The finding, from those estimates that are known."""

    @abstractmethod
    def word(self, end: float, found: Interval) -> str:
        """An estimate, or an end of its interval, in words."""

    def weights(self, pool: Pool, counts: Floats) -> Contrasts:
        """The estimates as weighted sums of the labels, for rows that count ``counts`` times."""
        names, codes = _groups(pool, self.columns)
        regression = AdjustedMeans(pool, self.given, codes, names, counts)
        return Contrasts(names, regression.weights / np.where(counts > 0, counts, 1)[:, None], regression)

    def outcomes(self, labels: NDArray[Any], task: Task) -> Floats:
        """What is averaged, for encoded labels."""
        if task.classes:
            return (labels == task.classes.index(self.of)).astype(np.float64)
        if self.log and (wrong := np.count_nonzero(labels <= 0)):
            raise FairpickError(
                f"A gap in logarithms needs labels above 0, so it cannot be computed (labels of 0 or less: {wrong:,}). "
                "Correct any that are wrong, or ask for the gap without the log option."
            )
        return np.log(labels) if self.log else labels

    def bounded(self, found: Interval) -> Interval:
        """With a share kept between 0 and 1."""
        is_share = self.of is not None and not self.is_difference
        return found.through(lambda end: min(max(end, 0), 1)) if is_share and found.known else found

    @property
    def _subject(self) -> str:
        return f"the {'geometric ' * self.log}average" if self.of is None else f"the share of {self.of!r}"

    def _named(self, group: str) -> str:
        """A bare number would not read as a group in a sentence."""
        return group if any(map(str.isalpha, group)) else f"{' × '.join(self.columns)} {group}"

    def _listed(self, estimates: Mapping[str, Interval]) -> str:
        parts = [with_interval(each, self.word, f" for {self._named(name)}") for name, each in estimates.items()]
        for place, each in enumerate(estimates.values()):
            if self.is_difference and each.low < 0 < each.high:
                parts[place] = f"{parts[place][:-1]}, so there may be no gap)"
        (*first, last), rest = parts[:_NAMED_GROUPS], len(parts) - _NAMED_GROUPS
        return ", ".join([*first, "and " * bool(first) + last]) + f", with {rest:,} more listed below" * (rest > 0)

    def _checked_class(self, task: Task) -> Label | None:
        if task.regression and self.of is not None:
            raise FairpickError("The option 'of' names a class, and regression has none. Leave it out.")
        if self.of is None and task.good is None and len(task.classes) > 2:
            raise FairpickError("Say which class the question is about, as in of='yes', or name the good outcome.")
        if self.of is None:
            return task.classes[task.featured] if task.classes else None
        return task.label(self.of, "The question's class")


@dataclass(frozen=True)
class Mean(GroupQuestion):
    """The pool's true mean label, or the true share of one class.

    Parameters
    ----------
    by : column or list of columns
        Gives an estimate for each group. By default there is one, for everyone.
    of : class
        By default the good outcome or, of two classes, the second.
    """

    is_difference: ClassVar[bool] = False
    by: Any = None
    of: Label | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.by or ()

    def validate(self, pool: Pool, task: Task, has_proxy: bool) -> "Mean":
        checked = Mean(_group_columns(pool, self.by) or None, self._checked_class(task))
        _groups(pool, checked.columns)
        return checked

    def describe(self) -> str:
        return self._subject + over_phrase(self.columns)

    def sentence(self, estimates: Mapping[str, Interval]) -> str:
        return f"T{self._subject[1:]} is {self._listed(estimates)}."

    def word(self, end: float, found: Interval) -> str:
        return as_number(end, found) if self.of is None else percent(end)


@dataclass(frozen=True)
class Gap(GroupQuestion):
    """Each group's true mean less the reference group's, with the ``given`` columns held equal.

    It is the group's coefficient in the least-squares regression that a label for every row of the pool would give.

    Parameters
    ----------
    over : column or list of columns
        By default the sensitive columns.
    given : column or list of columns
    log : bool
        Compare the logarithms of the labels, as studies of pay do. A gap of −0.1 is then about 10% less.
    reference : str
        A group's name. By default the largest group.
    of : class
        As for :class:`Mean`.
    """

    is_difference: ClassVar[bool] = True
    over: Any = None
    given: Any = ()
    log: bool = False
    reference: str | None = None
    of: Label | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.over

    def validate(self, pool: Pool, task: Task, has_proxy: bool) -> "Gap":
        if not (over := _group_columns(pool, self.over) or (pool.grouping.columns if pool.grouping else ())):
            raise FairpickError("A gap compares groups: name the sensitive column (--sensitive).")
        if self.log and not task.regression:
            raise FairpickError("The option 'log' is for numbers, and these labels are classes. Leave it out.")
        names, codes = _groups(pool, over)
        if len(names) < 2:
            raise FairpickError(f"A gap needs two groups of {FEWEST_PEOPLE} people or more in {quoted(over)}.")
        reference = names[np.bincount(codes + 1, pool.weights)[1:].argmax()]
        if self.reference is not None:
            folded = {name.casefold(): name for name in names}
            if (reference := folded.get(str(self.reference).strip().casefold(), "")) == "":
                raise FairpickError(f"The reference {self.reference!r} is none of the groups: {', '.join(names)}.")
        checked = Gap(over, given_columns(pool, self.given), bool(self.log), reference, self._checked_class(task))
        if checked.given:
            checked.weights(pool, pool.weights_of(np.arange(len(pool))))
        return checked

    def weights(self, pool: Pool, counts: Floats) -> Contrasts:
        names, means, regression = super().weights(pool, counts)
        others = [place for place, name in enumerate(names) if name != self.reference]
        own, reference = means[:, others], means[:, [names.index(str(self.reference))]]
        gaps = (own - reference) * own.any(axis=0) * reference.any()  # a group without rows has no gap
        return Contrasts([names[place] for place in others], gaps, regression)

    def describe(self) -> str:
        scale = "the average logarithm" if self.log else self._subject
        return f"the gap in {scale}{over_phrase(self.over)}, against {self.reference}{self._held_equal}"

    @property
    def _held_equal(self) -> str:
        *first, last = self.given or [""]
        return f", at equal {', '.join(first)}{' and ' * bool(first)}{last}" * bool(self.given)

    def sentence(self, estimates: Mapping[str, Interval]) -> str:
        found = self._listed(estimates)
        caveat = "differ in ways that these columns do not record" if self.given else "also differ in other ways"
        return (
            f"Compared with {self._named(str(self.reference))}{self._held_equal}, {self._subject} is {found}; this is "
            f"an association and does not prove a cause, since the groups may {caveat}."
        )

    def word(self, end: float, found: Interval) -> str:
        amount = as_number(abs(end), found) if self.of is None else f"{100 * abs(end):.1f} percentage points"
        return f"{percent(abs(np.expm1(end))) if self.log else amount} {'lower' if end < 0 else 'higher'}"


def _group_columns(pool: Pool, given: Any) -> tuple[str, ...]:
    """Sensitive columns that were given as values have names too, though the pool does not hold them."""
    sensitive = pool.grouping.columns if pool.grouping else ()
    names = as_list(given)
    return tuple(dict.fromkeys(name if name in sensitive else given_columns(pool, name)[0] for name in names))


def _groups(pool: Pool, columns: tuple[str, ...]) -> tuple[list[str], NDArray[np.intp]]:
    """The groups of ten people or more, largest first, and each row's place among them or −1."""
    if not columns:
        return [EVERYONE], np.zeros(len(pool), np.intp)
    whole = pool.grouping or Grouping((), (), {})

    def values(name: str) -> pl.Series:
        if name not in whole.columns:
            return pool.column(name)
        # The sensitive columns' own groups keep their bands and merges.
        return pl.Series(name, [*(group[whole.columns.index(name)] for group in whole.groups), ""]).gather(pool.groups)

    if columns == whole.columns:
        grouping, codes = whole, pool.groups
    else:
        grouping = Grouping.fit(frame := pl.DataFrame(list(map(values, columns))))
        codes = grouping.codes(frame)
    counted = np.where(pool.weights_of() > NEGLIGIBLE, codes, -1)  # a row of weight 0 stands for nobody
    holders = counted if pool.people is None else np.unique(np.column_stack([counted, pool.people]), axis=0)[:, 0]
    sizes = np.bincount(holders + 1, minlength=len(grouping) + 1)[1:] * grouping.is_complete
    if not (kept := [code for code in np.argsort(-sizes, kind="stable") if sizes[code] >= FEWEST_PEOPLE]):
        raise FairpickError(f"No group of {quoted(columns)} has {FEWEST_PEOPLE} people or more. Merge some values.")
    places = np.full(len(grouping) + 1, -1)
    places[kept] = np.arange(len(kept))
    return [grouping.names[code] for code in kept], places[codes]
