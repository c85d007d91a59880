"""Making a project from a table."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import polars as pl

from fairpick._validation import check_float, check_int
from fairpick.auditor import Auditor
from fairpick.campaign import REQUIRED, Campaign
from fairpick.data.cells import as_numbers, first_unread
from fairpick.data.encoding.embeddings import holds_vectors
from fairpick.data.encoding.pipelines import split_pipeline
from fairpick.data.frames import as_frame, column_name
from fairpick.data.inference.protected import AGE
from fairpick.data.leaks import label_like_columns, notify_of_leaks
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.pool import Pool
from fairpick.data.selection_bias import selection_notes
from fairpick.data.storage import ParquetRowStore, fit_snapshot, write_pool
from fairpick.data.task import Task
from fairpick.data.weights import read_weights
from fairpick.errors import FairpickError, naming, notify
from fairpick.formatting import quoted
from fairpick.history import Label
from fairpick.io.limits import check_shape
from fairpick.io.names import matching_columns
from fairpick.io.reading import Chunk, repeats_of, scan_table
from fairpick.io.sheet import row_numbers
from fairpick.learner import ActiveLearner, name_of_strategy
from fairpick.models.settings import MODEL_SETTINGS
from fairpick.persistence.skops import pack_estimator
from fairpick.project.answers import saved_label
from fairpick.project.batches import usual_audit_share
from fairpick.project.cell_text import keep_text
from fairpick.project.database import Database
from fairpick.project.event_store import now
from fairpick.project.folder import ENCODED, ROWS, Folder, new_folder, own_ids
from fairpick.project.guide import read_guide
from fairpick.project.row_ids import new_tag
from fairpick.project.settings import LEARNER_CHOICES, Settings, checked_budget, reserve_of
from fairpick.serialization import to_json

_SAMPLE_ROWS = 2000  # enough to show a column's common values


@dataclass(kw_only=True)
class ProjectOptions:
    """The keywords of ``Project.create`` that are in neither ``ModelSettings`` nor ``ColumnOptions``, checked."""

    fairness: Any = REQUIRED
    question: Any = None
    budget: int
    classes: Iterable[Any] | None = None
    regression: bool = False
    good_outcome: Any = None
    target: str | None = None
    id_column: str | None = None
    predictions: str | None = None
    show: Sequence[str] = ()
    hide: Sequence[str] = ()
    strategy: Any = "auto"
    estimator: Any = None
    audit_share: float | None = None
    overlap: float = 0.0
    guide: str | os.PathLike[str] | None = None
    reserve: float = 0.2
    random_state: int = 0

    def __post_init__(self) -> None:
        self.task = Task.define(self.classes, self.regression, self.good_outcome)
        self.budget = checked_budget(self.budget)
        self.audit_share = None if self.audit_share is None else check_float(self.audit_share, "The audit share", 0, 1)
        self.reserve = check_float(self.reserve, "The reserve", 0, 1, open_ends="high")
        self.overlap = check_float(self.overlap, "The overlap", 0, 1)
        self.guide = read_guide(self.guide)
        self.random_state = check_int(self.random_state, "The seed")


def create(path: str | os.PathLike[str], data: Any, **keywords: Any) -> None:
    """Build the folder for ``Project.create``."""
    given = ProjectOptions(**{f.name: keywords.pop(f.name) for f in fields(ProjectOptions) if f.name in keywords})
    task, target, id_column = given.task, given.target, given.id_column
    transformer, estimator = split_pipeline(keywords.pop("transformer", None), given.estimator)
    choices = {name: keywords.pop(name, None) for name in MODEL_SETTINGS}
    options = ColumnOptions(transformer=transformer, **keywords)
    for name in ("proxy_label", "weights"):
        if not isinstance(getattr(options, name), str | None):
            raise FairpickError(f"In a project, {name} must name a column of the table. Add those values as one.")
    drop, proxy = list(options.drop), as_list(options.proxy_label)
    if isinstance(data, str | os.PathLike):
        named = (target, id_column, options.sensitive, options.weights, drop, proxy)
        drop += repeats_of(data, *named, encoding=options.encoding)
    # An id is often dropped for good measure, and so is the column of labels.
    drop = [name for name in drop if not matching_columns([target or "", id_column or ""], str(name))]
    as_typed = [*replace(options, drop=drop).as_text, *task.text_columns(*proxy)]
    source = Source(data, task, target, id_column, as_typed, encoding=options.encoding, weight_column=options.weights)

    with new_folder(Path(path).expanduser()) as folder:
        snapshot = ParquetRowStore.write(source.frames(folder / ROWS), folder / ROWS)
        columns = snapshot.columns

        def found(names: Any) -> list[str]:
            return list(dict.fromkeys(source.feature(columns, name) for name in as_list(names)))

        groups, drop, ids, audited = found(options.sensitive), found(drop), found(id_column), found(given.predictions)
        proxy = found(proxy)
        _check_proxy(proxy, groups + ids, found(given.show))
        for name in ids:
            source.check_distinct(snapshot, name)
        options = replace(
            options,
            sensitive=groups or None,
            # Another model's predictions are no part of a distance, which only regression has.
            drop=drop + audited if task.regression else drop,
            use=found(options.use),
            for_model=not audited,
            notations=source.notations,
            roles={**(options.roles or {}), **dict.fromkeys(ids, "id")},
        )
        schema = fit_snapshot(snapshot, options, None if source.is_file else data)
        vectors = [column.name for column in snapshot.take([0]) if holds_vectors(column)]
        hidden = {*groups, *schema.restating, *drop, *vectors, *found(options.weights)} - set(found(given.show))
        hidden |= {*found(given.hide), *audited, *proxy}
        if not (shown := tuple(name for name in columns if name not in hidden)):
            raise FairpickError("Labellers would see no column at all. Show them at least one.")
        traits = {name for name, trait in (schema.encoder.traits or {}).items() if trait != AGE}
        shown = still_shown(shown, traits - {*schema.encoder.vouched, *found(given.show)})
        write_pool(snapshot, folder / ENCODED, schema)
        settings = Settings(
            tag=new_tag(),
            source=Path(data).name if source.is_file else "a table in memory",
            created=now(),
            n_rows=len(snapshot),
            task=task,
            budget=given.budget,
            audit_share=1.0,
            reserve=given.reserve,
            seed=given.random_state,
            strategy_name=name_of_strategy(given.strategy),
            id_column=ids[0] if ids else None,
            target_column=source.label_column,
            predictions_column=audited[0] if audited else None,
            shown=shown,
            encoder=schema.encoder,
            grouping=schema.grouping,
            sensitive_at_prediction=options.sensitive_at_prediction,
        )
        choices |= {
            "fairness": given.fairness,
            "question": given.question,
            "strategy": given.strategy,
            "estimator": estimator,
        }
        choices, share = _check_choices(Folder(folder, settings), choices, source.known, given.audit_share)
        stored = {"settings": replace(settings, audit_share=share), "overlap": given.overlap, "guide": given.guide}
        stored |= choices | {"audit_share_follows_strategy": given.audit_share is None}
        reserved = reserve_of(settings, schema.people, source.known)
        Database(folder).create(
            {name: to_json(v, pack_estimator) for name, v in stored.items()}, source.known, reserved
        )


def still_shown(shown: tuple[str, ...], protected: Collection[str]) -> tuple[str, ...]:
    """Columns that could bias a label are hidden from labellers, unless they are all that they see."""
    kept = tuple(name for name in shown if name not in protected) or shown
    if names := ", ".join(repr(name) for name in shown if name not in kept):
        notify(
            f"Labellers do not see columns that hold protected traits or give the group away: {names}. To "
            "show such a column, name it with --show (show= in Python) when you make the project."
        )
    return kept


def _check_choices(
    folder: Folder, choices: dict[str, Any], known: dict[int, Label], audit_share: float | None
) -> tuple[dict[str, Any], float]:
    """Returns the choices as a learner checks them and fills them in, and the audit's share of the labels.

    The learner maps the folder's files, so it must be gone before they are moved.
    """
    campaign = campaign_for(folder, **choices)
    if not campaign.trains:
        return as_checked(campaign, choices), 1.0
    _notify_of_labels(campaign.pool, campaign.task, known, is_named=folder.settings.target_column is not None)
    return as_checked(campaign, choices), usual_audit_share(campaign.strategy) if audit_share is None else audit_share


def _check_proxy(proxy: list[str], in_other_use: list[str], shown: list[str]) -> None:
    for name in proxy:
        if name in shown:
            raise FairpickError(
                f"Labellers never see the proxy label {name!r}, because they might copy it. Do not show it."
            )
        if name in in_other_use:
            raise FairpickError(f"The column {name!r} holds the proxy label, so it cannot have another use too.")


def _notify_of_labels(pool: Pool, task: Task, known: dict[int, Label], *, is_named: bool) -> None:
    """A column of labels that is taken for a feature gives a model that only copies it."""
    notify_of_leaks(pool, task, known)
    for note in selection_notes(pool, known):
        notify(note)
    features = [name for name in pool.encoder.columns if name not in (*pool.encoder.unused, pool.encoder.proxy)]
    if not is_named and (alike := label_like_columns(pool.raw(pool.sample(_SAMPLE_ROWS))[features], task)):
        notify(
            f"The model will read {quoted(alike)}, whose name or values suggest that it holds the labels. If so, start "
            "again with --target to use them, or with --drop."
        )


def campaign_for(folder: Folder, fairness: Any = None, **choices: Any) -> Campaign:
    """A learner with a project's settings and ``choices``, or its auditor, with no history yet."""
    settings = folder.settings
    shared = {**settings.task.keywords, "fairness": fairness, "budget": settings.budget, "random_state": settings.seed}
    if settings.predictions_column is not None:
        if any(choices.get(name) for name in MODEL_SETTINGS if name != "decision"):
            raise FairpickError(
                "An audit of another model's predictions trains nothing, so give it no directions, reasons "
                "or limit on columns."
            )
        own: dict[str, Any] = {name: choices.get(name) for name in ("question", "decision")}
        own["scores" if audits_scores(folder) else "predictions"] = settings.predictions_column
        return Auditor(folder.pool, **shared, **own)
    return ActiveLearner(folder.pool, reserve=settings.reserve, **shared, **choices)


