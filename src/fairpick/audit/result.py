"""The audit that users get: every estimate, the verdict on the target, and the notes."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import numpy as np

from fairpick import formatting
from fairpick.audit.classification import ClassificationMetrics
from fairpick.audit.data import HELD_OUT, LEFT_OUT, NO_EVIDENCE, AuditData
from fairpick.audit.intervals import UNKNOWN_SHARE, Interval
from fairpick.audit.regression import RegressionMetrics
from fairpick.audit.sampling import ENOUGH_HELD_OUT, Counts
from fairpick.data.groups import Members, count_by_group
from fairpick.errors import FairpickError
from fairpick.formatting import count, text_table
from fairpick.metrics.registry import metric
from fairpick.targets.base import Bound, large_groups, targets_of
from fairpick.targets.metric_fairness import pair_rule
from fairpick.targets.partition import over_phrase, partition

MET, PARTLY_MET, MISSED, CANNOT_TELL, NO_TARGET = (
    "met",
    "met for the larger groups",
    "missed",
    "cannot tell",
    "no target",
)
_WORST_FIRST = (MISSED, CANNOT_TELL, PARTLY_MET, MET)
_SOURCES = {HELD_OUT: ("audit label", ""), LEFT_OUT: ("label", ", each left out in turn")}


def judge(bound: Bound, estimate: Interval) -> str:
    """Met or missed only if the whole interval says so."""
    least, most = sorted(map(bound.excess, (estimate.low, estimate.high)))
    return MET if most <= 0 else MISSED if least > 0 else CANNOT_TELL


def decide(limit: Bound, of_all: Interval, of_larger: Interval | None) -> tuple[str, Interval]:
    """The verdict and the figure that it rests on. ``of_larger`` leaves out the groups too small to judge, if any.

    A small group cannot stand in the way of a verdict on the others, but one that is plainly wronged is a miss.
    """
    verdict = judge(limit, of_all)
    if of_larger is None or verdict == MISSED:
        return verdict, of_all
    verdict = judge(limit, of_larger)
    return PARTLY_MET if verdict == MET else verdict, of_larger


@dataclass(frozen=True)
class TargetVerdict:
    """The verdict on one target. ``decisive`` is its figure, without the ``small_groups`` if those cannot be judged."""

    target: str
    verdict: str
    limit: Bound
    decisive: Interval
    needs_labels: bool
    small_groups: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return metric(self.limit.metric).in_text + over_phrase(self.limit.over)

    def __str__(self) -> str:
        name, side = self.limit.metric, "minimum" if self.limit.is_floor else "limit"
        return f"{self.title} {self.decisive.format(name)}, {side} {metric(name).format(self.limit.limit)}"

    def to_dict(self) -> dict[str, Any]:
        limit = {"measure": self.limit.metric, "bound": self.limit.limit, "is_floor": self.limit.is_floor}
        parts = {"limit": limit, "decisive": self.decisive.to_dict(), "small_groups": list(self.small_groups)}
        return {**vars(self), **parts, "over": list(self.limit.over)}


@dataclass(frozen=True)
class GroupFigures:
    """One group: its rows in the pool, its audit labels, and its figures by name."""

    rows: int
    labels: int
    too_small: bool
    figures: dict[str, Interval]

    def __getitem__(self, name: str) -> Interval:
        return self.figures[name]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "figures": _plain(self.figures)}


@dataclass(frozen=True, repr=False, kw_only=True)
class Audit(Mapping[str, Interval]):
    """How a model does on new rows. ``audit["accuracy"]`` has ``value``, and ``low`` and ``high`` of a 95% interval.

    Attributes
    ----------
    verdict : str
        "met", "met for the larger groups", "missed", "cannot tell" or "no target". Of several targets, the worst.
    verdicts : tuple of TargetVerdict
        One for each target, over its own columns.
    evidence : str
        What the figures that need labels rest on: "held out" rows that were never trained on; rows drawn for training,
        each "left out" in turn; or "none".
    achievement : (str, str)
        The names of the figure that the decision rule aims at, and of the same for a constant or a lottery.
    calibration : tuple of (float, Interval)
        For each fifth of the rows by the model's probability: its mean, and how often the outcome came.
    provisional : bool
        True until the budget is spent and every row is answered.
    target : str or None
        In plain words.
    limit : Bound or None
        The ``metric`` that the verdict rests on, and its ``limit``.
    decisive : Interval or None
        The figure that the verdict rests on: that measure, without the groups that are too small to judge.
    figures : dict of Interval
        What indexing the audit gives.
    sensitive : tuple of str
        The sensitive columns.
    groups : dict of GroupFigures
        By name; with several sensitive columns, their intersections. ``audit.groups["Female"]["selection_rate"]``.
    columns : dict of dict of GroupFigures
        With several sensitive columns, the groups of each column alone.
    on_pool : dict of float
        Measures that need no labels, on the pool itself. They are facts, not estimates.
    labels : int
        How many labels the figures rest on.
    counts : Counts
        What became of the audit's rows.
    uneven_skipping : str or None
        In plain words, if labellers skipped one group more than chance explains.
    remedy : str or None
        What to do, if there is no evidence.
    notes : tuple of str
        What a reader must know about the evidence.
    """

    verdict: str
    verdicts: tuple[TargetVerdict, ...]
    evidence: str
    achievement: tuple[str, str]
    calibration: tuple[tuple[float, Interval], ...]
    provisional: bool
    target: str | None
    limit: Bound | None
    decisive: Interval | None
    figures: dict[str, Interval]
    sensitive: tuple[str, ...]
    groups: dict[str, GroupFigures]
    columns: dict[str, dict[str, GroupFigures]]
    on_pool: dict[str, float]
    labels: int
    counts: Counts
    uneven_skipping: str | None
    remedy: str | None
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> Interval:
        if (key := metric(name).key) not in self.figures:
            raise KeyError(f"The audit has no figure {name!r}. It has {', '.join(self.figures)}.")
        return self.figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    @property
    def headline(self) -> str:
        """The verdicts, their figures, and what the model achieves, in one line; and any uneven skipping."""
        return " ".join(filter(None, [self._findings(), self.performance, self.uneven_skipping]))

    @property
    def performance(self) -> str:
        """What the model achieves under its decision rule, beside what a constant would."""
        name, blind = self.achievement
        text = f"{metric(name).title} {self[name].format(name)}"
        if not self[name].known:
            return f"{text}."
        unit, how = _SOURCES[self.evidence]
        return f"{text}, from {count(self.labels, unit)}{how}; {self.rival} would get {self[blind].parts(blind)[0]}."

    @property
    def rival(self) -> str:
        """What decides with no model at all."""
        return "a lottery" if self.achievement[1] == "constant_precision" else "one answer for everyone"

    def _findings(self) -> str:
        if not self.verdicts:
            return "No fairness target."
        several = len(self.verdicts) > 1
        opening = f"Target{'s' * several} {self.verdict}"
        if self.verdict == CANNOT_TELL:
            opening = f"Cannot tell if the {'targets are' if several else 'target is'} met"
        figures = "; ".join(f"{each}{f' ({each.verdict})' * several}" for each in self.verdicts)
        return f"{opening}{' (provisional)' * self.provisional}: {figures}."

    @property
    def pool_facts(self) -> str:
        """:attr:`on_pool` as a sentence."""
        facts = [f"{metric(name).title.lower()} {metric(name).format(value)}" for name, value in self.on_pool.items()]
        scope = " with its small groups" if any(group.too_small for group in self.groups.values()) else ""
        return f"On the pool itself{scope}, as a fact rather than an estimate: {', '.join(facts)}." if facts else ""

    @property
    def group_tables(self) -> dict[str, dict[str, GroupFigures]]:
        """The groups of each sensitive column, and then their intersections, by heading."""
        return {**self.columns, " × ".join(self.sensitive): self.groups} if self.groups else {}

    def to_dict(self) -> dict[str, Any]:
        """The audit as JSON values. A figure that is unknown is None."""
        return {
            "headline": self.headline,
            "verdict": self.verdict,
            "verdicts": [each.to_dict() for each in self.verdicts],
            "evidence": self.evidence,
            "achievement": list(self.achievement),
            "calibration": [{"probability": said, "outcome": found.to_dict()} for said, found in self.calibration],
            "provisional": self.provisional,
            "target": self.target,
            "limit": None
            if self.limit is None
            else dict(zip(("measure", "bound", "is_floor"), self.limit, strict=False)),
            "decisive": None if self.decisive is None else self.decisive.to_dict(),
            "figures": _plain(self.figures | {old: self[old] for old in ["mean_prediction_gap"] if old in self}),
            "sensitive": list(self.sensitive),
            "groups": _plain(self.groups),
            "columns": {column: _plain(groups) for column, groups in self.columns.items()},
            "on_pool": {name: value if math.isfinite(value) else None for name, value in self.on_pool.items()},
            "labels": self.labels,
            "counts": asdict(self.counts),
            "uneven_skipping": self.uneven_skipping,
            "remedy": self.remedy,
            "notes": list(self.notes),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)

    def _tables(self) -> list[list[list[str]]]:
        """The overall figures, then the groups, a few at a time so that lines stay short."""
        overall = [[metric(name).title, *figure.parts(name)] for name, figure in self.items()]
        tables, groups = [[["On new rows", "Estimate", "95% interval"], *overall]], list(self.groups.items())
        for start in range(0, len(groups), 3):
            names, some = zip(*groups[start : start + 3], strict=True)
            sizes = ["Rows / labels", *(f"{group.rows:,} / {group.labels:,}" for group in some)]
            lines = [[metric(n).title, *(group[n].format(n) for group in some)] for n in some[0].figures]
            tables.append([["Group", *names], sizes, *lines])
        return tables

    def _remarks(self) -> list[str]:
        return [*filter(None, [self.pool_facts]), *(note for note in self.notes if note != self.uneven_skipping)]

    def __repr__(self) -> str:
        return "\n\n".join([self.headline, *map(text_table, self._tables()), "\n".join(self._remarks())]).rstrip()

    def _repr_html_(self) -> str:
        tables = (formatting.html_table(head, body) for head, *body in self._tables())
        return formatting.card(self.headline, *tables, formatting.bullets(self._remarks()))


def _plain(records: Mapping[str, Interval] | Mapping[str, GroupFigures]) -> dict[str, Any]:
    return {name: record.to_dict() for name, record in records.items()}


def assess(evidence: AuditData, *, provisional: bool) -> Audit:
    """The audit that the evidence supports."""
    pool, target, sample = evidence.pool, evidence.target, evidence.sample
    measures = RegressionMetrics(evidence) if evidence.task.regression else ClassificationMetrics(evidence)
    sizes, labels = (
        evidence.sizes,
        count_by_group(evidence.sampled.groups[sample.answered], pool.n_groups),
    )
    is_evaluated = large_groups(pool)

    def table(groups: dict[str, Members]) -> dict[str, GroupFigures]:
        found = zip(groups, map(list, groups.values()), measures.by_group(list(groups.values())), strict=True)
        return {
            name: GroupFigures(
                int(sizes[codes].sum()), int(labels[codes].sum()), not is_evaluated[codes].any(), figures
            )
            for name, codes, figures in found
        }

    figures, groups, columns = measures.overall(), {}, {}
    if pool.grouping is not None:
        each: dict[str, Members] = {name: (code,) for code, name in enumerate(pool.grouping.names)}
        figures |= {name: gap() for name, gap in measures.gaps(list(each.values())).items()}
        groups = table(each)
        if len(pool.grouping.columns) > 1:
            columns = {column: table(values) for column, values in pool.grouping.by_column().items()}

    def verdict_on(single: Any, bound: Bound) -> TargetVerdict:
        if (name := metric(bound.metric).key) not in figures:
            raise FairpickError(f"The target bounds {bound.metric!r}, but the audit has only {', '.join(figures)}.")
        described = ((pair_rule(single) and evidence.closeness) or single).describe()
        compared = partition(pool, bound.over)
        everyone, is_held = compared.members, compared.judged if bound.over else single.evaluated_groups(pool)
        if not everyone or name not in (gaps := measures.gaps(everyone)):
            return TargetVerdict(described, judge(bound, figures[name]), bound, figures[name], single.needs_labels)
        is_whole, larger = len(everyone) == pool.n_groups, list(compress(everyone, is_held))
        of_all = figures[name] if is_whole else gaps[name]()
        held = of_all if is_held.all() else measures.gaps(larger)[name]() if len(larger) > 1 else UNKNOWN_SHARE
        if evidence.is_pinned and len(larger) > 2 and bound in evidence.expected and not single.needs_labels:
            held = Interval(np.clip(evidence.expected[bound], held.low, held.high), held.low, held.high)
        if is_held.all() and is_whole:
            figures[name] = held
        verdict, decisive = decide(bound, held, None) if is_held.all() else decide(bound, of_all, held)
        small = () if decisive is of_all else tuple(compress(compared.names, ~is_held))
        return TargetVerdict(described, verdict, bound, decisive, single.needs_labels, small)

    verdicts = [verdict_on(single, bound) for single in targets_of(target) for bound in single.bounds()]
    worst = min(verdicts, key=lambda each: _WORST_FIRST.index(each.verdict), default=None)
    return Audit(
        verdict=NO_TARGET if worst is None else worst.verdict,
        verdicts=tuple(verdicts),
        evidence=evidence.kind,
        achievement=measures.achievement,
        calibration=tuple(measures.calibration()),
        provisional=provisional,
        target="; and ".join(dict.fromkeys(each.target for each in verdicts)) or (target and target.describe()),
        limit=None if worst is None else worst.limit,
        decisive=None if worst is None else worst.decisive,
        figures=figures,
        groups=groups,
        sensitive=pool.grouping.columns if pool.grouping else (),
        columns=columns,
        on_pool=measures.on_pool(),
        labels=int(sample.answered.sum()),
        counts=sample.counts,
        uneven_skipping=evidence.uneven_skipping,
        remedy=_remedy(evidence),
        notes=tuple(_notes(evidence, groups)),
    )


def _remedy(evidence: AuditData) -> str | None:
    if evidence.kind != NO_EVIDENCE:
        return None
    reserve, how = evidence.sample.counts.reserve, "by the strategy 'auto' or 'random'"
    if reserve == len(evidence.pool):
        how = "those that it asks for"
    elif reserve:
        how += ", or for the audit alone (purpose='audit', --audit-share)"
    return (
        "The audit has no labels yet that speak for other rows, so the figures that need them are unknown. "
        f"Label rows that are drawn at random: {how}."
    )


def _notes(evidence: AuditData, groups: dict[str, GroupFigures]) -> list[str]:
    counts, notes = evidence.sample.counts, list(filter(None, [evidence.uneven_skipping]))
    if (people := evidence.pool.people) is not None:
        labelled = people[evidence.sample.rows[evidence.sample.answered]]
        of_labels = f", and the audit's labels are of {len(np.unique(labelled)):,}" if len(labelled) else ""
        notes.append(
            f"The intervals count people, not rows: the {len(people):,} rows are of {len(np.unique(people)):,} "
            f"people{of_labels}."
        )
    either_way = (
        "allow for errors there as large as the largest seen, but not for larger ones"
        if evidence.task.regression
        else "are widened to hold whatever the missing labels are"
    )
    row, frame = ("drawn row", "row") if evidence.is_left_out else ("audit row", "reserved row")
    notes += filter(None, [_remedy(evidence)])
    if evidence.kind == LEFT_OUT:
        notes.append("The labels also trained the model, so each is predicted as if it had been left out.")
    if evidence.unused_labels:
        notes.append(
            f"Not used: {count(evidence.unused_labels, 'held-out label')}. With {ENOUGH_HELD_OUT}, the audit would "
            "rest on those alone."
        )
    if counts.skipped:
        notes.append(f"Labellers skipped {count(counts.skipped, row)}. The intervals {either_way}.")
    if counts.passed_over:
        notes.append(
            f"Labellers left {count(counts.passed_over, row)} unanswered and went on to later ones. "
            f"Until the answers come, the intervals {either_way}."
        )
    if (waiting := counts.pending + counts.released * (not evidence.is_left_out) - counts.passed_over) > 0:
        notes.append(f"Not counted, since no answer is back: {count(waiting, row)}.")
    if counts.unasked:
        notes.append(
            f"Answered without being drawn at random: {count(counts.unasked, frame)}. "
            "Each counts for itself alone, not as part of the random sample."
        )
    if small := [f"{name} ({count(group.rows, 'row')})" for name, group in groups.items() if group.too_small]:
        notes.append(f"Too small to judge: {', '.join(small)}.")
    if groups and (ungrouped := int(evidence.sizes[-1])):
        notes.append(f"Left out of the group figures, for want of a sensitive value: {count(ungrouped, 'row')}.")
    return notes
