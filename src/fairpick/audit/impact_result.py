"""The tables of impact ratios as a result: their verdict, their words, and their JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairpick.audit.groups import FOUR_FIFTHS, GroupFigures
from fairpick.audit.impact import ERROR_RATES, Assessed, Selection
from fairpick.audit.verdict import CANNOT_TELL, MET, MISSED, PARTLY_MET
from fairpick.audit.wording import BAD, GOOD, NOT_JUDGED, TONES, UNSURE, Wording
from fairpick.data.groups import FEWEST_PEOPLE, UNKNOWN
from fairpick.estimation.intervals import Interval
from fairpick.formatting import Printable, count, listed, number, plain
from fairpick.metrics.registry import metric
from fairpick.targets.partition import POOLED

FORMAT = "fairpick impact ratios"
_RATES = ("selection_rate", "impact_ratio")
_LEADS = {
    MET: "The four-fifths rule is met in these rows.",
    PARTLY_MET: "The four-fifths rule is met in these rows, among the groups that hold 2% of them.",
    MISSED: "The four-fifths rule is missed.",
    CANNOT_TELL: "These rows cannot tell whether the four-fifths rule is met.",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class ImpactRatios(Printable):
    """How often a tool favours each group, and that rate over the highest group's.

    Attributes
    ----------
    tables : dict of dict of GroupFigures
        By sensitive column or intersection, and then by group: ``tables["sex"]["Female"]["impact_ratio"]``. A group
        under 2% of the rows is ``too_small``, and "(unknown)" counts the rows with a blank.
    figures : dict of Interval
        Over all rows.
    rows, labels : int
        The rows that were assessed, and those with a true outcome.
    meaning : str
        Which rows count as selected.
    median : float or None
        The median score, if the rates are scoring rates.
    targets : Wording or None
        The verdict on other fairness targets, which then decide in place of the four-fifths rule.
    """

    tables: dict[str, dict[str, GroupFigures]]
    figures: dict[str, Interval]
    rows: int
    labels: int
    meaning: str
    median: float | None
    remarks: tuple[str, ...] = ()
    targets: Wording | None = None

    @classmethod
    def of(cls, assessed: Assessed, selection: Selection, **others: Any) -> Self:
        rows = np.arange(len(assessed.groups))
        labels = 0 if assessed.outcomes is None else int(np.isfinite(assessed.outcomes).sum())
        return cls(
            tables=assessed.tables(),
            figures=assessed.figures(rows),
            rows=len(rows),
            labels=labels,
            meaning=selection.meaning,
            median=selection.median,
            **others,
        )

    def _lines(self, is_compared: bool) -> list[tuple[str, Interval]]:
        """Groups by name and table, with their ratios, the lowest first."""
        found = [
            (name if " × " in name else f"{name} ({heading})", group["impact_ratio"])
            for heading, groups in self.tables.items()
            for name, group in groups.items()
            if (group.compared if is_compared else group.too_small)
        ]
        return sorted(found, key=lambda line: np.nan_to_num(line[1].value, nan=np.inf))

    @property
    def verdict(self) -> str:
        """The four-fifths rule's: "missed" if a ratio is under 0.8, or "cannot tell" if chance could explain that."""
        found = {_judge(ratio) for _, ratio in self._lines(True)}
        if MISSED in found:
            return MISSED
        if found != {MET} or any(sum(g.compared for g in groups.values()) < 2 for groups in self.tables.values()):
            return CANNOT_TELL
        return PARTLY_MET if self._lines(False) else MET

    @property
    def degraded(self) -> bool:
        """Whether the outcomes show clearly that the tool selects worse than a lottery."""
        return bool(self.labels) and self.figures["true_positive_rate"].high < self.figures["false_positive_rate"].low

    @property
    def _wronged(self) -> list[str]:
        return [name for name, ratio in self._lines(False) if ratio.high < FOUR_FIFTHS.limit]

    @property
    def is_unfair(self) -> bool:
        """Whether the rule or a target is missed, or a group that is too small for the verdict is plainly wronged."""
        return self.targets.tone == BAD if self.targets else self.verdict == MISSED or bool(self._wronged)

    @property
    def tone(self) -> str:
        tone = self.targets.tone if self.targets else TONES[self.verdict]
        return BAD if self.is_unfair or self.degraded else UNSURE if tone == GOOD and any(self._cautions()) else tone

    @property
    def findings(self) -> list[str]:
        """The sentences of the headline, the verdict first."""
        said, lines = [_LEADS[self.verdict]], [line for line in self._lines(True) if line[1].known]
        if lines:
            said += [f"The lowest impact ratio is {lines[0][1].format('impact_ratio')}, for {lines[0][0]}."]
        if len(missing := _missing(lines)) > 1 or (missing and missing[0] != lines[0][0]):
            said += [f"Under 0.8, and significantly below the highest group: {listed(missing)}."]
        if doubtful := [name for name, ratio in lines if _judge(ratio) == CANNOT_TELL]:
            said += [f"Under 0.8, though chance could explain the difference: {listed(doubtful)}."]
        return [*([self.targets.headline] if self.targets else []), *said, *self._cautions()]

    def _cautions(self) -> Iterator[str]:
        if self.verdict in (MET, PARTLY_MET) and not self.targets:
            lines = self._lines(True)
            if lower := [name for name, ratio in lines if ratio.high < 1]:
                yield f"A smaller difference can still count if it is significant, as it is for {listed(lower)}."
            if any(ratio.low < FOUR_FIFTHS.limit for _, ratio in lines):
                yield "Some intervals reach below 0.8, so the rule may be missed among other people like these."
        if small := self._wronged:
            yield f"Too small for the verdict to cover, but with a whole interval under 0.8: {listed(small)}."
        if unknown := _missing([(h, own[UNKNOWN]["impact_ratio"]) for h, own in self.tables.items() if UNKNOWN in own]):
            yield f"People of unknown {unknown[0]} have a ratio under 0.8, and the difference is significant."
        if self.figures["selection_rate"].value in (0, 1):
            yield f"{'Every' if self.figures['selection_rate'].value else 'No'} row counts as selected."
        elif self.labels and self.figures["true_positive_rate"].value <= self.figures["false_positive_rate"].value:
            yield f"By the outcomes, the tool selects {'worse' if self.degraded else 'no better'} than a lottery."

    @property
    def headline(self) -> str:
        return " ".join(self.findings)

    @property
    def basis(self) -> str:
        rate = self.figures["selection_rate"].value
        return f"{count(self.rows, 'row')}. A row counts as selected if {self.meaning}; {rate:.1%} are."

    @property
    def notes(self) -> list[str]:
        """Who is left out of the comparisons, and what the figures do and do not show."""
        notes = list(self.remarks)
        for heading, groups in self.tables.items():
            if UNKNOWN in groups:
                notes += [f"Not compared by {heading}, as a value is unknown: {count(groups[UNKNOWN].rows, 'row')}."]
            if small := [f"{name} ({count(g.rows, 'row')})" for name, g in groups.items() if g.too_small]:
                notes += [f"Left out of the verdict on {heading}, as under 2% of the rows: {listed(small, 20)}."]
        if any(POOLED in groups for groups in self.tables.values()):
            notes += [f"Groups of under 2% and under {FEWEST_PEOPLE} people share a line, to protect their members."]
        if any(g.rows < FEWEST_PEOPLE and g.selected is not None for t in self.tables.values() for g in t.values()):
            notes += [
                f"Some lines hold under {FEWEST_PEOPLE} people, who might be identified from them. Publish them with "
                "care."
            ]
        if 0 < self.labels < self.rows:
            notes += [
                f"{self.labels:,} of the rows have an outcome. Each represents the rows of its group with the same "
                "decision, which is valid if they were labelled at random. If no row with some decision has an "
                "outcome, the figures that need those rows are unknown."
            ]
        return [*notes, "The four-fifths rule is a rule of thumb. These figures are arithmetic, not a legal finding."]

    @property
    def rate_title(self) -> str:
        return "Selection rate" if self.median is None else "Scoring rate"

    def rate_tables(self) -> Iterator[list[list[str]]]:
        """The rates and ratios as text, a table at a time, its head first."""
        for heading, groups in self.tables.items():
            lines = [
                [name, f"{g.rows:,}", number(g.selected, 0), *(g[n].format(n) for n in _RATES), verdict]
                for (name, g), verdict in zip(groups.items(), verdicts(groups).values(), strict=True)
            ]
            yield [[heading, "Rows", "Selected", self.rate_title, "Impact ratio", "Four-fifths rule"], *lines]

    def error_tables(self) -> Iterator[list[list[str]]]:
        """Likewise the error rates, if there are outcomes."""
        everyone = ["Everyone", f"{self.labels:,}", *(self.figures[n].format(n) for n in ERROR_RATES if self.labels)]
        for place, (heading, groups) in enumerate(self.tables.items() if self.labels else ()):
            lines = [[name, f"{g.labels:,}", *(g[n].format(n) for n in ERROR_RATES)] for name, g in groups.items()]
            yield [[heading, "Outcomes", *(metric(n).title for n in ERROR_RATES)], *lines, *[everyone] * (not place)]

    def to_dict(self) -> dict[str, Any]:
        """As JSON values. A figure that is unknown is None."""
        names = ("headline", "verdict", "tone", "is_unfair", "degraded", "rows", "labels", "meaning", "median", "notes")
        own = {"targets": self.targets and self.targets.label, "figures": self.figures, "tables": self.tables}
        return plain({"format": FORMAT, **{name: getattr(self, name) for name in names}, **own})

    def _parts(self) -> tuple[str, list[list[list[str]]], list[str]]:
        return "\n".join([*self.findings, self.basis]), [*self.rate_tables(), *self.error_tables()], self.notes


def verdicts(groups: dict[str, GroupFigures]) -> dict[str, str]:
    """What a table says of each line."""
    return {name: _judge(g["impact_ratio"]) if g.compared else NOT_JUDGED for name, g in groups.items()}


def _missing(lines: Sequence[tuple[str, Interval]]) -> list[str]:
    return [name for name, ratio in lines if _judge(ratio) == MISSED]


def _judge(ratio: Interval) -> str:
    """As 29 CFR 1607.4(D) has it: a ratio under 0.8 misses, unless the difference is not statistically significant."""
    if ratio.value >= FOUR_FIFTHS.limit - 1e-12:  # exactly four fifths passes, whatever the rounding
        return MET
    return MISSED if ratio.high < 1 else CANNOT_TELL
