"""Auditing a file of any tool's decisions or scores, without a project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairpick.audit.impact import Assessed, Selection
from fairpick.audit.impact_result import FORMAT, ImpactRatios, verdicts
from fairpick.audit.wording import TONES, Wording, word
from fairpick.data.cells import as_keys, as_numbers, as_text, spellings
from fairpick.data.groups import Grouping
from fairpick.data.inference.identifiers import names_people
from fairpick.data.inference.people import persons_of
from fairpick.data.inference.spellings import refuse_split_groups
from fairpick.data.weights import check_usable, read_weights, relative
from fairpick.errors import FairpickError, naming, notify
from fairpick.formatting import count, listed, rounded
from fairpick.io.atomic import write_text
from fairpick.io.names import find_column, matching_columns
from fairpick.io.outputs import claim
from fairpick.io.reading import header_of, scan_table
from fairpick.io.type_inference import OR_ROLE
from fairpick.targets.base import bounds_of
from fairpick.workflows.output import page_or_json

_TITLE = "Impact ratios"
_YES, _NO = {"1", "yes", "y", "true"}, {"0", "no", "n", "false"}
_MANY_TIES = 0.05  # of the rows; a judgement of when the side that ties fall on can move a ratio noticeably


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    """The options of ``fairpick audit``, which documents them."""

    predictions: str
    sensitive: Sequence[str]
    target: str | None = None
    good_outcome: Sequence[str] = ()
    cutoff: float | None = None
    lower_is_better: bool = False
    weights: str | None = None
    person: str | None = None
    bands: Mapping[str, Sequence[float]] | None = None
    merge: Mapping[str, Mapping[Any, Any]] | None = None
    fairness: Any = None
    name_small_groups: bool = False
    encoding: str | None = None

    @property
    def given(self) -> list[str]:
        """The columns that the targets hold equal."""
        return list(dict.fromkeys(name for bound in bounds_of(self.fairness) for name in bound.given))


def audit_file(source: Path, options: AuditOptions, out: Path | None = None, force: bool = False) -> ImpactRatios:
    """Audit the rows of ``source``, and write the page or the JSON to ``out``."""
    with claim(*page_or_json(out, "an audit", FORMAT, _TITLE), inputs=[source], force=force):
        frame, numbers = _read(source, options)
        with naming(source):
            found = _audit(frame, numbers, options)
        if out is not None:
            write_text(out, found.to_json() + "\n" if out.suffix.lower() == ".json" else _page(found, source))
    return found


def _read(source: Path, options: AuditOptions) -> tuple[pl.DataFrame, pl.Series]:
    """The named columns and any ids of people, and each row's number in the file. No other column causes an error."""
    numeric = [options.predictions, *filter(None, [options.weights]), *(options.bands or ()), *options.given]
    named = [options.predictions, *options.sensitive, options.target, options.weights, options.person]
    header = header_of(source, encoding=options.encoding)
    text = set(header).difference(*(matching_columns(header, name) for name in numeric))
    chunks = scan_table(source, text=text, encoding=options.encoding)
    try:
        first = next(chunks)
    except FairpickError as error:  # the command needs these columns as they are, and has no --role
        raise FairpickError(str(error).replace(OR_ROLE, "")) from None
    with naming(source):
        names = [find_column(first.values.columns, name) for name in named if name is not None]
        given = [find_column(first.values.columns, name) for name in options.given]
    if len(set(names)) < len(names):
        raise FairpickError(f"The column {max(names, key=names.count)!r} is named in two options. Give it one use.")
    ids = [column.name for column in first.values if not options.person and names_people(column)]
    names = list(dict.fromkeys(names + given + ids))
    frames, numbers = zip(*((chunk.values[names], chunk.rows) for chunk in chain([first], chunks)), strict=True)
    return pl.concat(frames), pl.concat(numbers)


