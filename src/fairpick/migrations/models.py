"""What a model file of an earlier format lacks, filled in as far as the file allows."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from fairpick.data.block import Block
from fairpick.data.column_plan import SENSITIVE
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.groups import NO_GROUP, Grouping
from fairpick.models.fitted import Fitted
from fairpick.models.reference import Reference


def with_centres(fitted: Fitted, stored_fields: Container[str]) -> Fitted:
    """Formats 1 and 2 stored no term's mean points. Those of a transformer follow from its mean features."""
    encoding = fitted.encoder.encodings[0]
    if "centres" in stored_fields or not isinstance(encoding, Transformed) or encoding.means is None:
        return fitted
    from fairpick.models.export.explanation import Explainer, has_scores

    if not has_scores(fitted):
        return fitted
    explainer, mean_row = Explainer(fitted), Block(encoding.means[None], np.zeros((1, 0), np.uint8))
    terms = explainer.contributions(mean_row, np.array([NO_GROUP], np.int16))
    return replace(fitted, centres={name: points[0] for name, _, points in terms if name != explainer.group_term})


def reference_of(fitted: Fitted) -> Reference:
    """The model's reference, or what stands for it in an older file, whose pool had at least its labels."""
    if fitted.reference is not None:
        return fitted.reference
    measured = [name for name, reason in fitted.encoder.unused.items() if reason == SENSITIVE]
    whole = fitted.grouping or Grouping(tuple(measured), (), {})
    return Reference(max(fitted.account.labels, 1), sensitive=tuple(map(whole.alone, whole.columns)))
