"""The audit that users get: every estimate, the verdict on the target, and the notes."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import compress
from statistics import NormalDist
from typing import Any

import numpy as np

from fairpick import formatting
from fairpick.audit.classification import ClassificationMetrics
from fairpick.audit.data import LEFT_OUT, NO_EVIDENCE, AuditData, each_group
from fairpick.audit.intervals import UNKNOWN_SHARE, Interval, impact_ratios, share_of
from fairpick.audit.ordering import natural_order
from fairpick.audit.regression import RegressionMetrics
from fairpick.audit.sampling import ENOUGH_HELD_OUT, Counts
from fairpick.audit.verdict import (
    MISSED,
    NO_TARGET,
    WORST_FIRST,
    EarlierTarget,
    TargetVerdict,
    bound_dict,
    clearest_pair,
    decide,
    judge,
)
from fairpick.audit.wording import Wording, word
from fairpick.data.groups import Members, count_by_group
from fairpick.errors import FairpickError
from fairpick.formatting import count, listed, percent, text_table
from fairpick.metrics.registry import compares_groups, metric
from fairpick.models.decisions import Rate
from fairpick.models.outliers import is_outlier
from fairpick.targets._group.summary import NEARLY_CONSTANT
from fairpick.targets._individual.summary import NEARLY_CONSTANT as FLAT
from fairpick.targets.base import Bound, targets_of
from fairpick.targets.metric_fairness import pair_rule
from fairpick.targets.partition import partition

WILD_LABELS = "Some labels lie far from all others, and may be mistyped."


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
    unreached : str or None
        In plain words, which rows of a grown pool the figures that need labels do not speak for yet.
    uneven_skipping : str or None
        In plain words, if labellers skipped one group more than chance explains.
    remedy : str or None
        What to do, if there is no evidence.
    notes : tuple of str
        What a reader must know about the evidence.
    concerns : tuple of str
        Why a met target would be no good news: the model is nearly a constant, say, or no better than one.
    earlier_targets : tuple of EarlierTarget
        In a project, the targets that were replaced after results could be seen.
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
    unreached: str | None
    uneven_skipping: str | None
    remedy: str | None
    notes: tuple[str, ...]
    concerns: tuple[str, ...] = ()
    earlier_targets: tuple[EarlierTarget, ...] = ()

    def __getitem__(self, name: str) -> Interval:
        if (key := metric(name).key) not in self.figures:
            raise KeyError(f"The audit has no figure {name!r}. It has {', '.join(self.figures)}.")
        return self.figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    @property
    def words(self) -> Wording:
        """The verdict as text, with its tone."""
        return word(self)

    @property
    def headline(self) -> str:
        """The verdicts and their figures, any caution, what the model achieves, and who was compared."""
        return self.words.headline

    @property
    def rival(self) -> str:
        """What decides with no model at all."""
        return "a lottery" if self.achievement[1] == "constant_precision" else "one answer for everyone"

    @property
    def pool_facts(self) -> str:
        """:attr:`on_pool` as a sentence."""
        facts = [f"{metric(name).title.lower()} {metric(name).format(value)}" for name, value in self.on_pool.items()]
        scope = " with its small groups" if any(group.too_small for group in self.groups.values()) else ""
        return f"On the pool itself{scope}, as a fact rather than an estimate: {', '.join(facts)}." if facts else ""

    @property
    def group_tables(self) -> dict[str, dict[str, GroupFigures]]:
        """The groups of each sensitive column, and then their intersections, by heading."""
        tables = {**self.columns, " × ".join(self.sensitive): self.groups} if self.groups else {}
        return {heading: natural_order(groups) for heading, groups in tables.items()}

    def title_of(self, name: str) -> str:
        """A figure's title. A gap says that it covers every group, if a verdict's figure does not."""
        is_narrower = any(each.small_groups or 0 < len(each.compared) < len(self.groups) for each in self.verdicts)
        scope = f", all {len(self.groups):,} groups" if is_narrower and compares_groups(name) else ""
        return metric(name).title + scope

    def to_dict(self) -> dict[str, Any]:
        """The audit as JSON values. A figure that is unknown is None."""
        words = self.words
        return {
            "headline": words.headline,
            "tone": words.tone,
            "words": {**vars(words), "cautions": list(words.cautions), "targets": list(map(asdict, words.targets))},
            "concerns": list(self.concerns),
            "earlier_targets": [each.to_dict() for each in self.earlier_targets],
            "verdict": self.verdict,
            "verdicts": [each.to_dict() for each in self.verdicts],
            "evidence": self.evidence,
            "achievement": list(self.achievement),
            "calibration": [{"probability": said, "outcome": found.to_dict()} for said, found in self.calibration],
            "provisional": self.provisional,
            "target": self.target,
            "limit": self.limit and bound_dict(self.limit),
            "decisive": None if self.decisive is None else self.decisive.to_dict(),
            "figures": _plain(self.figures | {old: self[old] for old in ["mean_prediction_gap"] if old in self}),
            "sensitive": list(self.sensitive),
            "groups": _plain(self.groups),
            "columns": {column: _plain(groups) for column, groups in self.columns.items()},
            "on_pool": {name: value if math.isfinite(value) else None for name, value in self.on_pool.items()},
            "labels": self.labels,
            "counts": asdict(self.counts),
            "unreached": self.unreached,
            "uneven_skipping": self.uneven_skipping,
            "remedy": self.remedy,
            "notes": list(self.notes),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)

    def _tables(self) -> list[list[list[str]]]:
        """The overall figures, then the groups, a few at a time so that lines stay short."""
        overall = [[self.title_of(name), *figure.parts(name)] for name, figure in self.items()]
        tables, groups = (
            [[["On new rows", "Estimate", "95% interval"], *overall]],
            list(natural_order(self.groups).items()),
        )
        for start in range(0, len(groups), 3):
            names, some = zip(*groups[start : start + 3], strict=True)
            sizes = ["Rows / labels", *(f"{group.rows:,} / {group.labels:,}" for group in some)]
            lines = [[metric(n).title, *(group[n].format(n) for group in some)] for n in some[0].figures]
            tables.append([["Group", *names], sizes, *lines])
        return tables

    def _remarks(self) -> list[str]:
        return [
            *filter(None, [self.pool_facts]),
            *(note for note in self.notes if note not in (self.uneven_skipping, self.unreached)),
        ]

    def __repr__(self) -> str:
        return "\n\n".join([self.headline, *map(text_table, self._tables()), "\n".join(self._remarks())]).rstrip()

    def _repr_html_(self) -> str:
        tables = (formatting.html_table(head, body) for head, *body in self._tables())
        return formatting.card(self.headline, *tables, formatting.bullets(self._remarks()))


def _plain(records: Mapping[str, Interval] | Mapping[str, GroupFigures]) -> dict[str, Any]:
    return {name: record.to_dict() for name, record in records.items()}


def assess(evidence: AuditData, *, provisional: bool, by_group: bool = True) -> Audit:
    """The audit that the evidence supports. Without ``by_group`` it lacks the groups' tables, most of its work."""
    pool, target, sample = evidence.pool, evidence.target, evidence.sample
    measures = RegressionMetrics(evidence) if evidence.task.regression else ClassificationMetrics(evidence)
    sizes, labels = (
        evidence.sizes,
        count_by_group(evidence.sampled.groups[sample.answered], pool.n_groups),
    )

    def table(over: tuple[str, ...]) -> dict[str, GroupFigures]:
        groups = partition(pool, over)
        members, is_large = groups.members, groups.judged
        found = measures.by_group(members)
        if evidence.task.good is not None and is_large.any() and not is_large.all():
            for own, ratio in zip(found, _ratios_to_large(measures, members, is_large), strict=True):
                own["impact_ratio"] = ratio
        return {
            name: GroupFigures(int(sizes[list(codes)].sum()), int(labels[list(codes)].sum()), not large, figures)
            for name, codes, large, figures in zip(groups.names, members, is_large, found, strict=True)
        }

    figures, groups, columns = measures.overall(), {}, {}
    if pool.grouping is not None:
        figures |= {name: gap() for name, gap in measures.gaps(partition(pool).members).items()}
    if pool.grouping is not None and by_group:
        groups = table(())
        if len(pool.grouping.columns) > 1:
            columns = {column: table((column,)) for column in pool.grouping.columns}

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
        is_posterior = evidence.is_pinned and len(larger) > 2 and bound in evidence.expected and not single.needs_labels
        if is_posterior:
            held = Interval(np.clip(evidence.expected[bound], held.low, held.high), held.low, held.high)
        if is_held.all() and is_whole:
            figures[name] = held
        verdict, decisive = decide(bound, held, None) if is_held.all() else decide(bound, of_all, held)
        named = dict(zip(compared.names, everyone, strict=True))
        small = () if decisive is of_all else tuple(compress(named, ~is_held))
        named = {group: members for group, members in natural_order(named).items() if group not in small}
        share = float(sum(sizes[list(members)].sum() for members in named.values()) / len(pool))
        apart = clearest_pair(measures, name, named) if verdict == MISSED else None
        return TargetVerdict(
            described,
            verdict,
            bound,
            decisive,
            single.needs_labels,
            small,
            tuple(named),
            share,
            apart,
            is_posterior and decisive is held,
        )

    verdicts = [verdict_on(single, bound) for single in targets_of(target) for bound in single.bounds()]
    worst = min(verdicts, key=lambda each: WORST_FIRST.index(each.verdict), default=None)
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
        unreached=_unreached(evidence),
        uneven_skipping=evidence.uneven_skipping,
        remedy=_remedy(evidence),
        notes=tuple(_notes(evidence, groups)),
        concerns=tuple(_concerns(evidence, *(figures[name] for name in measures.achievement))),
    )


