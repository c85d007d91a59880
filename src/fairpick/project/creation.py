"""Making a project from a table."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairpick.auditor import Auditor
from fairpick.data.arguments import number_between, whole_number
from fairpick.data.embeddings import holds_vectors
from fairpick.data.leaks import label_like_columns, notify_of_leaks
from fairpick.data.names import matching_columns
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.pipelines import split_pipeline
from fairpick.data.plain import to_plain
from fairpick.data.pool import Pool
from fairpick.data.pool_store import fit_snapshot, open_pool, write_pool
from fairpick.data.reading import repeats_of
from fairpick.data.snapshot import Snapshot
from fairpick.data.task import Label, Task
from fairpick.errors import FairpickError, notify
from fairpick.learner import ActiveLearner
from fairpick.models.packing import pack_estimator
from fairpick.project.folder import ENCODED, ROWS, new_folder
from fairpick.project.ids import new_tag
from fairpick.project.logbook import now
from fairpick.project.record import Record
from fairpick.project.settings import Settings
from fairpick.project.source import Source

_SAMPLE_ROWS = 2000


def create(
    path: str | os.PathLike[str],
    data: Any,
    *,
    fairness: Any,
    budget: int,
    classes: Iterable[Any] | None = None,
    regression: bool = False,
    good_outcome: Any = None,
    target: str | None = None,
    id_column: str | None = None,
    predictions: str | None = None,
    show: Sequence[str] = (),
    hide: Sequence[str] = (),
    strategy: Any = "auto",
    estimator: Any = None,
    transformer: Any = None,
    audit_share: float = 0.2,
    reserve: float = 0.2,
    random_state: int = 0,
    **keywords: Any,
) -> None:
    """Build the folder that ``Project.create`` documents. The other ``keywords`` are those of ``ColumnOptions``."""
    task = Task.define(classes, regression, good_outcome)
    budget = whole_number(budget, "The budget", 1)
    audit_share = number_between(audit_share, "The audit share", 0, 1)
    reserve = number_between(reserve, "The reserve", 0, 1, open_ends="high")
    seed = whole_number(random_state, "The seed")
    transformer, estimator = split_pipeline(transformer, estimator)
    options = ColumnOptions(transformer=transformer, **keywords)
    drop = list(options.drop)
    if isinstance(data, str | os.PathLike):
        drop += repeats_of(data, target, id_column, options.sensitive, drop, encoding=options.encoding)
    # An id is often dropped for good measure, and so is the column of labels.
    drop = [name for name in drop if not matching_columns([target or "", id_column or ""], str(name))]
    source = Source(data, task, target, id_column, replace(options, drop=drop).as_text, encoding=options.encoding)

    with new_folder(Path(path).expanduser()) as folder:
        snapshot = Snapshot.write(source.frames(), folder / ROWS)
        columns = snapshot.columns

        def found(names: Any) -> list[str]:
            return list(dict.fromkeys(source.feature(columns, name) for name in as_list(names)))

        groups, drop, ids, guesses = found(options.sensitive), found(drop), found(id_column), found(predictions)
        for name in ids:
            source.check_distinct(snapshot, name)
        options = replace(
            options,
            sensitive=groups or None,
            # Another model's predictions are no part of a distance. For classes they may be all that the table has.
            drop=drop + guesses if task.regression else drop,
            use=found(options.use),
            for_model=not guesses,
            roles={**(options.roles or {}), **dict.fromkeys(ids, "id")},
        )
        schema = fit_snapshot(snapshot, options, None if source.is_file else data)
        vectors = [column.name for column in snapshot.take([0]) if holds_vectors(column)]
        hidden = ({*groups, *schema.restating, *drop, *vectors} - set(found(show))) | {*found(hide), *guesses}
        if not (shown := tuple(name for name in columns if name not in hidden)):
            raise FairpickError("Labellers would see no column at all. Show them at least one.")
        write_pool(snapshot, folder / ENCODED, schema)
        settings = Settings(
            tag=new_tag(),
            source=Path(data).name if source.is_file else "a table in memory",
            created=now(),
            n_rows=len(snapshot),
            task=task,
            budget=budget,
            audit_share=1.0 if guesses else audit_share,
            reserve=reserve,
            seed=seed,
            strategy_name=strategy if isinstance(strategy, str) else type(strategy).__name__,
            id_column=ids[0] if ids else None,
            target_column=source.target,
            predictions_column=guesses[0] if guesses else None,
            shown=shown,
            encoder=schema.encoder,
            grouping=schema.grouping,
            sensitive_at_prediction=options.sensitive_at_prediction,
        )
        # The learner checks the choices, and fills in the numbers of the target once and for all.
        choices = {"fairness": fairness, "strategy": strategy, "estimator": estimator}
        choices["fairness"] = learner_for(pool := stored_pool(folder, settings), settings, **choices).fairness
        if not guesses:
            _notify_of_labels(pool, task, source.known, is_named=target is not None)
        stored = {name: to_plain(value, pack_estimator) for name, value in {"settings": settings, **choices}.items()}
        Record(folder).create(stored, source.known)


def _notify_of_labels(pool: Pool, task: Task, known: dict[int, Label], *, is_named: bool) -> None:
    """A column of labels that is taken for a feature gives a model that only copies it."""
    notify_of_leaks(pool, task, known)
    features = [name for name in pool.encoder.columns if name not in pool.encoder.unused]
    if not is_named and (alike := label_like_columns(pool.raw(pool.sample(_SAMPLE_ROWS))[features], task)):
        notify(
            f"The model will read {' and '.join(map(repr, alike))}, which may be the labels, going by name or values. "
            "If so, start again with --target to use them, or with --drop."
        )


def stored_pool(folder: Path, settings: Settings) -> Pool:
    snapshot = Snapshot(folder / ROWS)
    return open_pool(snapshot, folder / ENCODED, settings.encoder, settings.grouping, settings.sensitive_at_prediction)


def learner_for(pool: Pool, settings: Settings, **choices: Any) -> ActiveLearner:
    """A learner with a project's settings, and no history yet."""
    if settings.predictions_column is not None:
        choices["predictions"] = settings.predictions_column
    return (Auditor if "predictions" in choices else ActiveLearner)(
        pool,
        classes=settings.task.classes or None,
        regression=settings.task.regression,
        good_outcome=settings.task.good_outcome,
        budget=settings.budget,
        reserve=settings.reserve,
        random_state=settings.seed,
        **choices,
    )
