"""Monitoring a file of new rows, a chunk at a time."""

import os
from collections.abc import Callable, Collection
from itertools import chain
from pathlib import Path

from fairpick.errors import naming
from fairpick.io.atomic import write_text
from fairpick.io.outputs import claim
from fairpick.io.reading import scan_table
from fairpick.models.fitted import Fitted
from fairpick.monitoring.result import FORMAT, Monitoring, monitor
from fairpick.monitoring.scan import typed_columns
from fairpick.workflows.output import page_or_json

_TITLE = "Monitoring"


def monitor_file(
    fitted: Fitted,
    source: str | os.PathLike[str],
    out: Path | None = None,
    progress: Callable[[int, int | None], None] | None = None,
    *,
    model: Path,
    label: str | None = None,
    weights: str | None = None,
    ignore: Collection[str] = (),
    encoding: str | None = None,
    force: bool = False,
) -> Monitoring:
    """Monitor the rows of ``source``, and write the page or the JSON to ``out``.

    ``model`` is the file or the project that ``fitted`` came from.
    """
    inputs = [source, model] if model.is_file() else [source]
    with claim(*page_or_json(out, "a monitoring report", FORMAT, _TITLE), inputs=inputs, force=force):
        chunks = scan_table(source, typed=typed_columns(fitted, label, weights), encoding=encoding)
        first = next(chunks)  # the reader's own errors name the file already
        with naming(source):
            found = monitor(
                fitted, (chunk.values for chunk in chain([first], chunks)), label, ignore, progress, weights
            )
        if out is not None and out.suffix.lower() == ".json":
            write_text(out, found.to_json() + "\n")
        elif out is not None:
            from fairpick.report.monitoring import monitoring_page

            write_text(out, monitoring_page(found, _TITLE, Path(source).name, model.resolve().name, fitted.account))
    return found
