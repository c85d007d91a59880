"""Which values enough people hold for a model to name them: a threshold rule, as in statistical disclosure control."""

import numpy as np
from numpy.typing import NDArray

People = NDArray[np.int32]

_MANY_VALUES = 20
_MOST_ROWS_OF_A_PERSON = 30
_MOST_NAMES_IN_A_ROW = 4
_MANY_NAMES = 40


def few(people: int) -> int:
    """The fewest holders of a value that is stored: five, and less in a pool so small that no category has five."""
    return 2 + (people >= 20) + (people >= 50) + (people >= 100)


def fewest_holders(holders: NDArray[np.integer], people: int, *, are_names: bool = False) -> int:
    """The threshold for a set of values, given how many of the ``people`` hold each.

    One person may have several rows without that being known. So where the values are as many and as thinly spread as
    names are, the holders of a typical value count as one. If they ``are_names``, any spread will do.
    """
    typical = int(np.median(holders)) if len(holders) else 1
    raised = few(people) * typical
    are_many = len(holders) > max(_MANY_VALUES, raised) and typical <= _MOST_ROWS_OF_A_PERSON
    are_many |= are_names and len(holders) > _MANY_NAMES
    return raised if are_many and holders[holders < raised].sum() <= _MOST_NAMES_IN_A_ROW * people else few(people)


def are_personal(holders: NDArray[np.integer], is_common: NDArray[np.bool_]) -> bool:
    """Whether a column names people: its few common values are then only those with the most rows, or namesakes."""
    return len(holders) > _MANY_VALUES and bool(holders[is_common].sum() < holders.sum() / 4)
