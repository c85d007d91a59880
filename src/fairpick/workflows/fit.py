"""From a labelled file to a model file and a report, without a project."""

from pathlib import Path
from typing import Any

import numpy as np

from fairpick.io.atomic import write_text
from fairpick.io.outputs import Output, claim, json_of
from fairpick.learner import ActiveLearner, learner_of_labels
from fairpick.models.fitted import Fitted
from fairpick.persistence.model_file import FORMAT, model_text
from fairpick.simulation.oracle import LabelledTable
from fairpick.workflows.report import report_outputs, save_report


def fit_file(
    source: Path, out: Path, report: Path | None, reading: dict[str, Any], choices: dict[str, Any], force: bool = False
) -> tuple[ActiveLearner, Fitted]:
    """``reading`` holds the keywords of ``LabelledTable.of``, and ``choices`` the target and the model's settings."""
    outputs = [Output(out, "a model file", json_of(FORMAT)), *(report_outputs(report) if report else ())]
    with claim(*outputs, inputs=[source], force=force):
        table = LabelledTable.of(source, keep_unlabelled=True, **reading)
        labels = np.full(len(table.whole), None, object)
        labels[table.labelled] = table.task.decode(table.labels)
        proxy = table.options.proxy_label
        learner = learner_of_labels(table.whole, labels, proxy_label=proxy, **table.task.keywords, **choices)
        fitted = learner.fitted()
        if report:
            learner.source = source.name
            save_report(learner, report)
        write_text(out, model_text(fitted))
    return learner, fitted
