"""Writing what a project holds to files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from fairpick.errors import FairpickError
from fairpick.io.atomic import write_text
from fairpick.io.outputs import Output, StrPath, claim, json_of
from fairpick.io.writing import has_types, table_format, write_table
from fairpick.models.export.units import Scaling
from fairpick.models.fitted import Fitted
from fairpick.persistence.model_file import FORMAT as MODEL_FORMAT
from fairpick.persistence.model_file import model_text
from fairpick.project.answers import LABEL
from fairpick.project.event_store import EventStore
from fairpick.project.sheets import naming_sheets
from fairpick.project.tables import history_frame, is_history_export, is_label_export, label_frames, with_estimates


def export(
    store: EventStore,
    fitted: Callable[[], Fitted],
    labels: StrPath | None,
    model: StrPath | None,
    scorecard: StrPath | None,
    history: StrPath | None,
    scaling: Scaling | None,
    dialect: str | None,
    *,
    every_row: bool,
    imputed: Callable[[], pl.DataFrame] | None,
    force: bool,
) -> None:
    """What ``Project.export`` documents. Every path is claimed before any is written."""
    from fairpick.models.export.scorecard_file import scorecard_output, write_scorecard

    if (scaling or dialect) and not scorecard:
        raise FairpickError("A lender's units and a dialect are for the scorecard. Add --scorecard FILE.")
    if imputed and not labels:
        raise FairpickError("Imputed labels are written beside the true ones. Add --labels FILE.")
    for path in filter(None, (labels, history)):
        table_format(path)
    kinds: list[tuple[StrPath | None, str, Callable[[Path], bool]]] = [
        (labels, "an export of labels", partial(is_label_export, store)),
        (model, "a model file", json_of(MODEL_FORMAT)),
        (history, "an export of the history", partial(is_history_export, store)),
    ]
    with claim(
        *(Output(path, kind, naming_sheets(store, is_own)) for path, kind, is_own in kinds if path),
        *([scorecard_output(scorecard)] if scorecard else []),
        force=force,
    ):
        if scorecard:
            write_scorecard(fitted(), scorecard, scaling, dialect)
        if model:
            write_text(model, model_text(fitted()))
        if labels:
            frames = label_frames(store, every_row or bool(imputed), has_types(labels))
            write_table(with_estimates(frames, imputed()) if imputed else frames, labels, answers=LABEL)
        if history:
            write_table(history_frame(store), history, answers="answer")
