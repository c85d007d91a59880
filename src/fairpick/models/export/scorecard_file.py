"""A scorecard as a file: a table for people, or SQL for a database."""

from pathlib import Path

import polars as pl

from fairpick.data.io.atomic import write_text
from fairpick.data.outputs import Output, StrPath, is_recorded, record
from fairpick.data.writing import table_format, write_table
from fairpick.errors import FairpickError
from fairpick.models.export.explanation import Explainer
from fairpick.models.export.points_table import points_table
from fairpick.models.export.sql import scorecard_sql
from fairpick.models.fitted import Fitted

_DIGITS = 6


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


def write_scorecard(fitted: Fitted, path: StrPath) -> None:
    explainer = Explainer(fitted)
    if _is_sql(path):
        write_text(path, scorecard_sql(explainer))
    else:
        write_table(points_table(explainer).with_columns(pl.col("points").round_sig_figs(_DIGITS)), path)
    record(path)


def _is_sql(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".sql"
