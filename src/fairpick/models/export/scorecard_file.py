"""A scorecard as a file: a table for people, or SQL for a database."""

from pathlib import Path

import polars as pl

from fairpick.errors import FairpickError
from fairpick.io.atomic import write_text
from fairpick.io.outputs import Output, StrPath, is_recorded, record
from fairpick.io.writing import table_format, write_table
from fairpick.models.export.explanation import Explainer
from fairpick.models.export.points_table import points_table
from fairpick.models.export.sql import scorecard_sql
from fairpick.models.export.units import Scaling
from fairpick.models.fitted import Fitted

_DIGITS = 6  # about as many as the features have, which are in float32
_EVIDENCE_DIGITS = 3  # nothing is computed from these, so they are rounded for reading


def scorecard_output(path: StrPath) -> Output:
    """What to claim before writing. A name that tells no format is refused."""
    if not _is_sql(path):
        try:
            table_format(path)
        except FairpickError:
            raise FairpickError(
                f"Cannot tell in which format to write the scorecard {path}. End its name in .csv, .xlsx or .sql."
            ) from None
    return Output(path, "a scorecard", is_recorded)


def write_scorecard(fitted: Fitted, path: StrPath, scaling: Scaling | None = None, dialect: str | None = None) -> None:
    explainer = Explainer(fitted)
    if _is_sql(path):
        write_text(path, scorecard_sql(explainer, scaling, dialect))
    elif dialect is not None:
        raise FairpickError(f"A dialect is for a query, and {path} is a table. End its name in .sql.")
    else:
        table = points_table(explainer, scaling)
        rounded = (
            pl.col("points").round_sig_figs(_DIGITS),
            pl.col("share", "low", "high").round_sig_figs(_EVIDENCE_DIGITS),
        )
        write_table(table.with_columns(rounded), path)
    record(path)


def _is_sql(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".sql"
