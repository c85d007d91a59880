"""Drawing the people who are set aside for the audit."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from fairpick.data.people import People

_STREAM = 0  # of the seed's random numbers; the rounds have the next


def draw_reserve(
    n_rows: int, people: People | None, known: Collection[int], share: float, seed: int
) -> NDArray[np.bool_]:
    """A random ``share`` of the people who have no ``known`` label, as a mask of their rows."""
    person = np.arange(n_rows) if people is None else people
    reserved = np.zeros(person.max() + 1, bool)
    others = np.delete(np.arange(len(reserved)), person[list(known)])
    rng = np.random.default_rng([seed, _STREAM])
    reserved[rng.choice(others, round(share * len(others)), replace=False, shuffle=False)] = True
    return reserved[person]


def draw_later_reserve(
    earlier: NDArray[np.bool_],
    earlier_people: People | None,
    n_rows: int,
    people: People | None,
    known: Collection[int],
    share: float,
    seed: int,
) -> NDArray[np.bool_]:
    """:func:`draw_reserve` for rows that follow the ``earlier``. Whoever is among those stays on their side."""
    start = len(earlier)
    person = start + np.arange(n_rows) if people is None else people
    so_far = start if earlier_people is None else int(earlier_people.max()) + 1
    others = np.setdiff1d(person[person >= so_far], person[[row - start for row in known]])
    rng = np.random.default_rng([seed, _STREAM, start])
    # Rounded at random, or rows that join one or two at a time would never be held out.
    chosen = rng.choice(others, int(share * len(others) + rng.random()), replace=False, shuffle=False)
    reserved = np.zeros(max(so_far, person.max() + 1), bool)
    reserved[chosen] = True
    reserved[slice(start) if earlier_people is None else earlier_people] = earlier
    return reserved[person]
