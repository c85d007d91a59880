"""A campaign on disk: the public methods, each of which calls on the module that has the job.

Modules that fit models are imported where they are called, so that storing answers does not wait for them.
"""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from fairpick._validation import check_int
from fairpick.data.labels import told_labels
from fairpick.data.pool import Pool, Rows
from fairpick.data.storage import ParquetRowStore
from fairpick.errors import FairpickError, notify
from fairpick.history import History, Label
from fairpick.io.atomic import write_text
from fairpick.io.outputs import Output, StrPath, claim, json_of
from fairpick.io.writing import has_types, table_format, write_table
from fairpick.models.settings import ModelSettings
from fairpick.project import tables
from fairpick.project.answers import LABEL, SKIP, Answer, WriteResult, typed_label
from fairpick.project.database import FILE_NAME, StoredEvent
from fairpick.project.event_store import ANYONE, CORRECTION, EventStore, labeller, release_orphans
from fairpick.project.folder import one_adder
from fairpick.project.overlap import second_asks
from fairpick.project.record import person
from fairpick.project.row_ids import RowIds
from fairpick.project.settings import Settings, stored_model_settings
from fairpick.project.sheets import import_sheet, naming_sheets, row_finder, sheet_outputs, write_review, write_sheet
from fairpick.serialization import from_json

if TYPE_CHECKING:
    from fairpick.audit.result import Audit
    from fairpick.campaign import Campaign
    from fairpick.model import Model
    from fairpick.models.decision.rules import DecisionRule
    from fairpick.models.fitted import Fitted
    from fairpick.project.growth import Added
    from fairpick.project.learners import Learners
    from fairpick.project.reliability import Reliability
    from fairpick.project.review import ReviewRow
    from fairpick.project.status import Summary
    from fairpick.questions.base import Conclusion, Question
    from fairpick.targets.base import FairnessTarget


