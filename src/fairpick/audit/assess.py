"""From the evidence to the audit: every figure, the verdict, and the notes."""

import numpy as np

from fairpick.audit.classes import ClassFigures
from fairpick.audit.evidence import Evidence, Members, by_column
from fairpick.audit.intervals import UNKNOWN_SHARE
from fairpick.audit.numbers import NumberFigures
from fairpick.audit.result import Audit, GroupFigures
from fairpick.audit.verdict import CANNOT_TELL, NO_TARGET, Limit, decide
from fairpick.audit.wording import count
from fairpick.data.groups import count_by_group
from fairpick.targets.group import GroupTarget


def assess(evidence: Evidence, *, provisional: bool) -> Audit:
    """The audit that the evidence supports."""
    pool, target, sample = evidence.pool, evidence.target, evidence.sample
    measures = NumberFigures(evidence) if evidence.task.regression else ClassFigures(evidence)
    sizes, labels = (
        evidence.sizes,
        count_by_group(evidence.sampled.groups[sample.answered], pool.n_groups),
    )
    is_judged = GroupTarget.judged(pool) if pool.n_groups else np.ones(0, bool)

    def table(groups: dict[str, Members]) -> dict[str, GroupFigures]:
        found = zip(groups, map(list, groups.values()), measures.by_group(list(groups.values())), strict=True)
        return {
            name: GroupFigures(int(sizes[codes].sum()), int(labels[codes].sum()), not is_judged[codes].any(), figures)
            for name, codes, figures in found
        }

    figures, groups, columns = measures.overall(), {}, {}
    if pool.grouping is not None:
        each: dict[str, Members] = {name: (code,) for code, name in enumerate(pool.grouping.names)}
        figures |= {name: gap() for name, gap in measures.gaps(list(each.values())).items()}
        groups = table(each)
        if len(pool.grouping.columns) > 1:
            columns = {column: table(values) for column, values in by_column(pool.grouping).items()}
    limit, decisive = Limit.of(target), None
    verdict = NO_TARGET if target is None else CANNOT_TELL
    if limit is not None:
        of_larger = None
        if isinstance(target, GroupTarget) and not is_judged.all():
            larger: list[Members] = [(code,) for code in np.flatnonzero(is_judged).tolist()]
            of_larger = measures.gaps(larger)[limit.measure]() if len(larger) > 1 else UNKNOWN_SHARE
        verdict, decisive = decide(limit, figures[limit.measure], of_larger)
    return Audit(
        verdict=verdict,
        provisional=provisional,
        target=None if target is None else target.describe(),
        limit=limit,
        decisive=decisive,
        figures=figures,
        groups=groups,
        sensitive=pool.grouping.columns if pool.grouping else (),
        columns=columns,
        on_pool=measures.on_pool(),
        labels=int(sample.answered.sum()),
        counts=sample.counts,
        uneven_skipping=evidence.uneven_skipping,
        notes=tuple(_notes(evidence, groups)),
    )


def _notes(evidence: Evidence, groups: dict[str, GroupFigures]) -> list[str]:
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
    if not evidence.stands_for(evidence.sample.answered):
        remedy = "yet" if counts.reserve else "because no rows were reserved for it"
        notes.append(f"The audit has no labels {remedy}, so the figures that need them are unknown.")
    if counts.skipped:
        notes.append(f"Labellers skipped {count(counts.skipped, 'audit row')}. The intervals {either_way}.")
    if counts.passed_over:
        notes.append(
            f"Labellers left {count(counts.passed_over, 'audit row')} unanswered and went on to later ones. "
            f"Until the answers come, the intervals {either_way}."
        )
    if waiting := counts.pending + counts.released - counts.passed_over:
        notes.append(f"Not counted, since no answer is back: {count(waiting, 'audit row')}.")
    if counts.unasked:
        notes.append(
            f"Answered without being drawn: {count(counts.unasked, 'reserved row')}. "
            "Each counts for itself alone, not as part of the random sample."
        )
    if small := [f"{name} ({count(group.rows, 'row')})" for name, group in groups.items() if group.too_small]:
        notes.append(f"Too small to judge: {', '.join(small)}.")
    if groups and (ungrouped := int(evidence.sizes[-1])):
        notes.append(f"Left out of the group figures, for want of a sensitive value: {count(ungrouped, 'row')}.")
    if evidence.target is not None and Limit.of(evidence.target) is None:
        notes.append("The audit does not know how to measure this kind of target.")
    return notes
