"""Replay a labelled table as the oracle, to compare strategies before any money is spent."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.simulation.design import Design, Method
    from fairpick.simulation.engine import replay
    from fairpick.simulation.measures import Outcome
    from fairpick.simulation.results import Estimate, Simulation
    from fairpick.simulation.splits import Split
    from fairpick.simulation.table import LabelledTable

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "design": ["Design", "Method"],
        "engine": ["replay"],
        "measures": ["Outcome"],
        "results": ["Estimate", "Simulation"],
        "splits": ["Split"],
        "table": ["LabelledTable"],
    },
)
__all__ = __dir__()