class Project:
    """A campaign in a folder. ``Project(path)`` opens one, and :meth:`create` makes one.

    Rows are positions in the pool, as for a learner. Sheets and commands name them by ``ids.of(row)``.
    Any number of threads and processes may use a project at once, and there is nothing to close. A write
    that is given a ``request`` name happens once, however often it is sent.

    Parameters
    ----------
    path : path
        The project's folder.
    trusted : collection of str
        As for :func:`load_model`, if the project's estimator is not scikit-learn's.
    """

    def __init__(self, path: str | os.PathLike[str], *, trusted: Collection[str] = ()) -> None:
        self.name, self.path = os.fspath(path), Path(path).expanduser().absolute()
        if not (self.path / FILE_NAME).is_file():
            raise FairpickError(f"There is no project in {path}. Name its folder, or make one with `fairpick init`.")
        self.store = EventStore(self.path, trusted)
        self.task = self.store.task

    @cached_property
    def _learners(self) -> "Learners":
        from fairpick.project.learners import Learners

        return Learners(self.store)

    @classmethod
    def create(cls, path: str | os.PathLike[str], data: Any, *, trusted: Collection[str] = (), **options: Any) -> Self:
        """Make a project in the new or empty folder ``path``.

        Parameters
        ----------
        path : path
        data : path or table
            A CSV, TSV, Excel or Parquet file, or a frame. The project keeps a copy of its own.
        fairness, budget
            Both are required, but a question needs no target. As for :class:`ActiveLearner`.
        sensitive, classes, regression, good_outcome, drop, use, person, roles, bands, sensitive_at_prediction
            As for :class:`ActiveLearner`, but ``sensitive`` must name columns.
        question, decision, directions, keep_directions, max_columns, reasons
            As for :class:`ActiveLearner`.
        proxy_label : column
            The same. Labellers never see it.
        strategy, estimator, transformer, text_encoder, reserve, random_state
            The same. They are stored, so they cannot hold code of your own.
        target : column
            Labels that are known already, blank elsewhere. They are free of the budget.
        id_column : column
            Your own ids, all different. Imports and corrections may use them in place of row ids.
        predictions : column
            Another model's predictions. The project then trains nothing, and audits that model.
        show, hide : list of columns
            Labellers see every column but the sensitive ones, those that restate them, and the dropped ones.
            These change that.
        audit_share : float
            The share of the rows asked for that are held out for the audit. By default none under "auto" and
            "random", whose every label audits too, and 0.2 under other strategies.
        overlap : float
            The share of rows that go to a second person too. Each answer costs one of the budget.
        guide : path or str
            Instructions for labellers, in Markdown: a file, or the text itself.
        encoding : str
            Of a CSV file, such as ``"cp1250"``. By default it is detected.
        trusted : collection of str
            As for opening a project.
        """
        from fairpick.project.create import create

        create(path, data, **options)
        return cls(path, trusted=trusted)

    def add(
        self,
        data: Any,
        *,
        target: str | None = None,
        encoding: str | None = None,
        copies: bool = False,
        force: bool = False,
    ) -> "Added":
        """Add to the pool those rows of a table that it lacks: all of them, or none. Ids, labels and the reserve stay.

        Parameters
        ----------
        data : path or table
            With the pool's columns. Others are left out.
        target : column
            Labels that are known already. By default the column that held the pool's, if it is there.
        encoding : str
            As for :meth:`create`.
        copies, force : bool
            As for :meth:`ActiveLearner.extend`.
        """
        from fairpick.project.growth import add

        return add(self.store, data, target, encoding, copies=copies, force=force)

    @property
    def settings(self) -> Settings:
        return self.store.current().settings

    @property
    def ids(self) -> RowIds:
        return self.store.ids

    @property
    def snapshot(self) -> ParquetRowStore:
        return self.store.current().folder.table

    @property
    def pool(self) -> Pool:
        return self.store.current().folder.pool

    @property
    def columns(self) -> dict[str, str]:
        """How each column is read."""
        return self.settings.describe_columns()

    @property
    def revision(self) -> int:
        """The number of events in the history, which changes whenever anything happens."""
        with self.store.reading() as store:
            return len(store.entries)

    @property
    def budget(self) -> int:
        return self.store.read("choices")["budget"]

    @property
    def remaining(self) -> int:
        """How many more rows the budget allows."""
        return self.store.read("remaining")

    @property
    def fairness(self) -> "FairnessTarget | None":
        """The fairness target in force."""
        return from_json(self.store.read("choices")["fairness"])

    @property
    def question(self) -> "Question | None":
        """The question that the labels are aimed at."""
        return from_json(self.store.read("choices")["question"])

    @property
    def model_settings(self) -> ModelSettings:
        """The model's options in force, as one record."""
        return stored_model_settings(self.store.read("choices"))

    @property
    def decision(self) -> "DecisionRule | None":
        """The decision rule in force; None for the fewest errors."""
        return self.model_settings.decision

    @property
    def directions(self) -> Mapping[str, str] | None:
        return self.model_settings.directions

    @property
    def keep_directions(self) -> bool | None:
        return self.model_settings.keep_directions

    @property
    def strategy_name(self) -> str:
        return self.store.read("choices")["strategy_name"]

    @property
    def audit_share(self) -> float:
        """The share of the coming rows that is held out for the audit."""
        return self.store.read("choices")["audit_share"]

    @property
    def overlap(self) -> float:
        """The share of rows that go to a second person too."""
        return self.store.read("choices")["overlap"]

    @property
    def guide(self) -> str | None:
        """The instructions for labellers, in Markdown."""
        return self.store.read("choices")["guide"]

    @property
    def labels(self) -> dict[int, Label]:
        """The current label of each labelled row, by position."""
        with self.store.reading() as store:
            return dict(store.history.labels)

    @property
    def pending(self) -> Rows:
        """Rows that were asked for and not yet answered, in the order in which to show them."""
        return np.array(list(dict.fromkeys(entry.row for entry in self.held())), np.intp)

    def entries(self) -> list[StoredEvent]:
        """Every stored event, in order."""
        return self.store.read("entries")

    def ledger(self) -> History:
        """A copy of where each row stands now."""
        return self.store.copy_history()

    def held(self, who: str | None = ANYONE) -> list[StoredEvent]:
        """The event that gave ``who`` each of their pending rows: oldest batch first, and shuffled within a batch."""
        return self.store.held(who)

    def answers(self, who: str | None = ANYONE) -> list[StoredEvent]:
        """The current answers of ``who``, oldest first. A skip has the label None."""
        return self.store.standing_answers(who, rulings=True)

    def rows(self, rows: Any, *, show_sensitive: bool = False) -> pl.DataFrame:
        """What a labeller may see of the given rows. ``pool.raw`` has every column."""
        rows = self.store.positions(rows)
        return self.store.folder.shown(rows, show_sensitive)

    def tell(
        self, rows: Any, labels: Any, *, who: str | None = None, note: str | None = None, request: str | None = None
    ) -> WriteResult:
        """Store labels for any rows, each with the ``note``. If one label is refused, none is stored.

        Telling a row again corrects it. Under another name than the first answer's, it is a second answer.
        """
        told = told_labels(self.store.positions(rows), labels, self.task, None)
        return self.answer([Answer(row, label, who, note) for row, label in told.items()], request=request)

    def skip(
        self, rows: Any, *, who: str | None = None, note: str | None = None, request: str | None = None
    ) -> WriteResult:
        """Mark rows whose label cannot be determined. They count against the budget, and are not offered again."""
        return self.answer([Answer(row, SKIP, who, note) for row in self.store.positions(rows)], request=request)

    def answer(
        self, answers: Iterable[Answer], *, replace: bool = True, source: str | None = None, request: str | None = None
    ) -> WriteResult:
        """Store labels and skips in one write. An answer with no name is credited to the row's holder.

        If a row went to two people and the other rows do not tell which of them answers, the write is refused.

        Without ``replace``, an answer that differs from the same person's is only listed. A label still takes the
        place of a skip, unless that skip was itself a correction.
        """
        return self.store.answer(answers, replace=replace, source=source, request=request)

    def retract(self, rows: Any, *, who: str | None = None, request: str | None = None) -> None:
        """Take labels or skips back: the rows are pending again, held by ``who``."""
        rows, who = self.store.positions(rows), labeller(who)
        with self.store.writing(request) as new:
            new += [StoredEvent.of(event, who=who) for event in self.store.history.to_retract(rows)]

    def undo(self, who: str | None = ANYONE, *, request: str | None = None) -> int | None:
        """Take back the latest current answer of ``who``, and return its row; None if there is none.

        The row gets their earlier answer again, or else is held by the same labeller. Other people's answers stay.
        """
        return self.store.undo(who, request=request, rulings=True)

    def assign(self, rows: Any, who: str | None, *, held_by: str | None = ANYONE) -> Rows:
        """Hand to ``who`` those of ``rows`` that are pending and held by ``held_by``, and return them."""
        return self.store.hand_over("assigned", rows, labeller(who), held_by)

    def release(self, rows: Any, *, held_by: str | None = ANYONE) -> Rows:
        """Return to the pool, and to the budget, those of ``rows`` that are pending and held by ``held_by``."""
        return self.store.hand_over("released", rows, None, held_by)

    def ask(self, n: int = 1, *, who: str | None = None) -> Rows:
        """Positions of up to ``n`` rows for ``who`` to label, audit rows shuffled in among them.

        The picking holds no lock that labellers need, so their answers do not wait for it.
        """
        from fairpick.project.batches import draw_batch, store_asks

        n, who = check_int(n, "n"), labeller(who)
        release_orphans(self.store)
        with self.store.writing() as seconds:
            self.store.refuse_discarded([who])
            seconds += second_asks(self.store, who, n)
        rows = [entry.row for entry in seconds]
        while True:
            seen = self.revision
            with self.own_campaign() as learner:
                events = draw_batch(learner, n - len(rows), self.store.read("choices"))
                stored = store_asks(self.store, events, who, seen) if events else []
            rows += stored
            if len(stored) == len(events):
                return np.array(sorted(rows, key=self.store.lot), np.intp)

    def next_sheet(
        self, n: int, path: StrPath, *, who: str | None = None, show_sensitive: bool = False, force: bool = False
    ) -> Rows:
        """:meth:`ask`, and write the rows to a ``.csv`` or ``.xlsx`` sheet, or as Label Studio tasks to ``.json``.

        Without ``force``, a file at ``path`` is replaced only if it is a sheet whose answers are all stored.
        """
        with claim(*sheet_outputs(self.store, path := Path(path).expanduser()), force=force):
            if self.overlap and not labeller(who):
                notify("Only a named person is sent second opinions. Say who the sheet is for: --for NAME.")
            rows = self.ask(check_int(n, "n", 1), who=who)
            if not len(rows):
                spent = "The budget is spent: `fairpick change` raises it."
                cause = "No row is left to ask for." if self.remaining else spent
                raise FairpickError(f"{cause} No sheet was written, and {len(self.held()):,} rows are pending.")
            try:
                write_sheet(self.store, rows, path, show_sensitive)
            except FairpickError:
                self.release(rows, held_by=who)
                raise
        return rows

    def pending_sheet(
        self, path: StrPath, *, who: str | None = ANYONE, show_sensitive: bool = False, force: bool = False
    ) -> Rows:
        """Write the rows that ``who`` still holds to a sheet, as when the first was lost."""
        with claim(*sheet_outputs(self.store, path := Path(path).expanduser()), force=force):
            if not len(rows := np.array(list(dict.fromkeys(e.row for e in self.held(who))), np.intp)):
                raise FairpickError(
                    f"No rows are pending{'' if who is ANYONE else f' for {who}'}, so no sheet was written."
                )
            write_sheet(self.store, rows, path, show_sensitive)
        return rows

    def import_sheet(
        self, path: StrPath, *, who: str | None = None, replace: bool = False, encoding: str | None = None
    ) -> WriteResult:
        """Store the answers in a sheet or a Label Studio export: all of them, or none if one is refused.

        Another person's answer stands beside the first. One that differs from the same person's is only listed. With
        ``replace``, each row takes the file's answer. Those in a review sheet settle their rows.
        """
        return import_sheet(self.store, Path(path).expanduser(), who, replace, encoding)

    def find(self, row_id: str) -> int:
        """The position of the row with this row id, or with this value in the owner's id column."""
        return row_finder(self.store, [str(row_id)])(str(row_id))

    def correct(self, row: int, label: Any, *, who: str | None = None, note: str | None = None) -> WriteResult:
        """Set one row's answer from what a person typed: a label, or "skip". It settles a dispute or a doubt."""
        answer = Answer(row, typed_label(label, self.task, "The label"), who, note)
        holders = {person(entry.who) for entry in self.held() if entry.row == row and entry.who}
        result = self.store.answer([answer], overrule=True, source=CORRECTION)
        if result.labelled and who and holders - {person(labeller(who))}:  # it must stand when their sheet comes back
            self.store.settle([answer], source=CORRECTION)
        is_confirmed = result.unchanged and (note or row in self.store.record.doubted)
        return self.store.settle([answer], source=CORRECTION) if is_confirmed else result

    def reliability(self, *, with_model: bool = True) -> "Reliability":
        """How well the team agrees, and each labeller's record. Without the model it never waits for a fit."""
        from fairpick.project.reliability import assess_team

        return assess_team(self.store, self._learners.training() if with_model else None)

    def review(self, n: int = 20) -> "list[ReviewRow]":
        """The rows to look at: disputed ones, outlying numbers, and then the ``n`` labels that the model doubts most.

        The audit keeps judging a doubted row by the answer that it has now, whatever becomes of it.
        """
        from fairpick.project.review import to_review

        return to_review(self.store, self._learners.training(), check_int(n, "n"))

    def review_sheet(
        self, path: StrPath, n: int = 20, *, show_sensitive: bool = False, force: bool = False
    ) -> "list[ReviewRow]":
        """Write :meth:`review` to a sheet for :meth:`import_sheet`, unless it is empty."""
        table_format(path := Path(path).expanduser())
        with claim(*sheet_outputs(self.store, path), force=force):
            if found := self.review(n):
                write_review(self.store, found, path, show_sensitive)
        return found

    def settle(self, row: int, label: Any, *, who: str | None = None, note: str | None = None) -> WriteResult:
        """Overrule a row's answers with a label or "skip", or confirm its label. ``who`` defaults to the login."""
        return self.store.settle([Answer(row, typed_label(label, self.task, "The label"), who, note)])

    def unsettle(self, rows: Any, *, who: str | None = None) -> Rows:
        """Take back the latest ruling on each of ``rows``, and return those that had one."""
        return self.store.unsettle(rows, who)

    def discard(self, name: str, *, undo: bool = False, who: str | None = None) -> int:
        """Stop using one labeller's answers, or with ``undo`` restore them. Returns how many there are.

        They stay in the history, and still count against the budget. Rows that nobody else answered return to the pool.
        """
        return self.store.discard(name, who, undo)

    def status(self, *, with_model: bool = True) -> "Summary":
        """What was spent, how each group fares, and what to do next. Without the model it never waits for a fit."""
        from fairpick.project.status import summarise

        return summarise(self.store, self.name, self.own_campaign() if with_model else None)

    def export(
        self,
        *,
        labels: StrPath | None = None,
        model: StrPath | None = None,
        scorecard: StrPath | None = None,
        history: StrPath | None = None,
        every_row: bool = False,
        impute: bool = False,
        pdo: float | None = None,
        base_score: float | None = None,
        base_odds: float | None = None,
        dialect: str | None = None,
        force: bool = False,
    ) -> None:
        """Write the labelled rows (or ``every_row``) and the record as tables, the model file and its scorecard.

        With ``impute``, every row is written, with the columns of :meth:`impute` beside its true label.
        ``pdo``, ``base_score``, ``base_odds`` and ``dialect`` are the scorecard's, as in :meth:`Model.save_scorecard`.
        Without ``force``, each replaces only an earlier export of its kind to which nothing was added.
        """
        from fairpick.models.export.scorecard_file import scorecard_output, write_scorecard
        from fairpick.models.export.units import Scaling
        from fairpick.persistence.model_file import FORMAT, model_text

        store, scaling = self.store, Scaling.of(pdo, base_score, base_odds)
        if (scaling or dialect) and not scorecard:
            raise FairpickError("A lender's units and a dialect are for the scorecard. Add --scorecard FILE.")
        if impute and not labels:
            raise FairpickError("Imputed labels are written beside the true ones. Add --labels FILE.")
        for path in filter(None, (labels, history)):
            table_format(path)
        kinds: list[tuple[StrPath | None, str, Callable[[Path], bool]]] = [
            (labels, "an export of labels", partial(tables.is_label_export, store)),
            (model, "a model file", json_of(FORMAT)),
            (history, "an export of the history", partial(tables.is_history_export, store)),
        ]
        outputs = [Output(path, kind, naming_sheets(store, is_own)) for path, kind, is_own in kinds if path]
        with claim(*outputs, *([scorecard_output(scorecard)] if scorecard else []), force=force):
            if scorecard:
                write_scorecard(self.fitted(), scorecard, scaling, dialect)
            if model:
                write_text(model, model_text(self.fitted()))
            if labels:
                frames = tables.label_frames(store, every_row or impute, has_types(labels))
                write_table(tables.with_estimates(frames, self.impute()) if impute else frames, labels, answers=LABEL)
            if history:
                write_table(tables.history_frame(store), history, answers="answer")

    def learner(self) -> AbstractContextManager[Any]:
        """A new learner with the project's settings and labels as of now.

        Nothing that is done to it is stored, or changes the project.
        """
        return self._learners.lent()

    def own_campaign(self) -> "AbstractContextManager[Campaign]":
        """The learner or auditor behind the project's results, locked to this thread. For fairpick's own packages."""
        return self._learners.own()

    def change(
        self,
        *,
        budget: int | None = None,
        audit_share: float | None = None,
        overlap: float | None = None,
        who: str | None = None,
        **choices: Any,
    ) -> None:
        """Set other choices: all of them, or none if one is refused. The labels stay, and the record shows the change.

        ``choices`` are ``fairness``, ``question``, ``strategy``, ``weights``, ``guide`` and the model's options, such
        as ``decision``, as for :meth:`create`. None removes the targets, the question, the weights or the guide, and
        gives one of the model's options its default. An audit share holds for the rows to come. If none was ever given,
        it follows the strategy. ``who`` names the person, for the record.
        """
        from fairpick.project.changes import change

        with one_adder(self.path) if "weights" in choices else nullcontext():  # added rows must bring their weights
            change(self.store, choices, budget, audit_share, overlap, who)

    def audit(self) -> "Audit":
        """Intervals for the current model on new rows, and the verdict on its target."""
        from fairpick.project.audit import project_audit

        with self.own_campaign() as learner:
            return project_audit(self.store, learner)

    def estimate(self, question: "Question | None" = None) -> pl.DataFrame:
        """As :meth:`ActiveLearner.estimate`."""
        return self.conclusion(question).to_frame()

    def conclusion(self, question: "Question | None" = None) -> "Conclusion":
        """As :meth:`ActiveLearner.conclusion`."""
        with self.own_campaign() as learner:
            return learner.conclusion(question)

    def alternatives(self) -> pl.DataFrame:
        """As :meth:`ActiveLearner.alternatives`."""
        with self.own_campaign() as learner:
            return learner.alternatives()

    def impute(self) -> pl.DataFrame:
        """As :meth:`ActiveLearner.impute`."""
        with self.own_campaign() as learner:
            return learner.impute()

    def fitted(self) -> "Fitted":
        """:meth:`model` as a plain record, which spares a command the import of scikit-learn."""
        with self.own_campaign() as learner:
            return learner.fitted()

    def model(self) -> "Model":
        """The model that the labels so far give. It takes raw rows, and meets the target."""
        from fairpick.model import as_estimator

        return as_estimator(self.fitted())

    def __repr__(self) -> str:
        counts = f"{len(self.labels):,} labelled, {len(self.held()):,} pending, {self.remaining:,} to go"
        return f"Project({str(self.path)!r}: {counts})"
