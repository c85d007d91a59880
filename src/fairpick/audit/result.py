"""The audit that users get."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from fairpick import _notebook
from fairpick.audit import wording
from fairpick.audit.intervals import Interval
from fairpick.audit.sample import Counts
from fairpick.audit.verdict import CANNOT_TELL, NO_TARGET, Limit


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
        "met", "met for the larger groups", "missed", "cannot tell" or "no target".
    provisional : bool
        True until the budget is spent and every row is answered.
    target : str or None
        In plain words.
    limit : Limit or None
        The ``measure`` that the target concerns, and its ``bound``.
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
    notes : tuple of str
        What a reader must know about the evidence.
    """

    verdict: str
    provisional: bool
    target: str | None
    limit: Limit | None
    decisive: Interval | None
    figures: dict[str, Interval]
    sensitive: tuple[str, ...]
    groups: dict[str, GroupFigures]
    columns: dict[str, dict[str, GroupFigures]]
    on_pool: dict[str, float]
    labels: int
    counts: Counts
    uneven_skipping: str | None
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> Interval:
        if name not in self.figures:
            raise KeyError(f"The audit has no figure {name!r}. It has {', '.join(self.figures)}.")
        return self.figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    @property
    def headline(self) -> str:
        """The verdict, its figure, and the accuracy or RMSE, in one line; and any uneven skipping."""
        return " ".join(filter(None, [self._findings(), self.uneven_skipping]))

    def _findings(self) -> str:
        main = "accuracy" if "accuracy" in self else "rmse"
        quality = f"{wording.title(main)} {wording.shown(main, self[main])}"
        quality += f", from {wording.count(self.labels, 'audit label')}." if self[main].known else "."
        if self.verdict == NO_TARGET:
            return f"No fairness target. {quality}"
        opening = "Cannot tell if the target is met" if self.verdict == CANNOT_TELL else f"Target {self.verdict}"
        opening += " (provisional)" if self.provisional else ""
        if self.limit is None or self.decisive is None:
            return f"{opening}. {quality}"
        name, side = self.limit.measure, "minimum" if self.limit.is_floor else "limit"
        figure = f"{wording.title(name).lower()} {wording.shown(name, self.decisive)}"
        return f"{opening}: {figure}, {side} {wording.number(name, self.limit.bound)}. {quality}"

    @property
    def pool_facts(self) -> str:
        """:attr:`on_pool` as a sentence."""
        facts = [f"{wording.title(name).lower()} {wording.number(name, value)}" for name, value in self.on_pool.items()]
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
            "provisional": self.provisional,
            "target": self.target,
            "limit": None if self.limit is None else asdict(self.limit),
            "decisive": None if self.decisive is None else self.decisive.to_dict(),
            "figures": _plain(self.figures),
            "sensitive": list(self.sensitive),
            "groups": _plain(self.groups),
            "columns": {column: _plain(groups) for column, groups in self.columns.items()},
            "on_pool": {name: value if math.isfinite(value) else None for name, value in self.on_pool.items()},
            "labels": self.labels,
            "counts": asdict(self.counts),
            "uneven_skipping": self.uneven_skipping,
            "notes": list(self.notes),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)

    def _tables(self) -> list[list[list[str]]]:
        """The overall figures, then the groups, a few at a time so that lines stay short."""
        overall = [[wording.title(name), *wording.parts(name, figure)] for name, figure in self.items()]
        tables, groups = [[["On new rows", "Estimate", "95% interval"], *overall]], list(self.groups.items())
        for start in range(0, len(groups), 3):
            names, some = zip(*groups[start : start + 3], strict=True)
            sizes = ["Rows / audit labels", *(f"{group.rows:,} / {group.labels:,}" for group in some)]
            lines = [[wording.title(n), *(wording.shown(n, group[n]) for group in some)] for n in some[0].figures]
            tables.append([["Group", *names], sizes, *lines])
        return tables

    def _remarks(self) -> list[str]:
        return [*filter(None, [self.pool_facts]), *(note for note in self.notes if note != self.uneven_skipping)]

    def __repr__(self) -> str:
        return "\n\n".join([self.headline, *map(wording.table, self._tables()), "\n".join(self._remarks())]).rstrip()

    def _repr_html_(self) -> str:
        tables = (_notebook.table(head, body) for head, *body in self._tables())
        return _notebook.card(self.headline, *tables, _notebook.bullets(self._remarks()))


def _plain(records: Mapping[str, Interval] | Mapping[str, GroupFigures]) -> dict[str, Any]:
    return {name: record.to_dict() for name, record in records.items()}
