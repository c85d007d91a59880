"""Figures that hold for new rows: a random draw from the reserve, 95% intervals, and a verdict on the target."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.audit.intervals import Interval
    from fairpick.audit.result import Audit

__getattr__, __dir__ = lazy_exports(__name__, {"intervals": ["Interval"], "result": ["Audit"]})
__all__ = __dir__()
