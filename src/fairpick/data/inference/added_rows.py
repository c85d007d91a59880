"""The checks of a pool's columns, made again when rows are added."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.column_plan import CONSTANT, PERSONAL, PROTECTED, RESTATED, REVEALING
from fairpick.data.encoding.columns import CategoricalEncoder
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.groups import Grouping
from fairpick.data.inference.plan import find_restating
from fairpick.data.inference.protected import AGE, protected_traits
from fairpick.data.inference.revealing import Revealing
from fairpick.data.people import People


class Sample(NamedTuple):
    """Some rows of a pool, with their groups and their people."""

    frame: pl.DataFrame
    groups: NDArray[np.int16]
    people: People | None

    def head(self, rows: int) -> "Sample":
        return Sample(self.frame[:rows], self.groups[:rows], None if self.people is None else self.people[:rows])


class Findings(NamedTuple):
    """The columns that restate the group, the trait of each protected column, and the levels to pool by column."""

    restating: list[str]
    traits: dict[str, str]
    pooled: dict[str, tuple[str, ...]]

    @property
    def reasons(self) -> dict[str, str]:
        """Why each of these columns should not be a feature."""
        protected = [name for name, trait in self.traits.items() if trait != AGE]
        return dict.fromkeys(protected, PROTECTED) | dict.fromkeys(self.restating, RESTATED)


def new_findings(encoder: Encoder, grouping: Grouping | None, sample: Sample, earlier: int) -> Findings:
    """Return what the checks find in ``sample``, and did not in its ``earlier`` rows.

    What those rows showed already was settled when the pool was made, perhaps by the user's own choice.
    """
    open_reasons = (None, CONSTANT, PERSONAL, PROTECTED, REVEALING)
    settled = {*encoder.vouched, *(grouping.columns if grouping else ())}
    names = [name for name in encoder.columns if encoder.unused.get(name) in open_reasons and name not in settled]
    now = _findings(encoder, grouping, sample, names)
    names = [name for name in names if name in (*now.restating, *now.traits, *now.pooled)]
    before = _findings(encoder, grouping, sample.head(earlier), names)
    return Findings(
        [name for name in now.restating if name not in before.restating],
        {name: trait for name, trait in now.traits.items() if name not in before.traits},
        {name: levels for name, levels in now.pooled.items() if name not in before.pooled},
    )


def _findings(encoder: Encoder, grouping: Grouping | None, sample: Sample, names: list[str]) -> Findings:
    frame, groups, people = sample
    pooled = {}
    if grouping is not None:
        revealing = Revealing(grouping, groups, people)
        categories = (e for e in encoder.encodings if isinstance(e, CategoricalEncoder) and e.name in names)
        pooled = {e.name: levels for e in categories if (levels := revealing.levels(e, frame[e.name]))}
    return Findings(
        find_restating(frame, names, grouping, groups, people), protected_traits(frame[name] for name in names), pooled
    )
