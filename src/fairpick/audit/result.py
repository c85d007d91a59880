"""The audit that users get: every estimate, the verdict on the target, and the notes."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from fairpick.audit.classification import ClassificationMetrics
from fairpick.audit.comparison import Compared, ProxyComparison, compare_with_proxy
from fairpick.audit.data import AuditData
from fairpick.audit.findings import Finding, Severity, about_the_labels, about_the_model, note
from fairpick.audit.groups import GroupFigures, group_table, small_groups_apart, strata_apart, unknown_values
from fairpick.audit.ordering import natural_order
from fairpick.audit.pairs import pair_figures
from fairpick.audit.regression import RegressionMetrics
from fairpick.audit.sampling import Counts
from fairpick.audit.sentences import sentence
from fairpick.audit.verdict import (
    NO_TARGET,
    WORST_FIRST,
    EarlierTarget,
    TargetVerdict,
    bound_dict,
    judge,
    verdict_on_groups,
)
from fairpick.audit.wording import Wording, word
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.formatting import Printable, plain
from fairpick.metrics.registry import compares_groups, metric
from fairpick.targets.base import Bound, compared_groups, targets_of
from fairpick.targets.partition import POOLED, over_phrase, partition

_ABOUT_THE_SAMPLE = ("uneven skipping", "unreached rows")  # cautions that are listed among the notes
# The audit has its own findings, and its own figures, for the notes of a model's account that hold these words.
_SUPERSEDED = ("too small to judge", "until audited", "cannot be assured", "of the pool get")


@dataclass(frozen=True, repr=False, kw_only=True)
class Audit(Printable, Mapping[str, Interval]):
    """How a model does on new rows. ``audit["accuracy"]`` has ``value``, and ``low`` and ``high`` of a 95% interval.

    Attributes
    ----------
    verdict : str
        "met", "met for the larger groups", "missed", "cannot tell" or "no target". Of several targets, the worst.
    verdicts : tuple of TargetVerdict
        One for each target, over its own columns.
    evidence : str
        Which labels the estimates use: "held out" for rows that were never trained on, "left out" for cross-validated
        training rows, or "none".
    achievement : (str, str)
        The names of the figure that the decision rule aims at, and of the same for a constant or a lottery.
    rival : str
        What that constant or lottery is called in a sentence.
    calibration : tuple of (float, Interval)
        For each fifth of the rows by the model's probability: its mean, and how often the outcome came.
    provisional : bool
        True until the budget is spent and every row is answered.
    target : str or None
        In plain words.
    limit : Bound or None
        The ``metric`` that the verdict rests on, and its ``limit``.
    decisive : Interval or None
        The figure that the verdict rests on: that measure among the groups that the verdict compares.
    figures : dict of Interval
        What indexing the audit gives. Gaps and ratios leave out the groups that are too small to judge.
    sensitive : tuple of str
        The sensitive columns.
    groups : dict of GroupFigures
        By name; with several sensitive columns, their intersections. ``audit.groups["Female"]["selection_rate"]``.
    columns : dict of dict of GroupFigures
        With several sensitive columns, the groups of each column alone, and of each target's own columns.
    on_pool : dict of float
        Measures that need no labels, on the pool itself. They are facts, not estimates.
    labels : int
        How many labels the figures rest on.
    counts : Counts
        What became of the audit's rows.
    findings : tuple of Finding
        All else that a reader must know, each with a ``kind``, a ``severity`` and ``figures``.
    proxy : ProxyComparison or None
        The model beside the proxy label, if there is one.
    earlier_targets : tuple of EarlierTarget
        In a project, the targets that were replaced after results could be seen.
    """

    verdict: str
    verdicts: tuple[TargetVerdict, ...]
    evidence: str
    achievement: tuple[str, str]
    rival: str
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
    findings: tuple[Finding, ...]
    proxy: ProxyComparison | None = None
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
    def concerns(self) -> tuple[str, ...]:
        """Reasons for caution even if the target is met, such as a model that is no better than a constant."""
        serious = (each for each in self.findings if each.severity != Severity.NOTE)
        return tuple(sentence(each) for each in serious if each.kind not in _ABOUT_THE_SAMPLE)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know about the evidence."""
        return tuple(text for text in map(sentence, self.findings) if text not in self.concerns)

    @property
    def unreached(self) -> str | None:
        """In plain words, which added rows the figures that need labels do not cover yet."""
        return self._sentence_on("unreached rows")

    @property
    def uneven_skipping(self) -> str | None:
        """In plain words, if labellers skipped one group more than chance explains."""
        return self._sentence_on("uneven skipping")

    @property
    def remedy(self) -> str | None:
        """What to do, if there is no evidence."""
        return self._sentence_on("no evidence")

    def _sentence_on(self, kind: str) -> str | None:
        return next((sentence(each) for each in self.findings if each.kind == kind), None)

    def news_in(self, account: Iterable[str]) -> list[str]:
        """The lines of a model's account that the audit neither repeats nor has better figures for."""
        said = " ".join(map(sentence, self.findings))
        return [line for line in account if line not in said and not any(words in line for words in _SUPERSEDED)]

    @property
    def group_tables(self) -> dict[str, dict[str, GroupFigures]]:
        """The groups of each sensitive column, and then their intersections, by heading."""
        tables = {**self.columns, " × ".join(self.sensitive): self.groups} if self.groups else {}
        return {heading: natural_order(groups) for heading, groups in tables.items()}

    def title_of(self, name: str) -> str:
        """A figure's title. With several sensitive columns, a gap says that it compares their intersections."""
        is_of_intersections = compares_groups(name) and len(self.sensitive) > 1
        return metric(name).title + over_phrase(self.sensitive) * is_of_intersections

    def to_dict(self) -> dict[str, Any]:
        """The audit as JSON values. A figure that is unknown is None."""
        worded = ("headline", "words", "concerns", "unreached", "uneven_skipping", "remedy", "notes")
        own = {
            "tone": self.words.tone,
            "findings": [{**vars(each), "text": sentence(each)} for each in self.findings],
            "calibration": [{"probability": said, "outcome": found} for said, found in self.calibration],
            "limit": self.limit and bound_dict(self.limit),
        }
        return plain({name: getattr(self, name) for name in worded} | vars(self) | own)

    def overall_table(self, names: Iterable[str]) -> list[list[str]]:
        """These figures over all rows as text, headings first."""
        return [["Figure", "Estimate", "95% interval"], *([self.title_of(n), *self[n].parts(n)] for n in names)]

    def _tables(self) -> list[list[list[str]]]:
        """The overall figures, then the groups, a few at a time so that lines stay short."""
        tables, groups = [self.overall_table(self)], list(natural_order(self.groups).items())
        for start in range(0, len(groups), 3):
            names, some = zip(*groups[start : start + 3], strict=True)
            sizes = ["Rows / labels", *(f"{group.rows:,} / {group.labels:,}" for group in some)]
            lines = [[metric(n).title, *(group[n].format(n) for group in some)] for n in some[0].figures]
            tables.append([["Group", *names], sizes, *lines])
        return tables

    def _remarks(self) -> list[str]:
        """The notes, after any fact about the pool that the figures do not give already."""
        facts = [
            f"{metric(name).in_text} {text}"
            for name, value in self.on_pool.items()
            if (text := metric(name).format(value)) != metric(name).format(self[name].value)
        ]
        on_pool = [f"On the pool itself, which the model was fitted to: {', '.join(facts)}."] * bool(facts)
        return on_pool + [sentence(each) for each in self.findings if each.severity == Severity.NOTE]

    def _parts(self) -> tuple[str, list[list[list[str]]], list[str]]:
        return self.headline, self._tables(), self._remarks()


