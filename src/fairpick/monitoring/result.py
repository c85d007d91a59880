"""What monitoring found, as text and as JSON values."""

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from fairpick.audit.ordering import natural_order
from fairpick.audit.result import Audit, GroupFigures
from fairpick.audit.verdict import CANNOT_TELL, MISSED, NO_TARGET, TargetVerdict
from fairpick.audit.wording import BAD, word
from fairpick.data.cells import as_keys
from fairpick.data.groups import NO_GROUP
from fairpick.data.weights import weight_column
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.formatting import Printable, count, number, plain, quoted
from fairpick.io.names import find_column, matching_columns
from fairpick.metrics.registry import compares_groups, metric
from fairpick.models.fitted import Fitted
from fairpick.monitoring.drift import Drift, find_drift
from fairpick.monitoring.fairness import audit_of
from fairpick.monitoring.performance import degradation, main_figure
from fairpick.monitoring.scan import GIVEN, GROUP, Scan

FORMAT = "fairpick monitoring"
_MOST_NAMED = 5  # in the headline
_MOST_LISTED = 10  # in the terminal's table, beside those that drifted
_OLD_FILE = (
    "An earlier release made this model, so its file holds no limits, shares of categories or scores to compare with. "
    "Export the model from its project again."
)


@dataclass(frozen=True, repr=False, kw_only=True)
class Monitoring(Printable):
    """How new rows, and a model's decisions on them, compare with its pool and its targets.

    Attributes
    ----------
    verdict : str
        As an audit's: of several targets, the worst.
    verdicts : tuple of TargetVerdict
    columns : tuple of Drift
        Each column that was compared, the clearest drift first.
    score : Drift or None
    degraded : tuple of str
        A sentence for each way in which the labels show the model to be clearly worse than it was, or than a constant.
    rows, labels : int
    figures : dict of Interval
        Over all rows. With labels, the errors and those of a constant.
    groups : dict of GroupFigures
        By name; with several sensitive columns, their intersections.
    notes : tuple of str
        What could not be said, and why.
    """

    verdict: str
    verdicts: tuple[TargetVerdict, ...]
    columns: tuple[Drift, ...]
    score: Drift | None
    degraded: tuple[str, ...]
    rows: int
    labels: int
    notes: tuple[str, ...]
    audit: Audit | None

    @property
    def drifted(self) -> list[str]:
        """The names of the columns that have drifted."""
        return [column.name for column in self.columns if column.drifted]

    @property
    def has_drift(self) -> bool:
        return bool(self.drifted or (self.score and self.score.drifted))

    @property
    def is_unfair(self) -> bool:
        """Whether a target is missed, or a group too small to judge differs by significantly more than the limit."""
        return self.verdict == MISSED or bool(self.audit and self.audit.words.tone == BAD)

    @property
    def alarm(self) -> bool:
        """Whether a column or the score has drifted, a target is missed, or the model has become worse."""
        return self.has_drift or self.is_unfair or bool(self.degraded)

    @property
    def figures(self) -> dict[str, Interval]:
        return {name: figure for name, figure in (self.audit or {}).items() if figure.known}

    @property
    def groups(self) -> dict[str, GroupFigures]:
        return natural_order(self.audit.groups) if self.audit else {}

    @property
    def on_drift(self) -> str:
        names = [repr(name) for name in self.drifted[:_MOST_NAMED]]
        if (more := len(self.drifted) - _MOST_NAMED) > 0:
            names.append(count(more, "more column"))
        names += ["the score"] * bool(self.score and self.score.drifted)
        if names:
            return f"Drift in {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}."
        return f"No drift found in {count(len(self.columns), 'column')}{' or the score' * bool(self.score)}."

    @property
    def on_targets(self) -> str:
        """The audit's own words, but for a model's achievement that is unknown."""
        if self.audit is None or (not self.verdicts and self.verdict == CANNOT_TELL):
            return "Cannot tell if the target is met." * (self.verdict == CANNOT_TELL)
        name = main_figure(self.audit)
        is_usual = name == self.audit.achievement[0]
        headline = word(self.audit, label="label", with_achievement=bool(self.audit.labels) and is_usual).headline
        if is_usual:
            return headline
        return f"{headline} Precision {self.audit[name].format(name)}, from {count(self.labels, 'label')}."

    @property
    def headline(self) -> str:
        """The drift, each verdict, and with labels what the model achieves."""
        degraded = ["The model does badly on these rows.", *self.degraded] if self.degraded else []
        return " ".join(filter(None, [f"{count(self.rows, 'row')}.", *degraded, self.on_drift, self.on_targets]))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values. A figure that is unknown is None."""
        derived = {name: getattr(self, name) for name in ("headline", "alarm", "drifted", "figures", "groups")}
        own = {name: value for name, value in vars(self).items() if name != "audit"}
        return plain({"format": FORMAT, **derived, **own, "groups_by_column": self.audit.columns if self.audit else {}})

    def group_tables(self, names: Collection[str] = ()) -> Iterator[list[list[str]]]:
        """A line a group, with these figures or else all that are known; the first line is the head."""
        for heading, groups in (self.audit.group_tables if self.audit else {}).items():
            first = next(iter(groups.values()))
            shown = [
                n for n in first.figures if n in (names or first.figures) and any(g[n].known for g in groups.values())
            ]
            lines = [[name, f"{g.rows:,}", *(g[n].format(n) for n in shown)] for name, g in groups.items()]
            yield [[heading, "Rows", *(metric(name).title for name in shown)], *lines]

    def _tables(self) -> Iterator[list[list[str]]]:
        shown = [each for place, each in enumerate(self.columns) if each.drifted or place < _MOST_LISTED]
        lines = [
            [each.name, number(each.psi), "yes" if each.drifted else "no", each.finding * each.drifted]
            for each in filter(None, [*shown, self.score])
        ]
        yield [["Column or score", "PSI", "Drifted", "Clearest difference" * self.has_drift], *lines]
        main = ("selection_rate", "impact_ratio", "accuracy", "mean_prediction", "rmse")
        by_class = [name for g in self.groups.values() for name in g.figures if name.startswith("predicted ")]
        yield from self.group_tables([*main, *by_class])
        if self.audit and self.figures:
            yield self.audit.overall_table(self.figures)

    def _parts(self) -> tuple[str, Iterator[list[list[str]]], tuple[str, ...]]:
        return self.headline, self._tables(), self.notes


def monitor(
    fitted: Fitted,
    parts: Iterable[pl.DataFrame],
    label: str | None = None,
    ignore: Collection[str] = (),
    progress: Callable[[int, int | None], None] | None = None,
    weights: str | None = None,
) -> Monitoring:
    """Go once through the ``parts`` of a table, whose column ``label`` holds any true labels.

    Survey weights are read from the column ``weights``, or else from the pool's weight column if the rows have it.
    """
    scan, usual = Scan(fitted), weight_column(fitted.encoder)
    known = [*fitted.encoder.columns, *fitted.encoder.sources, *(g.columns[0] for g in scan.reference.sensitive)]
    ignored = {find_column(dict.fromkeys(known), name) for name in ignore}
    for frame in parts:
        weights = weights or (usual if usual and matching_columns(frame.columns, usual) else None)
        scan.add(
            frame, *(None if name is None else frame[find_column(frame.columns, name)] for name in (label, weights))
        )
        _require_target_columns(scan, ignored)
        if progress is not None:
            progress(scan.rows, None)
    if not scan.rows:
        raise FairpickError("There are no rows to monitor.")
    columns, score = find_drift(scan, {*ignored, *scan.lacking})
    audit, verdicts, notes = audit_of(scan)
    verdict = audit.verdict if audit else CANNOT_TELL if verdicts else NO_TARGET
    if fitted.reference is None:
        verdict = NO_TARGET if fitted.account.target == "none" else CANNOT_TELL
        notes.insert(0, _OLD_FILE)
    if weights is None and scan.reference.profiles is not None:
        notes.append(
            "The pool had survey weights and these rows have none, so they are taken to be the population itself. "
            "If they are a weighted sample, name their weights with --weights (weights= in Python)."
        )
    if label is not None and not scan.has_labels and scan.is_scored:
        notes.append(
            f"The column {label!r} holds {count(scan.labels, 'label')}. Errors are estimated only from ten labels or "
            "more."
        )
    degraded = degradation(audit, scan.reference.audited, scan.labelled.rows()) if audit and scan.has_labels else ()
    return Monitoring(
        verdict=verdict,
        verdicts=verdicts,
        columns=tuple(columns),
        score=score,
        degraded=tuple(degraded),
        rows=scan.rows,
        labels=scan.labels,
        notes=(*notes, *_drift_notes(scan, ignored)),
        audit=audit,
    )


def _require_target_columns(scan: Scan, ignored: Collection[str]) -> None:
    """A check that passed because it could not be made would be read as good news."""
    overs = [
        over or scan.lacking
        for target in scan.reference.targets
        for name, _, _, over, _ in target.limits
        if compares_groups(metric(name).key)
    ]
    needed = [name for name in scan.lacking if any(name in over for over in overs)]
    kind = "sensitive column" if needed else "column"
    if scan.is_scored:
        needed += [name for name in scan.given if GIVEN + name not in scan.decisions.rows()]
    if missing := [name for name in needed if name not in ignored]:
        raise FairpickError(
            f"The rows lack the {kind} {quoted(missing)}, so the model's target cannot be checked. Add the "
            f"column under that name{' (or pass sensitive= in Python)' * (kind != 'column')}. To check the rest "
            f"without it, pass --ignore {shlex.quote(missing[0])} (ignore= in Python)."
        )


def _drift_notes(scan: Scan, ignored: Collection[str]) -> Iterator[str]:
    if (people := scan.people.rows().height) < 100:
        yield f"With so few people ({people}), only a very large drift would show."
    if (share := scan.reference.trained_share) > 0.2:
        yield f"The model was trained on {share:.0%} of its pool, so only a large drift in its score would show."
    if ignored:
        yield f"Not compared, as asked: {', '.join(map(repr, sorted(ignored)))}."
    for grouping in scan.reference.sensitive:
        if (name := grouping.columns[0]) in scan.sensitive and len(grouping):
            values = scan.people.rows()[GROUP + name].alias(name)
            if unknown := int(
                ((grouping.codes(values.to_frame()) == NO_GROUP) & (as_keys(values) != "").to_numpy()).sum()
            ):
                yield f"In {name!r}, the pool rarely or never had the value of {count(unknown, 'row')}."
    yield from scan.screening.unknown_values()
