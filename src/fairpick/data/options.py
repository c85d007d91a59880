"""The options that say how a table's columns are read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fairpick.errors import FairpickError


def as_list(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int | np.integer) else [] if names is None else list(names)


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnOptions:
    """The column keywords of ``ActiveLearner``, which documents them.

    With ``for_model=False`` the rows are only measured, so protected columns and rare values all count.
    """

    sensitive: Any = None
    bands: Mapping[str, Sequence[float]] | None = None
    merge: Mapping[str, Mapping[Any, Any]] | None = None
    sensitive_at_prediction: bool = False
    person: Any = None
    weights: Any = None
    proxy_label: Any = None
    drop: Sequence[Any] = ()
    use: Sequence[Any] = ()
    roles: Mapping[Any, Any] | None = None
    text_encoder: str | os.PathLike[str] | None = None
    transformer: Any = None
    encoding: str | None = None
    for_model: bool = True
    notations: Mapping[str, str] | None = None  # of the file that the rows came from

    def __post_init__(self) -> None:
        merges = self.merge.values() if isinstance(self.merge, Mapping) else ()
        examples = [(self.roles, "roles={'zip': 'category'}"), (self.bands, "bands={'age': [25, 45, 65]}")]
        examples += [(option, "merge={'sex': {'M': 'Male', 'F': 'Female'}}") for option in (self.merge, *merges)]
        for option, example in examples:
            if option is not None and not isinstance(option, Mapping):
                raise FairpickError(f"Expected a dict by column, such as {example}; got {option!r}.")
        if self.sensitive is None and (self.sensitive_at_prediction or self.bands or self.merge):
            raise FairpickError(
                "bands, merge and sensitive_at_prediction concern the sensitive columns: name them in sensitive."
            )
        if not isinstance(self.person, str | int | np.integer | None):
            raise FairpickError("person must name one column of the table, such as person='patient_id'.")
        for name in ("drop", "use"):
            object.__setattr__(self, name, as_list(getattr(self, name)))

    @property
    def is_default(self) -> bool:
        values = (getattr(self, each.name) for each in fields(self) if each.name != "for_model")
        return all(value is None or (isinstance(value, bool | list | dict) and not value) for value in values)

    @property
    def person_column(self) -> list[Any]:
        return [] if self.person is False else as_list(self.person)

    @property
    def as_text(self) -> list[str]:
        """The columns that a file's reader must leave as they were typed."""
        wordy = [name for name, role in (self.roles or {}).items() if role not in ("number", "date", "embedding")]
        return [str(name) for name in (*self.drop, *self.person_column, *wordy)]
