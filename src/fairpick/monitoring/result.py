"""What monitoring found, as text and as JSON values."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from fairpick import formatting
from fairpick.audit.intervals import Interval
from fairpick.audit.result import Audit, GroupFigures
from fairpick.audit.verdict import CANNOT_TELL, MISSED, NO_TARGET, TargetVerdict
from fairpick.audit.wording import word
from fairpick.data.names import find_column
from fairpick.errors import FairpickError
from fairpick.formatting import count, text_table
from fairpick.metrics.registry import compares_groups, metric
from fairpick.models.fitted import Fitted
from fairpick.monitoring.drift import Drift, find_drift
from fairpick.monitoring.fairness import audit_of
from fairpick.monitoring.scan import Scan
from fairpick.targets.partition import over_phrase

FORMAT = "fairpick monitoring"
_MOST_NAMED = 5
_OLD_FILE = (
    "An earlier release made this model, so its file holds no limits, shares of categories or scores to compare with. "
    "Export the model from its project again."
)


@dataclass(frozen=True, repr=False, kw_only=True)
class Monitoring:
    """How new rows, and a model's decisions on them, compare with its pool and its targets.

    Attributes
    ----------
    verdict : str
        As an audit's: of several targets, the worst.
    verdicts : tuple of TargetVerdict
    columns : tuple of Drift
        Each column that was compared, the clearest drift first.
    score : Drift or None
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
    def alarm(self) -> bool:
        """Whether a column or the score has drifted, or a target is missed."""
        return self.has_drift or self.verdict == MISSED

    @property
    def figures(self) -> dict[str, Interval]:
        return {name: figure for name, figure in (self.audit or {}).items() if figure.known}

    @property
    def groups(self) -> dict[str, GroupFigures]:
        return self.audit.groups if self.audit else {}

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
        return word(self.audit, label="label", with_achievement=bool(self.labels)).headline

    @property
    def headline(self) -> str:
        """The drift, each verdict, and with labels what the model achieves."""
        return " ".join(filter(None, [f"{count(self.rows, 'row')}.", self.on_drift, self.on_targets]))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values. A figure that is unknown is None."""
        tables = self.audit.columns if self.audit else {}
        return {
            "format": FORMAT,
            "headline": self.headline,
            "alarm": self.alarm,
            "verdict": self.verdict,
            "drifted": self.drifted,
            "rows": self.rows,
            "labels": self.labels,
            "verdicts": [each.to_dict() for each in self.verdicts],
            "score": self.score and self.score.to_dict(),
            "columns": [column.to_dict() for column in self.columns],
            "figures": {name: figure.to_dict() for name, figure in self.figures.items()},
            "groups": {name: group.to_dict() for name, group in self.groups.items()},
            "groups_by_column": {c: {name: g.to_dict() for name, g in some.items()} for c, some in tables.items()},
            "notes": list(self.notes),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def group_tables(self, names: Collection[str] = ()) -> Iterator[list[list[str]]]:
        """A line a group, with these figures or else all that are known; the first line is the head."""
        for heading, groups in (self.audit.group_tables if self.audit else {}).items():
            first = next(iter(groups.values()))
            shown = [
                n for n in first.figures if n in (names or first.figures) and any(g[n].known for g in groups.values())
            ]
            lines = [[name, f"{g.rows:,}", *(g[n].format(n) for n in shown)] for name, g in groups.items()]
            yield [[heading, "Rows", *(metric(name).title for name in shown)], *lines]

    def overall_table(self) -> list[list[str]]:
        """A gap here is over all the sensitive columns, and a target's may be over some."""
        over = over_phrase(self.audit.sensitive if self.audit and self.audit.columns else ())
        lines = [[metric(n).title + over * compares_groups(n), *figure.parts(n)] for n, figure in self.figures.items()]
        return [["All rows", "Estimate", "95% interval"], *lines]

    def _tables(self) -> Iterator[list[list[str]]]:
        if drifted := [each for each in (*self.columns, self.score) if each and each.drifted]:
            yield [["Drifted", "Clearest difference"], *([each.name, each.finding] for each in drifted)]
        main = ("selection_rate", "impact_ratio", "accuracy", "mean_prediction", "rmse")
        by_class = [name for g in self.groups.values() for name in g.figures if name.startswith("predicted ")]
        yield from self.group_tables([*main, *by_class])
        if self.figures:
            yield self.overall_table()

    def __repr__(self) -> str:
        return "\n\n".join([self.headline, *map(text_table, self._tables()), "\n".join(self.notes)]).rstrip()

    def _repr_html_(self) -> str:
        tables = (formatting.html_table(head, body) for head, *body in self._tables())
        return formatting.card(self.headline, *tables, formatting.bullets(self.notes))


def monitor(
    fitted: Fitted,
    parts: Iterable[pl.DataFrame],
    label: str | None = None,
    ignore: Collection[str] = (),
    progress: Callable[[int, int | None], None] | None = None,
) -> Monitoring:
    """Go once through the ``parts`` of a table, whose column ``label`` holds any true labels."""
    scan = Scan(fitted)
    known = [*fitted.encoder.columns, *fitted.encoder.sources, *(g.columns[0] for g in scan.reference.sensitive)]
    ignored = {find_column(dict.fromkeys(known), name) for name in ignore}
    for frame in parts:
        scan.add(frame, None if label is None else frame[find_column(frame.columns, label)])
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
    if label is not None and not scan.labels and scan.is_scored:
        notes.append(f"The column {label!r} holds no labels, so the errors are unknown.")
    return Monitoring(
        verdict=verdict,
        verdicts=verdicts,
        columns=tuple(columns),
        score=score,
        rows=scan.rows,
        labels=scan.labels,
        notes=(*notes, *_drift_notes(scan, ignored)),
        audit=audit,
    )


def _drift_notes(scan: Scan, ignored: Collection[str]) -> Iterator[str]:
    if (people := scan.people.rows().height) < 100:
        yield f"With so few people ({people}), only a very large drift would show."
    if (share := scan.reference.trained_share) > 0.2:
        yield f"The model was trained on {share:.0%} of its pool, so only a large drift in its score would show."
    if ignored:
        yield f"Not compared, as asked: {', '.join(map(repr, sorted(ignored)))}."
    yield from scan.screening.unknown_values()
