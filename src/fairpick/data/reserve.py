"""Drawing the people who are set aside for the audit."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from fairpick.data.people import People

_STREAM = 0  # of the seed's random numbers; the rounds have the next
_NO_ROWS = np.zeros(0, bool)


def draw_reserve(
    n_rows: int,
    people: People | None,
    known: Collection[int],
    share: float,
    seed: int,
    earlier: NDArray[np.bool_] = _NO_ROWS,
    earlier_people: People | None = None,
) -> NDArray[np.bool_]:
    """A random ``share`` of the people who have no ``known`` label, as a mask of their rows.

    If the rows follow ``earlier`` ones, whoever is among those stays on their side.
    """
    start = len(earlier)
    person = start + np.arange(n_rows) if people is None else people
    so_far = start if earlier_people is None else int(earlier_people.max(initial=-1)) + 1
    reserved = np.zeros(max(so_far, person.max() + 1), bool)
    labelled = person[[row - start for row in known]]
    others = np.delete(np.arange(so_far, len(reserved)), labelled[labelled >= so_far] - so_far)
    rng = np.random.default_rng([seed, _STREAM, start] if start else [seed, _STREAM])
    # Later counts are rounded at random, or rows that join one or two at a time would never be held out.
    count = int(share * len(others) + rng.random()) if start else round(share * len(others))
    reserved[rng.choice(others, count, replace=False, shuffle=False)] = True
    reserved[slice(start) if earlier_people is None else earlier_people] = earlier
    return reserved[person]