def metrics_of(evidence: AuditData) -> ClassificationMetrics | RegressionMetrics:
    return RegressionMetrics(evidence) if evidence.task.regression else ClassificationMetrics(evidence)


def assess(evidence: AuditData, *, provisional: bool, by_group: bool = True) -> Audit:
    """The audit that the evidence supports. Without ``by_group`` it compares groups only as the target does."""
    pool, target, aim = evidence.pool, evidence.target, evidence.aim
    measures = metrics_of(evidence)
    sensitive, whole = pool.grouping.columns if pool.grouping else (), partition(pool)
    # For each set of columns, the groups that all of its figures compare.
    compared = {over: partition(pool, over).compared for over in [*((name,) for name in sensitive), sensitive]}
    bounds = [(single, bound) for single in targets_of(target) for bound in single.bounds()]
    for single, bound in bounds:
        if compares_groups(bound.metric):
            compared[bound.over or sensitive] = compared_groups(single, pool, bound.over)

    figures, members = measures.overall(), list(compress(whole.members, compared[sensitive]))
    if sensitive:
        bounded = {metric(bound.metric).key for _, bound in bounds}
        figures |= {name: measures.gap(name, members) for name in measures.compared() if by_group or name in bounded}
    verdicts, findings, on_groups = [], list[Finding](), list[Compared]()
    for single, bound in bounds:
        if (name := metric(bound.metric).key) not in figures:
            raise FairpickError(f"The target bounds {bound.metric!r}, but the audit has only {', '.join(figures)}.")
        if compares_groups(name):
            among = partition(pool, bound.over), compared[bound.over or sensitive]
            on_groups.append((bound, *among))
            verdicts.append(verdict_on_groups(measures, single, bound, *among))
            findings += strata_apart(verdicts[-1]) if bound.given else small_groups_apart(measures, bound, *among)
        else:
            figure = figures[name]
            if (rule := single.pair_rule()) not in (None, evidence.closeness):  # a second target on pairs
                figure = pair_figures(replace(evidence, closeness=rule))[name]
            verdicts.append(TargetVerdict(single.describe(), judge(bound, figure), bound, figure, single.needs_labels))

    tables = {
        " × ".join(over): group_table(measures, partition(pool, over), held)
        for over, held in compared.items()
        if over and by_group
    }
    groups = tables.pop(" × ".join(sensitive), {})
    for column in sensitive:
        findings += unknown_values(measures, column, partition(pool, (column,)))
    findings += about_the_model(evidence, figures)
    proxy = None
    if evidence.proxy is not None and by_group:
        if sensitive and not on_groups:
            usual = next(n for n in ("mean_gap", "demographic_parity_ratio", "demographic_parity_gap") if n in figures)
            on_groups.append((Bound(usual, math.nan), whole, compared[sensitive]))
        proxy, cautions = compare_with_proxy(evidence, evidence.proxy, on_groups)
        findings += cautions
    findings += about_the_labels(evidence)
    if small := {name: group.rows for name, group in groups.items() if group.too_small}:
        findings.append(note("small groups", rows=small))
    if POOLED in whole.names or whole.has_withheld:
        findings.append(note("pooled groups", is_withheld=whole.has_withheld))

    worst = min(verdicts, key=lambda each: WORST_FIRST.index(each.verdict), default=None)
    return Audit(
        verdict=NO_TARGET if worst is None else worst.verdict,
        verdicts=tuple(verdicts),
        evidence=evidence.kind,
        achievement=(aim.figure, aim.baseline),
        rival=aim.rival,
        calibration=tuple(measures.calibration() if by_group else ()),
        provisional=provisional,
        target="; and ".join(dict.fromkeys(each.target for each in verdicts)) or (target and target.describe()),
        limit=None if worst is None else worst.limit,
        decisive=None if worst is None else worst.decisive,
        figures=figures,
        groups=groups,
        sensitive=sensitive,
        columns=tables,
        on_pool=measures.on_pool(members),
        labels=int(evidence.sample.answered.sum()),
        counts=evidence.sample.counts,
        findings=tuple(findings),
        proxy=proxy,
    )
