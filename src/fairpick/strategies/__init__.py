"""Strategies: which rows to label next."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports
from fairpick.strategies.registry import EXPORTS

if TYPE_CHECKING:
    from fairpick.strategies.amf import AMF
    from fairpick.strategies.base import Picks, State, Strategy
    from fairpick.strategies.cluster import Cluster
    from fairpick.strategies.committee import Committee
    from fairpick.strategies.decoupled import Decoupled
    from fairpick.strategies.fal import FAL
    from fairpick.strategies.falcon import Falcon
    from fairpick.strategies.fbc import FBC
    from fairpick.strategies.greedy import Greedy
    from fairpick.strategies.importance import ImportanceSampling
    from fairpick.strategies.minmax import MinMax
    from fairpick.strategies.nested import Nested
    from fairpick.strategies.random import Random
    from fairpick.strategies.uncertainty import Uncertainty

__getattr__, __dir__ = lazy_exports(__name__, {"base": ["Picks", "State", "Strategy"], **EXPORTS})
__all__ = __dir__()