def _page(found: ImpactRatios, source: Path) -> str:
    from fairpick.report.html import render

    facts = {"title": _TITLE, "source": source.name, "today": date.today().isoformat()}
    return render("impact.html", found=found, verdicts=verdicts, words={"TONES": TONES}, **facts)


def _audit(frame: pl.DataFrame, numbers: pl.Series, options: AuditOptions) -> ImpactRatios:
    """``numbers`` are the rows' numbers in the file, for messages."""

    def column(name: str) -> pl.Series:
        return frame[find_column(frame.columns, name)]

    is_assessed, remarks = _is_filled(column(options.predictions)), []
    if not is_assessed.any():
        raise FairpickError(f"The column {options.predictions!r} holds no decision or score.")
    if blank := int((~is_assessed).sum()):
        frame, numbers = frame.filter(is_assessed), numbers.filter(is_assessed)
        remarks += [f"Left out, as {options.predictions} is blank: {count(blank, 'row')}."]
    sensitive = pl.DataFrame(list(map(column, options.sensitive)))
    (grouping := Grouping.fit(sensitive, options.bands, options.merge)).require_several()
    refuse_split_groups(grouping)
    groups, weights, outcomes = grouping.codes(sensitive), None, None
    if options.weights:
        check_usable(weights := read_weights(column(options.weights), lambda row: f"Row {numbers[row]}"))
        remarks += [f"The figures are weighted by {options.weights}, but counts are of rows."]
    used = [options.predictions, *options.sensitive, options.target, options.weights, *options.given]
    others = frame.drop({column(name).name for name in used if name})
    ids = pl.DataFrame([each for each in others if each.n_unique() < len(each)])
    person = options.person and column(options.person).name
    people = persons_of(frame if person else ids, lambda names: [frame[names]], groups, {}, person).codes
    selection = _selection(column(options.predictions), numbers, weights, options)
    if (median := selection.median) is not None:
        tied = float(np.mean(as_numbers(column(options.predictions)).to_numpy() == median))
        ties = (
            f"{tied:.0%} of the rows score exactly the median, and are not selected. --cutoff includes its own score."
        )
        remarks += [ties] * (tied >= _MANY_TIES)
    if options.target:
        is_good, meaning = _is_good(column(options.target), options.good_outcome)
        outcomes = np.where(_is_filled(column(options.target)), is_good, np.nan)
        remarks += [f"A true outcome counts as good if {meaning}."]
    scaled = np.ones(frame.height) if (scaled := relative(weights)) is None else scaled
    assessed = Assessed(grouping, groups, selection.is_selected, scaled, people, options.name_small_groups, outcomes)
    targets = (
        _on_targets(assessed, sensitive.with_columns(map(column, options.given)), options) if options.fairness else None
    )
    return ImpactRatios.of(assessed, selection, remarks=tuple(remarks), targets=targets)


def _is_filled(column: pl.Series) -> pl.Series:
    """Which cells hold a value. A column of ticks is refused: without its blanks, everyone would be selected."""
    is_filled = (as_numbers(column) if column.dtype.is_numeric() else as_text(column)).is_not_null()
    if not is_filled.all() and len(values := spellings(column.filter(is_filled).unique().head(1000))) == 1:
        raise FairpickError(
            f"The column {column.name!r} holds only {values['text'][0]!r} and blanks, and a blank counts as unknown. "
            "If a blank means the opposite, fill it in."
        )
    return is_filled


