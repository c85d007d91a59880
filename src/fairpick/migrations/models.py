"""What a model file of an earlier format lacks, filled in as far as the file allows."""

from dataclasses import replace

import numpy as np

from fairpick.data.block import Block
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.groups import NO_GROUP
from fairpick.models.fitted import Fitted


def with_centres(fitted: Fitted) -> Fitted:
    """Formats 1 and 2 stored no term's mean points. Those of a transformer follow from its mean features."""
    fitted, encoding = replace(fitted, centres={}), fitted.encoder.encodings[0]
    if not isinstance(encoding, Transformed) or encoding.means is None:
        return fitted
    from fairpick.models.export.explanation import Explainer, has_scores

    if not has_scores(fitted):
        return fitted
    explainer, mean_row = Explainer(fitted), Block(encoding.means[None], np.zeros((1, 0), np.uint8))
    terms = explainer.contributions(mean_row, np.array([NO_GROUP], np.int16))
    return replace(fitted, centres={name: points[0] for name, _, points in terms if name != explainer.group_term})
