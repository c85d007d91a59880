"""The order in which a reader expects groups."""

import math
import re
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

_BAND = re.compile(r"(under |<)?=?\s*(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)")


def natural_order(groups: Mapping[str, T]) -> dict[str, T]:
    """Natural sort of each column's part of the names: "under 25" comes first, and "9 to 18" before "18 to 65".

    Lines that are no value, such as "(unknown)", come last.
    """

    def key(part: str) -> tuple[float, bool, str]:
        band = _BAND.match(part)
        return (float(band[2]), not band[1], part) if band else (math.inf, part.startswith("("), part.casefold())

    return {name: groups[name] for name in sorted(groups, key=lambda name: list(map(key, name.split(" × "))))}