def _selection(column: pl.Series, numbers: pl.Series, weights: Any, options: AuditOptions) -> Selection:
    """Numbers with more than two values are scores, and anything else is a decision."""
    is_cut = options.cutoff is not None or options.lower_is_better
    if not is_cut and column.head(1000).n_unique() <= 2 and column.n_unique() <= 2:
        return Selection(*_is_good(column, options.good_outcome))
    scores = as_numbers(column)
    if not is_cut and scores.null_count() > len(scores) / 2:
        return Selection(*_is_good(column, options.good_outcome))
    for row in scores.is_null().arg_true()[:1]:
        raise FairpickError(f"Row {numbers[row]}: the score {column[row]!r} is not a number. Correct it, or clear it.")
    if options.good_outcome and not options.target:
        raise FairpickError(
            f"The column {column.name!r} holds scores, which have no --good-outcome. Higher is taken as better; "
            "--lower-is-better and --cutoff say otherwise."
        )
    values, cutoff = scores.to_numpy(), options.cutoff
    low, high = values.min(), values.max()
    if cutoff is not None and not low <= cutoff <= high:
        raise FairpickError(
            f"The cutoff {rounded(cutoff, 10)} lies outside the scores, which run from {rounded(low, 10)} to "
            f"{rounded(high, 10)}. A percentage is read as a fraction, so 55% is 0.55."
        )
    if cutoff is None and low < high and np.isin(values, [low, high]).all():  # a flag's median may be its better value
        cutoff = low if options.lower_is_better else high
    return Selection.of_scores(values, weights, cutoff, options.lower_is_better)


def _is_good(column: pl.Series, good: Sequence[str]) -> tuple[Any, str]:
    """Whether each cell holds a good value, and that in words."""
    values = spellings(column).drop_nulls("text")
    keys = set(values["key"])
    wanted = keys.intersection(as_keys(pl.Series(good)) if good else _YES)
    if is_yes_or_no := keys <= _YES | _NO:  # so that Y is selected with Yes
        wanted = wanted.union(*(same for same in (_YES, _NO) if same & wanted))
    found, others = (values.filter(pl.col("key").is_in(wanted) == side) for side in (True, False))
    if found.is_empty() or (not good and len(keys) > 2 and not is_yes_or_no):
        raise FairpickError(
            f"The column {column.name!r} holds {listed(list(map(repr, values['text']))) or 'nothing'}. Name the value "
            "that a person would want, with --good-outcome. Repeat it for several values, or for each column's own."
        )
    if others.is_empty() and len(keys) > 1:
        raise FairpickError(
            f"--good-outcome covers every value of {column.name!r}. If 0 is the good decision and 1 the good outcome, "
            "pass --lower-is-better instead. If it is the other way round, pass --cutoff 1 --good-outcome 0."
        )
    if len(others) > 1 and not is_yes_or_no:
        notify(f"In {column.name!r}, these values count as not good: {listed(list(map(repr, others['text'])))}.")
    meaning = f"{column.name!r} is {' or '.join(map(repr, found['text']))}"
    if not good:
        notify(f"In {column.name!r}, {found['text'][0]!r} is taken as the good outcome. If not, pass --good-outcome.")
    return as_keys(column).is_in(found["key"].to_list()).to_numpy(), meaning


def _on_targets(assessed: Assessed, table: pl.DataFrame, options: AuditOptions) -> Wording:
    """The usual audit's verdict on other targets."""
    from fairpick.auditor import Auditor

    classes, outcomes = np.array(["not selected", "selected"]), assessed.outcomes
    if options.fairness.needs_labels and (outcomes is None or np.isnan(outcomes).any()):
        raise FairpickError("That target needs every row's true outcome. Name their column with --target.")
    table = table.with_columns(pl.Series("(decision)", classes[assessed.is_selected.astype(np.intp)]))
    audit = Auditor(
        table if assessed.people is None else table.with_columns(pl.Series("(person)", assessed.people)),
        predictions="(decision)",
        classes=classes,
        good_outcome=classes[1],
        fairness=options.fairness,
        labels=classes[outcomes.astype(np.intp)] if outcomes is not None and options.fairness.needs_labels else None,
        sensitive=list(assessed.grouping.columns),
        bands=options.bands,
        merge=options.merge,
        weights=assessed.weights if options.weights else None,
        person=assessed.people is not None and "(person)",
    ).audit()
    on_groups = tuple(each for each in audit.findings if each.kind.endswith(" apart"))
    return word(replace(audit, findings=on_groups), with_achievement=False)