def audits_scores(folder: Folder) -> bool:
    """Whether the audited column holds scores for two classes, and not the classes with a few slips."""
    name, classes = folder.settings.predictions_column, folder.settings.task.classes
    if name is None or len(classes) != 2:
        return False
    return as_numbers(folder.pool.column(name)).drop_nulls().n_unique() > 2 * len(classes)


def as_checked(campaign: Campaign, choices: Mapping[str, Any]) -> dict[str, Any]:
    """``choices`` as the campaign has filled them in. A strategy's name stays a name."""
    filled_in = choices.keys() & set(LEARNER_CHOICES) - {"strategy"}
    return {name: getattr(campaign, name, None) if name in filled_in else given for name, given in choices.items()}


@dataclass
class Source:
    """The table that a project is made from. Reading its frames takes the known labels out, into ``known``."""

    data: Any
    task: Task
    label_column: str | None
    id_column: str | None
    text: Sequence[str]
    known: dict[int, Label] = field(default_factory=dict)
    encoding: str | None = None
    notations: dict[str, str] = field(default_factory=dict)
    weight_column: str | None = None

    @property
    def is_file(self) -> bool:
        return isinstance(self.data, str | os.PathLike)

    def __str__(self) -> str:
        return str(self.data) if self.is_file else "The table"

    def frames(self, folder: Path) -> Iterator[pl.DataFrame]:
        """The rows without their labels. The file's own text of numbers and dates is kept in ``folder``."""
        start = 0
        for chunk in self._chunks():
            frame, self.notations = chunk.values, chunk.notations
            if self.label_column is not None:
                self.label_column = self._column(frame.columns, self.label_column)
                self.take_labels(frame[self.label_column], chunk.rows, start)
                frame = frame[[name for name in frame.columns if name != self.label_column]]
            if self.id_column is not None:
                self.check_filled(frame[self.feature(frame.columns, self.id_column)], chunk.rows)
            if self.weight_column is not None:
                self.check_weights(frame[self.feature(frame.columns, self.weight_column)], chunk.rows)
            if frame.width:
                keep_text(chunk.cells, frame, folder, start)
                yield frame
            start += frame.height
        if not start:
            raise FairpickError(f"{self} has no rows to label.")

    def feature(self, columns: list[str], name: str) -> str:
        """The one of the snapshot's ``columns`` that ``name`` means."""
        labels = self.label_column
        if self._column([*columns, labels] if labels else columns, name) == labels:
            raise FairpickError(f"The column {labels!r} holds the labels, so it cannot have another use too.")
        return self._column(columns, name)

    def _column(self, columns: list[str], name: str) -> str:
        with naming(self):
            return column_name(columns, name)

    def check_distinct(self, snapshot: ParquetRowStore, name: str) -> None:
        """Refuse a column of the owner's ids in which one is repeated."""
        ids = own_ids(snapshot, name)
        if ids.n_unique() < len(ids):
            raise FairpickError(
                f"{self}: the id column {name!r} has {ids.filter(ids.is_duplicated())[0]!r} more than once. "
                "Make the ids distinct, or name no id column."
            )

    def check_filled(self, ids: pl.Series, rows: pl.Series) -> None:
        blank = (ids.str.strip_chars() == "").fill_null(True) if ids.dtype == pl.String else ids.is_null()
        if blank.any():
            raise FairpickError(
                f"{self}, row {rows.filter(blank)[0]}: the id column {ids.name!r} is blank. "
                "Fill it, remove the row, or name no id column."
            )

    def check_weights(self, weights: pl.Series, rows: pl.Series) -> None:
        read_weights(weights, lambda place: f"{self}, row {rows[place]}")

    def _chunks(self) -> Iterator[Chunk]:
        if self.is_file:
            as_typed = [self.id_column, *self.task.text_columns(self.label_column), *self.text]
            yield from scan_table(
                self.data, text=[name for name in as_typed if name is not None], encoding=self.encoding
            )
        else:
            frame = as_frame(self.data)
            check_shape(Path(str(self)), *frame.shape)
            yield Chunk(frame, frame, row_numbers(0, frame.height))

    def take_labels(self, labels: pl.Series, rows: pl.Series, start: int) -> None:
        if self.task.regression and labels.dtype == pl.String:
            # As a whole column, whose other cells show what 1,500 means. A cell that is no number is named below.
            numbers = as_numbers(labels)
            labels = numbers if first_unread(labels, numbers) is None else labels
        filled = labels.is_not_null().arg_true()
        read: dict[Any, Label | None] = {}
        for position, value, row in zip(filled, labels.gather(filled), rows.gather(filled), strict=True):
            if value not in read:
                where = f"{self}, row {row}, column {self.label_column!r}"
                read[value] = None if self.task.is_blank(value) else saved_label(value, self.task, where)
            if (label := read[value]) is not None:
                self.known[start + position] = label
