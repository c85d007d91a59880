"""What the bars of the compliance report and of the monitoring page show."""

import math
from typing import Any

_MOST_PICTURED = 8  # a judgement: more bars are not taken in at a glance


def pictured(groups: dict[str, Any], figure: str) -> dict[str, Any]:
    """The groups of the opening picture: those that the verdict compares, and of many the highest and the lowest."""
    groups = {name: group for name, group in groups.items() if group.compared} or groups
    ranked = sorted(groups, key=lambda name: groups[name][figure].value)
    kept = {*ranked[: _MOST_PICTURED // 2], *ranked[-_MOST_PICTURED // 2 :]}
    return {name: group[figure] for name, group in groups.items() if name in kept}


def span(*numbers: float) -> tuple[float, float]:
    """An axis that holds zero and these numbers, with a little room."""
    finite = [0, *filter(math.isfinite, numbers)]
    return 1.1 * min(finite), 1.1 * max(finite) or float(not min(finite))
