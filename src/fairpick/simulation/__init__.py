"""Replay a labelled table as the oracle, to compare strategies before any money is spent."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.simulation.config import Design, Method
    from fairpick.simulation.oracle import LabelledTable
    from fairpick.simulation.results import Estimate, Simulation
    from fairpick.simulation.runner import replay
    from fairpick.simulation.scoring import Outcome
    from fairpick.simulation.splits import Split

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "config": ["Design", "Method"],
        "runner": ["replay"],
        "scoring": ["Outcome"],
        "results": ["Estimate", "Simulation"],
        "splits": ["Split"],
        "oracle": ["LabelledTable"],
    },
)
__all__ = __dir__()
