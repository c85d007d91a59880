"""Which values enough people hold for a model to name them: a threshold rule, as in statistical disclosure control."""

import numpy as np
from numpy.typing import NDArray

FEWEST_HOLDERS = 5
"""No value that fewer people hold is stored. Five is a usual minimum cell count in official statistics."""

# Where nothing says whose each row is, these bounds tell people's names from ordinary values. They are chosen so that
# tables of 400 people with 3 to 10 rows each give no name away, while a hundred jobs remain categories.
_MANY_VALUES = 20
_MOST_ROWS_OF_A_PERSON = 30  # a judgement, with room above the 10 rows of those tables
_MOST_NAMES_IN_A_ROW = 4  # a judgement: two people's first and last names
_MANY_NAMES = 40  # a judgement: twice the bound for ordinary values


def rows_per_person(holders: NDArray[np.integer], rows: int, *, are_names: bool = False) -> int:
    """Estimate how many of the ``holders`` of each value are one person, where that is not known.

    If the values are as many and as thinly spread as names are, a typical value is taken to be one person's. If they
    ``are_names``, any spread will do.
    """
    typical = int(np.median(holders)) if len(holders) else 1
    needed = FEWEST_HOLDERS * typical
    are_many = len(holders) > max(_MANY_VALUES, needed) and typical <= _MOST_ROWS_OF_A_PERSON
    are_many |= are_names and len(holders) > _MANY_NAMES
    return typical if are_many and holders[holders < needed].sum() <= _MOST_NAMES_IN_A_ROW * rows else 1


def are_personal(holders: NDArray[np.integer], is_common: NDArray[np.bool_]) -> bool:
    """Whether a column names people: its few common values are then only those with the most rows, or namesakes."""
    return len(holders) > _MANY_VALUES and bool(holders[is_common].sum() < holders.sum() / 4)
