"""Figures that hold for new rows: a random draw from the reserve, 95% intervals, and a verdict on the target."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.audit.result import Audit
    from fairpick.estimation.intervals import Interval

__getattr__, __dir__ = lazy_exports(__name__, {"result": ["Audit", "Interval"]})
__all__ = __dir__()