def _ratios_to_large(measures: Any, groups: list[Members], is_large: Any) -> list[Interval]:
    """Impact ratios against the highest of the groups that are large enough to judge. A small group's may pass 1."""
    large = list(compress(groups, is_large))
    rates = each_group(large, measures.selection, measures.good)
    ratios = dict(zip(large, impact_ratios(rates), strict=True))
    z = NormalDist().inv_cdf(1 - 0.025 / (len(groups) - len(large)))
    reference = max(rates(z), key=lambda rate: rate.value)
    for small in compress(groups, ~is_large):
        share = share_of(measures.selection(measures.good, small, z), reference)
        ratios[small] = share.through(lambda part: math.inf if part == 1 else part / (1 - part))
    return [ratios[members] for members in groups]


def _concerns(evidence: AuditData, achieved: Interval, blind: Interval) -> Iterator[str]:
    """A constant meets every target, so a verdict says little of a model that is close to one."""
    task, rule, sample = evidence.task, evidence.decision, evidence.sample
    if task.regression:
        if np.std(evidence.on_pool) <= (FLAT * blind.value if blind.known else 0):
            yield "The model is nearly a constant: its predictions hardly differ."
        if sample.size and is_outlier(sample.labels[sample.answered]).any():
            yield WILD_LABELS
    else:
        shares = np.bincount(evidence.on_pool, minlength=len(task.classes)) / len(evidence.on_pool)
        if shares.max() >= (1 if isinstance(rule, Rate) else NEARLY_CONSTANT):  # a low rate is the user's choice
            commonest = task.classes[shares.argmax()]
            yield f"The model is nearly a constant: {percent(shares.max())} of the rows get {commonest!r}."
        elif task.good is not None and not shares[task.good]:
            yield f"The model gives nobody {task.good_outcome!r}."
    is_loss = task.regression or bool(getattr(rule, "of_missing", None))
    if not achieved.known:
        yield "No label shows yet how well the model does."
    elif (blind.value - achieved.value if is_loss else achieved.value - blind.value) <= 0:
        yield f"By these labels it does no better than {'a lottery' if isinstance(rule, Rate) else 'a constant'}."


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


def _unreached(evidence: AuditData) -> str | None:
    if not (runs := evidence.sample.unreached):
        return None
    spans = " and ".join(f"{run.start:,} to {run.stop - 1:,}" for run in runs)
    return (
        f"The pool has grown, and the figures that need labels do not speak yet for "
        f"{count(sum(map(len, runs)), 'row')} of it (positions {spans}). Label more: the next draws go there."
    )


def _notes(evidence: AuditData, groups: dict[str, GroupFigures]) -> list[str]:
    counts, notes = evidence.sample.counts, list(filter(None, [evidence.uneven_skipping, _unreached(evidence)]))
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
        notes.append(f"Labellers skipped or disagreed on {count(counts.skipped, row)}. The intervals {either_way}.")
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
        notes.append(f"Too small to judge: {listed(small, 20)}.")
    if groups and (ungrouped := int(evidence.sizes[-1])):
        notes.append(f"Left out of the group figures, for want of a sensitive value: {count(ungrouped, 'row')}.")
    return notes
