"""The report that a compliance officer signs: what it holds, as a page and as JSON."""

import contextlib
import datetime
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fairpick.audit import alternatives as search
from fairpick.audit.data import AuditData
from fairpick.audit.pairs import worst_pairs
from fairpick.audit.proxies import Proxies, find_proxies
from fairpick.audit.result import Audit
from fairpick.audit.sentences import reversal
from fairpick.audit.traits import Trait, find_traits
from fairpick.campaign import Campaign
from fairpick.errors import FairpickError
from fairpick.formatting import count, json_text, listed, plain
from fairpick.models.decision.rules import rule_or_default
from fairpick.models.export.explanation import has_scores
from fairpick.models.fitted import Fitted
from fairpick.models.settings import describe_directions
from fairpick.persistence.model_file import model_text
from fairpick.project.audit import project_audit
from fairpick.project.project import Project
from fairpick.project.reliability import Reliability
from fairpick.project.summary import describe_agreement
from fairpick.questions.base import Conclusion
from fairpick.report import compliance_words as words
from fairpick.report.html import render
from fairpick.report.shapes import Shapes, find_shapes
from fairpick.strategies.lookahead.threads import own_threads

FORMAT = "fairpick report"
_PAIRS, _MOST_COLUMNS = 5, 30  # judgements of how many a reader will look at


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """Everything on the page. The manual's page on the audit describes each part."""

    title: str
    written: str
    verdict: list[str]
    subject: dict[str, str]
    good_outcome: Any
    audit: Audit
    conclusion: Conclusion | None
    four_fifths: dict[str, dict[str, str]]
    protected: dict[str, Trait]
    cost: list[str]
    tradeoff: list[dict[str, Any]]
    proxies: dict[str, Proxies]
    pair_rule: str | None
    worst_pairs: list[dict[str, Any]]
    labels: list[str]
    cautions: list[str]
    limits: list[str]
    reads: list[str] | None
    scorecard: Shapes | None
    reversed_effects: list[str]
    partly_reversed: list[str]
    alternatives: pl.DataFrame | None
    agreement: Reliability | None

    @property
    def headline(self) -> str:
        return self.audit.headline

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values. A figure that is unknown is None."""
        alternatives = [] if self.alternatives is None else self.alternatives.to_dicts()
        return plain({"format": FORMAT, "version": 1, **vars(self), "alternatives": alternatives})

    def to_json(self) -> str:
        return json_text(self, ensure_ascii=False) + "\n"

    def html(self) -> str:
        return render(
            "compliance.html",
            report=self,
            audit=self.audit,
            words=words,
            search=search,
            reversal=reversal,
            agreement=describe_agreement,
            listed=listed,
        )

    def __repr__(self) -> str:
        return f"Report({self.audit.headline})"


def compile_report(learner: Campaign, project: Project | None = None) -> Report:
    """The report on the learner's model, or on an auditor's predictions. A project adds its names and its record."""
    team = None if project is None else project.reliability()
    audit = learner.audit() if project is None else project_audit(project.store, learner, team)
    evidence, pool = learner.audit_data(), learner.pool
    fitted = learner.fitted() if learner.trains else None
    proxies = find_proxies(pool, with_all=learner.trains)
    for sensitive, found in proxies.items():
        for name in (learner.predictions_column, sensitive):
            found.alone.pop(name, None)
    encoder = pool.encoder if fitted is None else fitted.encoder  # a model may do without some of the pool's features
    read = [name for name in encoder.columns if name not in encoder.unused]
    protected = find_traits(evidence, read if fitted else None, learner.predictions_column)
    four_fifths = {
        heading: {name: words.four_fifths_verdict(name, group) for name, group in groups.items()}
        for heading, groups in audit.group_tables.items()
        if learner.task.good is not None
    }
    limits = [] if learner.fairness is None else learner.fairness.nearby_limits()
    is_comparable = not (audit.uneven_skipping or audit.remedy) and bool(audit.groups or audit.verdicts)
    # Small refits are quicker on one BLAS thread. The model itself is fitted outside, as threads change its SHA-256.
    with own_threads():
        tradeoff = learner.tradeoff(limits).to_dicts() if fitted and limits and not audit.uneven_skipping else []
        alternatives = learner.alternatives() if fitted and is_comparable else None
    groups_read = fitted.grouping.columns if fitted and fitted.grouping else ()
    reads = list(dict.fromkeys([*read, *groups_read])) if fitted else None
    _, four_fifths_said = words.four_fifths_finding(audit, protected)
    return Report(
        title=f"Fairness audit: {project.path.name}" if project else "Fairness audit",
        written=datetime.datetime.now(datetime.UTC).date().isoformat(),
        verdict=list(filter(None, [audit.words.lead, audit.headline, *four_fifths_said, words.traits_read(protected)])),
        subject=_subject(learner, audit, project, fitted, reads),
        good_outcome=learner.task.good_outcome,
        audit=audit,
        conclusion=learner.conclusion() if learner.question else None,
        four_fifths=four_fifths,
        protected=protected,
        cost=words.cost(audit),
        tradeoff=tradeoff,
        proxies=proxies,
        pair_rule=words.pair_rule(evidence),
        worst_pairs=[] if evidence.closeness is None else _pairs(evidence, project, read),
        labels=words.labels(learner, audit, project),
        cautions=(cautions := words.cautions(learner, audit, fitted.account.notes if fitted else ())),
        limits=[*audit.notes, *cautions, *words.limits(learner, audit, project)],
        reads=reads,
        agreement=team,
        scorecard=find_shapes(fitted) if fitted and has_scores(fitted) else None,
        reversed_effects=list(evidence.reversed_effects),
        partly_reversed=list(evidence.partly_reversed),
        alternatives=alternatives,
    )


def _subject(
    learner: Campaign, audit: Audit, project: Project | None, fitted: Fitted | None, reads: list[str] | None
) -> dict[str, str]:
    task, pool = learner.task, learner.pool
    source = f" from {file}" if (file := project.settings.source if project else learner.source) else ""
    if project and (runs := project.settings.later_runs):
        source += f" and {count(len(runs), 'later addition')}"
    people = "" if pool.people is None else f" of {len(np.unique(pool.people)):,} people"
    good = "" if task.good is None else f"; the good outcome is {task.good_outcome}"
    facts = {
        "Predicts": ("one of " * bool(task.classes)) + task.describe() + good,
        "Data": count(len(pool), "row") + people + source,
        "Sensitive": "none named" if pool.grouping is None else ", ".join(pool.grouping.columns),
        "Target": audit.target or "none",
    }
    if fitted is None or (training := learner.training_set()) is None:
        column = f" in column {name}" if (name := learner.predictions_column) else ""
        if learner.reading:
            facts["Decision rule"] = learner.reading
        return {**facts, "Model": f"trained elsewhere; only its predictions{column} were examined"}
    facts["Reads"] = listed(reads or ["no column"], _MOST_COLUMNS)
    if unread := [name for name in pool.encoder.columns if name not in (reads or ())]:
        facts["Does not read"] = listed(unread, _MOST_COLUMNS)
    if not task.regression:
        facts["Decision rule"] = rule_or_default(learner.decision).describe()
    if directions := training.settings.directions:
        facts["Directions"] = describe_directions(directions)
    estimator = training.estimator
    kind = "a scorecard (a Bayesian additive model)" if estimator is None else type(estimator).__name__
    facts["Model"] = f"{kind}, trained on {count(fitted.account.labels, 'label')}"
    if estimator is None:  # other estimators' files differ from one saving to the next
        with contextlib.suppress(FairpickError):  # a user's own target may give a rule that no file can hold
            facts["Model file's SHA-256"] = hashlib.sha256(model_text(fitted).encode()).hexdigest()
    return facts


def _pairs(evidence: AuditData, project: Project | None, read: list[str]) -> list[dict[str, Any]]:
    """The worst pairs by row id, with the columns in which they differ. Cells are personal, so none is shown."""
    found = []
    for rows, distance in worst_pairs(evidence, _PAIRS):
        cells = evidence.pool.raw(rows)
        simple = [cells[name] for name in read if not cells[name].dtype.is_nested() and cells[name].dtype != pl.Object]
        found.append(
            {
                "rows": [project.ids.of(row) if project else row for row in rows.tolist()],
                "predictions": evidence.on_pool[rows].tolist(),
                "distance": distance,
                "differences": [column.name for column in simple if column.n_unique() > 1],
            }
        )
    return found
